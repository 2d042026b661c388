//! Who is signed in. Sign-ins live in this process, and each request checks its admin key and its role anew.

use model::{Credential, Event, Role, User};
use runtime::Host;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use store::{Actor, AuditEntry};

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Redirect, Response};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode, header};
use jiff::Timestamp;
use maud::{Markup, html};
use parking_lot::Mutex;

use super::pages::addresses::{form_page, local};
use super::pages::once::SentForms;
use super::roles::least_role;
use super::view::{Problem, address};
use crate::auth::{Authenticator, Refusal, cookie_value};
use crate::mcp::Peer;

/// How long a sign-in with an admin key lasts.
const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
/// The most sign-ins that are kept. One more ends the oldest of the lowest role, so viewers cannot crowd admins out.
const MAX_SESSIONS: usize = 256;
/// How often an open stream checks its sign-in, and so how soon it ends after a sign-out or a revoked key.
const RECHECK: Duration = Duration::from_secs(1);
/// The most notices that wait for the next page. Several tabs can each add one.
const MAX_NOTICES: usize = 8;
/// How long a browser keeps its mark.
const MARK_LIFETIME: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub struct SignIns {
    pub host: Arc<Host>,
    pub authenticator: Arc<Authenticator>,
    by_token: Mutex<HashMap<String, Arc<SignIn>>>,
}

struct SignIn {
    proof: Proof,
    /// The role at the start.
    role: Role,
    began: Instant,
    lifetime: Duration,
    /// The [mark](mark_browser) of the browser that signed in.
    browser: Option<String>,
    /// Messages that the next page shows, once.
    notices: Mutex<Vec<Markup>>,
    forms: SentForms,
}

/// How an operator signed in.
enum Proof {
    /// An admin key, which each request checks anew.
    Key(String),
    /// Through the identity provider, whose word holds until the sign-in ends.
    Provider(Identity),
}

/// Who an operator is, and what they may do.
#[derive(Clone)]
pub struct Identity {
    pub credential: Credential,
    pub user: Option<Arc<User>>,
    pub role: Role,
}

/// A request's signed-in sender. Pages reach the host only through this.
pub struct Operator {
    pub host: Arc<Host>,
    pub identity: Identity,
    sessions: Arc<SignIns>,
    session: Arc<SignIn>,
    token: String,
    from: IpAddr,
    /// False when the script updates a page that is open already, and for the answer to a form, which may be kept.
    takes_notices: bool,
}

impl SignIns {
    pub fn new(host: Arc<Host>, authenticator: Arc<Authenticator>) -> Self {
        Self { host, authenticator, by_token: Mutex::default() }
    }

    /// Signs in with an admin key. Returns the `Set-Cookie` value of the new session.
    pub async fn begin(&self, credential: &str, from: IpAddr, headers: &HeaderMap) -> Result<String, Refusal> {
        let identity = self.identity_of_key(credential, from).await?;
        let token = self.open(Proof::Key(credential.to_owned()), &identity, LIFETIME, (from, headers)).await?;
        Ok(cookie(headers, &token, LIFETIME, is_from_https(headers)))
    }

    /// The same for a user whom the identity provider has just vouched for.
    pub async fn begin_as(
        &self,
        (user, role): (Arc<User>, Role),
        from: IpAddr,
        headers: &HeaderMap,
        is_https: bool,
    ) -> Result<String, Refusal> {
        let lifetime = self.host.home.settings.admin.sign_in_lifetime;
        let expires_at = Timestamp::now().checked_add(lifetime).unwrap_or(Timestamp::MAX);
        let credential = Credential::Token { id: format!("oauth:{}", model::printable(&user.subject)), expires_at };
        let identity = Identity { credential, user: Some(user), role };
        let token = self.open(Proof::Provider(identity.clone()), &identity, lifetime, (from, headers)).await?;
        Ok(cookie(headers, &token, lifetime, is_https))
    }

    /// Audits a sign-in, and gives its token. It ends the browser's earlier session, which nobody could sign out of.
    async fn open(
        &self,
        proof: Proof,
        identity: &Identity,
        lifetime: Duration,
        (from, headers): (IpAddr, &HeaderMap),
    ) -> Result<String, Refusal> {
        let (by, metadata) = (identity.actor(), serde_json::json!({ "address": from, "role": identity.role }));
        self.host.store.audit.record(AuditEntry::by(&by, Event::ConsoleSignedIn, None, metadata)).await.map_err(
            |cause| {
                tracing::error!("A sign-in could not be audited: {cause:#}");
                Refusal::Unavailable
            },
        )?;
        let token = uuid::Uuid::new_v4().simple().to_string();
        let session = SignIn {
            proof,
            role: identity.role,
            began: Instant::now(),
            lifetime,
            browser: browser_mark(headers).map(str::to_owned),
            notices: Mutex::default(),
            forms: SentForms::default(),
        };
        let (mut by_token, earlier) = (self.by_token.lock(), cookie_value(headers, &cookie_name(headers)));
        by_token.retain(|token, other| {
            let is_replaced =
                earlier == Some(token.as_str()) || other.browser.is_some() && other.browser == session.browser;
            !is_replaced && other.began.elapsed() < other.lifetime
        });
        if by_token.len() >= MAX_SESSIONS {
            let least = by_token.values().map(|session| (session.role, session.began)).min();
            by_token.retain(|_, session| Some((session.role, session.began)) != least);
        }
        by_token.insert(token.clone(), Arc::new(session));
        Ok(token)
    }

