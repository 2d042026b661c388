//! Damaged requests and plugin files, the same ones on every run.

use fastrand::Rng;
use mortise_tests::{Client, Server, write};
use serde_json::{Value, json};

use super::size;
use crate::production::{Site, frozen_home};

pub fn with_manifest_text(component: &[u8], manifest: &[u8]) -> Vec<u8> {
    let (mut bytes, name) = (component.to_vec(), "mortise:manifest".into());
    wasm_encoder::ComponentSection::append_to_component(
        &wasm_encoder::CustomSection { name, data: manifest.into() },
        &mut bytes,
    );
    bytes
}

/// Most changes keep the length, which lets a component past its framing.
fn mutate_bytes(random: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    let start = random.usize(..bytes.len());
    let end = bytes.len().min(start + random.usize(1..20));
    match random.u8(..8) {
        0 => bytes.truncate(start),
        1 => drop(bytes.drain(start..end)),
        2 => drop(bytes.splice(start..start, original[start..end].repeat(50))),
        3 | 4 => bytes[start] = random.u8(..),
        _ => bytes[start] ^= 1 << random.u8(..3),
    }
    bytes
}

/// Half of the time the result is still JSON, with one value swapped for an odd one.
fn mutate_json(random: &mut Rng, original: &Value) -> Vec<u8> {
    if random.bool() {
        return mutate_bytes(random, original.to_string().as_bytes());
    }
    fn swap(random: &mut Rng, value: &mut Value) {
        let mut inner: Vec<_> = match value {
            Value::Object(fields) => fields.values_mut().collect(),
            Value::Array(items) => items.iter_mut().collect(),
            _ => Vec::new(),
        };
        if !inner.is_empty() && random.u8(..6) > 0 {
            let index = random.usize(..inner.len());
            return swap(random, inner.swap_remove(index));
        }
        let odd = json!([null, true, -1, u64::MAX, 1e308, "", "\0", "é\u{202e}".repeat(500), "{+", "*", [], [[]], {}, { "$ref": "#" }]);
        *value = random.choice(odd.as_array().unwrap()).unwrap().clone();
    }
    let mut changed = original.clone();
    swap(random, &mut changed);
    changed.to_string().into_bytes()
}

async fn assert_unharmed(server: Server, client: &Client) {
    assert_eq!(client.call("ping", json!({})).await.value()["ok"], true);
    assert!(!server.log().contains("panicked"));
    assert!(server.stop().await.success());
}

#[tokio::test]
async fn mutated_requests_never_crash_the_host() {
    let (site, mut random) = (Site::on_sqlite().await, Rng::with_seed(1));
    let (server, client) = site.serve().await;
    let client_info = json!({ "name": "test", "version": "1" });
    let originals = [
        (
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": { "roots": {} }, "clientInfo": client_info }),
        ),
        ("tools/list", json!({ "cursor": "" })),
        ("tools/call", json!({ "name": "mirror", "arguments": { "n": 1 }, "_meta": { "progressToken": 1 } })),
        (
            "tools/call",
            json!({ "name": "swap", "arguments": {}, "requestState": "AAAA", "inputResponses": { "a": {} } }),
        ),
        ("tools/call", json!({ "name": "totals", "arguments": { "platform": "adapter", "account": "default" } })),
        ("prompts/get", json!({ "name": "choose", "arguments": { "wood": "elm" } })),
        ("resources/read", json!({ "uri": "woods://kinds/a%20b" })),
        (
            "completion/complete",
            json!({ "ref": { "type": "ref/prompt", "name": "choose" }, "argument": { "name": "wood", "value": "" } }),
        ),
    ];
    let mut accepted = 0;
    for (method, params) in originals.iter().cycle().take(size(400, 10_000)) {
        let body = mutate_json(&mut random, &json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let shown = String::from_utf8_lossy(&body).into_owned();
        let reply = client.post().body(body).send().await.expect(&shown);
        assert!(!reply.status().is_server_error(), "{shown}");
        accepted += usize::from(reply.text().await.expect(&shown).contains(r#""result""#));
    }
    println!("Of {} mutated requests, {accepted} still had a result", size(400, 10_000));
    assert!(accepted > 0);
    assert_unharmed(server, &client).await;
}

#[tokio::test]
async fn mutated_manifests_grant_files_and_components_never_crash_the_host() {
    let (site, mut random, count) = (Site::on_sqlite().await, Rng::with_seed(2), size(30, 300));
    let (home, tool) = (&site.home, std::fs::read(frozen_home().join("plugins/tool.wasm")).unwrap());
    home.set("MORTISE_LIMITS_TIMEOUT", "1s");
    let manifests = [
        include_str!("../../../guests/bare-tool/src/manifest.json"),
        include_str!("../../../guests/bare-content/src/manifest.json"),
        include_str!("../../../guests/bare-adapter/src/manifest.json"),
    ];
    let manifests = manifests.map(|text| serde_json::from_str::<Value>(text).unwrap());
    let grant = "needs_approval = ['none*']\naliases.swap = 'other'\nttl.totals = '5m'\n[limits]\nmemory = '64 MiB'\nhandles = 9\n\
                 [allow]\nhttp = ['https://*.example:8443']\ndatasets = ['frozen/*']\nenv = ['A*']\ncommands = ['true ...']\n";
    let offering = |names: &[&str]| {
        json!({ "tools": Vec::from_iter(names.iter().copied().map(crate::scripted::tool)) }).to_string()
    };
    let install = |name: &str, component: &[u8], manifest: &[u8]| {
        write(home.plugins().join(format!("{name}.wasm")), with_manifest_text(component, manifest));
    };
    for n in 0..count {
        let [manifest, granted, component] = ["manifest", "granted", "component"].map(|kind| format!("{kind}{n}"));
        install(&manifest, &tool, &mutate_json(&mut random, &manifests[n % 3]));
        // Its second tool is for the grant's `needs_approval`, without which the plugin would not serve.
        install(&granted, &tool, offering(&[&granted, &format!("none{n}")]).as_bytes());
        write(home.plugins().join(format!("{granted}.toml")), mutate_bytes(&mut random, grant.as_bytes()));
        install(&component, &mutate_bytes(&mut random, &tool), offering(&[&component]).as_bytes());
    }
    let (server, client) = site.serve().await;
    let (mut answered, tools) = (0, client.tools().await);
    for tool in &tools {
        answered += usize::from(!client.call(tool, json!({})).await.is_error());
    }
    for list in ["prompts/list", "resources/list", "resources/templates/list"] {
        assert!(client.request(list, json!({})).await["result"].is_object());
    }
    println!("{} mutated files left {} tools, of which {answered} answered", count * 3, tools.len());
    assert!(answered > 5 && answered < tools.len());
    assert_unharmed(server, &client).await;
}
