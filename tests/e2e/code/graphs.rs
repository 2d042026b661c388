//! `ts_call_graph` and `ts_find_unused`. Their cases are in the analysis library's table tests.

use mortise_tests::assert_contains;
use serde_json::json;

use super::{Project, each};

const FILES: [(&str, &str); 5] = [
    ("package.json", r#"{ "main": "dist/app.js" }"#),
    ("src/app.ts", "import { load } from './io';\nexport const start = () => load();"),
    (
        "src/io.ts",
        "export function load() { return JSON.parse(read()); }\nfunction read() { return ''; }\n\
         export function retry() { retry(); }\nexport function reset() {}",
    ),
    ("src/io.test.ts", "import { reset } from './io'; reset();"),
    ("src/old.ts", "export class Old {}"),
];

#[tokio::test]
async fn the_call_graph_is_one_text_block() {
    let mut project = Project::new(&FILES).await;
    let tree = "src/app.ts::start\n└── src/io.ts::load\n    ├── parse [external]\n    └── src/io.ts::read";
    assert_eq!(project.call("ts_call_graph", json!({ "file_path": "src/app.ts" })).await.text(), tree);
    for (arguments, fault) in [
        (json!({ "file_path": "src/io.ts", "entry": "laod" }), "Nearest names: load"),
        (json!({ "file_path": "src/io.ts", "max_depth": 11 }), "max_depth"),
    ] {
        assert_contains!(project.call("ts_call_graph", arguments).await.error()["message"], fault);
    }
}

#[tokio::test]
async fn one_call_finds_dead_code_and_what_only_tests_reach() {
    let mut project = Project::new(&FILES).await;
    let found = project.call("ts_find_unused", json!({})).await.value();
    assert_eq!(
        [each(&found["unused"], "name"), each(&found["only_tests"], "name")],
        [json!(["retry", "Old"]), json!(["reset"])]
    );
    assert_eq!(found["unused_files"], json!([project.home.workspace().join("src/old.ts")]));
    let found = project.call("ts_find_unused", json!({ "entry_points": ["src/old.ts"] })).await.value();
    assert_eq!(each(&found["unused"], "name"), json!(["retry"]));
}
