//! `ts_test_strategist`.

use mortise_tests::assert_contains;
use serde_json::{Value, json};

use super::{Project, each};

const SOURCE: &str = "import { read, type Row } from './io';
export function loadRows(rows: Row[]) {
  for (const row of rows) { try { if (row && read(row)) return row ?? 1; } catch {} }
  while (false) switch (rows.length) { case 0: case 1: default: }
}
export const useRows = () => 1;
export const userName = () => 1;
export function Table() { return a || b || c || d || e || f || g || h || i || j ? 1 : 2; }
export class Cache { Clear() {} }";

async fn plan(project: &mut Project) -> Value {
    project.call("ts_test_strategist", json!({ "target_file_path": "src/rows.ts" })).await.value()
}

#[tokio::test]
async fn each_function_gets_a_strategy() {
    let mut project = Project::new(&[("src/rows.ts", SOURCE)]).await;
    let plan = plan(&mut project).await;
    let first = json!({
        "function_name": "loadRows",
        "recommended_framework": "jest",
        "existing_test_function": null,
        "complexity": 9,
        "suggested_test_case_count": 6,
        "missing_coverage": [{ "type": "missing_test_function", "details": "No test found for function 'loadRows'", "lineno": 2 }],
        "suggested_mocks": ["read"],
        "is_custom_hook": false,
        "is_component": false,
    });
    assert_eq!(plan["strategies"][0], first);
    assert_eq!(each(&plan["strategies"], "is_custom_hook"), json!([false, true, false, false, false]));
    assert_eq!(each(&plan["strategies"], "is_component"), json!([false, false, false, true, false]));
    assert_eq!((&plan["strategies"][4]["class_name"], &plan["test_file_exists"]), (&json!("Cache"), &json!(false)));
    assert_contains!(plan["expected_test_file_path"], "src/__tests__/rows.test.ts");
    assert_contains!(
        plan["overall_recommendation"],
        "3/3 function(s)",
        "complexity: Table",
        "1 function(s) need mocks"
    );
}

#[tokio::test]
async fn tests_are_found_by_their_file_and_their_titles() {
    let tests =
        "describe(\n'load rows', () => { it.each([1])('useRows %s', f); it.todo('Table'); }); // it('userName')";
    let package = r#"{ "devDependencies": { "vitest": "3" } }"#;
    let mut project = Project::new(&[("src/rows.ts", SOURCE), ("package.json", package)]).await;
    // Each is nearer than the one before.
    for file in ["tests/unit/rows.spec.ts", "src/__tests__/rows.test.ts", "src/rows.spec.ts"] {
        project.write(file, tests);
        let plan = plan(&mut project).await;
        assert_eq!(plan["corresponding_test_file"], project.home.workspace().join(file).to_str().unwrap());
        assert_eq!(
            each(&plan["strategies"], "existing_test_function"),
            json!(["load rows", "useRows %s", null, null, null])
        );
        assert_eq!(plan["strategies"][0]["recommended_framework"], "vitest");
    }
}

#[tokio::test]
async fn a_missing_file_is_reported_in_the_plan() {
    assert_contains!(plan(&mut Project::new(&[]).await).await["error"], "File not found: src/rows.ts");
}

#[tokio::test]
async fn another_folders_test_a_longer_word_and_a_skipped_test_cover_nothing() {
    let tests = "it('renders the widget address', f); it.skip('refund', f);";
    let source = "export function get() {} export function add() {} export function refund() {}";
    let mut project = Project::new(&[("src/cart/index.ts", source), ("tests/widget/index.test.ts", tests)]).await;
    for (test_file, exists) in [(Value::Null, false), (json!("tests/widget/index.test.ts"), true)] {
        let arguments = json!({ "target_file_path": "src/cart/index.ts", "test_file_path": test_file });
        let plan = project.call("ts_test_strategist", arguments).await.value();
        assert_eq!(plan["test_file_exists"], exists);
        assert_eq!(each(&plan["strategies"], "existing_test_function"), json!([null, null, null]));
    }
}
