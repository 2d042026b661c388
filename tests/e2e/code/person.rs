//! The person at the host's machine: at a real pseudo-terminal, or behind the pipe's files.

use std::path::PathBuf;
use std::process::Stdio as Piped;

use mortise_tests::{Home, PATIENCE, Stdio, binary, eventually, python, root, write};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::process::Command;

pub struct Terminal(UnixStream);

impl Terminal {
    /// Starts `mortise stdio` with a terminal of its own.
    pub async fn with_host(home: &Home) -> (Self, Stdio) {
        let listener = UnixListener::bind(home.beside("terminal")).unwrap();
        let mut command = Command::new(python());
        command.arg(root().join("tests/code/terminal.py")).arg(home.beside("terminal")).arg(binary()).arg("stdio");
        command.envs(home.variables()).current_dir(home.workspace()).kill_on_drop(true);
        command.stdin(Piped::piped()).stdout(Piped::piped()).stderr(Piped::piped());
        let mut host = Stdio::start(command);
        host.initialize(json!({})).await;
        (Self(listener.accept().await.unwrap().0), host)
    }

    /// What appears on the screen, up to `end`.
    pub async fn read_until(&mut self, end: &str) -> String {
        let mut screen = Vec::new();
        while !screen.ends_with(end.as_bytes()) {
            screen.push(tokio::time::timeout(PATIENCE, self.0.read_u8()).await.unwrap().unwrap());
        }
        String::from_utf8(screen).unwrap()
    }

    pub async fn press(&mut self, keys: &str) {
        self.0.write_all(keys.as_bytes()).await.unwrap();
    }

    /// Waits for a question, answers it, and gives its text.
    pub async fn answer(&mut self, keys: &str) -> String {
        let question = self.read_until("Allow? [y/N] ").await;
        self.press(keys).await;
        question
    }
}

pub struct Pipe {
    pub request: PathBuf,
    pub response: PathBuf,
}

impl Pipe {
    /// Has every host that starts later ask here.
    pub fn new(home: &Home) -> Self {
        std::fs::create_dir(home.beside("pipe")).unwrap();
        home.set("PERCLST_PERMISSION_PIPE", home.beside("pipe/ask").to_str().unwrap());
        Self { request: home.beside("pipe/ask.req"), response: home.beside("pipe/ask.res") }
    }

    /// Waits for a question, and deletes its file.
    pub async fn take(&self) -> Value {
        eventually("a question is posted", async || self.request.exists()).await;
        let question = serde_json::from_slice(&std::fs::read(&self.request).unwrap()).unwrap();
        std::fs::remove_file(&self.request).unwrap();
        question
    }

    /// As [`Pipe::take`], less the `id` that every question must have.
    pub async fn take_without_id(&self) -> Value {
        let mut question = self.take().await;
        assert!(question.as_object_mut().unwrap().remove("id").is_some_and(|id| id.is_string()), "{question}");
        question
    }

    /// Writes an answer, and waits until the host has read it.
    pub async fn answer(&self, answer: &Value) {
        write(&self.response, answer.to_string());
        eventually("the answer is read", async || !self.response.exists()).await;
    }

    pub fn files_left(&self) -> usize {
        self.request.parent().unwrap().read_dir().unwrap().count()
    }
}

pub fn allow(input: &Value) -> Value {
    json!({ "behavior": "allow", "updatedInput": input })
}

pub fn deny(message: &str) -> Value {
    json!({ "behavior": "deny", "message": message })
}

/// The `decision` and `channel` of each audited answer.
pub async fn decisions(home: &Home) -> Vec<String> {
    let rows = home.whole_audit().await.into_iter().filter(|row| row["event"] == "approval.decided");
    rows.map(|row| ["decision", "channel"].map(|key| row["metadata"][key].as_str().unwrap()).join(" by ")).collect()
}
