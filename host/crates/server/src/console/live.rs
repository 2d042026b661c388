//! Tells an open page when to fetch itself again.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};

use super::session::Operator;

/// An event stream with an event for each change. One is also sent at once, since something may have changed between
/// the page's rendering and the opening of this stream.
pub fn refresh_on(operator: Operator, changes: impl Stream<Item = ()> + Send + 'static) -> Response {
    let events = stream::iter([()]).chain(changes).map(|()| Ok::<_, Infallible>(Event::default().data("changed")));
    Sse::new(events.take_until(operator.until_signed_out())).keep_alive(KeepAlive::default()).into_response()
}
