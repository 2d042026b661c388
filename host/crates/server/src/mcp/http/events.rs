//! Sends what a request gives: as JSON if the reply is all there is, and otherwise as a stream of events.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use http::{HeaderName, HeaderValue, StatusCode, header};
use tokio::sync::mpsc;

use super::headers::{EVENT_STREAM, JSON};
use crate::mcp::message::Outgoing;

/// The longest that a client which takes a stream hears nothing. Proxies commonly give up after 30 or 60 seconds.
pub const SILENCE: Duration = Duration::from_secs(15);
/// A comment, which clients pass over.
const KEEP_ALIVE: &str = ":\n\n";

/// All that a request is still to send.
pub struct Pending {
    messages: Option<BoxStream<'static, Outgoing>>,
    /// In a session, only a notification cancels a request, so it goes on when its connection closes.
    outlives_connection: bool,
}

impl Pending {
    pub fn new(messages: BoxStream<'static, Outgoing>, outlives_connection: bool) -> Self {
        Self { messages: Some(messages), outlives_connection }
    }

    pub async fn next(&mut self) -> Option<Outgoing> {
        let next = self.messages.as_mut()?.next().await;
        if !matches!(next, Some(Outgoing::Message(_))) {
            self.messages = None;
        }
        next
    }

    /// Runs the rest in a task, so that a client which reads slowly cannot hold a sandbox past its time. A plugin's
    /// limits bound what waits meanwhile.
    pub fn detached(mut self) -> impl Stream<Item = Outgoing> + use<> {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let forward = async {
                while let Some(message) = self.next().await {
                    let _ = sender.send(message);
                }
            };
            tokio::select! {
                () = forward => {}
                () = sender.closed() => {}
            }
        });
        stream::poll_fn(move |context| receiver.poll_recv(context))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(messages) = self.messages.take().filter(|_| self.outlives_connection) {
            tokio::spawn(messages.count());
        }
    }
}

pub fn json(status: StatusCode, message: Outgoing) -> Response {
    (status, [(header::CONTENT_TYPE, HeaderValue::from_static(JSON))], Body::from(message.into_text())).into_response()
}

/// Every event is named and has data, since older clients parse any other as JSON too. None has an id, since no stream
/// can be resumed.
pub fn stream(messages: impl Stream<Item = Outgoing> + Send + 'static) -> Response {
    let events = stream::unfold(messages.boxed(), |mut messages| async move {
        let event = match tokio::time::timeout(SILENCE, messages.next()).await {
            Ok(message) => ["event: message\ndata: ", &message?.into_text(), "\n\n"].concat(),
            Err(_) => KEEP_ALIVE.to_owned(),
        };
        Some((event, messages))
    });
    // Some proxies pass the headers on only with the first of the body, and nginx holds all of it back unless told.
    let body = Body::from_stream(stream::iter([KEEP_ALIVE.to_owned()]).chain(events).map(Ok::<_, Infallible>));
    let headers = [
        (header::CONTENT_TYPE, EVENT_STREAM),
        (header::CACHE_CONTROL, "no-cache, no-transform"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, body).into_response()
}
