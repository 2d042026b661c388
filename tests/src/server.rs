use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::{Client, PATIENCE, eventually};

/// A running host, killed when this is dropped.
pub struct Server {
    /// Such as `http://127.0.0.1:40123`.
    pub origin: String,
    child: Child,
    log: Log,
}

/// All that a process has written to stderr.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<String>>, Arc<AtomicBool>);

impl Log {
    pub(crate) fn follow(child: &mut Child) -> Self {
        let (log, mut lines) = (Self::default(), BufReader::new(child.stderr.take().unwrap()).lines());
        let (text, has_ended) = (log.0.clone(), log.1.clone());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                *text.lock().unwrap() += &(line + "\n");
            }
            has_ended.store(true, Ordering::SeqCst);
        });
        log
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.1.load(Ordering::SeqCst)
    }

    pub(crate) fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

impl Server {
    /// Runs a command that serves, and waits until it says where.
    pub async fn start(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        let log = Log::follow(&mut child);
        let mut origin = None;
        eventually("the server listens", async || {
            assert!(child.try_wait().unwrap().is_none(), "the server ended:\n{}", log.text());
            let text = log.text();
            origin = text.split_once("Serving MCP at ").and_then(|(_, rest)| Some(rest.split_once("/mcp")?.0.into()));
            origin.is_some()
        })
        .await;
        Self { origin: origin.unwrap(), child, log }
    }

    pub fn client(&self, key: &str) -> Client {
        Client::new(format!("{}/mcp", self.origin), key)
    }

    pub fn log(&self) -> String {
        self.log.text()
    }

    pub async fn wait_for_log(&self, part: &str) {
        eventually(part, async || self.log().contains(part)).await;
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    /// Sends SIGHUP.
    pub fn hang_up(&self) {
        kill_process(Pid::from_raw(self.pid().try_into().unwrap()).unwrap(), Signal::HUP).unwrap();
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        kill_process(Pid::from_raw(self.pid().try_into().unwrap()).unwrap(), Signal::TERM).unwrap();
    }

    /// Sends SIGTERM, and waits for the end.
    pub async fn stop(self) -> ExitStatus {
        self.terminate();
        self.end().await
    }

    /// Waits for the end of a host that has been told to stop.
    pub async fn end(mut self) -> ExitStatus {
        tokio::time::timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap()
    }

    /// Sends SIGKILL, and waits for the end.
    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}

/// For a server that must come back on the same port. It lies below those that the system hands out by itself.
pub fn free_port() -> u16 {
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(10_000..30_000).into());
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed)).find(is_free).unwrap()
}

/// An HTTP client for loopback.
#[expect(deprecated, reason = "reqwest wants a provider, though loopback needs no TLS")]
pub fn http() -> reqwest::Client {
    static PROVIDER: LazyLock<()> = LazyLock::new(|| drop(rustls::crypto::ring::default_provider().install_default()));
    LazyLock::force(&PROVIDER);
    reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap()
}

/// The JSON-RPC messages in a reply, whether it is JSON or an event stream.
pub async fn messages(response: reqwest::Response) -> Vec<Value> {
    let (status, body) = (response.status(), response.text().await.unwrap());
    let events = body.lines().filter_map(|line| line.strip_prefix("data:"));
    let messages: Vec<_> = events.chain([&*body]).filter_map(|text| serde_json::from_str(text).ok()).collect();
    assert!(!messages.is_empty(), "{status}: {body}");
    messages
}
