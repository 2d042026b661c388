//! A new home, and the stock plugins across upgrades.

use std::os::unix::fs::PermissionsExt;

use mortise_tests::{Home, assert_contains, write};
use serde_json::{Value, json};

#[tokio::test]
async fn first_starts_that_race_make_one_home() {
    let home = Home::absent();
    let pongs = futures::future::join_all((0..4).map(|_| home.json(&["call", "ping"]))).await;
    assert!(pongs.iter().all(|pong| pong["tenantId"] == "default"));
    assert_eq!(home.whole_audit().await.len(), 5);
    for private in ["", "master.key", "mortise.db"] {
        assert_eq!(home.path().join(private).metadata().unwrap().permissions().mode() & 0o077, 0, "{private}");
    }
}

#[tokio::test]
async fn stdio_offers_all_twenty_tools_and_a_plain_http_tenant_ten() {
    let home = Home::absent();
    assert_eq!(home.stdio(&[]).await.tools().await.len(), 20);
    let server = home.serve().await;
    let tools = server.client(&home.key("default").await).tools().await;
    assert!(
        tools.len() == 10
            && tools.iter().all(|name| name == "ping" || name == "ask_choice" || name.starts_with("get_")),
        "{tools:?}"
    );
    home.run(&["tenant", "add", "coder", "--workspace", "."]).await;
    assert_eq!(server.client(&home.key("coder").await).tools().await.len(), 19);
    assert_contains!(server.log(), home.plugins().display());
}

#[tokio::test]
async fn a_plugins_directory_of_the_operators_own_is_left_alone() {
    let home = Home::absent();
    std::fs::create_dir(home.beside("mine")).unwrap();
    assert!(home.stdio(&["--plugins", home.beside("mine").to_str().unwrap()]).await.tools().await.is_empty());
    assert_eq!(home.beside("mine").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn an_upgrade_replaces_only_what_the_operator_neither_changed_nor_removed() {
    let home = Home::new().await;
    let file = |name: &str| home.plugins().join(name);
    let read = |name: &str| std::fs::read(file(name)).unwrap();
    let (ping, meta) = (read("ping.wasm"), read("meta.wasm"));

    // As an earlier release would have left it.
    let mut record: Value = serde_json::from_slice(&read(".stock.json")).unwrap();
    record["build"] = json!("earlier");
    for name in ["ping", "meta", "ask_permission"] {
        write(file(&format!("{name}.wasm")), [read(&format!("{name}.wasm")), vec![0, 1, 0]].concat());
        record["plugins"][name]["component"] = home.json(&["plugin", "inspect", name, "--json"]).await["digest"].take();
    }
    home.write_grant("meta", &format!("# Offline.\ndigest = {}\n", record["plugins"]["meta"]["component"]));
    // This one comes first, and must not hold up the others.
    home.write_grant("ask_permission", "not a grant");
    write(file("google.wasm"), "the operator's own");
    std::fs::remove_file(file("tiktok.wasm")).unwrap();
    write(file(".stock.json"), record.to_string());

    let meta_now = home.json(&["plugin", "inspect", "meta", "--json"]).await;
    assert!(read("ping.wasm") == ping && read("meta.wasm") == meta);
    assert_eq!((&meta_now["state"], &meta_now["grant"]["allow"]), (&json!("not granted"), &Value::Null));
    assert!(
        read("meta.toml").starts_with(b"# Offline.")
            && read("google.wasm") == b"the operator's own"
            && !file("tiktok.wasm").exists()
    );
}
