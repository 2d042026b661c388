//! Files, variables and the network: denied until granted.

use std::os::unix::fs::symlink;
use std::path::Path;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use mortise_tests::{Home, assert_contains, write};
use serde_json::{Value, json};

use super::Probed;
use crate::production::platform::serve;

/// The result or the error of one call on the command line.
async fn call(home: &Home, tool: &str, arguments: Value) -> Value {
    home.call(tool, arguments, &[]).await
}

async fn read(home: &Home, path: impl AsRef<Path>) -> Value {
    call(home, "read", json!({ "path": path.as_ref() })).await
}

/// Runs the command that a denial names.
async fn grant_as_told(home: &Home, denial: &Value) {
    assert_eq!(denial["error"], "denied", "{denial}");
    let words = denial["grant"].as_str().unwrap().split(' ').skip(1).map(|word| word.trim_matches('\''));
    home.run(&Vec::from_iter(words)).await;
}

async fn upstream() -> String {
    let routes = Router::new()
        .route("/", get("hello"))
        .route("/moved", get(Redirect::temporary("/")))
        .route("/large", get("x".repeat(5000)));
    serve(routes).await
}

#[tokio::test]
async fn the_workspace_is_read_and_written_only_as_far_as_granted() {
    let home = Probed::home().await;
    let (note, new) = (home.workspace().join("note.txt"), home.workspace().join("new.txt"));
    write(&note, "inside");
    assert!(read(&home, &note).await["error"].is_string());
    home.run(&["plugin", "grant", "probe", "--workspace", "read"]).await;
    assert_eq!(read(&home, &note).await, "inside");
    assert!(call(&home, "write", json!({ "path": new, "text": "x" })).await["error"].is_string() && !new.exists());
    home.run(&["plugin", "grant", "probe", "--workspace", "write"]).await;
    assert_eq!(call(&home, "write", json!({ "path": new, "text": "x" })).await, true);
    let events = Vec::from_iter(home.audit().await.into_iter().rev().take(3).map(|row| row["event"].clone()));
    assert_eq!(events, ["mcp.tool_called", "mcp.tool_started", "mcp.tool_failed"]);
    home.run(&["plugin", "revoke", "probe"]).await;
    assert!(read(&home, &note).await["error"].is_string());
}

#[tokio::test]
async fn no_path_leads_out_of_the_workspace() {
    let home = Probed::home().await;
    home.write_grant("probe", "allow.workspace = 'write'");
    let (workspace, secret) = (home.workspace(), home.beside("workspace-2/secret.txt"));
    write(&secret, "outside");
    write(workspace.join("a/inside.txt"), "inside");
    symlink("../workspace-2", workspace.join("relative")).unwrap();
    symlink(&secret, workspace.join("absolute")).unwrap();
    symlink("a", workspace.join("within")).unwrap();
    assert_eq!(read(&home, workspace.join("within/../a/inside.txt")).await, "inside");
    for path in [
        workspace.join("../workspace-2/secret.txt"),
        workspace.join("relative/secret.txt"),
        workspace.join("absolute"),
        secret,
    ] {
        assert_eq!(read(&home, &path).await["error"], "tool_error", "{path:?}");
    }
}

#[tokio::test]
async fn a_workspace_that_holds_the_home_is_not_mounted() {
    let home = Probed::home().await;
    home.write_grant("probe", "allow.workspace = 'read'");
    let (above, key) = (home.beside(""), json!({ "path": home.path().join("master.key") }));
    let mut stdio = home.stdio(&["--workspace", above.to_str().unwrap()]).await;
    assert_contains!(stdio.call("read", key).await.error()["message"], "outside every granted folder");
    assert_eq!(stdio.call("ping", json!({})).await.value()["ok"], true);
    assert_contains!(
        home.fail(&["tenant", "set", "default", "--workspace", above.to_str().unwrap()]).await,
        "own home"
    );
}

