//! The whole tool, on a real folder and a stand-in host.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use mortise_sdk::serde_json::{self, Value, json};
use mortise_sdk::{Plugin, process::Output, testing::Host};

use super::*;

/// A folder that holds a `package.json` and a workspace, and is removed on drop.
struct ScratchFolder(PathBuf);

impl ScratchFolder {
    fn new() -> Self {
        let folder = Self(std::env::temp_dir().join(format!("ts_checker-{:x}", fastrand::u64(..))));
        std::fs::create_dir_all(folder.0.join("workspace/app/src")).unwrap();
        let manifest = json!({ "scripts": { "build": "tsc", "test:unit": "vitest" } }).to_string();
        for file in ["package.json", "workspace/app/package.json"] {
            std::fs::write(folder.0.join(file), &manifest).unwrap();
        }
        folder
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.0);
    }
}

/// Calls the tool with its default commands. Returns its result, and the commands that it started.
fn check(project_root: &str) -> (Result<Value>, Vec<String>) {
    let (folder, started) = (ScratchFolder::new(), Rc::new(RefCell::new(Vec::new())));
    let log = started.clone();
    let run = move |words: &[String]| {
        log.borrow_mut().push(words.join(" "));
        Output { exit_code: 0, stdout: String::new(), stderr: String::new(), truncated: false }
    };
    Host::default().workspace(folder.0.join("workspace")).commands(run).install();
    (ts_checker(Some(project_root.into()), None, None, None, None).map(|report| json!(report)), started.take())
}

#[test]
fn a_missing_script_fails_its_own_step_and_the_others_run() {
    for project_root in ["app", "app/src"] {
        let (report, started) = check(project_root);
        let report = report.unwrap();
        assert_eq!(started, ["npm run build", "npm run test:unit"]);
        assert_eq!(
            [&report["ok"], &report["lint"]["exitCode"], &report["build"]["exitCode"]],
            [&json!(false), &json!(1), &json!(0)]
        );
        let missing = "Missing script: \"lint:fix\". The package.json has build, test:unit.";
        assert_eq!(report["lint"]["errors"], json!([missing]));
    }
}

#[test]
fn nothing_starts_without_a_package_in_the_workspace() {
    let (report, started) = check("");
    assert!(report.unwrap()["build"]["errors"][0].as_str().unwrap().starts_with("There is no package.json"));
    assert_eq!(started, [""; 0]);
    let (report, started) = check("app/missing");
    assert!(report.unwrap_err().message().starts_with("app/missing is not a folder inside the workspace"));
    assert_eq!(started, [""; 0]);
}

#[test]
fn a_denial_starts_with_the_allowed_way_to_write_the_command() {
    Host::default().install();
    let error = ts_checker(None, Some("npm run test --flag".into()), None, None, None).err().unwrap();
    assert_eq!(error.code(), "denied");
    assert!(error.message().starts_with("To pass arguments to the script, write `npm run test -- --flag`."), "{error}");
    assert!(error.message().ends_with("Set it on `testing::Host`."), "{error}");
}

#[test]
fn the_manifest_file_is_what_the_plugin_describes() {
    let file: Value = serde_json::from_str(include_str!("../manifest.json")).unwrap();
    assert_eq!(Plugin::from(MortisePlugin).manifest(), file);
}
