//! HTTP requests to a server, which go through egress as a guest's do, and the reading of their replies.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use egress::discovery::{challenge, scopes_in};
use egress::{OutboundRequest, StreamedResponse, Streams};
use futures::stream::{BoxStream, StreamExt};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use http_body_util::BodyExt;
use model::{AuthRule, Code, Failure, shortened};
use parking_lot::Mutex;
use sse_stream::{Sse, SseStream};
use store::Login;
use url::Url;

use crate::Reach;
use crate::fault::{Fault, FaultKind, Limit};
use crate::router::Router;

/// How much of an error's body is read, and how much of that is shown.
const ERROR_BYTES: (u64, usize) = (64 << 10, 300);

pub struct Requests {
    pub router: Arc<Router>,
    pub url: Url,
    streams: Arc<Streams>,
    reach: Arc<Reach>,
    /// The connection's login, with its latest token.
    login: Mutex<Option<Arc<Login>>>,
    rules: Vec<AuthRule>,
    /// The file's headers that hold no secret.
    headers: HeaderMap,
}

/// A reply whose status is not a success.
pub struct Refusal {
    pub status: StatusCode,
    headers: HeaderMap,
    /// The start of its body, blanked.
    pub body: String,
}

impl Requests {
    pub fn new(streams: Arc<Streams>, reach: Arc<Reach>, router: Arc<Router>, url: Url) -> Arc<Self> {
        let server = &reach.server;
        let plain = server.headers.iter().filter(|(_, value)| !server.holds_secret(value));
        // The file's headers and secrets were checked when it was read.
        let headers = plain.filter_map(|(name, value)| Some((HeaderName::try_from(name).ok()?, value.parse().ok()?)));
        let (headers, rules) = (headers.collect(), server.connection().ok().flatten().unwrap_or_default().auth);
        Arc::new(Self { router, url, streams, login: Mutex::new(reach.login.clone()), reach, rules, headers })
    }

