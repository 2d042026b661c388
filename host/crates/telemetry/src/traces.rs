//! Sends spans to an OTLP collector. With no collector, the spans made here are disabled and cost one load each.

use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use http::{HeaderMap, HeaderValue};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Status, TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::registry::LookupSpan;
use url::Url;

/// The target of spans that only traces want, which no log level turns on.
pub const TRACES: &str = "traces";
const TRACEPARENT: &str = "traceparent";

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

/// Takes spans and no log lines, since those hold what guests print.
pub(super) fn layer<S>(endpoint: &Url) -> Result<impl Layer<S> + use<S>>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    ensure!(["http", "https"].contains(&endpoint.scheme()), "traces.endpoint must start with http:// or https://");
    let endpoint = if endpoint.path() == "/" { endpoint.join("v1/traces")? } else { endpoint.clone() };

    let exporter = SpanExporter::builder().with_http().with_endpoint(endpoint).build();
    let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "mortise".to_owned());
    let provider = SdkTracerProvider::builder().with_resource(Resource::builder().with_service_name(name).build());
    let provider = provider.with_batch_exporter(exporter.context("cannot set up traces.endpoint")?).build();
    let layer = tracing_opentelemetry::layer().with_tracer(PROVIDER.get_or_init(|| provider).tracer("mortise"));
    let layer = layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
    let is_ours = |target: &str| target == TRACES || target.starts_with("mortise_host");
    Ok(layer.with_filter(filter_fn(move |site| site.is_span() && is_ours(site.target()))))
}

/// The span of an MCP request, within the caller's trace if it names one.
pub fn request_span<'a>(traceparent: impl FnOnce() -> Option<&'a str>) -> Span {
    if PROVIDER.get().is_none() {
        return Span::none();
    }
    let span = tracing::trace_span!(target: TRACES, parent: None, "request", otel.kind = "server");
    if let Some(traceparent) = traceparent() {
        let carrier = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
        let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    }
    span
}

/// Tells the current span how its call ended.
pub fn trace_outcome(tool: &str, outcome: &str) {
    if PROVIDER.get().is_some() {
        let span = Span::current();
        span.set_attribute("gen_ai.tool.name", tool.to_owned());
        if outcome != "ok" {
            span.set_attribute("error.type", outcome.to_owned());
            span.set_status(Status::error(""));
        }
    }
}

/// Lets an upstream server continue the trace from `span`.
pub fn pass_trace_on(span: &Span, headers: &mut HeaderMap) {
    if PROVIDER.get().is_some() {
        let mut carrier = HashMap::new();
        TraceContextPropagator::new().inject_context(&span.context(), &mut carrier);
        if let Some(Ok(traceparent)) = carrier.remove(TRACEPARENT).map(HeaderValue::try_from) {
            headers.insert(TRACEPARENT, traceparent);
        }
    }
}

/// Sends the spans that still wait, before the process ends.
pub fn flush_traces() {
    if let Some(Err(cause)) = PROVIDER.get().map(SdkTracerProvider::shutdown) {
        tracing::warn!("The last spans did not reach traces.endpoint: {cause}");
    }
}
