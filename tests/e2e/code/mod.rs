//! The code tools, each as its real component in the real host.

mod bad_files;
mod budgets;
mod changes;
mod checker;
mod choice;
mod commands;
mod differential;
mod graphs;
mod knowledge;
mod needs_approval;
mod permission;
pub mod person;
mod receivers;
mod references;
mod shapes;
mod strategist;
mod unseen;

use std::path::Path;

use mortise_tests::{Home, Reply, Stdio, node, write};
use serde_json::Value;

/// The stock plugins that work on a workspace.
const TOOLS: [&str; 9] = [
    "git_pending_changes",
    "knowledge_search",
    "ts_analyze",
    "ts_call_graph",
    "ts_checker",
    "ts_find_unused",
    "ts_get_references",
    "ts_get_types",
    "ts_test_strategist",
];

/// A workspace, and `mortise stdio` serving it.
pub struct Project {
    pub home: Home,
    pub host: Stdio,
}

impl Project {
    pub async fn new(files: &[(&str, &str)]) -> Self {
        let home = Home::with_only(&TOOLS).await;
        home.set("PATH", &format!("{}:{}", node().parent().unwrap().display(), std::env::var("PATH").unwrap()));
        let project = Self { host: home.stdio(&[]).await, home };
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        write(self.home.workspace().join(path), contents);
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        self.host.call(tool, arguments).await
    }
}

/// One field of each item of a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().into_iter().flatten().map(|item| item[field].clone()).collect()
}

/// Runs git in `folder` without the user's own settings, and gives what it prints.
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut command = std::process::Command::new("git");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(arguments).current_dir(folder);
    let output = command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