    /// Sends a request with the connection's credentials. A body is JSON.
    pub async fn send(
        &self,
        (method, url): (Method, &Url),
        mut headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<Result<StreamedResponse, Refusal>, Fault> {
        headers.extend(self.headers.clone());
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if !body.is_empty() {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let request = OutboundRequest { method, url: url.clone(), headers, body: body.into() };
        let mut login = self.login.lock().clone();
        let is_renewed = self.renew(&mut login, false).await?;
        let spare = login.as_ref().is_some_and(|login| login.renewable().is_some()).then(|| request.clone());
        let mut response = self.send_with(login.as_deref(), request).await?;
        // A token can be withdrawn before it expires. The server has not run a request that it answers with 401.
        if let Some(request) = spare.filter(|_| !is_renewed && response.status() == StatusCode::UNAUTHORIZED)
            && self.renew(&mut login, true).await?
        {
            response = self.send_with(login.as_deref(), request).await?;
        }
        if response.status().is_success() {
            return Ok(Ok(response));
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let body = self.body(response, ERROR_BYTES.0).await.unwrap_or_default();
        Ok(Err(Refusal { status, headers, body: String::from_utf8_lossy(&self.router.blanked(&body)).into_owned() }))
    }

    async fn send_with(&self, login: Option<&Login>, request: OutboundRequest) -> Result<StreamedResponse, Fault> {
        let response =
            self.streams.send(&self.reach.policy, login.map(|login| (login, &self.rules[..])), request).await;
        response.map_err(|failure| self.unreachable(failure))
    }

    /// Gives the login another token if it needs one and can get one, and says whether it did.
    async fn renew(&self, login: &mut Option<Arc<Login>>, was_refused: bool) -> Result<bool, Fault> {
        let (Some(renewer), Some(stale)) = (&self.reach.renewer, &*login) else { return Ok(false) };
        let renewed = renewer.renewed(&self.reach.policy, stale, was_refused).await;
        let Some(renewed) = renewed.map_err(|failure| crate::client::unsent(failure.into()))? else { return Ok(false) };
        let (blanker, mut latest) = (self.streams.blanker(Some(&renewed))?, self.login.lock());
        if latest.as_ref().is_none_or(|latest| latest.access_token != renewed.access_token) {
            self.router.add_blanker(blanker);
        }
        *login = Some(latest.insert(renewed).clone());
        Ok(true)
    }

    pub async fn body(&self, response: StreamedResponse, most: u64) -> Result<Vec<u8>, Fault> {
        let (mut chunks, mut body) = (response.into_body().into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            body.extend_from_slice(&chunk.map_err(|failure| self.unreachable(failure))?);
            if body.len() as u64 > most {
                return Err(Limit::Response.failure(&self.router.name, &self.router.limits).into());
            }
        }
        Ok(body)
    }

    /// A reply's events. One that grows past `limits.response` ends the stream, and fails the request `origin`.
    pub fn events(
        &self,
        response: StreamedResponse,
        origin: Option<i64>,
    ) -> BoxStream<'static, Result<Sse, sse_stream::Error>> {
        let (router, unfinished) = (self.router.clone(), Arc::new(AtomicU64::new(0)));
        let since_event = unfinished.clone();
        let bounded = response.into_body().into_data_stream().map(move |chunk: Result<Bytes, Failure>| {
            let chunk = chunk?;
            if unfinished.fetch_add(chunk.len() as u64, Ordering::Relaxed) > router.limits.response.0 {
                router.fail_as_too_large(origin);
                return Err(Limit::Response.failure(&router.name, &router.limits));
            }
            Ok(chunk)
        });
        SseStream::from_bytes_stream(bounded).inspect(move |_| since_event.store(0, Ordering::Relaxed)).boxed()
    }

    /// `has_session` says whether the request named a session.
    pub fn fault_of(&self, refusal: &Refusal, has_session: bool) -> Fault {
        let Refusal { status, headers, body } = refusal;
        let text = |name| {
            String::from_utf8_lossy(&self.router.blanked(headers.get(name).map_or(&[], HeaderValue::as_bytes)))
                .into_owned()
        };
        let said = format!("answered {status}. {}", shortened(body.trim(), ERROR_BYTES.1));
        let fault = |kind, code, what: &str| Fault::new(kind, code, &self.router.name, what.trim_end());
        match *status {
            _ if has_session && says_session_is_gone(*status, body) => {
                fault(FaultKind::SessionLost, Code::Upstream, &said)
            }
            StatusCode::UNAUTHORIZED if self.reach.login.is_some() => {
                fault(FaultKind::Other, Code::Reconnect, "refused the connection's secret.")
            }
            StatusCode::UNAUTHORIZED => fault(FaultKind::Other, Code::Reconnect, "wants a token, and was sent none."),
            StatusCode::TOO_MANY_REQUESTS => {
                let wait = Duration::from_secs(text(header::RETRY_AFTER).trim().parse::<u32>().unwrap_or(1).into());
                Failure::retry_after(
                    Code::RateLimited,
                    &format!("The server {} wants a pause.", self.router.name),
                    wait,
                )
                .into()
            }
            _ if status.is_redirection() => {
                let location = text(header::LOCATION);
                let place = shortened(location.split('?').next().unwrap_or_default(), ERROR_BYTES.1);
                fault(
                    FaultKind::Other,
                    Code::Upstream,
                    &format!("redirects to {place}, and the host follows no redirect."),
                )
            }
            StatusCode::FORBIDDEN
                if self.reach.server.sign_in
                    && challenge(headers, "error").is_some_and(|it| it == "insufficient_scope") =>
            {
                let named =
                    self.router.blanked(challenge(headers, "scope").unwrap_or_default().as_bytes()).into_owned();
                let scope = scopes_in(&shortened(&String::from_utf8_lossy(&named), 1000)).join(" ");
                let fault =
                    fault(FaultKind::Other, Code::Reconnect, &format!("wants a sign-in with more scopes: {scope}."));
                fault.failure.with("scope", scope).into()
            }
            StatusCode::FORBIDDEN => fault(FaultKind::Other, Code::Upstream, &said),
            _ => fault(FaultKind::Misunderstood, Code::Upstream, &said),
        }
    }

    pub fn wrong_type(&self, response: &StreamedResponse) -> Fault {
        let kind = String::from_utf8_lossy(&self.router.blanked(media_type(response).as_bytes())).into_owned();
        Fault::nonsense(&self.router.name, format!("a reply of the type {:?}, which is not MCP", shortened(&kind, 100)))
    }

    fn unreachable(&self, failure: Failure) -> Fault {
        // It may come back as another version, with nothing to tell of that.
        self.router.is_stale.store(true, Ordering::SeqCst);
        match failure.code {
            Code::Network => {
                Fault::new(FaultKind::Other, Code::Network, &self.router.name, format!("did not answer. {failure}."))
            }
            _ => failure.into(),
        }
    }
}

/// In lower case, without its parameters.
pub fn media_type(response: &StreamedResponse) -> String {
    let header = response.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    header.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The data of an event that carries a message. An event with no name is one too.
pub fn message_in(event: &Sse) -> Option<&str> {
    event
        .data
        .as_deref()
        .filter(|data| !data.is_empty() && matches!(event.event.as_deref(), None | Some("" | "message")))
}

/// MCP says 404. Servers that were built from the TypeScript SDK's examples say 400, in these words. Any other
/// mention of a session may come from a tool that has run.
fn says_session_is_gone(status: StatusCode, body: &str) -> bool {
    let phrases = ["no valid session id", "invalid or missing session id", "server not initialized"];
    let names_it = phrases.iter().any(|words| body.to_lowercase().contains(words));
    status == StatusCode::NOT_FOUND || status == StatusCode::BAD_REQUEST && names_it
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_of_the_session_itself_counts_as_its_loss() {
        for (status, body, is_gone) in [
            (404, "", true),
            (400, "Bad Request: No valid session ID provided", true),
            (400, "Bad Request: Server not initialized", true),
            (400, "Invalid arguments", false),
            (400, "Charged, but the checkout session could not be closed", false),
            (500, "The session store is down", false),
        ] {
            assert_eq!(says_session_is_gone(status.try_into().unwrap(), body), is_gone, "{status} {body}");
        }
    }
}
