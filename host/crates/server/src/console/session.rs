//! Who is signed in. Sign-ins live in this process, and each request checks its admin key anew.

use model::Event;
use runtime::Host;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use store::{Actor, ApiKey, AuditEntry};

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Redirect, Response};
use http::request::Parts;
use http::{HeaderMap, StatusCode, header};
use maud::Markup;
use parking_lot::Mutex;

use crate::auth::{Authenticator, Refusal};
use crate::mcp::Peer;

const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
/// The most sign-ins that are kept. One more ends the oldest.
const MAX_SESSIONS: usize = 256;
/// How often an open stream checks its sign-in, and so how soon it ends after a sign-out or a revoked key.
const RECHECK: Duration = Duration::from_secs(1);

pub struct SignIns {
    pub host: Arc<Host>,
    authenticator: Arc<Authenticator>,
    by_token: Mutex<HashMap<String, Arc<SignIn>>>,
}

struct SignIn {
    credential: String,
    began: Instant,
    /// A message that the next page shows, once.
    notice: Mutex<Option<Markup>>,
}

/// A request's signed-in sender. Pages reach the host only through this.
pub struct Operator {
    pub host: Arc<Host>,
    pub key: Arc<ApiKey>,
    sessions: Arc<SignIns>,
    session: Arc<SignIn>,
    token: String,
    from: IpAddr,
    /// Whether the script is updating a page that is open already.
    is_refresh: bool,
}

impl SignIns {
    pub fn new(host: Arc<Host>, authenticator: Arc<Authenticator>) -> Self {
        Self { host, authenticator, by_token: Mutex::default() }
    }

    /// Signs in with an admin key. Returns the `Set-Cookie` value of the new session.
    pub async fn begin(&self, credential: &str, from: IpAddr, headers: &HeaderMap) -> Result<String, Refusal> {
        let key = self.authenticator.admit_admin(credential, from).await?;
        let (by, metadata) = (
            Actor::Console { key_id: Some(key.id.clone()), user: key.user.clone() },
            serde_json::json!({ "address": from }),
        );
        self.host.store.audit.record(AuditEntry::by(&by, Event::ConsoleSignedIn, None, metadata)).await.map_err(
            |cause| {
                tracing::error!("A sign-in could not be audited: {cause:#}");
                Refusal::Unavailable
            },
        )?;
        let token = uuid::Uuid::new_v4().simple().to_string();
        let session = SignIn { credential: credential.to_owned(), began: Instant::now(), notice: Mutex::default() };
        let mut by_token = self.by_token.lock();
        if by_token.len() >= MAX_SESSIONS {
            let oldest = by_token.values().map(|session| session.began).min();
            by_token.retain(|_, session| Some(session.began) != oldest);
        }
        by_token.insert(token.clone(), Arc::new(session));
        Ok(cookie(headers, &token, LIFETIME))
    }

    async fn check(&self, token: &str, from: IpAddr) -> Result<(Arc<SignIn>, Arc<ApiKey>), Refusal> {
        let session = self.by_token.lock().get(token).cloned();
        let session = session.filter(|session| session.began.elapsed() < LIFETIME).ok_or(Refusal::Missing)?;
        let key = self.authenticator.admit_admin(&session.credential, from).await;
        if key.as_ref().is_err_and(|refusal| !matches!(refusal, Refusal::Unavailable)) {
            self.by_token.lock().remove(token);
        }
        Ok((session, key?))
    }
}

impl FromRequestParts<Arc<SignIns>> for Operator {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, sessions: &Arc<SignIns>) -> Result<Self, Response> {
        let Peer(from) = *request.extensions.get().expect("the listener adds it");
        let token = token(&request.headers).unwrap_or_default().to_owned();
        let (host, is_refresh) = (sessions.host.clone(), request.headers.contains_key("mortise-refresh"));
        match sessions.check(&token, from).await {
            Ok((session, key)) => Ok(Self { host, key, sessions: sessions.clone(), session, token, from, is_refresh }),
            Err(refusal @ Refusal::Unavailable) => {
                Err((StatusCode::SERVICE_UNAVAILABLE, refusal.to_string()).into_response())
            }
            Err(_) => Err(Redirect::to("/sign-in").into_response()),
        }
    }
}

impl Operator {
    pub fn actor(&self) -> Actor {
        Actor::Console { key_id: Some(self.key.id.clone()), user: self.key.user.clone() }
    }

    /// Redirects to a page that shows the notice, so that reloading it repeats neither the change nor the notice.
    pub fn redirect(&self, address: &str, notice: Markup) -> Response {
        *self.session.notice.lock() = Some(notice);
        Redirect::to(address).into_response()
    }

    pub fn take_notice(&self) -> Option<Markup> {
        if self.is_refresh { None } else { self.session.notice.lock().take() }
    }

    /// Ends the session. Returns the `Set-Cookie` value that makes the browser forget it too.
    pub fn sign_out(&self, headers: &HeaderMap) -> String {
        self.sessions.by_token.lock().remove(&self.token);
        cookie(headers, "", Duration::ZERO)
    }

    /// Checks the session and its key again, for replies that outlast their request.
    pub async fn is_still_signed_in(&self) -> bool {
        self.sessions.check(&self.token, self.from).await.is_ok()
    }

    /// Waits until the session ends or the host begins to stop.
    pub async fn until_signed_out(self) {
        let stays = async {
            while self.is_still_signed_in().await {
                tokio::time::sleep(RECHECK).await;
            }
        };
        self.host.draining.run_until_cancelled(stays).await;
    }
}

/// The cookie's name, which includes the port. Browsers share cookies between ports, so two consoles on one machine
/// need two names.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()?.parse::<http::uri::Authority>().ok());
    format!("mortise-{}", host.and_then(|host| host.port_u16()).unwrap_or_default())
}

fn cookie(headers: &HeaderMap, token: &str, lifetime: Duration) -> String {
    let is_https = headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let (name, secure) = (cookie_name(headers), if is_https { "; Secure" } else { "" });
    format!("{name}={token}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{secure}", lifetime.as_secs())
}

/// Finds the session's token among the cookies. They are read as bytes, since other programs on the machine set cookies
/// too, and theirs need not be text.
fn token(headers: &HeaderMap) -> Option<&str> {
    let prefix = format!("{}=", cookie_name(headers));
    let mut pairs = headers.get(header::COOKIE)?.as_bytes().split(|byte| *byte == b';');
    str::from_utf8(pairs.find_map(|pair| pair.trim_ascii().strip_prefix(prefix.as_bytes()))?).ok()
}
