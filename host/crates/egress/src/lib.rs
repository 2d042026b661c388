//! The one way out for plugins' HTTP: it checks the grant, attaches credentials, and blanks them in the reply.

mod addresses;
mod blank;
pub mod code_flow;
mod credentials;
pub mod discovery;
mod network;
mod oauth;
mod pool;
mod sign_in;
mod streams;

use std::sync::Arc;

use bytes::Bytes;
use bytesize::ByteSize;
use http::{HeaderMap, Method, header};
use model::{Code, ConnectionSpec, Failure, NetworkSettings, Policy};
use store::{Connection, Connections, Leases, Login};
use tokio_util::task::TaskTracker;
use url::Url;

pub use self::addresses::{PrivateAddress, permitted, private_addresses_of};
use self::blank::Blankers;
pub use self::blank::{BLANK, Blanked, Blanker};
pub use self::network::{Network, client_builder_for};
pub use self::oauth::Renewer;
use self::oauth::TokenClient;
use self::pool::Pool;
pub use self::pool::StreamedResponse;
pub use self::sign_in::{Authorization, Obtained};
pub use self::streams::Streams;

/// The headers that only the host may set. A plugin that chose the encoding, for example, could have a secret echoed in
/// a form that is not blanked.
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

/// The headers by which many servers let a request stand for one of another method.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

#[derive(Debug, Clone)]
pub struct OutboundRequest {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl OutboundRequest {
    /// Fails unless the policy allows this request, with its own method and with any that it says it stands for.
    pub fn check(&self, policy: &Policy) -> Result<(), Failure> {
        let in_headers = METHOD_OVERRIDES.iter().flat_map(|name| self.headers.get_all(*name));
        let in_headers = in_headers.map(|value| String::from_utf8_lossy(value.as_bytes()));
        let in_query = self.url.query_pairs().filter(|(name, _)| name == "_method").map(|(_, method)| method);
        policy.http(self.method.as_str(), &self.url)?;
        in_headers.chain(in_query).try_for_each(|method| policy.http(method.trim(), &self.url))
    }
}

pub type OutboundResponse = http::Response<Bytes>;

/// On whose behalf a request goes out.
#[derive(Clone, Copy)]
pub struct Requester<'a> {
    pub policy: &'a Policy,
    /// The tenant's connection, and how the plugin's manifest describes its connections now.
    pub connection: Option<(&'a Connection, &'a ConnectionSpec)>,
    pub max_response: ByteSize,
    pub memory: &'a dyn ReplyMemory,
}

/// Counts a reply against the host's memory budget as it is read.
#[async_trait::async_trait]
pub trait ReplyMemory: Sync {
    /// Waits until there is room for a body of this length.
    async fn make_room(&self, length: usize) -> Result<(), Failure>;
}

pub struct Egress {
    connections: Connections,
    pool: Arc<Pool>,
    blankers: Blankers,
    tokens: TokenClient,
}

impl Egress {
    /// Token refreshes run as tasks of `work`, which the host waits for before it ends.
    pub fn new(connections: Connections, leases: Leases, settings: &NetworkSettings, work: TaskTracker) -> Self {
        let (pool, blankers) = (Arc::new(Pool::new(settings)), Blankers::default());
        let tokens = TokenClient {
            connections: connections.clone(),
            leases,
            pool: pool.clone(),
            blankers: blankers.clone(),
            work,
        };
        Self { connections, pool, blankers, tokens }
    }

    /// Sends a request. If a secret was blanked in the reply, the reply has the extension [`Blanked`].
    pub async fn send(&self, from: Requester<'_>, mut request: OutboundRequest) -> Result<OutboundResponse, Failure> {
        check_request(from.policy, &mut request)?;
        let Some((connection, spec)) = from.connection else {
            return self.pool.send_counted(from.policy, request, from.max_response, Some(from.memory)).await;
        };

        let mut login = self.login(connection, spec).await?;
        // A partial reply could hold half of an echoed secret, which would not be recognised and blanked.
        request.headers.remove(header::RANGE);
        let uses_oauth = credentials::uses_oauth(&spec.auth, &login, &request.url);
        let is_stale = uses_oauth && !oauth::is_fresh(&login);
        if is_stale {
            login = self.tokens.refresh(from.policy, &connection.login_id, &login).await?;
        }
        let mut response = self.send_with(from, spec, &login, request.clone()).await?;
        // A token can be withdrawn before it expires, so a 401 gets a new token and one more try.
        if uses_oauth && !is_stale && response.status() == http::StatusCode::UNAUTHORIZED {
            login = self.tokens.refresh(from.policy, &connection.login_id, &login).await?;
            response = self.send_with(from, spec, &login, request).await?;
        }
        Ok(response)
    }

    /// Gets a new access token now, if the connection has an OAuth grant. That shows whether the grant still works,
    /// which a request with the last token would not.
    pub async fn renew_token(
        &self,
        policy: &Policy,
        connection: &Connection,
        spec: &ConnectionSpec,
    ) -> Result<(), Failure> {
        let login = self.login(connection, spec).await?;
        if credentials::oauth_grant(&spec.auth, &login).is_some() || login.renewable().is_some() {
            self.tokens.refresh(policy, &connection.login_id, &login).await?;
        }
        Ok(())
    }

    /// What keeps a login's access token fresh, for a session that outlasts its calls.
    pub fn renewer(&self, connection: &Connection) -> Renewer {
        Renewer { tokens: self.tokens.clone(), login_id: connection.login_id.clone() }
    }

    /// A connection's secrets, unless the plugin now sends them in another way than it did at `connect`.
    pub async fn login(&self, connection: &Connection, spec: &ConnectionSpec) -> Result<Arc<Login>, Failure> {
        let login = self.connections.login(&connection.login_id).await.map_err(unreadable_login)?;
        match login.serves(spec, &connection.settings) {
            true => Ok(login),
            false => {
                Err(Failure::new(Code::Reconnect, "The plugin now attaches credentials in another way, or elsewhere."))
            }
        }
    }

    async fn send_with(
        &self,
        from: Requester<'_>,
        spec: &ConnectionSpec,
        login: &Login,
        mut request: OutboundRequest,
    ) -> Result<OutboundResponse, Failure> {
        credentials::attach(&spec.auth, login, &mut request)?;
        let response = self.pool.send_counted(from.policy, request, from.max_response, Some(from.memory)).await?;
        self.blankers.of(login)?.response(response)
    }
}

/// Refuses what the grant does not allow or the host never sends, and drops the headers that only the host may set.
fn check_request(policy: &Policy, request: &mut OutboundRequest) -> Result<(), Failure> {
    let has_user = !request.url.username().is_empty() || request.url.password().is_some();
    if has_user || !["http", "https"].contains(&request.url.scheme()) {
        return Err(Failure::new(Code::InvalidRequest, "A URL must be http or https, with no user or password in it."));
    }
    if [Method::CONNECT, Method::TRACE].contains(&request.method) {
        return Err(Failure::new(Code::InvalidRequest, format!("Plugins cannot send {}.", request.method)));
    }
    request.check(policy)?;
    HOSTS_OWN_HEADERS.iter().for_each(|name| _ = request.headers.remove(*name));
    Ok(())
}

fn unreadable_login(cause: anyhow::Error) -> Failure {
    Failure::internal(Code::Unavailable, "The connection's login could not be read or saved", cause)
}
