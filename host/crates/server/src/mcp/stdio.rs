//! One client on stdin and stdout. Each has a thread, since tokio's own would keep the process from ending.

use model::{MAX_REQUEST_VALUES, Principal, is_wider_than, without_bom};
use runtime::Host;
use std::io::{self, BufRead, BufWriter, Read, Write};
use std::sync::Arc;

use anyhow::{Result, bail};
use bytesize::ByteSize;
use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, JsonRpcError, JsonRpcRequest, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::handler::{Handler, Sender};
use super::replies::too_wide;

/// How many messages may wait in each direction.
const BACKLOG: usize = 256;

struct Pipes {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<ServerJsonRpcMessage>,
}

struct StdinReader {
    sender: Sender,
    max_line: ByteSize,
    /// Each request holds a token until it is answered.
    unanswered: TaskTracker,
    incoming: mpsc::Sender<ClientJsonRpcMessage>,
    /// The way to stdout. It is weak, since the reading thread may still wait for a line when all else has ended.
    outgoing: mpsc::WeakSender<ServerJsonRpcMessage>,
}

/// Serves until stdin ends or `stop` does, and then answers what was already asked.
pub async fn serve_stdio(host: Arc<Host>, caller: Principal, stop: impl Future<Output = ()>) -> Result<()> {
    let ((to_host, incoming), (outgoing, from_host)) = (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
    let (unanswered, client_left, settings) =
        (TaskTracker::new(), CancellationToken::new(), &host.home.settings.server);
    let reader = StdinReader {
        sender: Sender { caller: caller.clone(), can_stream: true },
        max_line: settings.max_body.into(),
        unanswered: unanswered.clone(),
        // rmcp gives handlers only seconds once its input ends, so `to_host` stays open until they are done.
        incoming: to_host.clone(),
        outgoing: outgoing.downgrade(),
    };
    let (at_end, on_error) = (client_left.clone().drop_guard(), client_left.clone().drop_guard());
    std::thread::spawn(move || (reader.run(), at_end).0);
    let writer = tokio::task::spawn_blocking(move || (write_all(from_host), on_error).0);
    let service =
        rmcp::service::serve_directly(Handler::with_session(host.clone()), Pipes { incoming, outgoing }, None);

    let was_removed = tokio::select! {
        () = client_left.cancelled() => false,
        () = stop => false,
        () = removal_of(&host, &caller) => true,
    };
    host.draining.cancel();
    unanswered.close();
    let deadline = tokio::time::Instant::now() + settings.drain_timeout;
    let _ = tokio::time::timeout_at(deadline, unanswered.wait()).await;
    host.drain(tokio::time::sleep_until(deadline)).await;
    service.cancel().await?;
    let _ = tokio::time::timeout(settings.drain_timeout, writer).await;
    if was_removed {
        bail!("the tenant {} was removed", caller.tenant.name);
    }
    Ok(())
}

async fn removal_of(host: &Host, caller: &Principal) {
    let mut revisions = host.store.revisions.subscribe();
    while revisions.changed().await.is_ok() {
        let found = host.store.tenants.find(&caller.tenant.name).await;
        if found.is_ok_and(|found| found.is_none_or(|tenant| tenant.id != caller.tenant.id)) {
            return;
        }
    }
}

impl StdinReader {
    fn run(self) -> Option<()> {
        let (mut stdin, mut line) = (io::stdin().lock(), Vec::new());
        loop {
            line.clear();
            let length = stdin
                .by_ref()
                .take(self.max_line.0 + 1)
                .read_until(b'\n', &mut line)
                .ok()
                .filter(|length| *length > 0)?;
            let parsed = if length as u64 > self.max_line.0 && !line.ends_with(b"\n") {
                stdin.skip_until(b'\n').ok()?;
                let message = format!("The message is over {}. `server.max_body` raises that.", self.max_line);
                Err(JsonRpcError::new(None, ErrorData::invalid_request(message, None)).into())
            } else if line.trim_ascii().is_empty() {
                continue;
            } else {
                parse(&line)
            };
            match parsed {
                Ok(mut message) => {
                    message.insert_extension(self.sender.clone());
                    message.insert_extension(self.unanswered.token());
                    self.incoming.blocking_send(message).ok()?;
                }
                Err(error) => self.outgoing.upgrade()?.blocking_send(ServerJsonRpcMessage::Error(*error)).ok()?,
            }
        }
    }
}

fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, Box<JsonRpcError>> {
    if is_wider_than(line, MAX_REQUEST_VALUES) {
        return Err(JsonRpcError::new(None, too_wide()).into());
    }
    // PowerShell begins what it pipes with a byte-order mark.
    let line = without_bom(line);
    // Tries a tool call first, since rmcp's general parser tries a dozen other kinds of message before it.
    if let Ok(JsonRpcRequest::<CallToolRequest> { id, request, .. }) = serde_json::from_slice(line) {
        return Ok(ClientJsonRpcMessage::request(request.into(), id));
    }
    serde_json::from_slice(line).map_err(|_| {
        let (id, error) = match serde_json::from_slice::<Value>(line) {
            Ok(json) => (
                RequestId::deserialize(&json["id"]).ok(),
                ErrorData::invalid_request("The line is not one JSON-RPC 2.0 message.", None),
            ),
            Err(cause) => (None, ErrorData::parse_error(format!("The line is not JSON: {cause}."), None)),
        };
        JsonRpcError::new(id, error).into()
    })
}

fn write_all(mut messages: mpsc::Receiver<ServerJsonRpcMessage>) -> io::Result<()> {
    let mut stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    while let Some(message) = messages.blocking_recv() {
        serde_json::to_writer(&mut stdout, &message)?;
        stdout.write_all(b"\n")?;
        if messages.is_empty() {
            stdout.flush()?;
        }
    }
    Ok(())
}

impl Transport<RoleServer> for Pipes {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move { outgoing.send(message).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