#[tokio::test]
async fn a_writable_folder_is_apart_for_each_tenant() {
    let home = Probed::home().await;
    std::fs::create_dir(home.beside("scratch")).unwrap();
    home.run(&["plugin", "grant", "probe", "--folder", &format!("scratch={}:write", home.beside("scratch").display())])
        .await;
    assert_eq!(call(&home, "write", json!({ "path": "/mnt/scratch/a", "text": "mine" })).await, true);
    assert_eq!(read(&home, "/mnt/scratch/a").await, "mine");
    home.tenant("other").await;
    assert_contains!(
        home.fail(&["call", "read", r#"{"path":"/mnt/scratch/a"}"#, "--tenant", "other"]).await,
        "not found"
    );
}

#[tokio::test]
async fn only_granted_variables_are_seen() {
    let home = Probed::home().await;
    home.set("SHOWN", "yes");
    home.set("HIDDEN", "no");
    assert_eq!(call(&home, "env", json!({ "name": "SHOWN" })).await["value"], Value::Null);
    home.run(&["plugin", "grant", "probe", "--env", "SHOWN"]).await;
    assert_eq!(call(&home, "env", json!({ "name": "SHOWN" })).await["value"], "yes");
    assert_eq!(call(&home, "env", json!({ "name": "HIDDEN" })).await["value"], Value::Null);
}

#[tokio::test]
async fn a_request_needs_its_origin_and_a_private_address_needs_naming() {
    let (home, origin) = (Probed::home().await, upstream().await);
    let fetch = async |url: &str| call(&home, "fetch", json!({ "url": url })).await;
    grant_as_told(&home, &fetch(&origin).await).await;
    let private = fetch(&origin).await;
    assert_contains!(private["message"], "private address 127.0.0.1");

    let by_name = origin.replace("127.0.0.1", "localhost");
    grant_as_told(&home, &fetch(&by_name).await).await;
    assert_contains!(fetch(&by_name).await["message"], "private address");

    grant_as_told(&home, &private).await;
    assert_eq!(fetch(&origin).await, json!({ "status": 200, "body": "hello" }));
    assert_eq!(fetch(&format!("{origin}/moved")).await["status"], 307);
    let port: u16 = origin.rsplit(':').next().unwrap().parse().unwrap();
    assert_eq!(call(&home, "socket", json!({ "port": port })).await["message"], "access-denied");
}

#[tokio::test]
async fn requests_are_limited_in_number_and_their_replies_in_size() {
    let (home, origin) = (Probed::home().await, upstream().await);
    home.write_grant("probe", &format!("allow = {{ http = ['{origin}'], addresses = ['127.0.0.1'] }}\nlimits = {{ requests = 3, response = '4 KiB' }}"));
    assert_eq!(call(&home, "fetch", json!({ "url": origin, "times": 3 })).await["status"], 200);
    assert_eq!(call(&home, "fetch", json!({ "url": origin, "times": 4 })).await["error"], "request_limit");
    assert_eq!(call(&home, "fetch", json!({ "url": format!("{origin}/large") })).await["error"], "response_limit");
}

#[tokio::test]
async fn a_grant_is_for_one_file_unless_told_otherwise() {
    let home = Probed::home().await;
    home.set("SHOWN", "yes");
    let sees = async || call(&home, "env", json!({ "name": "SHOWN" })).await["value"] == "yes";
    let change_file = || {
        let file = home.plugins().join("probe.wasm");
        // An empty custom section.
        write(&file, [std::fs::read(&file).unwrap(), vec![0, 1, 0]].concat());
    };
    home.write_grant("probe", "# Reviewed.\n");
    home.run(&["plugin", "grant", "probe", "--env", "SHOWN"]).await;
    change_file();
    assert_contains!(home.fail(&["call", "env", r#"{"name":"SHOWN"}"#]).await, "unknown_tool");
    assert_contains!(home.run(&["plugin", "list"]).await, "awaiting grant", "mortise plugin grant probe");
    home.run(&["plugin", "grant", "probe", "--no-pin", "--yes"]).await;
    change_file();
    assert!(sees().await);
    assert_contains!(std::fs::read_to_string(home.plugins().join("probe.toml")).unwrap(), "# Reviewed.");
}
