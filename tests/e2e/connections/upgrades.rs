//! An adapter's new version keeps its connections, unless it would send a secret somewhere new.

use mortise_tests::{with_manifest, write};

use super::*;
use crate::production::install_frozen_plugins;
use crate::production::platform::Platform;

const PLATFORM: &str = "https://platform.example";
const MIRROR: &str = "https://mirror.example";

fn header(origins: &[&str], name: &str, field: &str) -> Value {
    json!({ "origins": origins, "type": "header", "name": name, "field": field })
}

#[tokio::test]
async fn only_one_that_widens_nothing_keeps_them() {
    let home = Home::with_only(&[]).await;
    install_frozen_plugins(&home);
    home.write_grant("adapter", &format!("allow.http = ['{PLATFORM}']"));
    let (platform, original) = (Platform::behind(&home).await, home.beside("adapter.wasm"));
    std::fs::copy(home.plugins().join("adapter.wasm"), &original).unwrap();
    let install = |rules: &[&Value]| {
        let mut manifest: Value = include_str!("../../guests/bare-adapter/src/manifest.json").parse().unwrap();
        let fields = manifest["connection"]["fields"].as_array_mut().unwrap();
        let named = rules.iter().map(|rule| &rule["field"]).filter(|field| *field != "token");
        fields.extend(named.map(|name| json!({ "name": name, "secret": true, "optional": true })));
        manifest["connection"]["auth"] = json!(rules);
        write(home.plugins().join("adapter.wasm"), with_manifest(&original, &manifest));
    };
    let (token, proof) = (header(&[PLATFORM, MIRROR], "x-token", "token"), header(&[PLATFORM], "x-proof", "proof"));
    install(&[&token, &proof]);
    home.connect("default", "adapter", &json!({ "account": "a", "token": "token-of-a", "proof": "proof-of-a" })).await;

    let upgrades: [(&[&Value], bool); 6] = [
        (&[&token, &proof, &header(&[PLATFORM], "x-added", "added")], true),
        (&[&header(&[PLATFORM], "x-token", "token"), &proof], true),
        (&[&proof, &token], true),
        (&[&token, &header(&[PLATFORM, MIRROR], "x-proof", "proof")], false),
        (&[&token, &header(&[PLATFORM], "x-other", "proof")], false),
        (&[&token, &proof, &json!({ "origins": [PLATFORM], "type": "query", "name": "t", "field": "token" })], false),
    ];
    for (rules, is_kept) in upgrades {
        install(rules);
        let reply = home.call("totals", json!({ "platform": "adapter" }), &[]).await;
        assert_eq!(
            reply.get("error").unwrap_or(&reply["cache"]),
            if is_kept { "miss" } else { "reconnect" },
            "{rules:?}"
        );
    }
    assert_eq!(Vec::from_iter(platform.requests().iter().map(|headers| &headers["x-proof"])), ["proof-of-a"; 3]);
}
