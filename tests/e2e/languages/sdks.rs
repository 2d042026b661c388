//! Each SDK's own tests, which run natively.

use mortise_tests::{Home, assert_contains};
use tokio::process::Command;

use super::project::{Language, succeed, tool_path};

async fn run(language: Language, script: &str) -> String {
    let scratch = Home::absent();
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(language.sdk());
    succeed(shell.env("PATH", tool_path()).env("SCRATCH", scratch.workspace())).await
}

#[tokio::test]
async fn python() {
    let printed = run(Language::Python, "python -B -m unittest discover --start-directory tests").await;
    assert!(!printed.contains("Ran 0 tests"), "{printed}");
}

#[tokio::test]
async fn typescript() {
    assert_contains!(run(Language::TypeScript, "node --test tests/*.test.ts").await, "a form goes out");
}

#[tokio::test]
async fn c() {
    let script = r#"cc -Wall -Wextra -Werror -Isrc tests/json_test.c src/json.c -o "$SCRATCH/test"; "$SCRATCH/test""#;
    run(Language::C, script).await;
}
