//! Other MCP servers behind the host: real ones, and `tests/servers/scripted.mjs` for their faults.

mod adding;
mod children;
mod failures;
mod messages;
mod pins;
mod real_servers;
mod secrets;
mod views;

use std::path::PathBuf;
use std::process::Stdio as Piped;

use mortise_tests::{Client, Home, Server, Stdio, assert_contains, eventually, node, root, write};
use serde_json::{Value, json};
use tokio::process::Command;

const TRANSPORTS: [&str; 3] = ["stdio", "http", "sse"];

/// A home, and the scripted server as its plugin `up`.
struct Scripted {
    home: Home,
    /// The server, unless it is a child.
    remote: Option<Server>,
}

impl Scripted {
    async fn added(transport: &str, options: &[&str]) -> Self {
        let scripted = Self::not_added(transport, &[]).await;
        scripted.add("up", options, "").await;
        scripted
    }

    async fn not_added(transport: &str, flags: &[&str]) -> Self {
        let mut scripted = Self { home: Home::with_only(&["ping"]).await, remote: None };
        if transport != "stdio" {
            scripted.start(transport, flags).await;
        }
        scripted
    }

    async fn start(&mut self, transport: &str, flags: &[&str]) {
        let mut command = Command::new(node());
        command.args(&self.command(transport)[1..]).args(flags).stderr(Piped::piped()).kill_on_drop(true);
        self.remote = Some(Server::start(command).await);
    }

    fn command(&self, transport: &str) -> Vec<String> {
        [node(), server_file("scripted.mjs"), transport.into(), self.home.workspace()].map(text_of).into()
    }

    /// The end of an `upstream add` command.
    fn target(&self) -> Vec<String> {
        match &self.remote {
            Some(server) => vec![format!("{}/mcp", server.origin)],
            None => [vec!["--".to_owned()], self.command("stdio")].concat(),
        }
    }

    /// Gives what the command said. On a kernel without Landlock, a child is also let serve remote callers.
    async fn add(&self, name: &str, options: &[&str], input: &str) -> String {
        let output = self.try_to_add(name, &[&["--yes"], options].concat(), input).await;
        assert_eq!(output.code, 0, "{output:#?}");
        if output.stderr.contains("has no Landlock") {
            self.home.run(&["plugin", "grant", name, "--remote-commands"]).await;
        }
        output.stderr
    }

    async fn try_to_add(&self, name: &str, options: &[&str], input: &str) -> mortise_tests::Output {
        self.home.pipe(&[&["upstream", "add", name], options, &words(&self.target())].concat(), input).await
    }

    /// Makes a file that the server looks for.
    fn put(&self, name: &str, text: impl ToString) {
        write(self.home.workspace().join("unfinished"), text.to_string());
        std::fs::rename(self.home.workspace().join("unfinished"), self.home.workspace().join(name)).unwrap();
    }

    fn take_away(&self, name: &str) {
        std::fs::remove_file(self.home.workspace().join(name)).unwrap();
    }

    /// How often the server has noted this line, such as `initialize` or `tools/call echo`.
    fn count(&self, line: &str) -> usize {
        let journal = std::fs::read_to_string(self.home.workspace().join("journal")).unwrap_or_default();
        journal.lines().filter(|noted| *noted == line).count()
    }

    async fn wait_for(&self, line: &str, times: usize) {
        eventually(line, async || self.count(line) >= times).await;
    }

    /// Adds lines to the end of the grant file.
    fn extend_grant(&self, lines: &str) {
        self.home.write_grant("up", &format!("{}\n{lines}", plugin_file(&self.home, "up.toml")));
    }

    async fn serve(&self) -> (Server, Client) {
        let (key, server) = (self.home.key("default").await, self.home.serve().await);
        let client = server.client(&key);
        (server, client)
    }
}

fn server_file(name: &str) -> PathBuf {
    root().join("tests/servers").join(name)
}

fn plugin_file(home: &Home, name: &str) -> String {
    std::fs::read_to_string(home.plugins().join(name)).unwrap()
}

fn text_of(path: PathBuf) -> String {
    path.to_str().unwrap().to_owned()
}

fn words(owned: &[String]) -> Vec<&str> {
    owned.iter().map(String::as_str).collect()
}

/// A client of 2025-11-25 on stdio.
async fn older_client(home: &Home, capabilities: Value) -> Stdio {
    let mut stdio = Stdio::start(home.command(&["stdio"]));
    stdio.initialize(capabilities).await;
    stdio
}

/// Waits for the host's question, answers it, and gives it.
async fn answer(stdio: &mut Stdio, method: &str, result: Value) -> Value {
    let question = stdio.wait_for(|message| message["method"] == method).await;
    stdio.write_line(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": result }).to_string()).await;
    question
}

async fn start_call(stdio: &mut Stdio, tool: &str, arguments: Value) -> u64 {
    let params = json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": "own" } });
    stdio.send("tools/call", params).await
}

fn accept(name: &str) -> Value {
    json!({ "action": "accept", "content": { "name": name } })
}

/// False for a process that has ended, whether or not its parent has reaped it.
fn is_running(pid: &Value) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

async fn ends(pid: &Value) {
    assert!(pid.is_u64(), "{pid}");
    eventually("the process ends", async || !is_running(pid)).await;
}
