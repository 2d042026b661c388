//! `ts_get_references`. In these sources `/*!*/` stands before each reference, and `/*?*/` before each possible one.

use serde_json::{Value, json};

use super::{Project, each};

fn marked(files: &[(&str, &str)], mark: &str) -> Vec<String> {
    let mut places = Vec::new();
    for (path, text) in files {
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let column = |at: usize| line[..at + mark.len()].encode_utf16().count() + 1;
            places.extend(line.match_indices(mark).map(|(at, _)| format!("{path}:{}:{}", index + 1, column(at))));
        }
    }
    places.sort();
    places
}

impl Project {
    pub async fn references(&mut self, file: &str, symbol: &str) -> Value {
        self.call("ts_get_references", json!({ "file_path": file, "symbol_name": symbol })).await.value()
    }

    /// Each reference as `path:line:column`.
    pub fn places(&self, references: &Value) -> Vec<String> {
        let root = format!("{}/", self.home.workspace().display());
        let place = |it: &Value| {
            format!(
                "{}:{}:{}",
                it["file_path"].as_str().unwrap().strip_prefix(&root).unwrap(),
                it["line"],
                it["column"]
            )
        };
        let mut places = Vec::from_iter(references.as_array().into_iter().flatten().map(place));
        places.sort();
        places
    }
}

/// Asks for a symbol of the first file, and expects exactly the marked places.
pub async fn check(symbol: &str, files: &[(&str, &str)]) {
    let mut project = Project::new(files).await;
    let found = project.references(files[0].0, symbol).await;
    assert_eq!(found.get("diagnostics"), None);
    assert_eq!(project.places(&found["references"]), marked(files, "/*!*/"));
    assert_eq!(project.places(&found["possible_references"]), marked(files, "/*?*/"));
}

#[tokio::test]
async fn a_name_is_followed_through_every_kind_of_import() {
    let files = [
        ("src/run.ts", "export function run() {}\nexport default /*!*/run; // run"),
        ("src/index.ts", "export * from './run.js'; export { /*!*/run as /*!*/start } from './run';"),
        ("src/renamed.mts", "import { /*!*/start as /*!*/go } from './index.js'; /*!*/go();"),
        ("src/star.tsx", "import * as all from '.'; export const view = <a onClick={all./*!*/run}>run</a>;"),
        ("src/default.cts", "import /*!*/main from './run'; /*!*/main();"),
        ("src/types.d.ts", "export type Run = typeof import('./run')./*!*/run;"),
        ("src/common.js", "const { /*!*/run } = require('./run'); /*!*/run();"),
        ("src/lazy.ts", "export const later = async () => (await import('./run'))./*!*/run();"),
        ("src/other.ts", "export function run(run: () => void) { run(); return 'run'; }"),
    ];
    check("run", &files).await;
}

#[tokio::test]
async fn imports_resolve_by_tsconfig_paths_and_workspace_packages() {
    let base = "{ // Shared.\n \"compilerOptions\": { \"paths\": { \"@lib/*\": [\"../packages/lib/src/*\"], }, }, }";
    let files = [
        ("packages/lib/src/index.ts", "export const limit = 1;"),
        (
            "packages/lib/package.json",
            r#"{ "name": "@acme/lib", "exports": { ".": { "import": "./dist/index.js" } } }"#,
        ),
        ("config/base.json", base),
        ("app/tsconfig.json", "\u{feff}{ /* Windows */ \"extends\": \"../config/base.json\" }\r\n"),
        ("app/alias.ts", "import { /*!*/limit } from '@lib/index';"),
        ("app/package.ts", "import { /*!*/limit } from '@acme/lib';"),
        ("app/foreign.ts", "import { /*?*/limit } from '@acme/library';"),
    ];
    check("limit", &files).await;
}

