//! What is too large or too deep is refused, by a host whose address space is capped.

use std::time::{Duration, Instant};

use mortise_tests::{assert_contains, write};
use serde_json::json;

use super::mutations::with_manifest_text;
use super::serve_after;
use crate::production::{Site, frozen_home, is_stress};

const CAP: &str = "ulimit -v 8388608";

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), core, &close.repeat(depth)].concat()
}

async fn quickly<T>(refusal: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let outcome = refusal.await;
    assert!(!is_stress() || started.elapsed() < Duration::from_secs(1), "{:?}", started.elapsed());
    outcome
}

#[tokio::test]
async fn a_host_capped_at_8_gib_serves_and_refuses_what_is_too_large_or_deep() {
    let site = Site::on_sqlite().await;
    let (home, tool) = (&site.home, std::fs::read(frozen_home().join("plugins/tool.wasm")).unwrap());
    let with_schema = |name, schema: String| format!(r#"{{"tools":[{{"name":"{name}","inputSchema":{schema}}}]}}"#);
    let doubling = (0..40).map(|level| {
        (level.to_string(), json!({ "allOf": vec![json!({ "$ref": format!("#/$defs/{}", level + 1) }); 2] }))
    });
    let doubling =
        json!({ "$ref": "#/$defs/0", "$defs": serde_json::Map::from_iter(doubling.chain([("40".into(), json!({}))])) });
    let manifests = [
        ("large", json!({ "description": "x".repeat(17 << 20) }).to_string(), "is over 16 MiB"),
        ("deep", with_schema("deep", nested(r#"{"not":"#, "{}", "}", 100_000)), "recursion limit"),
        ("doubling", with_schema("doubling", doubling.to_string()), "withheld"),
    ];
    for (name, manifest, _) in &manifests {
        write(home.plugins().join(format!("{name}.wasm")), with_manifest_text(&tool, manifest.as_bytes()));
    }
    write(home.plugins().join("grant.wasm"), &tool);
    home.write_grant("grant", &format!("needs_approval = {}", nested("[", "", "]", 100_000)));
    std::fs::File::create(home.plugins().join("huge.wasm")).unwrap().set_len(64 << 30).unwrap();
    home.install("probe");

    let (key, server) = (home.key("default").await, serve_after(home, CAP).await);
    let client = server.client(&key);
    server.wait_for_log("plugins offer").await;
    let causes = manifests.iter().map(|(name, _, cause)| (*name, *cause));
    for (name, cause) in causes.chain([("huge", "max_plugin_size"), ("grant", "grant.toml")]) {
        assert!(server.log().lines().any(|line| line.contains(name) && line.contains(cause)), "{name}");
    }
    assert!(server.log().len() < 20_000, "the log repeats what it refused");
    client.call("mirror", json!({})).await.value();
    assert_eq!(client.call("hog", json!({ "mebibytes": 32 })).await.value(), 32);
    assert_contains!(server.log(), "allocated on demand");

    let call = |arguments| {
        format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"mirror","arguments":{{"a":{arguments}}}}}}}"#
        )
    };
    let status = async |body: String| quickly(client.post().body(body).send()).await.unwrap().status().as_u16();
    assert_eq!(status(call(nested("[", "", "]", 100))).await, 200);
    for body in
        [call(nested("[", "", "]", 1_000_000)), call(nested(r#"{"a":"#, "1", "}", 500_000)), "[".repeat(4_000_000)]
    {
        assert!((400..500).contains(&status(body).await));
    }
    assert_eq!(status("x".repeat((4 << 20) + 1)).await, 413);
    assert_eq!(quickly(client.call("nest", json!({}))).await.error()["error"], "invalid_result");
    assert_eq!(quickly(client.call("flood", json!({ "bytes": 20_000_000 }))).await.error()["error"], "output_limit");
    client.call("mirror", json!({})).await.value();
}
