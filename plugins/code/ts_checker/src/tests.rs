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
    check_with(project_root, None, Vec::new())
}

fn check_with(project_root: &str, lint: Option<&str>, skip: Vec<StepName>) -> (Result<Value>, Vec<String>) {
    let (folder, started) = (ScratchFolder::new(), Rc::new(RefCell::new(Vec::new())));
    let log = started.clone();
    let run = move |words: &[String]| {
        log.borrow_mut().push(words.join(" "));
        Output { exit_code: 0, stdout: String::new(), stderr: String::new(), truncated: false }
    };
    Host::default().workspace(folder.0.join("workspace")).commands(run).install();
    let report = ts_checker(Some(project_root.into()), lint.map(Into::into), None, None, None, skip, None);
    (report.map(|page| page.0), started.take())
}

const MISSING_LINT: &str = "Missing script: \"lint:fix\". The package.json has build, test:unit.";

#[test]
fn a_missing_default_script_is_skipped_and_the_others_decide() {
    for project_root in ["app", "app/src"] {
        let (report, started) = check(project_root);
        let report = report.unwrap();
        assert_eq!(started, ["npm run build", "npm run test:unit"]);
        assert_eq!(report["ok"], true);
        assert_eq!(report["lint"], json!({ "errors": [], "warnings": [], "exitCode": 0, "skipped": MISSING_LINT }));
    }
}

#[test]
fn a_missing_script_that_the_caller_named_fails_its_own_step_and_the_others_run() {
    let (report, started) = check_with("app", Some("npm run lint:fix"), Vec::new());
    let report = report.unwrap();
    assert_eq!(started, ["npm run build", "npm run test:unit"]);
    assert_eq!(report["ok"], false);
    assert_eq!(report["lint"], json!({ "errors": [MISSING_LINT], "warnings": [], "exitCode": 1 }));
}

#[test]
fn a_step_can_be_skipped_but_a_report_of_no_steps_is_not_ok() {
    let (report, started) = check_with("app", None, vec![StepName::Build]);
    assert_eq!((report.unwrap()["ok"].clone(), started), (json!(true), vec!["npm run test:unit".to_owned()]));
    let (report, started) = check_with("app", None, vec![StepName::Build, StepName::Test]);
    assert_eq!((report.unwrap()["ok"].clone(), started.len()), (json!(false), 0));
}

#[test]
fn the_next_page_of_a_long_report_runs_nothing_again() {
    let (folder, runs) = (ScratchFolder::new(), Rc::new(RefCell::new(0)));
    let count = runs.clone();
    let run = move |_: &[String]| {
        *count.borrow_mut() += 1;
        let stdout = String::from_iter((1..=80).map(|line| format!("a.ts({line},1): error TS2322: Wrong.\n")));
        Output { exit_code: 2, stdout, stderr: String::new(), truncated: false }
    };
    Host::default().workspace(folder.0.join("workspace/app")).commands(run).result_budget(2048).install();
    let (mut cursor, mut errors) = (None, 0);
    while cursor.is_some() || errors == 0 {
        let page = ts_checker(None, None, None, None, None, vec![StepName::Test], cursor).unwrap().0;
        assert!(page.to_string().len() <= 2048 && page["totals"]["build.errors"] == 80, "{page}");
        errors += page["build"]["errors"].as_array().unwrap().len();
        cursor = page["next_cursor"].as_str().map(String::from);
    }
    assert_eq!((errors, runs.take()), (80, 1));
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
    let error = ts_checker(None, Some("npm run test --flag".into()), None, None, None, Vec::new(), None).err().unwrap();
    assert_eq!(error.code(), "denied");
    assert!(error.message().starts_with("To pass arguments to the script, write `npm run test -- --flag`."), "{error}");
    assert!(error.message().ends_with("Set it on `testing::Host`."), "{error}");
}

#[test]
fn the_manifest_file_is_what_the_plugin_describes() {
    let file: Value = serde_json::from_str(include_str!("../manifest.json")).unwrap();
    assert_eq!(Plugin::from(MortisePlugin).manifest(), file);
}
