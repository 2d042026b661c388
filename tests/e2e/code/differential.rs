//! The tools' answers beside the TypeScript compiler's, on the sources that two npm packages ship.

use mortise_tests::{Home, binary, node, root};
use serde_json::Value;
use tokio::process::Command;

/// The least of each score. `expected` makes sure that the compiler found the corpus.
const FLOORS: [(&str, &[(&str, f64)]); 7] = [
    ("exported", &[("expected", 500.0), ("precision", 0.99), ("recall", 0.99)]),
    ("methods", &[("expected", 300.0), ("precision", 0.98), ("recall", 0.90), ("recallWithPossible", 0.99)]),
    ("symbols", EXACT),
    ("signatures", EXACT),
    ("imports", EXACT),
    ("exports", EXACT),
    ("complexity", EXACT),
];
const EXACT: &[(&str, f64)] = &[("expected", 50.0), ("precision", 1.0), ("recall", 1.0)];

async fn agrees_with_the_compiler(corpus: &str) {
    let home = Home::new().await;
    let mut command = Command::new(node());
    command.arg(root().join("tests/code/differential.mjs")).arg(binary()).arg(home.workspace()).arg(corpus);
    let output = command.envs(home.variables()).kill_on_drop(true).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let scores: Value = serde_json::from_slice(&output.stdout).unwrap();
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
