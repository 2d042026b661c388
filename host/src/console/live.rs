//! Tells an open page when to fetch itself again.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};

use super::session::Operator;

/// The first event comes at once, for what changed between the page and this stream.
pub fn announce(operator: Operator, changes: impl Stream<Item = ()> + Send + 'static) -> Response {
    let events = stream::iter([()]).chain(changes).map(|()| Ok::<_, Infallible>(Event::default().data("changed")));
    Sse::new(events.take_until(operator.gone())).keep_alive(KeepAlive::default()).into_response()
}
