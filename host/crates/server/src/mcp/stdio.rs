//! One client on stdin and stdout. Each has a thread, since tokio's own would keep the process from ending.

use std::io::{self, BufRead, BufWriter, Read, Write};
use std::sync::Arc;

use anyhow::{Result, bail};
use bytesize::ByteSize;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use model::Principal;
use rmcp::ErrorData;
use runtime::Host;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use super::message::{Incoming, Outgoing, Request};
use super::methods::{self, Sender};
use super::session::Session;
use super::subscriptions;
use super::terms::{NEWEST_WITH_SESSIONS, Terms, opens_session};

/// How many messages may wait in each direction.
const BACKLOG: usize = 256;

/// A message, or the reply to a line that is none.
type Line = Result<Incoming, Outgoing>;

struct Connection {
    host: Arc<Host>,
    caller: Principal,
    session: Arc<Session>,
    outgoing: mpsc::Sender<Outgoing>,
    /// A task for each request that has not been answered yet.
    unanswered: TaskTracker,
    sends_notices: bool,
}

/// Serves until stdin ends or `stop` does, and then answers what was already asked.
pub async fn serve_stdio(host: Arc<Host>, caller: Principal, stop: impl Future<Output = ()>) -> Result<()> {
    let ((from_stdin, mut lines), (outgoing, for_stdout)) = (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
    let settings = &host.home.settings.server;
    let max_line = settings.max_body.into();
    std::thread::spawn(move || read_all(&from_stdin, max_line));
    let writer = tokio::task::spawn_blocking(move || write_all(for_stdout));
    let mut connection = Connection {
        session: Session::new(host.store.clone(), None, Terms::assumed(NEWEST_WITH_SESSIONS)),
        host: host.clone(),
        caller: caller.clone(),
        outgoing: outgoing.clone(),
        unanswered: TaskTracker::new(),
        sends_notices: false,
    };
    let reading = async {
        while let Some(line) = lines.recv().await {
            connection.receive(line).await;
        }
    };
    let was_removed = tokio::select! {
        () = reading => false,
        () = outgoing.closed() => false,
        () = stop => false,
        () = removal_of(&host, &caller) => true,
    };

    host.draining.cancel();
    connection.unanswered.close();
    let deadline = tokio::time::Instant::now() + settings.drain_timeout;
    let _ = tokio::time::timeout_at(deadline, connection.unanswered.wait()).await;
    host.drain(tokio::time::sleep_until(deadline)).await;
    drop((connection, outgoing));
    let _ = tokio::time::timeout(settings.drain_timeout, writer).await;
    if was_removed {
        bail!("the tenant {} was removed", caller.tenant.name);
    }
    Ok(())
}

impl Connection {
    /// Whatever a later line may depend on, such as that a request can be cancelled, is done before this returns.
    async fn receive(&mut self, line: Line) {
        let method = match &line {
            Ok(Incoming::Request(Request { method, .. }) | Incoming::Notification { method, .. }) => method.as_str(),
            _ => "",
        };
        // A client of 2026-07-28 sends neither, and must get no notification that it has not asked for.
        if ["notifications/initialized", "resources/subscribe"].contains(&method)
            && !std::mem::replace(&mut self.sends_notices, true)
        {
            let (host, caller, session) = (self.host.clone(), self.caller.clone(), self.session.clone());
            self.send(async move { subscriptions::of_session(&host, &caller, session).await }.flatten_stream().boxed());
        }
        match line {
            Ok(Incoming::Request(request)) => self.send(self.answer(request)),
            Ok(other) => {
                if let Some(update) = methods::update_of(other) {
                    // Nothing is stored for stdio, so this cannot fail.
                    let _ = self.session.update(update).await;
                }
            }
            Err(refusal) => _ = self.outgoing.send(refusal).await,
        }
    }

    fn answer(&self, request: Request) -> BoxStream<'static, Outgoing> {
        let only = |outcome| stream::iter([Outgoing::reply(&request.id, outcome)]).boxed();
        if opens_session(&request) {
            return only(Terms::of_initialize(&request.params).map(|terms| {
                let greeting = methods::greeting(&terms);
                self.session.set_terms(terms);
                greeting
            }));
        }
        match Terms::of_request(&request, self.session.terms()) {
            Ok(terms) => {
                let (host, caller, session) = (self.host.clone(), self.caller.clone(), Some(self.session.clone()));
                methods::answer(
                    Sender { host, caller, terms, session, can_stream: true, traceparent: None, _memory: None },
                    request,
                )
            }
            Err(error) => only(Err(error)),
        }
    }

    fn send(&self, mut messages: BoxStream<'static, Outgoing>) {
        let outgoing = self.outgoing.clone();
        self.unanswered.spawn(async move {
            while let Some(message) = messages.next().await {
                // A call runs to its end even if stdout has closed.
                let _ = outgoing.send(message).await;
            }
        });
    }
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

fn read_all(lines: &mpsc::Sender<Line>, max_line: ByteSize) -> Option<()> {
    let (mut stdin, mut line) = (io::stdin().lock(), Vec::new());
    loop {
        line.clear();
        let length =
            stdin.by_ref().take(max_line.0 + 1).read_until(b'\n', &mut line).ok().filter(|length| *length > 0)?;
        let parsed = if length as u64 > max_line.0 && !line.ends_with(b"\n") {
            stdin.skip_until(b'\n').ok()?;
            let message = format!("The message is over {max_line}. `server.max_body` raises that.");
            Err(Outgoing::reply(&Value::Null, Err(ErrorData::invalid_request(message, None))))
        } else if line.trim_ascii().is_empty() {
            continue;
        } else {
            Incoming::parse(&line).map_err(|unreadable| unreadable.reply())
        };
        lines.blocking_send(parsed).ok()?;
    }
}

fn write_all(mut messages: mpsc::Receiver<Outgoing>) -> io::Result<()> {
    let mut stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    while let Some(message) = messages.blocking_recv() {
        stdout.write_all(message.into_text().as_bytes())?;
        stdout.write_all(b"\n")?;
        if messages.is_empty() {
            stdout.flush()?;
        }
    }
    Ok(())
}
