//! The routes of the MCP listener, and what a request passes before it is read.

mod bodies;
mod events;
mod headers;
mod refusal;
mod route;
mod sessions;

use model::Code;
use runtime::Host;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Json, Router};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};

use self::bodies::Bodies;
use self::refusal::{refuse, refuse_credential};
use self::sessions::Sessions;
use super::{OriginCheck, Peer};
use crate::auth::{Authenticator, OAuth};

struct Endpoint {
    host: Arc<Host>,
    authenticator: Arc<Authenticator>,
    guard: OriginCheck,
    sessions: Arc<Sessions>,
    bodies: Bodies,
}

pub fn router(host: Arc<Host>, authenticator: Arc<Authenticator>) -> Router {
    let personal = crate::personal::router(host.clone(), authenticator.clone());
    let endpoint = Endpoint {
        guard: OriginCheck::new(&host.home.settings),
        sessions: Sessions::start(&host),
        bodies: Bodies::new(&host.home.settings, host.resources.clone()),
        host,
        authenticator,
    };
    Router::new()
        .route("/mcp", any(mcp))
        .route("/mcp/", any(mcp))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route(OAuth::METADATA_PATH, get(resource_metadata))
        .route(&format!("{}/{{*resource}}", OAuth::METADATA_PATH), get(resource_metadata))
        .fallback(async || refuse(StatusCode::NOT_FOUND, Code::NotFound, "MCP is served at /mcp."))
        .with_state(Arc::new(endpoint))
        .merge(personal)
}

async fn mcp(
    State(endpoint): State<Arc<Endpoint>>,
    Extension(Peer(from)): Extension<Peer>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let headers = &head.headers;
    if let Err(message) = endpoint.guard.check(headers) {
        return refuse(StatusCode::FORBIDDEN, Code::Forbidden, message);
    }
    let cors = endpoint.guard.lists_origin(headers).then(|| cors_headers(headers));
    if head.method == Method::OPTIONS {
        return (StatusCode::NO_CONTENT, cors, ()).into_response();
    }

    let response = match endpoint.authenticator.admit(credential(headers), from).await {
        Ok(caller) => endpoint.route(caller, &head.method, headers, body).await,
        Err(refusal) => refuse_credential(&refusal, endpoint.authenticator.oauth()),
    };
    (cors, response).into_response()
}

fn credential(headers: &HeaderMap) -> Option<&str> {
    let text = |name: &str| Some(headers.get(name)?.to_str().unwrap_or_default().trim());
    let bearer = || text("authorization")?.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    text("x-api-key").or_else(|| Some(bearer()?.1.trim()))
}

/// Lets a page of a listed origin send its request and read the reply.
fn cors_headers(request: &HeaderMap) -> HeaderMap {
    let echoed = [
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, header::ORIGIN),
        (header::ACCESS_CONTROL_ALLOW_HEADERS, header::ACCESS_CONTROL_REQUEST_HEADERS),
    ];
    let fixed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, "mcp-session-id, www-authenticate"),
        (header::VARY, "origin"),
    ];
    let echoed = echoed.into_iter().filter_map(|(name, source)| Some((name, request.get(source)?.clone())));
    echoed.chain(fixed.map(|(name, value)| (name, HeaderValue::from_static(value)))).collect()
}

async fn readiness(State(endpoint): State<Arc<Endpoint>>) -> (StatusCode, String) {
    let host = &endpoint.host;
    let obstacles = [
        (host.draining.is_cancelled(), "stopping\n"),
        (!host.store.revisions.is_database_up(), "the database does not answer\n"),
        (!host.catalog.current().is_complete, "plugins are loading\n"),
    ];
    let obstacle = match obstacles.into_iter().find(|(holds, _)| *holds) {
        Some((_, cause)) => Some(cause.to_owned()),
        None => host.store.audit.obstacle().await.map(|cause| format!("{cause}\n")),
    };
    obstacle.map_or_else(|| (StatusCode::OK, "ready\n".to_owned()), |cause| (StatusCode::SERVICE_UNAVAILABLE, cause))
}

async fn resource_metadata(State(endpoint): State<Arc<Endpoint>>) -> Response {
    match endpoint.authenticator.oauth() {
        Some(oauth) => ([(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], Json(oauth.metadata())).into_response(),
        None => {
            refuse(StatusCode::NOT_FOUND, Code::NotFound, "This host takes API keys only: `oauth.issuer` is not set.")
        }
    }
}
