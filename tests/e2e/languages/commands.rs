//! What `plugin new`, `plugin build` and `plugin check` say when something is wrong.

use mortise_tests::{Home, assert_contains, guest, with_manifest, write};
use serde_json::json;
use wasm_encoder::{Component, ComponentImportSection, ComponentTypeRef, ComponentTypeSection, ComponentValType};

use super::behaviour::tour;
use super::project::{Language, Project, read};

#[tokio::test]
async fn new_names_the_next_steps_and_never_overwrites() {
    let home = Home::absent();
    let made = home.pipe(&["plugin", "new", "Greeter", "--lang", "Python"], "").await;
    assert_contains!(made.stderr, "cd greeter", "pip install", "mortise plugin build", "--plugin greeter.wasm");
    let source = home.workspace().join("greeter/app.py");
    write(&source, "my work");
    assert_contains!(home.fail(&["plugin", "new", "greeter", "--lang", "python"]).await, "exists already");
    assert_eq!(read(source), "my work");
    assert_contains!(home.fail(&["plugin", "new", "../up", "--lang", "c"]).await, "cannot be a name");
    assert_contains!(home.fail(&["plugin", "new", "7up", "--lang", "rust"]).await, "cannot start with a digit");
}

#[tokio::test]
async fn build_names_what_to_install() {
    for (language, advice) in [
        (Language::Rust, "rustup.rs"),
        (Language::Python, "pip install -r requirements.txt"),
        (Language::TypeScript, "nodejs.org"),
        (Language::C, "cargo install wit-bindgen-cli"),
    ] {
        let project = Project::new("bare", language, &[]).await;
        project.home.set("PATH", project.folder.to_str().unwrap());
        project.home.set("RUSTC", "rustc");
        assert_contains!(project.home.fail(&["plugin", "build", "bare"]).await, "is not installed", advice);
    }
    assert_contains!(Home::absent().fail(&["plugin", "build"]).await, "no plugin project", "mortise plugin new");
}

#[tokio::test]
async fn a_failed_build_shows_the_compilers_words_and_keeps_the_last_file() {
    let project = Project::new("greeter", Language::C, &[]).await;
    project.install_tools();
    let file = project.home.run(&["plugin", "build", "greeter"]).await;
    project.write_source("this is not C");
    assert_contains!(project.home.fail(&["plugin", "build", "greeter"]).await, "app.c:1", "`make` failed");
    let greeting = project.home.json(&["call", "--plugin", &file, "greet", r#"{"name":"Ada"}"#]).await;
    assert_eq!(greeting, json!({ "text": "Hello, Ada." }));
}

#[tokio::test]
async fn check_explains_each_problem_and_repair_and_build_mends_a_stale_manifest() {
    let home = Home::with_only(&[]).await;
    let manifest = json!({
        "tools": [
            { "name": "say hello", "inputSchema": { "type": "object" } },
            { "name": "either", "inputSchema": { "anyOf": [{ "type": "object" }] } },
        ],
        "datasets": [{ "id": "ads/campaign-days@1" }],
    });
    write(home.workspace().join("careless.wasm"), with_manifest(&tour(Language::C).await, &manifest));
    let explained = home.fail(&["plugin", "check", "careless.wasm"]).await;
    assert_contains!(explained, "either is withheld", "does not export `adapter`", "mortise plugin build");
    assert_contains!(explained, "listed as `say_hello`", "no description");

    home.run(&["plugin", "build", "careless.wasm"]).await;
    assert_eq!(home.json(&["plugin", "check", "careless.wasm", "--json"]).await["problems"], json!([]));
    let mended = std::fs::read(home.workspace().join("careless.wasm")).unwrap();
    assert!(mended == std::fs::read(tour(Language::C).await).unwrap(), "the stale manifest is still in the file");
}

fn needing_telepathy() -> Vec<u8> {
    let (mut types, mut imports) = (ComponentTypeSection::new(), ComponentImportSection::new());
    types.function().params([] as [(&str, ComponentValType); 0]).result(None);
    imports.import("telepathy", ComponentTypeRef::Func(0));
    let mut component = Component::new();
    component.section(&types).section(&imports);
    component.finish()
}

#[tokio::test]
async fn check_and_build_say_what_a_file_is_and_what_to_do() {
    let home = Home::with_only(&[]).await;
    write(home.beside("bare.wasm"), needing_telepathy());
    for (bytes, what, advice) in [
        (b"\0asm\x01\0\0\0".to_vec(), "core WebAssembly module", "wasm-tools component new"),
        (Component::new().finish(), "no function that can be a tool", "mortise plugin new"),
        (needing_telepathy(), "`telepathy`", "compose it"),
        (with_manifest(&home.beside("bare.wasm"), &json!({})), "`telepathy`", "compose it"),
        (std::fs::read(guest("doomed")).unwrap(), "`describe` failed", "no manifest today"),
    ] {
        write(home.workspace().join("odd.wasm"), &bytes);
        for command in ["check", "build"] {
            assert_contains!(home.fail(&["plugin", command, "odd.wasm"]).await, what, advice);
        }
        assert!(std::fs::read(home.workspace().join("odd.wasm")).unwrap() == bytes);
    }
    assert_contains!(home.fail(&["plugin", "check", "absent.wasm"]).await, "cannot read");
}
