//! A folder that has been granted for writing is split by tenant and plugin, whatever the access afterwards.

use mortise_tests::{Home, guest, with_manifest, write};
use serde_json::{Value, json};

use super::Probed;
use crate::scripted::tool;

/// Installs the probe again as `reader`, with the one tool `view`, asking only to read the folder.
fn install_reader(home: &Home, access: &str) {
    let manifest = json!({ "tools": [tool("read")], "permissions": { "folders": { "scratch": "read" } } });
    write(home.plugins().join("reader.wasm"), with_manifest(&guest("probe"), &manifest));
    let folder = format!("{{ path = '{}', access = '{access}' }}", home.beside("scratch").display());
    home.write_grant("reader", &format!("aliases.read = 'view'\nallow.folders.scratch = {folder}"));
}

async fn grant_probe(home: &Home, access: &str) {
    let folder = format!("scratch={}:{access}", home.beside("scratch").display());
    home.run(&["plugin", "grant", "probe", "--folder", &folder]).await;
}

/// The file's text, or null.
async fn read(home: &Home, tool: &str, tenant: &str, path: &str) -> Value {
    let reply = home.call(tool, json!({ "path": format!("/mnt/scratch/{path}") }), &["--tenant", tenant]).await;
    assert!(reply.is_string() || reply["error"] == "tool_error", "{reply}");
    reply.as_str().into()
}

#[tokio::test]
async fn one_that_is_granted_for_writing_is_split_though_the_plugin_only_asks_to_read() {
    let home = Home::with_only(&[]).await;
    write(home.beside("scratch/acme/reader/note"), "acme's");
    write(home.beside("scratch/default/reader/note"), "mine");
    install_reader(&home, "write");
    assert_eq!(read(&home, "view", "default", "acme/reader/note").await, Value::Null);
    assert_eq!(read(&home, "view", "default", "note").await, "mine");
    assert!(home.beside("scratch/.mortise-split").exists());
}

#[tokio::test]
async fn it_stays_split_when_the_grant_is_narrowed_and_for_every_other_plugin() {
    let home = Probed::home().await;
    home.run(&["tenant", "add", "acme"]).await;
    std::fs::create_dir(home.beside("scratch")).unwrap();
    grant_probe(&home, "write").await;
    let note = json!({ "path": "/mnt/scratch/note", "text": "acme's" });
    assert_eq!(home.call("write", note.clone(), &["--tenant", "acme"]).await, true);

    grant_probe(&home, "read").await;
    install_reader(&home, "read");
    for tool in ["read", "view"] {
        for path in ["acme/probe/note", "note", "../../acme/probe/note"] {
            assert_eq!(read(&home, tool, "default", path).await, Value::Null, "{tool} {path}");
        }
    }
    assert_eq!(read(&home, "read", "acme", "note").await, "acme's");
    assert_eq!(home.call("write", note, &["--tenant", "acme"]).await["error"], "tool_error");
}

#[tokio::test]
async fn one_that_was_only_ever_granted_for_reading_is_mounted_whole_and_left_alone() {
    let home = Home::with_only(&[]).await;
    write(home.beside("scratch/manual"), "for everyone");
    install_reader(&home, "read");
    assert_eq!(read(&home, "view", "default", "manual").await, "for everyone");
    assert_eq!(home.beside("scratch").read_dir().unwrap().count(), 1);
}
