//! A stranger's driver, and what a change of driver does to its documents.

use mortise_tests::{Home, assert_contains, eventually, guest, root, with_manifest, write};
use serde_json::json;

#[test]
fn the_manual_shows_the_driver_that_is_tested() {
    let read = |file: &str| std::fs::read_to_string(root().join(file)).unwrap();
    assert_contains!(read("docs/plugins/drivers.md"), read("tests/guests/snippets/src/lib.rs"));
}

#[tokio::test]
async fn a_document_serves_only_while_a_trusted_driver_does() {
    let home = Home::with_only(&["ping"]).await;
    write(home.plugins().join("mail.snippets.yaml"), "hello: Hello, {name}!");
    write(home.plugins().join("odd.ping.json"), "{}");
    // Not a document, but a file that belongs to a component.
    write(home.plugins().join("ping.cdx.json"), "{}");
    let list = home.run(&["plugin", "list"]).await;
    assert_contains!(list, "needs the driver snippets", "the plugin ping is no driver");
    assert!(!list.contains("cdx"), "{list}");

    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    home.run(&["plugin", "add", guest("snippets").to_str().unwrap(), "--name", "snippets", "--yes"]).await;
    eventually("its document is listed", async || client.tools().await == ["mail_hello", "ping"]).await;
    assert_eq!(client.call("mail_hello", json!({ "name": "Ada" })).await.value(), "Hello, Ada!");

    // A driver gets its documents' permissions, so one that is swapped in behind its pin serves none.
    let swapped = with_manifest(&root().join("target/stock/openapi.wasm"), &json!({ "driver": true }));
    write(home.plugins().join("snippets.wasm"), swapped);
    server.wait_for_log("pinned to another file").await;
    assert_eq!(client.call("mail_hello", json!({ "name": "Ada" })).await.value(), "Hello, Ada!");
    assert_contains!(home.run(&["plugin", "list"]).await, "its driver snippets does not serve");

    // Once it is trusted, it reads the documents anew.
    home.run(&["plugin", "grant", "snippets", "--yes"]).await;
    server.wait_for_log("no OpenAPI document").await;

    home.run(&["plugin", "remove", "snippets"]).await;
    eventually("its document stops", async || client.tools().await == ["ping"]).await;
}

#[tokio::test]
async fn a_document_can_be_checked_and_tried_without_installing_it() {
    let home = Home::with_only(&[]).await;
    home.install("snippets");
    write(home.workspace().join("mail.snippets.json"), json!({ "hello": "Hi, {name}", "plain": "Hi" }).to_string());
    assert_contains!(
        home.fail(&["plugin", "check", "mail.snippets.json"]).await,
        "plain is withheld: it has no {name}"
    );
    let flags = ["--plugin", "mail.snippets.json"];
    assert_eq!(home.call("mail_hello", json!({ "name": "Ada" }), &flags).await, "Hi, Ada");
    write(home.workspace().join("mail.toml"), "aliases.hello = 'greet'");
    assert_eq!(home.call("greet", json!({ "name": "Ada" }), &flags).await, "Hi, Ada");
}
