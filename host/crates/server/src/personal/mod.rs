//! The pages at which a user connects an account of their own, on the listener that serves MCP.
//!
//! ```text
//! link/ID -> (the identity provider) -> identity -> start -> (the plugin's provider) -> callback/PLUGIN -> accounts
//! ```
//!
//! A link may be forwarded, so it lets nobody in: `identity` goes on only for the user who made the call. Each later step
//! works once, and only in the browser that passed that check. All of them are in the database, so any replica serves any.

mod pages;
mod steps;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use runtime::Host;

use crate::auth::Authenticator;
use crate::mcp::OriginCheck;

/// Room for a form of fields of the largest size, or with every account ticked.
const MAX_FORM: usize = 256 << 10;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

struct Site {
    host: Arc<Host>,
    authenticator: Arc<Authenticator>,
}

pub fn router(host: Arc<Host>, authenticator: Arc<Authenticator>) -> Router {
    let guard = Arc::new(OriginCheck::new(&host.home.settings));
    Router::new()
        .route("/connect/style.css", get(([(CONTENT_TYPE, "text/css")], include_str!("../console/assets/console.css"))))
        .route("/connect/client.json", get(client_metadata))
        .route("/connect/link/{id}", get(steps::open))
        .route("/connect/identity", get(steps::prove))
        .route("/connect/start", post(steps::start))
        .route("/connect/callback/{plugin}", get(steps::come_back))
        .route("/connect/accounts", post(steps::choose))
        .layer(DefaultBodyLimit::max(MAX_FORM))
        .route_layer(middleware::from_fn_with_state(guard, check_host))
        .with_state(Arc::new(Site { host, authenticator }))
}

async fn check_host(State(guard): State<Arc<OriginCheck>>, request: Request, next: Next) -> Response {
    match guard.check_host(request.headers()) {
        Ok(()) => (HEADERS, next.run(request).await).into_response(),
        Err(message) => (StatusCode::FORBIDDEN, HEADERS, message).into_response(),
    }
}

async fn client_metadata(State(site): State<Arc<Site>>) -> Response {
    let snapshot = site.host.catalog.current();
    let has_sign_in = |spec: &model::ConnectionSpec| spec.protected_resource.is_some();
    let upstreams =
        snapshot.plugins.values().filter(|plugin| plugin.manifest().connection.as_ref().is_some_and(has_sign_in));
    match admin::connections::metadata_document(&site.host.home.settings, upstreams.map(|plugin| &plugin.name)) {
        Some(document) => Json(document).into_response(),
        None => (StatusCode::NOT_FOUND, "`upstreams.client_metadata_url` is not set.\n").into_response(),
    }
}