#[tokio::test]
async fn tests_dependencies_and_what_git_ignores_are_left_out() {
    let user = "import { a } from '../a';";
    let files = [
        ("a.ts", "export const a = 1;"),
        (".gitignore", "dist/\r\n*.gen.ts\r\n!kept.gen.ts\r\n"),
        ("src/kept.gen.ts", "import { /*!*/a } from '../a';"),
        ("src/other.gen.ts", user),
        ("dist/b.ts", user),
        ("node_modules/b.ts", user),
        ("__tests__/b.ts", user),
        ("src/b.spec.ts", user),
        ("src/b.test.tsx", user),
    ];
    check("a", &files).await;
    let mut project = Project::new(&files).await;
    let all =
        project.call("ts_get_references", json!({ "file_path": "a.ts", "symbol_name": "a", "include_test": true }));
    let all = all.await.value();
    let expected = ["__tests__/b.ts:1:10", "src/b.spec.ts:1:10", "src/b.test.tsx:1:10", "src/kept.gen.ts:1:15"];
    assert_eq!(project.places(&all["references"]), expected);
}

#[tokio::test]
async fn columns_count_utf16_units_after_a_bom_and_windows_line_ends() {
    let user = "\u{feff}import { /*!*/größe } from './a';\r\n\r\n\tconst text = '日本😀' + /*!*/größe;\r\n";
    check("größe", &[("a.ts", "export const größe = 1;"), ("b.ts", user)]).await;
}

#[tokio::test]
async fn callers_are_followed_upward_and_each_is_expanded_once() {
    let source = "export function leaf() {}\nconst held = () => { leaf(); leaf(); };\n\
                  class Job {\n  run() { held(); }\n}\nfunction main() {\n  new Job().run();\n  main();\n}";
    let mut project = Project::new(&[("a.ts", source)]).await;
    let found = project.references("a.ts", "leaf").await;
    assert_eq!(found["references"][0]["snippet"], "const held = () => { leaf(); leaf(); };");
    assert_eq!(found["references"][1]["caller"]["not_expanded"], "shown_elsewhere");
    let (mut chain, mut level) = (Vec::new(), &found);
    while let Some(caller) = level["references"][0].get("caller") {
        chain.push(format!("{} {}", caller["symbol_name"].as_str().unwrap(), caller["line"]));
        level = caller;
    }
    assert_eq!(chain, ["held 2", "Job.run 4", "main 6", "main 6"]);
    let flat = json!({ "file_path": "a.ts", "symbol_name": "leaf", "recursive": false });
    assert_eq!(
        each(&project.call("ts_get_references", flat).await.value()["references"], "caller"),
        json!([null, null])
    );
}

#[tokio::test]
async fn a_huge_answer_is_cut_and_says_so() {
    let chain = String::from_iter((0..40).map(|level| format!("function f{}() {{ f{level}(); }}\n", level + 1)));
    let source = format!("export function f0() {{}}\n{chain}const wide = 1;\n{}", "wide;\n".repeat(5001));
    let mut project = Project::new(&[("a.ts", &source)]).await;
    mortise_tests::assert_contains!(project.references("a.ts", "f0").await, "25 levels", r#""over_limit""#);
    assert_eq!(project.references("a.ts", "f30").await.get("truncated"), None);
    let wide = project.references("a.ts", "wide").await;
    assert_eq!(wide["references"].as_array().unwrap().len(), 5000);
    mortise_tests::assert_contains!(wide["truncated"], "1 to 5000 of 5001");
    let rest = json!({ "file_path": "a.ts", "symbol_name": "wide", "cursor": wide["next_cursor"] });
    assert_eq!(each(&project.call("ts_get_references", rest).await.value()["references"], "line"), json!([5043]));
}

#[tokio::test]
async fn an_unknown_symbol_is_an_error_that_lists_near_names() {
    let mut project = Project::new(&[("a.ts", "export const apple = 1; export class Store { save() {} }")]).await;
    let error = project.call("ts_get_references", json!({ "file_path": "a.ts", "symbol_name": "svae" })).await.error();
    assert_eq!(error["error"], "symbol_not_found");
    mortise_tests::assert_contains!(error["message"], "Nearest names: Store.save");
}

#[tokio::test]
async fn an_edit_is_seen_by_the_very_next_call() {
    let mut project = Project::new(&[("a.ts", "export const a = 1;")]).await;
    for (text, expected) in [("import { a } from './a';", &["b.ts:1:10"][..]), ("import { b } from './a';", &[])] {
        project.write("b.ts", text);
        let found = project.references("a.ts", "a").await;
        assert_eq!(project.places(&found["references"]), expected);
    }
}
