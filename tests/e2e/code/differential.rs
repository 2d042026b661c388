//! The tools' answers beside the TypeScript compiler's, on the sources that two npm packages ship.

use mortise_tests::{Home, binary, node, root};
use serde_json::Value;
use tokio::process::Command;

/// The least of each score. `expected` makes sure that the compiler found the corpus.
const FLOORS: [(&str, &[(&str, f64)]); 7] = [
    ("exported", &[("expected", 500.0), ("precision", 1.0), ("recall", 1.0)]),
    ("methods", &[("expected", 300.0), ("precision", 0.99), ("recall", 0.99)]),
    ("symbols", EXACT),
    ("signatures", EXACT),
    ("imports", EXACT),
    ("exports", EXACT),
    ("complexity", EXACT),
];
const EXACT: &[(&str, f64)] = &[("expected", 50.0), ("precision", 1.0), ("recall", 1.0)];

/// Runs one of the comparisons in `tests/code` on a fresh workspace, and gives the JSON that it prints.
async fn compare(script: &str, arguments: &[&str]) -> Value {
    let home = Home::new().await;
    let mut command = Command::new(node());
    command.arg(root().join("tests/code").join(script)).arg(binary()).arg(home.workspace()).args(arguments);
    let output = command.envs(home.variables()).kill_on_drop(true).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

async fn agrees_with_the_compiler(corpus: &str) {
    let scores = compare("differential.mjs", &[corpus]).await;
    for (topic, floors) in FLOORS {
        for (name, floor) in floors {
            let score = scores[topic][name].as_f64().unwrap();
            assert!(score >= *floor, "{name} of {topic} is {score}, under {floor}: {:#}", scores[topic]);
        }
    }
}

#[tokio::test]
async fn rxjs() {
    agrees_with_the_compiler("rxjs").await;
}

#[tokio::test]
async fn query_core() {
    agrees_with_the_compiler("@tanstack/query-core").await;
}

#[tokio::test]
async fn every_option_resolves_imports_as_the_compilers_resolver_does() {
    let report = compare("resolution.mjs", &[]).await;
    assert!(report["cases"].as_u64().unwrap() > 50 && report["differences"] == serde_json::json!([]), "{report:#}");
}
