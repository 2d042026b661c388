//! Closed-loop load from one thread. It shares the cores with the server, so it does as little as it can.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mortise_tests::Client;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Child;

/// A call, and text that its reply must hold.
#[derive(Clone)]
pub struct Work {
    pub method: &'static str,
    pub tool: String,
    pub arguments: Value,
    pub expected: &'static str,
    /// Whether it is sent as 2026-07-28 has it.
    pub is_current: bool,
    /// Whether each connection has a session, and each call a progress token.
    pub has_session: bool,
}

pub struct Sample {
    pub rate: f64,
    pub median_ms: f64,
    pub p99_ms: f64,
}

impl Work {
    pub fn new(tool: &str, arguments: Value, expected: &'static str) -> Self {
        Self { method: "tools/call", tool: tool.to_owned(), arguments, expected, is_current: false, has_session: false }
    }

    pub fn in_session(self) -> Self {
        Self { has_session: true, ..self }
    }

    pub fn ping() -> Self {
        Self::new("ping", json!({}), r#""ok":true"#)
    }

    fn params(&self) -> Value {
        let mut params = json!({ "name": self.tool, "arguments": self.arguments });
        if self.has_session {
            params["_meta"]["progressToken"] = 1.into();
        }
        if self.is_current {
            params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
        }
        params
    }

    fn http_request(&self, address: &str, key: &str, session: Option<&str>) -> Vec<u8> {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": self.method, "params": self.params() }).to_string();
        let revision = match self.is_current {
            true => {
                format!("mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: {}\r\n", self.tool)
            }
            false => session
                .map(|id| format!("mcp-protocol-version: 2025-11-25\r\nmcp-session-id: {id}\r\n"))
                .unwrap_or_default(),
        };
        let headers = format!(
            "host: {address}\r\nx-api-key: {key}\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream"
        );
        format!("POST /mcp HTTP/1.1\r\n{headers}\r\n{revision}content-length: {}\r\n\r\n{body}", body.len())
            .into_bytes()
    }
}

impl Sample {
    fn of(mut latencies: Vec<Duration>, took: Duration) -> Self {
        latencies.sort_unstable();
        let at = |percent: usize| latencies[latencies.len() * percent / 100].as_secs_f64() * 1000.0;
        Self { rate: latencies.len() as f64 / took.as_secs_f64(), median_ms: at(50), p99_ms: at(99) }
    }
}

/// Each call takes one of the keys at random.
pub async fn over_http(origin: &str, keys: &[String], work: &Work, connections: usize, length: Duration) -> Sample {
    let address = origin.trim_start_matches("http://");
    let lone: Arc<[_]> = keys.iter().map(|key| work.http_request(address, key, None)).collect();
    let mut requests = vec![lone; connections];
    let client = Client::new(format!("{origin}/mcp"), &keys[0]);
    for own in requests.iter_mut().filter(|_| work.has_session) {
        *own = [work.http_request(address, &keys[0], Some(&client.open_session().await.unwrap()))].into();
    }
    let streams = futures::future::try_join_all((0..connections).map(|_| TcpStream::connect(address))).await.unwrap();
    let start = Instant::now();
    let clients = streams
        .into_iter()
        .zip(requests)
        .map(|(stream, requests)| tokio::spawn(keep_calling(stream, requests, work.expected, start + length)));
    Sample::of(futures::future::try_join_all(clients).await.unwrap().concat(), start.elapsed())
}

async fn keep_calling(mut stream: TcpStream, requests: Arc<[Vec<u8>]>, expected: &str, end: Instant) -> Vec<Duration> {
    stream.set_nodelay(true).unwrap();
    let (mut latencies, mut reply) = (Vec::new(), Vec::with_capacity(64 << 10));
    while Instant::now() < end {
        let sent = Instant::now();
        stream.write_all(&requests[fastrand::usize(..requests.len())]).await.unwrap();
        reply.clear();
        while !is_whole(&reply) {
            assert!(stream.read_buf(&mut reply).await.unwrap() > 0, "the server closed the connection");
        }
        latencies.push(sent.elapsed());
        check(std::str::from_utf8(&reply).unwrap(), expected);
    }
    latencies
}

fn is_whole(reply: &[u8]) -> bool {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(head) = response.parse(reply).unwrap() else { return false };
    match response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length")) {
        Some(length) => reply.len() == head + std::str::from_utf8(length.value).unwrap().parse::<usize>().unwrap(),
        None => reply.ends_with(b"\r\n0\r\n\r\n"),
    }
}

fn check(reply: &str, expected: &str) {
    assert!(reply.contains(expected) && !reply.contains(r#""isError":true"#), "a wrong reply: {reply}");
}

/// Keeps `in_flight` calls open on a server that has been initialized.
pub async fn over_stdio(server: &mut Child, work: &Work, in_flight: usize, length: Duration) -> Sample {
    let (input, mut output) =
        (server.stdin.as_mut().unwrap(), BufReader::with_capacity(1 << 16, server.stdout.as_mut().unwrap()));
    let (start, params) = (Instant::now(), work.params().to_string());
    let (mut sent, mut latencies, mut line) = (Vec::new(), Vec::new(), String::new());
    while start.elapsed() < length || latencies.len() < sent.len() {
        let mut batch = String::new();
        while output.buffer().is_empty() && start.elapsed() < length && sent.len() - latencies.len() < in_flight {
            batch += &format!(
                "{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"tools/call\",\"params\":{params}}}\n",
                sent.len()
            );
            sent.push(Instant::now());
        }
        input.write_all(batch.as_bytes()).await.unwrap();
        if latencies.len() < sent.len() {
            line.clear();
            output.read_line(&mut line).await.unwrap();
            check(&line, work.expected);
            let id = line.split_once("\"id\":").unwrap().1.split([',', '}']).next().unwrap();
            latencies.push(sent[id.parse::<usize>().unwrap()].elapsed());
        }
    }
    Sample::of(latencies, start.elapsed())
}
