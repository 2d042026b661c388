//! The code tools, each as its real component in the real host.

mod bad_files;
mod checker;
mod commands;
mod differential;
mod knowledge;
mod needs_approval;
mod permission;
pub mod person;
mod receivers;
mod references;
mod shapes;
mod strategist;

use mortise_tests::{Home, Reply, Stdio, node, write};
use serde_json::Value;

/// A workspace, and `mortise stdio` serving it.
pub struct Project {
    pub home: Home,
    pub host: Stdio,
}

impl Project {
    pub async fn new(files: &[(&str, &str)]) -> Self {
        let home = Home::new().await;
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
