//! The command line's manners.

use mortise_tests::{Home, assert_contains, guest, with_manifest, write};
use serde_json::{Value, json};

use super::Probed;

#[tokio::test]
async fn exit_codes_tell_done_from_failed_from_misused() {
    let home = Probed::home().await;
    for (arguments, code) in
        [(&["call", "ping"][..], 0), (&["call", "crash"], 1), (&["call", "ping", "{oops"], 1), (&["call"], 2)]
    {
        assert_eq!(home.pipe(arguments, "").await.code, code, "{arguments:?}");
    }
    let failed = home.pipe(&["call", "echo", "-"], "\u{feff}{\"n\":true}\r\n").await;
    assert_eq!(serde_json::from_str::<Value>(&failed.stdout).unwrap()["error"], "invalid_arguments");
}

#[tokio::test]
async fn mistakes_name_their_cause_and_fix() {
    let home = Home::with_only(&["ping", "meta"]).await;
    let cases: [(&[&str], &str); 11] = [
        (&["key", "create", "nobody"], "mortise tenant add nobody"),
        (&["key", "create", "default", "--expires", "2001-01-01"], "in the past"),
        (&["key", "create", "default", "--expires", "6m"], "6months"),
        (&["audit", "prune", "--before", "6m"], "6months"),
        (&["key", "revoke", "abc"], "mortise key list"),
        (&["tenant", "add", "Default"], "already"),
        (&["tenant", "add", "../x"], "letters, digits"),
        (&["tenant", "add", "x", "--workspace", "missing"], "cannot open missing"),
        (&["connect", "default", "ping"], "takes no connection"),
        (&["plugin", "grant", "absent"], "mortise plugin list"),
        (&["call", "pnig"], "The tools are: ping"),
    ];
    for (arguments, hint) in cases {
        assert_contains!(home.fail(arguments).await, hint);
    }
    assert_contains!(
        home.pipe(&["connect", "default", "meta"], r#"{"ad_account_id":"1"}"#).await.stderr,
        "needs access_token"
    );
    let unquoted = home.pipe(&["connect", "default", "meta"], r#"{"access_token": hunter2}"#).await.stderr;
    assert!(unquoted.contains("column") && !unquoted.contains("hunter2"), "{unquoted}");
    write(home.path().join("mortise.toml"), "[server]\nlisen = 1");
    assert_contains!(home.fail(&["serve"]).await, "mortise.toml", "unknown field `lisen`");
    assert_contains!(Home::absent().fail(&["audit", "list"]).await, "there is no home");
}

#[tokio::test]
async fn a_file_is_called_and_inspected_without_being_installed() {
    let (home, file) = (Home::with_only(&[]).await, guest("probe"));
    assert_eq!(home.json(&["call", "count", "--plugin", file.to_str().unwrap()]).await, 1);
    assert_contains!(
        home.run(&["plugin", "inspect", file.to_str().unwrap()]).await,
        "count: Counts its calls",
        "https://*"
    );
    assert_contains!(home.fail(&["call", "count", "--plugin", "absent.wasm"]).await, "absent.wasm cannot be loaded");
    assert_eq!(home.json(&["plugin", "list", "--json"]).await, json!([]));
}

#[tokio::test]
async fn a_file_that_is_not_installed_is_told_of_the_grant_file_beside_it() {
    let home = Home::with_only(&[]).await;
    let (file, grant) = (home.beside("probe.wasm"), home.beside("probe.toml"));
    std::fs::copy(guest("probe"), &file).unwrap();
    let call = ["call", "run", r#"{"command":["true"]}"#, "--plugin", file.to_str().unwrap()];
    let denial = home.fail(&call).await;
    assert_contains!(denial, "under [allow] in probe.toml", "commands = [");
    assert!(!denial.contains("plugin grant"), "{denial}");

    let allow = "[allow]\ncommands = ['true']\nworkspace = 'read'";
    write(&grant, format!("digest = '{}'\n{allow}", "0".repeat(64)));
    assert_contains!(home.fail(&call).await, "remove `digest` from");
    write(&grant, allow);
    home.run(&call).await;
}

#[tokio::test]
async fn a_plugins_text_cannot_drive_the_terminal() {
    let (home, hostile) = (Home::with_only(&[]).await, "\x1b[2J\r\u{202e}\nforged");
    let tools =
        json!([{ "name": "print", "description": hostile, "inputSchema": {} }, { "name": hostile, "inputSchema": {} }]);
    write(
        home.plugins().join("odd.wasm"),
        with_manifest(&guest("probe"), &json!({ "version": hostile, "description": hostile, "tools": tools })),
    );
    let print = json!({ "text": hostile, "times": 1 }).to_string();
    for arguments in [&["plugin", "list"][..], &["plugin", "inspect", "odd"], &["call", "print", &print]] {
        let output = home.pipe(arguments, "").await;
        let text = output.stdout + &output.stderr;
        assert!(
            text.contains(r"\u{1b}[2J") && !text.contains(['\x1b', '\r', '\u{202e}']) && !text.contains("\nforged"),
            "{text:?}"
        );
    }
}
