//! How settings and grant files may be spelt, and that the tests themselves spell the variables right.

use mortise_tests::{assert_contains, root, write};
use serde_json::json;

use super::Probed;
use crate::languages::project::contents;

#[tokio::test]
async fn a_fixed_word_in_a_grant_file_may_be_in_any_letter_case() {
    let home = Probed::home().await;
    write(home.workspace().join("note"), "inside");
    std::fs::create_dir(home.beside("scratch")).unwrap();
    home.run(&["tenant", "set", "default", "--workspace", "."]).await;
    let folder = format!("folders.scratch = {{ path = '{}', access = ' Write ' }}", home.beside("scratch").display());
    home.write_grant(
        "probe",
        &format!("[allow]\nworkspace = 'READ'\ncommands = ['true']\ncommands_for = 'All'\n{folder}"),
    );

    let Probed { client, home, server: _server } = Probed::serve(home).await;
    let note = home.workspace().join("note");
    assert_eq!(client.call("read", json!({ "path": note })).await.value(), "inside");
    assert!(client.call("write", json!({ "path": note, "text": "x" })).await.is_error());
    assert_eq!(client.call("write", json!({ "path": "/mnt/scratch/a", "text": "x" })).await.value(), true);
    assert_eq!(client.call("run", json!({ "command": ["true"] })).await.value()["exitCode"], 0);

    home.write_grant("probe", "allow.workspace = 'RAED'");
    assert_contains!(home.run(&["plugin", "list"]).await, "failed", "RAED");
}

#[tokio::test]
async fn so_may_one_in_the_settings_or_in_a_variable() {
    let words = [
        ("audit", "durability", "POWER"),
        ("sandbox", "allocator", " On-Demand "),
        ("log", "format", "Json"),
        ("log", "level", " DEBUG "),
    ];
    for is_in_file in [true, false] {
        let home = Probed::home().await;
        if is_in_file {
            write(
                home.path().join("mortise.toml"),
                words.map(|(table, key, word)| format!("{table}.{key} = '{word}'\n")).concat(),
            );
        } else {
            words
                .iter()
                .for_each(|(table, key, word)| home.set(&format!("mortise_{table}_{key}").to_uppercase(), word));
        }
        let log = home.said(&["call", "print", r#"{"text":"hello","times":1}"#]).await;
        assert_contains!(log, r#""message":"probe: hello""#);
        home.set("MORTISE_AUDIT_DURABILITY", "POWDER");
        assert_contains!(home.fail(&["call", "ping"]).await, "MORTISE_AUDIT_DURABILITY", "power");
    }
}

/// The host ignores a variable that it does not know, so a test that misspells one tests the default.
#[test]
fn every_variable_that_a_test_names_is_in_the_manual() {
    let manual = std::fs::read_to_string(root().join("docs/settings.md")).unwrap();
    // Those that are no setting, the harness's own, the one that `doctor` must find misspelt, and a constant in C.
    let others = ["HOME", "MASTER_KEY", "API_KEY", "BIN", "STRESS", "SERVER_LISEN", "PLUGIN_TYPES_REPLY_VALUE"];
    let sources = ["tests/e2e", "tests/src"].map(|folder| contents(&root().join(folder)).concat()).concat();
    let is_in_name = |character: char| character.is_ascii_uppercase() || character == '_';
    let names =
        sources.split(concat!("MORTISE", "_")).skip(1).map(|rest| rest.split(|next| !is_in_name(next)).next().unwrap());
    let names = Vec::from_iter(names.map(|name| name.trim_end_matches("_FILE")).filter(|name| !others.contains(name)));
    assert!(names.contains(&"LOG_LEVEL"));
    for name in names {
        assert!(manual.contains(&format!("`{}_{name}`", "MORTISE")), "{name} is no setting");
    }
}
