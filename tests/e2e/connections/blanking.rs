//! The host blanks secrets in what a service sends back. That never changes a result unseen.

use mortise_tests::{Reply, assert_contains};

use super::*;
use crate::scripted::{GRANT, take_steps, url};

fn fetch(path: &str) -> Value {
    json!([["send", "GET", url(path)]])
}

/// Whether the result's `_meta` says that it was blanked, and whether a text block after the first does.
fn notices(reply: &Reply) -> [bool; 2] {
    let blocks = reply.result()["content"].as_array().unwrap();
    let is_in_text = blocks.len() > 1 && blocks.last().unwrap()["text"].as_str().unwrap().contains("REDACTED");
    [reply.result()["_meta"]["mortise/blanked"] == true, is_in_text]
}

#[tokio::test]
async fn a_secret_too_short_to_tell_from_ordinary_text_is_refused() {
    let (home, _service) = home_with_token().await;
    let with = |token: &str| json!({ "account": "a", "token": token });
    for token in ["admin", "s3cr3t!", "Marketingxy", "12345678901"] {
        let said = refusal(&home, &[], &with(token)).await;
        assert_contains!(said, "too short", "--unblanked token");
        assert!(!said.contains(token), "{said}");
    }
    assert!(listed(&home).await.is_empty());
    for (name, token) in [("eight", "s3cr3t!!"), ("letters", "Marketingxyz"), ("digits", "123456789012")] {
        store(&home, &["--name", name], &with(token)).await;
    }
}

#[tokio::test]
async fn a_secret_that_the_operator_leaves_unblanked_changes_no_text() {
    let (home, service) = home_with_token().await;
    store(&home, &["--unblanked", "token"], &json!({ "account": "a", "token": "admin" })).await;
    let reply = home.stdio(&[]).await.call("look", json!({ "steps": fetch("administrator") })).await;
    assert_eq!((&reply.value()["results"][0], notices(&reply)), (&json!("administrator"), [false; 2]));
    assert_eq!(service.requests("administrator")[0]["x-token"], "admin");

    // The choice stays with the secret through an update, and does not pass to the next secret.
    store(&home, &["--update", "--no-test"], &json!({ "note": "changed" })).await;
    assert_eq!(home.call("look", json!({ "steps": fetch("administrator") }), &[]).await["results"][0], "administrator");
    store(&home, &["--update"], &json!({ "token": "token-for-a" })).await;
    let output = home.pipe(&["call", "look", &json!({ "steps": fetch("echo") }).to_string()], "").await;
    assert!(output.stdout.contains("REDACTED") && !output.stdout.contains("token-for-a"), "{output:?}");
}

#[tokio::test]
async fn a_result_an_error_and_the_row_say_that_something_was_blanked_only_if_it_was() {
    let (home, _service) = home_with_token().await;
    store(&home, &[], &fields("a", "a")).await;
    let server = home.serve().await;
    let client = server.client(&home.key("default").await);
    // The service's own word in the last case is no work of the host's.
    for (path, text, is_blanked) in
        [("echo", "REDACTED", true), ("plain", "plain", false), ("REDACTED", "REDACTED", false)]
    {
        let reply = take_steps(&client, "look", fetch(path)).await;
        assert_eq!(reply.result()["structuredContent"], json!({ "results": [text] }));
        assert_eq!(notices(&reply), [is_blanked; 2], "{reply:?}");

        let error = take_steps(&client, "look", json!([fetch(path)[0], ["fail", "upstream"]])).await.error();
        assert_eq!(error.get("blanked").is_some(), is_blanked, "{error}");
        for row in home.audit().await.iter().rev().take(2) {
            assert_eq!(row["metadata"]["blanked"] == true, is_blanked, "{row}");
        }

        let output = home.pipe(&["call", "look", &json!({ "steps": fetch(path) }).to_string()], "").await;
        assert_eq!(serde_json::from_str::<Value>(&output.stdout).unwrap(), json!({ "results": [text] }));
        assert_eq!(output.stderr.contains("warning"), is_blanked, "{output:?}");
    }
}

#[tokio::test]
async fn a_cached_report_says_so_too() {
    let (home, service) = home_with_token().await;
    crate::production::install_frozen_plugins(&home);
    let mut manifest = with_token(scripted::manifest());
    manifest["tools"].as_array_mut().unwrap().push(scripted::report("summary"));
    manifest["permissions"]["datasets"] = json!(["frozen/*"]);
    scripted::install(&home, &manifest, &format!("{GRANT}allow.datasets = ['frozen/*']"));
    store(&home, &[], &fields("a", "a")).await;
    crate::production::platform::connect(&home, "default").await;

    let arguments = json!({ "platform": "adapter", "steps": fetch("echo") });
    // A host that starts anew has the report from the database, and not from its memory.
    for caches in [&["miss", "hit"][..], &["hit"]] {
        let mut host = home.stdio(&[]).await;
        for cache in caches {
            let reply = host.call("summary", arguments.clone()).await;
            assert_eq!(reply.value(), json!({ "data": { "results": ["REDACTED"] }, "cache": cache }));
            assert_eq!(notices(&reply), [true; 2], "{reply:?}");
        }
    }
    assert_eq!(service.requests("echo").len(), 1);
}
