//! The one way out for guests' HTTP: it checks the grant, attaches credentials, and blanks them in the reply.

mod addresses;
mod blank;
mod credentials;
mod oauth;
mod pool;

use std::sync::Arc;

use bytes::Bytes;
use bytesize::ByteSize;
use http::{HeaderMap, Method, header};
use quick_cache::sync::Cache;
use url::Url;

use self::blank::Blanker;
use self::pool::Pool;
use crate::config::{Failure, NetworkSettings};
use crate::manifest::{AuthRule, Policy};
use crate::store::{Login, Store};

pub use self::pool::client_builder_for;

/// The host sets these. A guest that chose the encoding could have a secret echoed in a form that is not blanked.
const HOSTS_OWN_HEADERS: [&str; 10] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "keep-alive",
    "upgrade",
    "te",
    "proxy-authorization",
    "accept-encoding",
    "expect",
];

#[derive(Debug, Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub type Response = http::Response<Bytes>;

/// On whose behalf a request goes out.
pub struct Sender<'a> {
    pub policy: &'a Policy,
    /// The login of the tenant's connection, and the rules that the plugin's manifest has now.
    pub login: Option<(&'a str, &'a [AuthRule])>,
    pub max_response: ByteSize,
}

#[derive(Clone)]
pub struct Egress {
    store: Arc<Store>,
    pool: Arc<Pool>,
    /// By the secrets that each finds.
    blankers: Arc<Cache<Vec<String>, Blanker>>,
}

impl Egress {
    pub fn new(store: Arc<Store>, settings: &NetworkSettings) -> Self {
        Self { store, pool: Arc::new(Pool::new(settings)), blankers: Arc::new(Cache::new(256)) }
    }

    pub async fn send(&self, sender: &Sender<'_>, mut request: Request) -> Result<Response, Failure> {
        let has_user = !request.url.username().is_empty() || request.url.password().is_some();
        if has_user || !["http", "https"].contains(&request.url.scheme()) {
            return Err(Failure::new(
                "invalid_request",
                "A URL must be http or https, with no user or password in it.",
            ));
        }
        if [Method::CONNECT, Method::TRACE].contains(&request.method) {
            return Err(Failure::new("invalid_request", format!("Plugins cannot send {}.", request.method)));
        }
        sender.policy.http(&request.url)?;
        HOSTS_OWN_HEADERS.iter().for_each(|name| _ = request.headers.remove(*name));
        match sender.login {
            Some((id, rules)) => self.send_logged_in(sender, id, rules, request).await,
            None => self.pool.send(sender.policy, request, sender.max_response).await,
        }
    }

    async fn send_logged_in(
        &self,
        sender: &Sender<'_>,
        login_id: &str,
        rules: &[AuthRule],
        mut request: Request,
    ) -> Result<Response, Failure> {
        let mut login = self.store.login(login_id).await.map_err(unreadable_login)?;
        if login.rules != rules {
            return Err(Failure::new("reconnect", "The plugin now attaches credentials in another way, or elsewhere."));
        }
        // Half of an echoed secret would not be recognised.
        request.headers.remove(header::RANGE);
        let uses_oauth = credentials::oauth_grant(&login, &request.url).is_some();
        let is_stale = uses_oauth && !oauth::is_fresh(&login);
        if is_stale {
            login = self.refresh(sender, login_id, &login).await?;
        }
        let mut response = self.send_as(sender, &login, request.clone()).await?;
        // A token can be withdrawn before its time.
        if uses_oauth && !is_stale && response.status() == http::StatusCode::UNAUTHORIZED {
            login = self.refresh(sender, login_id, &login).await?;
            response = self.send_as(sender, &login, request).await?;
        }
        Ok(response)
    }

    async fn send_as(&self, sender: &Sender<'_>, login: &Login, mut request: Request) -> Result<Response, Failure> {
        credentials::attach(login, &mut request)?;
        let response = self.pool.send(sender.policy, request, sender.max_response).await?;
        self.blanker(login)?.response(response)
    }

    fn blanker(&self, login: &Login) -> Result<Blanker, Failure> {
        let secrets = Blanker::secrets_of(login);
        self.blankers.get_or_insert_with(&secrets, || Blanker::new(&secrets))
    }

    /// Runs as a task of its own, since a refresh that was cut short could lose a rotated token.
    async fn refresh(&self, sender: &Sender<'_>, login_id: &str, stale: &Login) -> Result<Arc<Login>, Failure> {
        let refresh =
            oauth::refresh(self.clone(), sender.policy.clone(), login_id.to_owned(), stale.access_token.clone());
        tokio::spawn(refresh)
            .await
            .map_err(|cause| Failure::internal("internal", "A token could not be refreshed", cause))?
    }
}

fn unreadable_login(cause: anyhow::Error) -> Failure {
    Failure::internal("unavailable", "The connection's login could not be read or saved", cause)
}
