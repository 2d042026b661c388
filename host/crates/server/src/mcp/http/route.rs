//! The one route of `/mcp`, for every revision, in a session or not.

use std::sync::Arc;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use futures::stream::{self, Stream};
use http::{HeaderMap, Method, StatusCode, header};
use model::{Code, Principal};
use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use runtime::Reservation;
use serde_json::Value;

use super::events::{self, Pending, SILENCE};
use super::headers::{self, Accepts, SESSION_ID};
use super::refusal::refuse;
use super::sessions::Found;
use super::{Endpoint, credential};
use crate::mcp::message::{Incoming, Outgoing, Request, Unreadable};
use crate::mcp::methods::{self, Sender};
use crate::mcp::session::{Session, Update};
use crate::mcp::subscriptions;
use crate::mcp::terms::{Terms, opens_session};

/// The error is a refusal, boxed since a response is large.
type Answer<T = Response> = Result<T, Box<Response>>;

impl Endpoint {
    pub(super) async fn route(&self, caller: Principal, method: &Method, headers: &HeaderMap, body: Body) -> Response {
        let answer = match *method {
            Method::POST => self.post(caller, headers, body).await,
            _ => Box::pin(self.get_or_delete(caller, method, headers)).await,
        };
        answer.unwrap_or_else(|refusal| *refusal)
    }

