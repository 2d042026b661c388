//! Tells an open page when to fetch itself again.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};

use super::session::Operator;

/// How often a stream shows that it is alive. `live.js` takes a much longer silence for a lost connection.
const HEARTBEAT: Duration = Duration::from_secs(3);

/// An event stream with an event for each change. One is also sent at once, since something may have changed between
/// the page's rendering and the opening of this stream.
pub fn refresh_on(operator: Operator, changes: impl Stream<Item = ()> + Send + 'static) -> Response {
    let heartbeats = stream::repeat("alive").then(async |word| {
        tokio::time::sleep(HEARTBEAT).await;
        word
    });
    let words = stream::select(stream::iter([()]).chain(changes).map(|()| "changed"), heartbeats);
    let events = words.map(|word| Ok::<_, Infallible>(Event::default().data(word)));
    Sse::new(events.take_until(operator.until_signed_out())).into_response()
}
