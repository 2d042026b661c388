//! Streamable HTTP. rmcp's transport keeps the session, sets the protocol's headers and resumes streams, and this sends
//! its requests. rmcp's own sender would hide a refusal's status, which says whether a request may be sent again.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use egress::StreamedResponse;
use futures::stream::{BoxStream, StreamExt};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, CustomResult, ErrorData, RequestId, ServerJsonRpcMessage, ServerResult};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use serde::Deserialize;
use serde_json::{Value, json};
use sse_stream::Sse;

use super::requests::{Refusal, Requests, media_type, message_in};
use super::{is_response, to_bytes};
use crate::fault::{Fault, FaultKind};
use crate::router::{Read, number};

const SESSION_HEADER: &str = "mcp-session-id";

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type HttpResult<T> = Result<T, StreamableHttpError<Fault>>;

#[derive(Clone)]
pub struct Sender {
    requests: Arc<Requests>,
    /// Whether a GET has ever given a stream. Servers that have none refuse it with all kinds of status.
    has_streamed: Arc<AtomicBool>,
}

pub fn streamable_http(requests: Arc<Requests>) -> StreamableHttpClientTransport<Sender> {
    let mut retry = ExponentialBackoff::default();
    (retry.max_times, retry.base_duration) = (Some(3), Duration::from_millis(250));
    // The host opens a lost session again by itself, since it must compare the lists first. It also bounds the calls.
    let mut config = StreamableHttpClientTransportConfig::with_uri("").reinit_on_expired_session(false);
    (config.retry_config, config.max_concurrent_requests) = (Arc::new(retry), usize::MAX);
    StreamableHttpClientTransport::with_client(Sender { requests, has_streamed: Arc::default() }, config)
}

impl Sender {
    async fn send(
        &self,
        method: Method,
        session: Option<&str>,
        headers: Headers,
        body: Vec<u8>,
    ) -> Result<Result<StreamedResponse, Refusal>, Fault> {
        let mut headers = HeaderMap::from_iter(headers);
        headers.extend(header(SESSION_HEADER, session));
        self.requests.send((method, &self.requests.url), headers, body).await
    }

    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Fault> {
        let Requests { router, .. } = &*self.requests;
        router.sending(&message);
        let sent = self.send(Method::POST, session, headers, to_bytes(&message)).await?;
        let ClientJsonRpcMessage::Request(request) = message else {
            let accepted = sent.map(|_| StreamableHttpPostResponse::Accepted);
            return accepted.map_err(|refusal| self.requests.fault_of(&refusal, session.is_some()));
        };
        let (id, method) = (request.id.clone(), request.request.method());
        let response = match sent {
            Ok(response) => response,
            Err(refusal) => return self.refused(&refusal, session.is_some(), id, method),
        };
        let session = response.headers().get(SESSION_HEADER).and_then(|id| Some(id.to_str().ok()?.to_owned()));
        match media_type(&response).as_str() {
            _ if response.status() == StatusCode::ACCEPTED => Ok(StreamableHttpPostResponse::Accepted),
            "text/event-stream" => Ok(StreamableHttpPostResponse::Sse(self.events(response, number(&id)), session)),
            "application/json" => {
                let body = self.requests.body(response, router.limits.response.0).await?;
                let answer = match router.read(&body, number(&id)) {
                    Read::Message(message) => answer_in(message, id, method),
                    Read::Handled | Read::Nonsense => None,
                };
                let answer = answer.ok_or_else(|| Fault::nonsense(&router.name, "a reply that answers no request"))?;
                Ok(StreamableHttpPostResponse::Json(answer, session))
            }
            _ => Err(self.requests.wrong_type(&response)),
        }
    }

    /// A refusal that holds a JSON-RPC error is the request's answer. So is any refusal of `server/discover`, which
    /// makes rmcp go on with `initialize`.
    fn refused(
        &self,
        refusal: &Refusal,
        has_session: bool,
        id: RequestId,
        method: &str,
    ) -> Result<StreamableHttpPostResponse, Fault> {
        let fault = self.requests.fault_of(refusal, has_session);
        let body = serde_json::from_str::<Value>(&refusal.body).unwrap_or_default();
        let error = ErrorData::deserialize(&body["error"]).ok().or_else(|| {
            (method == "server/discover").then(|| ErrorData::invalid_request(fault.failure.message.clone(), None))
        });
        match error.filter(|_| fault.kind == FaultKind::Misunderstood) {
            Some(error) => Ok(StreamableHttpPostResponse::Json(ServerJsonRpcMessage::error(error, Some(id)), None)),
            None => Err(fault),
        }
    }

    /// An event that the router has handled loses only its data, since rmcp needs its id to resume.
    fn events(&self, response: StreamedResponse, origin: Option<i64>) -> Events {
        let router = self.requests.router.clone();
        let route = move |event: Sse| match message_in(&event).map(|data| router.read(data.as_bytes(), origin)) {
            Some(Read::Message(message)) => Sse { data: Some(message.to_string()), ..event },
            _ => Sse { data: None, ..event },
        };
        self.requests.events(response, origin).map(move |event| event.map(&route)).boxed()
    }
}

impl StreamableHttpClient for Sender {
    type Error = Fault;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> HttpResult<StreamableHttpPostResponse> {
        let posted = self.post(message, session.as_deref(), headers).await;
        posted.map_err(|fault| StreamableHttpError::Client(self.requests.router.noted(fault)))
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        mut headers: Headers,
    ) -> HttpResult<Events> {
        headers.extend(header("last-event-id", last_event.as_deref()));
        match self.send(Method::GET, session.as_deref(), headers, Vec::new()).await {
            Ok(Ok(response)) if media_type(&response) == "text/event-stream" => {
                self.has_streamed.store(true, Ordering::Relaxed);
                Ok(self.events(response, None))
            }
            _ => {
                // Without its stream the host would miss a change to the lists, so the next call opens a new session.
                if self.has_streamed.load(Ordering::Relaxed) {
                    self.requests.router.lost.cancel();
                }
                Err(StreamableHttpError::ServerDoesNotSupportSse)
            }
        }
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> HttpResult<()> {
        self.send(Method::DELETE, Some(&session), headers, Vec::new())
            .await
            .map(drop)
            .map_err(StreamableHttpError::Client)
    }
}

fn header(name: &'static str, value: Option<&str>) -> Option<(HeaderName, HeaderValue)> {
    Some((HeaderName::from_static(name), value?.parse().ok()?))
}

/// The answer to the request `id`, if the message is that. An error may lack the id.
fn answer_in(mut message: Value, id: RequestId, method: &str) -> Option<ServerJsonRpcMessage> {
    let own = json!(id);
    let is_its = [&own, &json!(own.to_string()), &Value::Null].contains(&&message["id"]);
    if !is_its || !is_response(&message) {
        return None;
    }
    // rmcp need not look into a tool's result, and would try fifteen other types for it first.
    if let Some(result) = message.get_mut("result").filter(|_| method == "tools/call") {
        return Some(ServerJsonRpcMessage::response(ServerResult::CustomResult(CustomResult(result.take())), id));
    }
    message["id"] = own;
    serde_json::from_value(message).ok()
}
