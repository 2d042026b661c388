//! What `plugin new`, `plugin build` and `plugin check` say when something is wrong.

use std::os::unix::fs::MetadataExt;

use mortise_tests::{Home, assert_contains, guest, with_manifest, write};
use serde_json::json;
use wasm_encoder::{
    Component, ComponentImportSection, ComponentSection, ComponentTypeRef, ComponentTypeSection, ComponentValType,
    CustomSection,
};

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

#[tokio::test]
async fn upgrade_sdk_replaces_the_copy_and_the_toolchains_versions_and_nothing_else() {
    for (language, packages, older) in [
        (Language::Python, "requirements.txt", "componentize-py==0.1\nhttpx\n"),
        (
            Language::TypeScript,
            "package.json",
            r#"{"devDependencies": {"httpx": "1", "@bytecodealliance/jco": "0.1"}}"#,
        ),
    ] {
        let project = Project::new("old", language, &[]).await;
        let (sdk, home) = (project.folder.join("mortise"), &project.home);
        let fresh = super::project::contents(&sdk);
        write(sdk.join("wit/dropped.wit"), "");
        write(sdk.join("wit/kv.wit"), "older");
        write(project.folder.join(packages), older);
        project.write_source("my work");

        assert_contains!(home.said(&["plugin", "upgrade-sdk", "old"]).await, packages, "install");
        assert!(super::project::contents(&sdk) == fresh);
        let merged = read(project.folder.join(packages));
        assert!(merged.contains("httpx") && !merged.contains("=0.1") && !merged.contains("\"0.1\""), "{merged}");
        assert_eq!(read(project.folder.join(language.source())), "my work");
        assert!(!home.said(&["plugin", "upgrade-sdk", "old"]).await.contains("install"));

        std::fs::remove_dir_all(sdk.join("wit")).unwrap();
        assert_contains!(home.fail(&["plugin", "upgrade-sdk", "old"]).await, "not a copy of the SDK");
    }
}

#[tokio::test]
async fn the_same_source_gives_the_same_digest_in_any_folder() {
    for language in [Language::C, Language::Rust] {
        let mut digests = Vec::new();
        for _ in 0..2 {
            let project = Project::new("same", language, &[]).await;
            project.install_tools();
            digests.push(project.home.json(&["plugin", "build", "same", "--json"]).await["digest"].take());
        }
        assert_eq!(digests[0], digests[1], "{language:?}");
    }
}

#[tokio::test]
async fn a_tried_file_adds_nothing_to_the_compile_cache() {
    let (home, tour) = (Home::with_only(&[]).await, tour(Language::C).await);
    let (cache, file) = (home.beside("cache"), tour.to_str().unwrap());
    home.set("MORTISE_CACHE_DIR", cache.to_str().unwrap());
    let compiled = || cache.join("compiled").read_dir().unwrap().count();
    home.run(&["call", "--plugin", file, "greet", r#"{"name":"Ada"}"#]).await;
    assert_eq!(compiled(), 0);
    home.run(&["plugin", "check", file]).await;
    assert_eq!(compiled(), 1);
}

#[tokio::test]
async fn a_second_build_reads_the_functions_of_the_first_and_a_host_keeps_none() {
    let home = Home::with_only(&["openapi"]).await;
    let (cache, file) = (home.beside("cache"), home.beside("large.wasm"));
    home.set("MORTISE_CACHE_DIR", cache.to_str().unwrap());
    let kept = |extension: &str| {
        let files = cache.join("compiled").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let files = files.filter(|file| file.extension().unwrap_or_default() == extension);
        Vec::from_iter(files.map(|file| file.metadata().unwrap().ino()))
    };
    home.run(&["plugin", "check", "openapi"]).await;
    assert_eq!((kept("").len(), kept("functions").len()), (1, 0));

    let build_with = async |data: &str| {
        let mut component = std::fs::read(home.plugins().join("openapi.wasm")).unwrap();
        CustomSection { name: "edit".into(), data: data.as_bytes().into() }.append_to_component(&mut component);
        write(&file, component);
        home.run(&["plugin", "build", file.to_str().unwrap()]).await;
        kept("functions")
    };
    // A build that cannot read the file replaces it.
    assert_eq!(build_with("first").await, build_with("second").await);
    home.run(&["plugin", "check", file.to_str().unwrap()]).await;
    assert_eq!((kept("").len(), kept("functions").len()), (3, 1));
}