    async fn check(&self, token: &str, from: IpAddr) -> Result<(Arc<SignIn>, Identity), Refusal> {
        let session = self.by_token.lock().get(token).cloned();
        let session = session.filter(|session| session.began.elapsed() < session.lifetime).ok_or(Refusal::Missing)?;
        let identity = match &session.proof {
            Proof::Key(key) => self.identity_of_key(key, from).await,
            Proof::Provider(identity) => Ok(identity.clone()),
        };
        if identity.as_ref().is_err_and(|refusal| !matches!(refusal, Refusal::Unavailable)) {
            self.by_token.lock().remove(token);
        }
        Ok((session, identity?))
    }

    async fn identity_of_key(&self, key: &str, from: IpAddr) -> Result<Identity, Refusal> {
        let key = self.authenticator.admit_admin(key, from).await?;
        Ok(Identity { credential: Credential::Key(key.id.clone()), user: key.user.clone(), role: key.role })
    }
}

impl Identity {
    fn actor(&self) -> Actor {
        Actor::Console { key_id: self.credential.id().map(str::to_owned), user: self.user.clone() }
    }
}

impl FromRequestParts<Arc<SignIns>> for Operator {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, sessions: &Arc<SignIns>) -> Result<Self, Response> {
        let Peer(from) = *request.extensions.get().expect("the listener adds it");
        let token = cookie_value(&request.headers, &cookie_name(&request.headers)).unwrap_or_default().to_owned();
        let (host, is_get) = (sessions.host.clone(), request.method == Method::GET);
        let takes_notices = is_get && !request.headers.contains_key("mortise-refresh");
        match sessions.check(&token, from).await {
            Ok((session, identity)) => match least_role(&request.method, request.uri.path()) {
                needed if identity.role < needed => Err(Problem::forbidden(identity.role, needed).into_response()),
                _ => Ok(Self { host, identity, sessions: sessions.clone(), session, token, from, takes_notices }),
            },
            Err(refusal @ Refusal::Unavailable) => {
                Err((StatusCode::SERVICE_UNAVAILABLE, refusal.to_string()).into_response())
            }
            Err(_) => {
                let asked = if is_get { request.uri.to_string() } else { form_page(&request.uri, &request.headers) };
                let next = local(&asked).filter(|page| *page != "/").unwrap_or_default();
                Err(Redirect::to(&address("/sign-in", &[("next", next)])).into_response())
            }
        }
    }
}

impl Operator {
    pub fn actor(&self) -> Actor {
        self.identity.actor()
    }

    /// What only this session's browser knows.
    pub fn session_token(&self) -> &str {
        &self.token
    }

    /// Redirects to a page that shows the notice, so that reloading it repeats neither the change nor the notice.
    pub fn redirect(&self, address: &str, notice: Markup) -> Response {
        let mut notices = self.session.notices.lock();
        if notices.len() == MAX_NOTICES {
            notices.remove(0);
        }
        notices.push(notice);
        Redirect::to(address).into_response()
    }

    /// Has the next page show the notice, unless it has another to show.
    pub fn notify_unless_pending(&self, notice: Markup) {
        let mut notices = self.session.notices.lock();
        if notices.is_empty() {
            notices.push(notice);
        }
    }

    pub fn take_notices(&self) -> Markup {
        let notices = if self.takes_notices { std::mem::take(&mut *self.session.notices.lock()) } else { Vec::new() };
        html! { @for notice in notices { (notice) } }
    }

    pub fn sent_forms(&self) -> &SentForms {
        &self.session.forms
    }

    /// Ends the session. Returns the `Set-Cookie` value that makes the browser forget it too.
    pub fn sign_out(&self, headers: &HeaderMap) -> String {
        self.sessions.by_token.lock().remove(&self.token);
        cookie(headers, "", Duration::ZERO, is_from_https(headers))
    }

    /// Checks the session, its key and its role again, for replies that outlast their request.
    pub async fn is_still_signed_in(&self) -> bool {
        self.sessions.check(&self.token, self.from).await.is_ok_and(|(_, now)| now.role >= self.identity.role)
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

/// The `Set-Cookie` value that marks a browser, unless it has a mark. The mark lets nobody in. It tells which session a
/// new one replaces when the browser comes from another site, such as the identity provider, and so withholds the
/// session's own cookie.
pub fn mark_browser(headers: &HeaderMap) -> Option<String> {
    let (name, mark, seconds) = (cookie_name(headers), uuid::Uuid::new_v4().simple(), MARK_LIFETIME.as_secs());
    browser_mark(headers)
        .is_none()
        .then(|| format!("{name}-browser={mark}; Path=/sign-in; Max-Age={seconds}; HttpOnly; SameSite=Lax"))
}

fn browser_mark(headers: &HeaderMap) -> Option<&str> {
    cookie_value(headers, &format!("{}-browser", cookie_name(headers)))
}

/// The cookie's name, which includes the port. Browsers share cookies between ports, so two consoles on one machine
/// need two names.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()?.parse::<http::uri::Authority>().ok());
    format!("mortise-{}", host.and_then(|host| host.port_u16()).unwrap_or_default())
}

fn is_from_https(headers: &HeaderMap) -> bool {
    headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"))
}

fn cookie(headers: &HeaderMap, token: &str, lifetime: Duration, is_https: bool) -> String {
    let (name, secure) = (cookie_name(headers), if is_https { "; Secure" } else { "" });
    format!("{name}={token}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{secure}", lifetime.as_secs())
}
