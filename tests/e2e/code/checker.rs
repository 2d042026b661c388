//! `ts_checker` on a small project, with the real tsc, ESLint and Vitest.

use std::os::unix::fs::symlink;

use mortise_tests::{Reply, assert_contains, root};
use serde_json::{Value, json};

use super::Project;

const PACKAGE: &str = r#"{ "type": "module", "scripts": {
    "lint:fix": "eslint --fix src", "build": "tsc --pretty", "typecheck": "tsc --noEmit", "test:unit": "vitest run --no-cache"
} }"#;
/// Without this, npm asks its registry for a newer version of itself.
const NPMRC: &str = "update-notifier=false\n";
const TSCONFIG: &str = r#"{ "include": ["src"], "compilerOptions": {
    "strict": true, "outDir": "dist", "module": "nodenext", "lib": ["es2020"], "types": [], "skipLibCheck": true
} }"#;
const ESLINT: &str = r#"export default [{ files: ["**/*.ts"], rules: {
    "prefer-const": "error", "no-debugger": "error", "no-empty": "warn"
} }];"#;
const TEST: &str = r#"import { expect, test } from "vitest";
import { answer } from "../src/answer";
test("handles error", () => console.log("0 errors"));
test("is 42", () => expect(answer).toBe(42));
"#;

async fn check(source: &str) -> (Project, Value) {
    let files = [
        ("app/package.json", PACKAGE),
        ("app/.npmrc", NPMRC),
        ("app/tsconfig.json", TSCONFIG),
        ("app/eslint.config.js", ESLINT),
        ("app/tests/answer.test.ts", TEST),
        ("app/src/answer.ts", source),
    ];
    let mut project = Project::new(&files).await;
    symlink(root().join("tests/code/node_modules"), project.home.workspace().join("app/node_modules")).unwrap();
    let call = json!({ "name": "ts_checker", "arguments": { "project_root": "app" }, "_meta": { "progressToken": 1 } });
    let report = Reply(project.host.request("tools/call", call).await).value();
    (project, report)
}

#[tokio::test]
async fn a_sound_project_passes_and_is_built_after_the_lint_has_fixed_it() {
    let (project, report) = check("let value = 42;\nexport const answer = value;\n").await;
    let clean = json!({ "errors": [], "warnings": [], "exitCode": 0 });
    assert_eq!(report, json!({ "ok": true, "lint": clean, "build": clean, "typecheck": clean, "test": clean }));
    assert_contains!(
        std::fs::read_to_string(project.home.workspace().join("app/dist/answer.js")).unwrap(),
        "const value"
    );
    let progress = project.host.others.iter().filter_map(|message| message["params"]["progress"].as_f64());
    assert_eq!(Vec::from_iter(progress), [0.0, 1.0, 2.0, 3.0, 4.0]);
}

#[tokio::test]
async fn each_failing_step_says_what_and_where() {
    let (_, report) = check("export let answer = 41;\nanswer = 'wrong';\nif (answer) {}\ndebugger;\n").await;
    assert_eq!(report["ok"], false);
    for (step, parts) in [
        ("lint", ["src/answer.ts: 4:1", "no-debugger"]),
        ("build", ["src/answer.ts:2:1", "TS2322"]),
        ("typecheck", ["src/answer.ts(2,1)", "TS2322"]),
        ("test", ["is 42", "expected 'wrong' to be 42"]),
    ] {
        assert_ne!(report[step]["exitCode"], 0);
        assert_eq!(report[step]["errors"].as_array().unwrap().len(), 1, "{report:#}");
        assert_contains!(report[step]["errors"][0], parts[0], parts[1]);
    }
    assert_contains!(report["lint"]["warnings"], "3:13", "no-empty");
}

async fn check_scripts(scripts: Value) -> Value {
    let package = json!({ "scripts": scripts }).to_string();
    let mut project = Project::new(&[("package.json", &package), (".npmrc", NPMRC), ("dist.txt", "stale")]).await;
    project.call("ts_checker", json!({})).await.value()
}

#[tokio::test]
async fn tests_run_on_what_the_build_wrote() {
    let report =
        check_scripts(json!({ "build": "sleep 1; echo fresh > dist.txt", "test:unit": "grep stale dist.txt" })).await;
    assert_eq!(
        [&report["ok"], &report["build"]["exitCode"], &report["test"]["exitCode"]],
        [&json!(false), &json!(0), &json!(1)]
    );
}

#[tokio::test]
async fn a_project_with_only_a_typecheck_script_is_ok() {
    let report = check_scripts(json!({ "typecheck": "true" })).await;
    assert_eq!((&report["ok"], report["typecheck"].get("skipped")), (&json!(true), None));
    assert_contains!(report["test"]["skipped"], "test:unit", "has typecheck");
}
