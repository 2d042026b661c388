use std::process::ExitStatus;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::reply::tool_names;
use crate::server::Log;
use crate::{PATIENCE, Reply};

/// A client of `mortise stdio`, which is killed when this is dropped.
pub struct Stdio {
    /// The messages that came while a reply was awaited, such as notifications.
    pub others: Vec<Value>,
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    log: Log,
    last_id: u64,
}

impl Stdio {
    /// Runs a command whose three streams are piped. Sends nothing yet.
    pub fn start(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { others: Vec::new(), log: Log::follow(&mut child), child, lines, last_id: 0 }
    }

    /// The handshake of 2025-11-25.
    pub async fn initialize(&mut self, capabilities: Value) -> Value {
        let client = json!({ "name": "tests", "version": "1" });
        let params = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client });
        let reply = self.request("initialize", params).await;
        self.notify("notifications/initialized", json!({})).await;
        reply
    }

    pub async fn write_line(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    pub async fn notify(&mut self, method: &str, params: Value) {
        self.write_line(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string()).await;
    }

    /// Sends a request without waiting, and gives its id.
    pub async fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let request = json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params });
        self.write_line(&request.to_string()).await;
        self.last_id
    }

    /// The next message, which must be JSON.
    pub async fn receive(&mut self) -> Value {
        let line = tokio::time::timeout(PATIENCE, self.lines.next_line()).await.unwrap().unwrap();
        serde_json::from_str(&line.expect("the host closed stdout")).expect("stdout holds protocol only")
    }

    /// The first message for which `wanted` is true, whether it has come already or not.
    pub async fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.others.iter().position(&wanted) {
                return self.others.remove(index);
            }
            let message = self.receive().await;
            self.others.push(message);
        }
    }

    pub async fn reply_to(&mut self, id: u64) -> Value {
        self.wait_for(|message| message["id"] == id && message.get("method").is_none()).await
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        self.reply_to(id).await
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        Reply(self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await)
    }

    /// The names in `tools/list`.
    pub async fn tools(&mut self) -> Vec<String> {
        tool_names(&self.request("tools/list", json!({})).await)
    }

    pub fn log(&self) -> String {
        self.log.text()
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends SIGKILL, and waits for the end.
    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    /// Closes the host's stdin. Its replies can still be read.
    pub fn end_input(&mut self) {
        self.child.stdin.take();
    }

    /// Closes the host's stdin, and waits for it to end.
    pub async fn close(mut self) -> ExitStatus {
        tokio::time::timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap()
    }
}

impl Drop for Stdio {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The host's log:\n{}", self.log());
        }
    }
}
