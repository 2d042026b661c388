//! Hands an admitted request to the rmcp service that suits it. One service has sessions or not, and replies in one form.

use model::{Code, MAX_REQUEST_VALUES, Principal, is_wider_than};
use runtime::Host;
use std::borrow::Cow;
use std::sync::Arc;
use telemetry::request_span;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use rmcp::ErrorData;
use rmcp::model::JsonRpcError;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::OwnedSemaphorePermit;
use tracing::Instrument;

use super::Endpoint;
use super::direct::PlainCall;
use super::refusal::refuse;
use crate::mcp::handler::{Handler, Sender};
use crate::mcp::replies::too_wide;
use crate::mcp::sessions::{SessionAccess, Sessions};

const SESSION_ID: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";

pub struct RmcpServices {
    sessions: Sessions,
    in_session: StreamableHttpService<Handler, LocalSessionManager>,
    /// Serves requests outside a session. It replies with JSON, unless something is sent before the reply.
    lone: StreamableHttpService<Handler, NeverSessionManager>,
    lone_streamed: StreamableHttpService<Handler, NeverSessionManager>,
}

/// The fields of a message that routing needs.
#[derive(Default, Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    id: Option<IgnoredAny>,
}

/// The forms of reply that a client accepts. A client that names neither gets JSON.
#[derive(Clone, Copy)]
struct Accepts {
    json: bool,
    stream: bool,
}

impl RmcpServices {
    pub fn new(host: &Arc<Host>) -> Self {
        let sessions = Sessions::new(&host.home.settings.tenant);
        // Turns off rmcp's checks of the origin and the body's size, which `OriginCheck` and `read_body` have made.
        let config =
            StreamableHttpServerConfig::default().disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
        let config = config.with_json_response(true);
        let handlers = |make: fn(Arc<Host>) -> Handler| {
            let host = host.clone();
            move || Ok(make(host.clone()))
        };
        let lone = |as_json| {
            let config = config.clone().with_legacy_session_mode(false).with_json_response(as_json);
            StreamableHttpService::new(handlers(Handler::lone), Arc::default(), config)
        };
        let in_session =
            StreamableHttpService::new(handlers(Handler::with_session), sessions.manager.clone(), config.clone());
        Self { lone: lone(true), lone_streamed: lone(false), in_session, sessions }
    }
}

impl Endpoint {
    pub(super) async fn dispatch(&self, caller: Principal, credential: Option<String>, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let body = match self.read_body(body).await {
            Ok(body) => body,
            Err(refusal) => return refusal,
        };
        if is_wider_than(&body, MAX_REQUEST_VALUES) {
            return (StatusCode::PAYLOAD_TOO_LARGE, Json(JsonRpcError::new(None, too_wide()))).into_response();
        }
        let is_lone = head.method == Method::POST && !head.headers.contains_key(SESSION_ID);
        if is_lone
            && !Accepts::of(&head.headers).only_streams()
            && let Some(call) = PlainCall::read(&self.host, &head.headers, &body)
        {
            let span = request_span(|| head.headers.get("traceparent")?.to_str().ok());
            return call.answer(&self.host, caller).instrument(span).await;
        }
        Box::pin(self.hand_to_rmcp(caller, credential, head, body)).await
    }

    async fn hand_to_rmcp(
        &self,
        caller: Principal,
        credential: Option<String>,
        mut head: Parts,
        body: Bytes,
    ) -> Response {
        let accepts = Accepts::of(&head.headers);
        let envelope = match serde_json::from_slice::<Envelope<'_>>(&body) {
            Err(cause) if head.method == Method::POST => return unreadable(&cause),
            parsed => parsed.unwrap_or_default(),
        };
        let method = envelope.method.as_deref();
        let (services, sessions) = (&self.services, &self.services.sessions);

