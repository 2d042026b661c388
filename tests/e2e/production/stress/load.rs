//! Calls from many connections at once. An unoptimised HTTP library would take more of the cores than the host does.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mortise_tests::{Client, PATIENCE, eventually};
use serde_json::{Value, json};

/// One kept-alive connection that repeats one call.
pub struct Line {
    stream: BufReader<TcpStream>,
    address: SocketAddr,
    request: Arc<str>,
}

/// Threads that each repeat a call, until they are stopped or their connection breaks.
pub struct Load<T> {
    threads: Vec<JoinHandle<Vec<T>>>,
    replies: Arc<AtomicUsize>,
    is_stopped: Arc<AtomicBool>,
}

impl Line {
    pub fn open(client: &Client, tool: &str, arguments: &Value) -> Self {
        let address = client.url.split('/').nth(2).unwrap();
        let params = json!({ "name": tool, "arguments": arguments });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
        let headers = format!("host: {address}\r\nx-api-key: {}\r\ncontent-type: application/json", client.key);
        let request = format!("POST /mcp HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        Self::connect(address, request.into())
    }

    fn connect(address: impl std::net::ToSocketAddrs, request: Arc<str>) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // A real client's unsent bytes lie on its own machine. Here they would use up the memory of the host's kernel.
        socket2::SockRef::from(&stream).set_send_buffer_size(128 << 10).unwrap();
        Self { address: stream.peer_addr().unwrap(), stream: BufReader::new(stream), request }
    }

    /// The reply's body.
    pub fn call(&mut self) -> io::Result<String> {
        let sent = self.stream.get_mut().write_all(self.request.as_bytes());
        let reply = self.read_reply();
        // The host answers a body that comes too slowly without reading on, and closes. As real clients do, this takes
        // that answer and connects again.
        let is_too_slow =
            |body: &String| body.len() < 1000 && (body.contains("slow_bodies") || body.contains("read_timeout"));
        if reply.as_ref().is_ok_and(is_too_slow) {
            *self = Self::connect(self.address, self.request.clone());
            return reply;
        }
        sent.and(reply)
    }

    fn read_reply(&mut self) -> io::Result<String> {
        let (mut line, mut length) = (String::new(), 0);
        while line != "\r\n" {
            line.clear();
            if self.stream.read_line(&mut line)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            length = line.strip_prefix("content-length:").map_or(Ok(length), |text| text.trim().parse()).unwrap_or(0);
        }
        let mut body = vec![0; length];
        self.stream.read_exact(&mut body)?;
        String::from_utf8(body).map_err(io::Error::other)
    }
}

impl<T: Send + 'static> Load<T> {
    /// Keeps what `keep` makes of each reply, and of a connection's end.
    pub fn start(lines: impl IntoIterator<Item = Line>, keep: fn(io::Result<String>) -> Option<T>) -> Self {
        let (replies, is_stopped) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
        let repeat = |mut line: Line| {
            let (replies, is_stopped) = (replies.clone(), is_stopped.clone());
            std::thread::spawn(move || {
                let (mut kept, mut is_open) = (Vec::new(), true);
                while is_open && !is_stopped.load(Relaxed) {
                    let reply = line.call();
                    is_open = reply.is_ok();
                    replies.fetch_add(is_open.into(), Relaxed);
                    kept.extend(keep(reply));
                }
                kept
            })
        };
        Self { threads: lines.into_iter().map(repeat).collect(), replies, is_stopped }
    }

    pub fn replies(&self) -> usize {
        self.replies.load(Relaxed)
    }

    pub async fn wait_for_more(&self, replies: usize) {
        let wanted = self.replies() + replies;
        eventually("the load is answered", async || {
            assert!(!self.threads.iter().all(JoinHandle::is_finished), "every connection broke");
            self.replies() >= wanted
        })
        .await;
    }

    pub async fn stop(self) -> Vec<T> {
        self.is_stopped.store(true, Relaxed);
        let join = move || self.threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
        tokio::task::spawn_blocking(join).await.unwrap()
    }
}

pub fn pings(client: &Client, connections: usize) -> Vec<Line> {
    Vec::from_iter((0..connections).map(|_| Line::open(client, "ping", &json!({}))))
}

/// Keeps all but the answers to `ping`.
pub fn failures(reply: io::Result<String>) -> Option<String> {
    Some(reply.unwrap_or_else(|cause| cause.to_string())).filter(|body| !body.contains(r#""ok":true"#))
}

/// Connections that share one request, which may be large.
pub fn lines_of(client: &Client, tool: &str, arguments: &Value, count: usize) -> Vec<Line> {
    let first = Line::open(client, tool, arguments);
    let others = Vec::from_iter((1..count).map(|_| Line::connect(first.address, first.request.clone())));
    others.into_iter().chain([first]).collect()
}

/// `ok`, an error's code, or what broke the connection.
pub fn outcome(reply: io::Result<String>) -> String {
    let body = match reply {
        Ok(body) if body.len() > 10_000 => return "ok".to_owned(),
        Ok(body) => serde_json::from_str::<Value>(&body).unwrap(),
        Err(cause) => return cause.to_string(),
    };
    let error = match &body["result"] {
        Value::Null => body,
        result if result["isError"] == true => {
            serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
        }
        _ => return "ok".to_owned(),
    };
    error["error"].as_str().map_or_else(|| error.to_string(), str::to_owned)
}

pub fn count_outcomes(outcomes: Vec<String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    outcomes.into_iter().for_each(|outcome| *counts.entry(outcome).or_default() += 1);
    counts
}

/// Calls `ping` now and then until `other` ends, and gives the times from shortest to longest. Each must succeed.
pub async fn timed_pings(client: &Client, other: impl Future<Output = ()>) -> Vec<Duration> {
    let (mut line, (stop, stopped)) = (Line::open(client, "ping", &json!({})), std::sync::mpsc::channel::<()>());
    let pinging = tokio::task::spawn_blocking(move || {
        let mut times = Vec::new();
        loop {
            let started = Instant::now();
            assert_eq!(failures(line.call()), None);
            times.push(started.elapsed());
            if stopped.recv_timeout(Duration::from_millis(10)) == Err(std::sync::mpsc::RecvTimeoutError::Disconnected) {
                times.sort();
                return times;
            }
        }
    });
    other.await;
    drop(stop);
    pinging.await.unwrap()
}