    async fn post(&self, caller: Principal, headers: &HeaderMap, body: Body) -> Answer {
        let (message, memory) = self.bodies.read(&caller.tenant.id, body).await?;
        let message = message.map_err(|unreadable| {
            let is_too_large = matches!(unreadable, Unreadable::TooWide);
            events::json(
                if is_too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST },
                unreadable.reply(),
            )
        })?;
        if !headers::is_json(headers) {
            return Ok(refuse(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                Code::InvalidRequest,
                "Send `Content-Type: application/json`.",
            ));
        }
        match message {
            Incoming::Request(request) if opens_session(&request) => self.initialize(&caller, headers, &request),
            Incoming::Request(request) => {
                let tenant = caller.tenant.clone();
                Ok(self.bodies.counted(&tenant.id, self.request(caller, headers, request, memory).await?))
            }
            other => Box::pin(self.notification_or_answer(&caller, headers, other)).await,
        }
    }

    fn initialize(&self, caller: &Principal, headers: &HeaderMap, Request { id, params, .. }: &Request) -> Answer {
        let terms = Terms::of_initialize(params).map_err(|error| bad_request(id, error))?;
        let reply = Outgoing::reply(id, Ok(methods::greeting(&terms)));
        let response = match Accepts::of(headers) {
            Accepts::Stream => events::stream(stream::iter([reply])),
            _ => events::json(StatusCode::OK, reply),
        };
        Ok(([(SESSION_ID, self.sessions.open(caller, terms))], response).into_response())
    }

    async fn request(
        &self,
        caller: Principal,
        headers: &HeaderMap,
        request: Request,
        memory: Option<Reservation>,
    ) -> Answer {
        let (session, accepts) = (self.session(&caller, headers).await?, Accepts::of(headers));
        let terms =
            self.terms(headers, &request, session.as_deref()).map_err(|error| bad_request(&request.id, error))?;
        let (is_current, is_listening) = (terms.is_current(), request.method == "subscriptions/listen");
        let session = session.filter(|_| !is_current);
        let listening =
            if is_listening && is_current { Some((self.stream_permits(&caller)?, caller.clone())) } else { None };
        let traceparent = headers.get("traceparent").and_then(|value| value.to_str().ok()).map(str::to_owned);
        let (is_in_session, can_stream) = (session.is_some(), accepts != Accepts::Json);
        let memory = memory.filter(|_| !is_listening);
        let messages = methods::answer(
            Sender { host: self.host.clone(), caller, terms, session, can_stream, traceparent, _memory: memory },
            request,
        );
        if let Some((permits, caller)) = listening {
            return Ok(self.open_stream(messages, caller, headers, permits));
        }

        let mut pending = Pending::new(messages, is_in_session);
        let first = match can_stream {
            true => tokio::time::timeout(SILENCE, pending.next()).await.ok().flatten(),
            false => pending.next().await,
        };
        Ok(match first {
            Some(reply @ Outgoing::Reply { error, .. })
                if accepts != Accepts::Stream || status_of(error, is_current) != StatusCode::OK =>
            {
                events::json(status_of(error, is_current), reply)
            }
            // The client has cancelled it, and cannot be sent an empty stream.
            None if !can_stream => StatusCode::ACCEPTED.into_response(),
            first => {
                // A revoked key is sent only the reply, which the pipeline makes a refusal.
                let (authenticator, credential) = (self.authenticator.clone(), credential(headers).map(str::to_owned));
                let allowed = pending.detached().filter(move |message| {
                    let is_reply = matches!(message, Outgoing::Reply { .. });
                    let (authenticator, credential) = (authenticator.clone(), credential.clone());
                    async move { is_reply || !authenticator.is_revoked(credential.as_deref()).await }
                });
                events::stream(stream::iter(first).chain(allowed))
            }
        })
    }

    /// A session's terms hold for its requests, unless one names a revision itself.
    fn terms(
        &self,
        headers: &HeaderMap,
        request: &Request,
        session: Option<&Session>,
    ) -> Result<Arc<Terms>, ErrorData> {
        let revision = headers::revision(headers, Some(&request.params))?;
        if !revision.has_initialize() {
            let name = request.params.get("name").and_then(Value::as_str).filter(|_| request.method == "tools/call");
            let tool = name.and_then(|name| self.host.catalog.current().tools.get(name).cloned());
            let schema = tool
                .as_ref()
                .filter(|tool| tool.item.offer.has_header_arguments)
                .map(|tool| &tool.listing["inputSchema"]);
            headers::check_repeated(headers, &request.method, &request.params, schema)?;
        }
        let standing =
            session.filter(|_| revision.has_initialize()).map_or_else(|| Terms::assumed(revision), Session::terms);
        Terms::of_request(request, standing)
    }

    async fn notification_or_answer(&self, caller: &Principal, headers: &HeaderMap, message: Incoming) -> Answer {
        let refused = |error| bad_request(&Value::Null, error);
        let (session, revision) =
            (self.session(caller, headers).await?, headers::revision(headers, None).map_err(refused)?);
        match (&message, &session) {
            (Incoming::Notification { method, params }, _) if !revision.has_initialize() => {
                headers::check_repeated(headers, method, params, None).map_err(refused)?;
            }
            (Incoming::Answer { .. }, None) => {
                return Err(refused(ErrorData::invalid_request("An answer needs its session's id.", None)));
            }
            _ => {}
        }
        // What changes from now on is kept for the stream of notifications, which the client opens next.
        if let (Incoming::Notification { method, .. }, Some(session)) = (&message, &session)
            && method == "notifications/initialized"
        {
            session.listener(&self.host, caller).await;
        }
        if let Some((session, update)) = session.zip(methods::update_of(message)) {
            session.update(update).await.map_err(unavailable)?;
        }
        Ok(StatusCode::ACCEPTED.into_response())
    }

    async fn get_or_delete(&self, caller: Principal, method: &Method, headers: &HeaderMap) -> Answer {
        Ok(match (method, self.session(&caller, headers).await?) {
            (&Method::GET, Some(session)) => {
                let permits = self.stream_permits(&caller)?;
                let messages = subscriptions::of_session(&self.host, &caller, session).await;
                self.open_stream(messages, caller.clone(), headers, permits)
            }
            (&Method::DELETE, Some(session)) => {
                session.update(Update::End).await.map_err(unavailable)?;
                StatusCode::NO_CONTENT.into_response()
            }
            _ => {
                let message = "Send a POST. GET and DELETE are for a session, which `initialize` opens.";
                ([(header::ALLOW, "POST")], refuse(StatusCode::METHOD_NOT_ALLOWED, Code::InvalidRequest, message))
                    .into_response()
            }
        })
    }

    async fn session(&self, caller: &Principal, headers: &HeaderMap) -> Answer<Option<Arc<Session>>> {
        let Some(id) = headers::single(headers, SESSION_ID).map_err(|error| bad_request(&Value::Null, error))? else {
            return Ok(None);
        };
        match self.sessions.find(id, caller).await {
            Ok(Found::Own(session)) => Ok(Some(session)),
            Ok(Found::Unknown) => Ok(None),
            Ok(Found::Refused) => {
                Err(refuse(StatusCode::NOT_FOUND, Code::NotFound, "There is no such session. Send `initialize`.")
                    .into())
            }
            Err(cause) => Err(unavailable(cause)),
        }
    }

    fn stream_permits(&self, caller: &Principal) -> Answer<impl Send + use<>> {
        let message = "This tenant, or the host, has too many open streams.";
        self.sessions
            .stream_permits(caller)
            .ok_or_else(|| refuse(StatusCode::TOO_MANY_REQUESTS, Code::Overloaded, message).into())
    }

    /// A stream of notifications, which ends when its credential would be refused, or allows something else.
    fn open_stream(
        &self,
        messages: impl Stream<Item = Outgoing> + Send + 'static,
        caller: Principal,
        headers: &HeaderMap,
        permits: impl Send + 'static,
    ) -> Response {
        let (authenticator, credential) = (self.authenticator.clone(), credential(headers).map(str::to_owned));
        events::stream(messages.take_until(async move {
            let _permits = permits;
            authenticator.until_invalid(credential.as_deref(), &caller).await;
        }))
    }
}

fn unavailable(cause: anyhow::Error) -> Box<Response> {
    tracing::error!("A session could not be read or stored: {cause:#}");
    refuse(StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable, "The session could not be read or stored. Try again.")
        .into()
}

fn bad_request(id: &Value, error: ErrorData) -> Box<Response> {
    events::json(StatusCode::BAD_REQUEST, Outgoing::reply(id, Err(error))).into()
}

/// Before 2026-07-28 every reply has the status 200.
fn status_of(error: Option<ErrorCode>, is_current: bool) -> StatusCode {
    match error.filter(|_| is_current) {
        Some(ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY) => StatusCode::BAD_REQUEST,
        Some(ErrorCode::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        _ => StatusCode::OK,
    }
}
