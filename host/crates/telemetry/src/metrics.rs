//! What this process has counted. Every label has few values: none comes from a caller or from a plugin's reply.

use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::encoding::text::encode_registry;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

/// The bounds of the latency histogram in seconds, from a cached report to a slow platform.
const BUCKETS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.5, 2.5, 10.0, 30.0];

type Labels<const COUNT: usize> = [(&'static str, String); COUNT];

pub struct Metrics {
    pub connections: Gauge,
    calls: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    reports: Family<Labels<1>, Counter>,
    upstream: Family<Labels<1>, Counter>,
    refusals: Family<Labels<1>, Counter>,
}

impl Metrics {
    fn new() -> Self {
        Self {
            connections: Gauge::default(),
            calls: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(BUCKETS)),
            reports: Family::default(),
            upstream: Family::default(),
            refusals: Family::default(),
        }
    }

    /// Counts a finished call. `tool` is a name that the catalog has, or empty, so that callers cannot add labels.
    pub fn count_call(&self, tool: &str, outcome: &str, took: Duration) {
        self.calls.get_or_create(&[("tool", tool.to_owned()), ("outcome", outcome.to_owned())]).inc();
        self.durations.get_or_create(&[("tool", tool.to_owned())]).observe(took.as_secs_f64());
    }

    pub fn count_report(&self, cache: &'static str) {
        self.reports.get_or_create(&[("cache", cache.to_owned())]).inc();
    }

    /// Counts an outbound request by its status, which is `None` if it got no reply.
    pub fn count_upstream(&self, status: Option<u16>) {
        let class = status.map_or_else(|| "none".to_owned(), |status| format!("{}xx", status / 100));
        self.upstream.get_or_create(&[("status", class)]).inc();
    }

    pub fn count_refusal(&self, reason: &'static str) {
        self.refusals.get_or_create(&[("reason", reason.to_owned())]).inc();
    }

    /// Appends OpenMetrics text, without its end mark.
    pub fn encode(&self, text: &mut String) -> std::fmt::Result {
        let mut registry = Registry::with_prefix("mortise");
        registry.register("calls", "Calls that have ended", self.calls.clone());
        registry.register("call_duration_seconds", "From admission to the audit row's commit", self.durations.clone());
        registry.register("reports", "Reports served, by whether the cache had them", self.reports.clone());
        registry.register("upstream_requests", "HTTP requests sent for plugins", self.upstream.clone());
        registry.register("refused_credentials", "Keys and tokens that were refused", self.refusals.clone());
        registry.register("open_connections", "Connections to both listeners", self.connections.clone());
        encode_registry(text, &registry)
    }
}
