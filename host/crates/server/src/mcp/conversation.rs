//! All that the client is sent for one request: its progress, logs and questions while it runs, and then its reply.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::{BoxFuture, MaybeDone, maybe_done};
use futures::{FutureExt, Stream};
use rmcp::ErrorData;
use runtime::Message;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::message::Outgoing;
use super::session::{RunningRequest, Session};

/// Dropping it stops the request.
pub struct Conversation {
    id: Value,
    /// Gives the result as JSON.
    work: MaybeDone<BoxFuture<'static, Result<String, ErrorData>>>,
    /// None if nothing can be sent before the reply.
    relay: Option<Relay>,
    cancel: CancellationToken,
    _running: Option<RunningRequest>,
}

/// Turns what the pipeline has for the client into MCP's messages.
pub struct Relay {
    pub messages: UnboundedReceiver<Message>,
    pub progress_token: Option<Value>,
    pub session: Option<Arc<Session>>,
    /// The ids of the questions that were sent.
    pub asked: Vec<String>,
}

impl Conversation {
    /// In a session, the client can set off `cancel` by the request's id.
    pub fn new(
        id: Value,
        (session, cancel): (Option<&Arc<Session>>, CancellationToken),
        relay: Option<Relay>,
        work: BoxFuture<'static, Result<String, ErrorData>>,
    ) -> Self {
        let running = session.map(|session| session.begin(id.clone(), cancel.clone()));
        Self { id, work: maybe_done(work), relay, cancel, _running: running }
    }
}

impl Stream for Conversation {
    type Item = Outgoing;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Outgoing>> {
        let this = &mut *self;
        if matches!(this.work, MaybeDone::Gone) {
            return Poll::Ready(None);
        }
        let has_ended = this.work.poll_unpin(context).is_ready();
        if let Some(message) = this.relay.as_mut().and_then(|relay| relay.next(context, has_ended)) {
            return Poll::Ready(Some(message));
        }
        let Some(outcome) = Pin::new(&mut this.work).take_output() else { return Poll::Pending };
        // MCP sends no reply to a request that its client has cancelled.
        Poll::Ready((!this.cancel.is_cancelled()).then(|| Outgoing::reply(&this.id, outcome)))
    }
}

impl Relay {
    /// Once the call has ended, this also withdraws each question that the client has not answered.
    fn next(&mut self, context: &mut Context<'_>, has_ended: bool) -> Option<Outgoing> {
        loop {
            // Unlike polling, `try_recv` never holds a message back for the scheduler's sake, so none comes after the reply.
            let message = match has_ended {
                true => self.messages.try_recv().ok(),
                false => match self.messages.poll_recv(context) {
                    Poll::Ready(message) => message,
                    Poll::Pending => None,
                },
            };
            match message.map(|message| self.convert(message)) {
                Some(Some(message)) => return Some(message),
                Some(None) => {}
                None if has_ended => break,
                None => return None,
            }
        }
        let session = self.session.as_ref()?;
        let open = std::iter::from_fn(|| self.asked.pop()).find(|question| session.close_question(question))?;
        Some(Outgoing::notification(
            "notifications/cancelled",
            json!({ "requestId": open, "reason": "The call has ended." }),
        ))
    }

    fn convert(&mut self, message: Message) -> Option<Outgoing> {
        Some(match message {
            Message::Log { level, logger, text } => Outgoing::notification(
                "notifications/message",
                json!({ "level": level, "logger": logger, "data": text }),
            ),
            Message::Progress { done, total, text } => {
                let mut progress = json!({ "progressToken": self.progress_token.as_ref()?, "progress": done, "total": total, "message": text });
                progress.as_object_mut()?.retain(|_, value| !value.is_null());
                Outgoing::notification("notifications/progress", progress)
            }
            Message::Question { question, answer } => {
                let id = self.session.as_ref()?.open_question(answer);
                let mut request =
                    json!({ "jsonrpc": "2.0", "id": id, "method": question["method"], "params": question["params"] });
                request.as_object_mut()?.retain(|_, value| !value.is_null());
                self.asked.push(id);
                Outgoing::Message(request.to_string())
            }
        })
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.session
            .iter()
            .for_each(|session| self.asked.iter().for_each(|question| _ = session.close_question(question)));
    }
}
