//! Where a browser comes back to a command that signs in (RFC 8252).

use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use egress::code_flow::parameter;
use http::StatusCode;
use tokio::net::TcpListener;

/// Serves until a browser brings `state`, and gives its query. Any other request changes nothing.
pub async fn wait_for_callback(listener: TcpListener, state: &str) -> std::io::Result<String> {
    let ((arrived, mut queries), state) = (tokio::sync::mpsc::channel(1), state.to_owned());
    let answer = async move |RawQuery(query): RawQuery| match query
        .filter(|query| parameter(query, "state").as_ref() == Some(&state))
    {
        Some(query) => {
            let _ = arrived.try_send(query);
            (StatusCode::OK, "Mortise has the provider's answer. Close this tab, and go back to the terminal.\n")
        }
        None => (StatusCode::BAD_REQUEST, "This is not the sign-in that Mortise is waiting for.\n"),
    };
    let serving = axum::serve(listener, Router::new().fallback(get(answer))).into_future();
    tokio::select! {
        Some(query) = queries.recv() => Ok(query),
        ended = serving => Err(ended.err().unwrap_or_else(|| std::io::ErrorKind::BrokenPipe.into())),
    }
}
