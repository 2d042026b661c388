//! Messages as lines on a child's stdin and stdout. Other text on stdout goes to the log.

use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use model::Code;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;

use super::{Duplex, to_bytes, typed};
use crate::child::{Child, ChildLog, Line, Lines};
use crate::fault::{Fault, FaultKind};
use crate::router::{Read, Router, id_at_either_end};

/// How many places in a line are tried as the start of a message.
const MAX_STARTS: usize = 8;

pub fn stdio(router: Arc<Router>, Child { stdin, stdout, log, stop }: Child) -> Duplex {
    let reading = (Lines::new(stdout, router.limits.response.0 as usize), router.clone(), log);
    let received = futures::stream::unfold(reading, |(mut lines, router, log)| async move {
        loop {
            let Some(line) = lines.next().await else {
                router.lost.cancel();
                return None;
            };
            if let Some(message) = message_in(&router, &log, line) {
                return Some((message, (lines, router, log)));
            }
        }
    });
    let stdin = Arc::new(Mutex::new(stdin));
    let send = move |message: ClientJsonRpcMessage| {
        // The closure owns this, so that closing the transport stops the child.
        let _ = &stop;
        router.sending(&message);
        let (stdin, router, line) = (stdin.clone(), router.clone(), [to_bytes(&message), b"\n".into()].concat());
        // A write that fails has not delivered the line's end, so the child cannot have run the request.
        let ended =
            move |_| Fault::new(FaultKind::SessionLost, Code::Process, &router.name, "no longer reads its input.");
        async move { stdin.lock().await.write_all(&line).await.map_err(ended) }.boxed()
    };
    Duplex { send: Some(Box::new(send)), received: received.boxed() }
}

/// A message may follow stray text that lacked a line end.
fn message_in(router: &Router, log: &ChildLog, Line { start: line, end }: Line) -> Option<ServerJsonRpcMessage> {
    if let Some(end) = end {
        match line.trim_ascii_start().starts_with(b"{") {
            true => router.fail_as_too_large(id_at_either_end(&line, &end)),
            false => log.print(&line),
        }
        return None;
    }
    let starts = line.iter().enumerate().filter(|(_, byte)| **byte == b'{').map(|(index, _)| index);
    for start in starts.take(MAX_STARTS) {
        let message = match router.read(&line[start..], None) {
            Read::Nonsense => continue,
            Read::Handled => None,
            Read::Message(message) => typed(router, message),
        };
        log.print(&line[..start]);
        return message;
    }
    log.print(&line);
    None
}