        let named = head.headers.get(SESSION_ID).and_then(|id| id.to_str().ok()).map(SessionId::from);
        let own = match named.filter(|_| method != Some("initialize")) {
            Some(id) => match sessions.access(&id, &caller).await {
                SessionAccess::Refused => {
                    return refuse(
                        StatusCode::NOT_FOUND,
                        Code::NotFound,
                        "There is no such session. Send `initialize`.",
                    );
                }
                access => (access == SessionAccess::Own).then_some(id),
            },
            None => None,
        };
        // rmcp's session service always replies with a stream, so a client that accepts none is served outside it.
        let own = own.filter(|_| accepts.stream || method.is_none() || envelope.id.is_none());
        let place =
            if method == Some("initialize") && accepts.stream { sessions.session_permit(&caller).await } else { None };
        let is_get = head.method == Method::GET && own.is_some();
        let stream = match (is_get || method == Some("subscriptions/listen")).then(|| sessions.stream_permit(&caller)) {
            Some(None) => {
                return refuse(
                    StatusCode::TOO_MANY_REQUESTS,
                    Code::Overloaded,
                    "This tenant has too many open streams.",
                );
            }
            stream => stream.flatten(),
        };

        let is_delete = head.method == Method::DELETE;
        head.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        head.extensions.insert(Sender { caller: caller.clone(), can_stream: accepts.stream });
        if own.is_none() {
            head.headers.remove(SESSION_ID);
        }
        let request = Request::from_parts(head, Full::new(body.clone()));
        let response = match (own.is_some() || place.is_some(), accepts.only_streams()) {
            (true, _) => Box::pin(services.in_session.handle(request)).await,
            (false, true) => Box::pin(services.lone_streamed.handle(request)).await,
            (false, false) => Box::pin(services.lone.handle(request)).await,
        };
        if let (Some(place), Some(id)) = (place, response.headers().get(SESSION_ID).and_then(|id| id.to_str().ok())) {
            sessions.opened(id.into(), &caller, place);
        }
        if let Some(id) = own.filter(|_| is_delete) {
            sessions.deleted(id);
        }
        match response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == EVENT_STREAM) {
            true => response.map(|events| self.while_admitted(Body::new(events), credential, stream, is_get)),
            false => response.map(Body::new),
        }
    }

    async fn read_body(&self, body: Body) -> Result<Bytes, Response> {
        let settings = &self.host.home.settings.server;
        match tokio::time::timeout(settings.read_timeout, Limited::new(body, settings.max_body.0 as usize).collect())
            .await
        {
            Ok(Ok(body)) => Ok(body.to_bytes()),
            Ok(Err(cause)) if cause.is::<LengthLimitError>() => {
                let message =
                    format!("The body is over {}. The operator can raise `server.max_body`.", settings.max_body);
                Err(refuse(StatusCode::PAYLOAD_TOO_LARGE, Code::TooLarge, &message))
            }
            _ => Err(refuse(StatusCode::REQUEST_TIMEOUT, Code::Timeout, "The body did not arrive whole in time.")),
        }
    }

    /// Ends a stream when its credential expires or is revoked. A stream that answers no request also ends when the
    /// host stops.
    fn while_admitted(
        &self,
        events: Body,
        credential: Option<String>,
        place: Option<OwnedSemaphorePermit>,
        is_get: bool,
    ) -> Body {
        let (authenticator, draining) = (self.authenticator.clone(), self.host.draining.clone());
        Body::from_stream(events.into_data_stream().take_until(async move {
            let _place = place;
            tokio::select! {
                () = authenticator.until_invalid(credential.as_deref()) => {}
                () = draining.cancelled(), if is_get => {}
            }
        }))
    }
}

impl Accepts {
    fn of(headers: &HeaderMap) -> Self {
        let ranges = headers
            .get_all(header::ACCEPT)
            .iter()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|value| value.split(','));
        let mut accepts = Self { json: false, stream: false };
        for kind in ranges.filter_map(|range| range.split(';').next()).map(str::trim) {
            accepts.json |=
                ["application/json", "application/*", "*/*"].iter().any(|json| kind.eq_ignore_ascii_case(json));
            accepts.stream |= kind.eq_ignore_ascii_case(EVENT_STREAM);
        }
        accepts
    }

    fn only_streams(self) -> bool {
        self.stream && !self.json
    }
}

fn unreadable(cause: &serde_json::Error) -> Response {
    let error = match cause.is_data() {
        true => ErrorData::invalid_request("The body must be one JSON-RPC 2.0 message; batches are not taken.", None),
        false => ErrorData::parse_error(format!("The body is not JSON: {cause}."), None),
    };
    (StatusCode::BAD_REQUEST, Json(JsonRpcError::new(None, error))).into_response()
}
