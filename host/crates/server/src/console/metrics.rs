//! `/metrics`, for Prometheus. It takes no key, and names no tenant.

use runtime::Host;
use std::sync::Arc;
use telemetry::METRICS;

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::get;
use http::header;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

pub fn router(host: Arc<Host>) -> Router {
    Router::new().route("/metrics", get(async move || scrape(&host)))
}

fn scrape(host: &Host) -> impl IntoResponse + use<> {
    let (catalog, (calls, sandboxes)) = (host.catalog.current(), host.load());
    let (reserved, budget) = host.resources.memory();
    let gauges = [
        (
            "mortise_database_up",
            "Whether the database answers",
            Some(usize::from(host.store.revisions.is_database_up())),
        ),
        ("mortise_calls_in_progress", "Calls that run or wait", Some(calls)),
        ("mortise_sandboxes_in_use", "Calls that hold a sandbox", Some(sandboxes)),
        ("mortise_memory_reserved_bytes", "The part of the memory budget that calls hold", Some(reserved)),
        ("mortise_memory_budget_bytes", "The memory budget", Some(budget)),
        ("mortise_plugins_loaded", "Plugins that are served", Some(catalog.plugins.len())),
        ("process_open_fds", "Open descriptors", std::fs::read_dir("/dev/fd").ok().map(Iterator::count)),
        ("process_resident_memory_bytes", "Resident memory", resident_bytes()),
    ];
    let (mut registry, mut text) = (Registry::default(), String::new());
    for (name, help, value) in gauges {
        if let Some(value) = value {
            registry.register(name, help, ConstGauge::new(value as i64));
        }
    }
    METRICS.encode(&mut text).and_then(|()| encode(&mut text, &registry)).expect("a string takes any text");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

/// The process's resident memory, or `None` outside Linux.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: usize = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}
