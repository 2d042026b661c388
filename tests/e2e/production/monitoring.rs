//! Metrics, traces and logs, as other programs read them.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use mortise_tests::{assert_contains, eventually, free_port, http, messages, write};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};

use super::platform::{self, Platform, connect, totals};
use super::{Site, admin_origin, closed_port, start_program};

#[tokio::test]
async fn a_real_prometheus_scrapes_the_metrics() {
    let site = Site::on_sqlite().await;
    let (home, _platform) = (&site.home, Platform::behind(&site.home).await);
    connect(home, "default").await;
    let (server, client) = site.serve().await;
    for _ in 0..3 {
        totals(&client, 1).await.value();
    }
    assert!(client.call("made-up \"name\"", json!({})).await.is_error());

    let (target, listen) = (admin_origin(&server).replace("http://", ""), format!("127.0.0.1:{}", free_port()));
    let job = json!({ "job_name": "mortise", "scrape_interval": "1s", "static_configs": [{ "targets": [target] }] });
    write(home.beside("prometheus.yml"), json!({ "scrape_configs": [job] }).to_string());
    let flags = [
        format!("--config.file={}", home.beside("prometheus.yml").display()),
        format!("--storage.tsdb.path={}", home.beside("samples").display()),
        format!("--web.listen-address={listen}"),
    ];
    let _prometheus = start_program("prometheus", &flags.each_ref().map(String::as_str));
    let ask = async |query: &str| {
        let answer = http().get(format!("http://{listen}/api/v1/query")).query(&[("query", query)]).send().await;
        let answer: Value = answer.ok()?.json().await.ok()?;
        Some(answer["data"]["result"][0]["value"][1].as_str()?.to_owned())
    };
    eventually("Prometheus has scraped", async || ask("max_over_time(up[1h])").await.as_deref() == Some("1")).await;
    let expected = [
        (r#"mortise_calls_total{tool="totals",outcome="ok"}"#, "3"),
        (r#"mortise_calls_total{tool="",outcome="unknown_tool"}"#, "1"),
        (r#"mortise_call_duration_seconds_bucket{tool="totals",le="+Inf"}"#, "3"),
        (r#"mortise_reports_total{cache="hit"}"#, "2"),
        (r#"mortise_upstream_requests_total{status="2xx"}"#, "1"),
        ("mortise_plugins_loaded", "4"),
    ];
    for (series, value) in expected {
        assert_eq!(ask(&format!("last_over_time({series}[1h])")).await.as_deref(), Some(value), "{series}");
    }
}

#[tokio::test]
async fn a_trace_runs_from_the_caller_through_tool_and_adapter_to_the_platform() {
    let site = Site::on_sqlite().await;
    let (home, platform, spans) = (&site.home, Platform::behind(&site.home).await, Arc::<Mutex<Vec<Span>>>::default());
    let collected = spans.clone();
    let collect = move |body: Bytes| {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter();
        collected
            .lock()
            .unwrap()
            .extend(resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans));
        async {}
    };
    connect(home, "default").await;
    let (untraced, client) = site.serve().await;
    totals(&client, 0).await.value();
    assert!(!platform.requests()[0].contains_key("traceparent"));
    untraced.stop().await;

    let collector = platform::serve(axum::Router::new().route("/v1/traces", axum::routing::post(collect))).await;
    home.set("MORTISE_TRACES_ENDPOINT", &collector);
    let (server, client) = site.serve().await;
    let traceparent = |byte: &str, flags| format!("00-{}-{}-{flags}", byte.repeat(16), "22".repeat(8));
    let senders = [
        (traceparent("01", "01"), json!({})),
        (traceparent("09", "01"), json!({ "traceparent": traceparent("02", "01") })),
        (traceparent("03", "00"), json!({})),
        ("not a traceparent".to_owned(), json!({})),
    ];
    for (n, (header, meta)) in senders.into_iter().enumerate() {
        let params = json!({ "name": "totals", "arguments": { "platform": "adapter", "n": n + 1 }, "_meta": meta });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let reply = messages(client.post().header("traceparent", header).json(&call).send().await.unwrap()).await;
        assert_eq!(reply[0]["result"]["structuredContent"]["cache"], "miss");
    }
    assert!(server.stop().await.success());

    let spans = spans.lock().unwrap();
    for trace in [1, 2] {
        let (mut parent, within) = (vec![0x22; 8], spans.iter().filter(|span| span.trace_id == [trace; 16]));
        for name in ["request", "call", "plugin", "adapter", "upstream"] {
            let span = within.clone().find(|span| span.name == name && span.parent_span_id == parent);
            parent = span.unwrap_or_else(|| panic!("no {name} in {spans:#?}")).span_id.clone();
        }
        let id = u64::from_be_bytes(parent.try_into().unwrap());
        let expected = format!("00-{}-{id:016x}-01", format!("{trace:02}").repeat(16));
        assert_eq!(platform.requests()[usize::from(trace)]["traceparent"], expected);
    }
    // The caller chose not to sample the third, and the fourth began a trace of its own.
    assert_eq!(spans.iter().filter(|span| span.name == "request").count(), 3);
    let everything = format!("{spans:?}");
    assert_contains!(everything, "request_id", "totals", "platform.example");
    assert!(!everything.contains("token-of"));
}

#[tokio::test]
async fn json_logs_carry_the_request_id_and_a_lost_collector_fails_no_call() {
    let site = Site::on_sqlite().await;
    site.home.install("probe");
    site.home.set("MORTISE_LOG_FORMAT", "json");
    let (_held, address) = closed_port();
    for collector in [String::new(), format!("http://{address}")] {
        site.home.set("MORTISE_TRACES_ENDPOINT", &collector);
        let (server, client) = site.serve().await;
        client.call("print", json!({ "text": "said \"this\"", "times": 1 })).await.value();
        server.wait_for_log("said").await;
        let lines = Vec::from_iter(server.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
        let line = lines.iter().find(|line| line["message"] == "probe: said \"this\"").unwrap();
        assert_eq!(line["span"]["request_id"], site.home.audit().await.pop().unwrap()["requestId"]);
        assert!(server.stop().await.success());
    }
}
