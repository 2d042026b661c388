//! What components that were written for other hosts expect: `wasi:config`, and room for a list of bytes.

use mortise_tests::{Home, root, write};
use serde_json::json;

use super::project::{Language, Project, read};

const PLAIN_EXPORTS: &str = "export settings: func() -> string; export zeros: func(count: u32) -> list<u8>;";

/// A home with the C program in `config/` installed, and granted one of two variables.
async fn home_with(version: &str, exports: &str) -> Home {
    let project = Project::new("reader", Language::C, &[]).await;
    project.install_tools();
    let (sources, wit) = (root().join("tests/e2e/languages/config"), project.folder.join("mortise/wit"));
    write(wit.join("deps/config/store.wit"), read(sources.join("store.wit")).replace("VERSION", version));
    write(wit.join("reader.wit"), format!("world reader {{ import wasi:config/store@{version}; {exports} }}"));
    write(project.folder.join("Makefile"), "WORLD := reader\ninclude mortise/src/plugin.mk\n");
    project.write_source(&format!(
        "{}\n{}",
        if exports == PLAIN_EXPORTS { "#define PLAIN" } else { "" },
        read(sources.join("app.c"))
    ));
    let file = project.home.run(&["plugin", "build", "reader"]).await;

    let home = Home::with_only(&[]).await;
    home.install_file("reader", file.as_ref());
    home.set("LOG_LEVEL", "high");
    home.set("OTHER", "hidden");
    home
}

#[tokio::test]
async fn a_plain_component_reads_the_granted_variables_and_returns_many_bytes() {
    let home = home_with("0.2.0-draft", PLAIN_EXPORTS).await;
    assert_eq!(home.call("settings", json!({}), &[]).await, "none");
    home.write_grant("reader", "allow.env = ['LOG_LEVEL']");
    assert_eq!(home.call("settings", json!({}), &[]).await, "LOG_LEVEL=high high");

    assert!(home.call("zeros", json!({ "count": 256 << 10 }), &[]).await == json!(vec![0; 256 << 10]));
    home.set("MORTISE_LIMITS_OUTPUT", "64 KiB");
    assert!(home.call("zeros", json!({ "count": 30_000 }), &[]).await.is_array());
    for count in [40_000, 1_000_000] {
        assert_eq!(home.call("zeros", json!({ "count": count }), &[]).await["error"], "output_limit");
    }
}

#[tokio::test]
async fn a_connections_plain_fields_are_settings_and_its_secrets_are_not() {
    let home = home_with("0.2.0-rc.1", "export manifest; export tools;").await;
    home.connect("default", "reader", &json!({ "team": "red", "token": "a-token-for-reader" })).await;
    assert_eq!(home.call("settings", json!({}), &[]).await, "team=red none");
}
