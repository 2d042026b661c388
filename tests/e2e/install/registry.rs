//! `plugin push` and `plugin add oci://`, against a real registry.

use mortise_tests::{Home, assert_contains, write};
use serde_json::json;

use super::services::{Registry, token_registry};
use super::{digest, empty_home, installed, saved, version};

/// Gives the place by its digest.
pub async fn push(home: &Home, component: &[u8], place: &str) -> String {
    home.run(&["plugin", "push", &saved(home, "pushed.wasm", component), place]).await
}

#[tokio::test]
async fn what_is_pushed_has_the_standard_layout_and_installs_by_tag_or_digest() {
    let home = empty_home().await;
    let registry = Registry::open(&home).await;
    let (tagged, first, second) = (registry.place("team/weather:stable"), version("1"), version("2"));
    let by_digest = push(&home, &first, &tagged).await;

    let manifest = registry.get("team/weather/manifests/stable").await;
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    let layer = &manifest["layers"][0];
    assert_eq!((&layer["mediaType"], &layer["digest"]), (&json!("application/wasm"), &json!(digest(&first))));
    let config = registry.get(&format!("team/weather/blobs/{}", manifest["config"]["digest"].as_str().unwrap())).await;
    assert_eq!((&config["architecture"], &config["os"]), (&json!("wasm"), &json!("wasip2")));
    assert_eq!(config["layerDigests"], json!([digest(&first)]));
    assert_contains!(config["component"]["exports"], "mortise:plugin/tools@0.1.1");
    assert_contains!(config["component"]["imports"], "mortise:plugin/kv@0.1.1");

    push(&home, &second, &tagged).await;
    for (place, component) in [(format!("oci://{by_digest}"), first), (tagged, second)] {
        home.run(&["plugin", "add", &place, "--yes"]).await;
        assert!(std::fs::read(home.plugins().join("weather.wasm")).unwrap() == component, "{place}");
    }
    assert_eq!(home.json(&["call", "env", r#"{"name":"SHOWN"}"#]).await["value"], "yes");
}

#[tokio::test]
async fn content_that_does_not_match_its_digest_is_refused() {
    let home = empty_home().await;
    let registry = Registry::open(&home).await;
    let tagged = registry.place("weather:1");
    let by_digest = push(&home, &version("1"), &tagged).await;

    // A working plugin of the same length, so that only the hash tells.
    write(registry.file_of(&digest(&version("1"))), version("2"));
    assert_contains!(
        home.fail(&["plugin", "add", &tagged, "--yes"]).await,
        digest(&version("1")),
        digest(&version("2"))
    );

    let other = push(&home, &version("3"), &registry.place("weather:3")).await;
    std::fs::copy(registry.file_of(&other), registry.file_of(&by_digest)).unwrap();
    assert_contains!(home.fail(&["plugin", "add", &format!("oci://{by_digest}"), "--yes"]).await, "in place of");
    assert!(installed(&home).is_empty());
}

#[tokio::test]
async fn what_is_absent_too_large_or_no_plugin_is_refused_by_cause() {
    let home = empty_home().await;
    let registry = Registry::open(&home).await;
    let page = saved(&home, "page.wasm", b"<html>");
    assert_contains!(home.fail(&["plugin", "push", &page, &registry.place("weather:1")]).await, "not WebAssembly");
    push(&home, &version("1"), &registry.place("weather:1")).await;
    let mut image = registry.get("weather/manifests/1").await;
    image["layers"][0]["mediaType"] = "application/vnd.oci.image.layer.v1.tar".into();
    registry.put("weather/manifests/image", &image).await;

    home.set("MORTISE_SANDBOX_MAX_PLUGIN_SIZE", "1 KiB");
    for (name, cause) in [
        ("weather:2", "nothing of this name and tag"),
        ("weather:image", "no Wasm artifact"),
        ("weather:1", "sandbox.max_plugin_size"),
    ] {
        assert_contains!(home.fail(&["plugin", "add", &registry.place(name), "--yes"]).await, cause);
    }
}

#[tokio::test]
async fn a_private_registry_takes_the_login_that_docker_stored() {
    let home = empty_home().await;
    let registry = Registry::with_password(&home).await;
    let (file, place) = (saved(&home, "weather.wasm", &version("1")), registry.place("weather:1"));
    let log_in = |encoded: &str| {
        write(
            home.beside("docker/config.json"),
            json!({ "auths": { &registry.address: { "auth": encoded } } }).to_string(),
        );
    };
    let hint = format!("docker login {}", registry.address);
    assert_contains!(home.fail(&["plugin", "push", &file, &place]).await, hint);

    log_in("YWRhOnNlc2FtZQ=="); // ada:sesame
    home.run(&["plugin", "push", &file, &place]).await;
    home.run(&["plugin", "add", &place, "--yes"]).await;

    log_in("YWRhOndyb25n"); // ada:wrong
    assert_contains!(home.fail(&["plugin", "add", &place, "--yes"]).await, hint);
}

#[tokio::test]
async fn a_registry_that_hands_out_tokens_is_read_with_one_and_a_manifest_has_a_limit() {
    let (home, component) = (empty_home().await, version("1"));
    let layer = json!({ "mediaType": "application/wasm", "digest": digest(&component), "size": component.len() });
    let manifest = json!({ "schemaVersion": 2, "config": layer, "layers": [layer] }).to_string();
    let padded = |length: usize| manifest.clone() + &" ".repeat(length - manifest.len());
    write(home.beside(&format!("v2/weather/blobs/{}", digest(&component))), &component);
    write(home.beside("v2/weather/manifests/fits"), padded(4 << 20));
    write(home.beside("v2/weather/manifests/long"), padded((4 << 20) + 1));
    let place = format!("oci://{}/weather", token_registry(&home).await);

    assert_contains!(home.fail(&["plugin", "add", &format!("{place}:long"), "--yes"]).await, "a manifest of over 4");
    home.run(&["plugin", "add", &format!("{place}:fits"), "--yes"]).await;
    assert!(std::fs::read(home.plugins().join("weather.wasm")).unwrap() == component);
}
