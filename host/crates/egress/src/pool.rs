//! Sends a checked request. Addresses are checked where the socket connects.

use model::{AddressRange, Code, Failure, NetworkSettings, Permission, Policy, is_loopback};
use std::collections::HashMap;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use telemetry::{METRICS, TRACES, pass_trace_on};

use bytes::Bytes;
use bytesize::ByteSize;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder};
use url::{Host, Origin, Position, Url};

use super::addresses::{PrivateAddress, permitted};
use super::{OutboundRequest, OutboundResponse};

pub type StreamedResponse = http::Response<UnsyncBoxBody<Bytes, Failure>>;

pub struct Pool {
    rewrites: HashMap<Origin, Url>,
    /// A reused connection skips the address check, so each list of named addresses has its own client. The one under
    /// `None` checks nothing, and serves the operator's rewrites.
    clients: Mutex<HashMap<Option<Vec<AddressRange>>, Client>>,
}

/// The settings that every HTTP client in the host starts from.
fn client_builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("mortise/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
}

/// A client for a server that the operator names. Loopback is reached without a proxy. Any other server must use HTTPS,
/// in its redirects too.
pub fn client_builder_for(url: &Url) -> ClientBuilder {
    if is_loopback(url.host()) { client_builder().no_proxy() } else { client_builder().https_only(true) }
}

impl Pool {
    pub fn new(settings: &NetworkSettings) -> Self {
        let rewrites = settings.rewrite.iter().map(|(from, to)| (from.origin(), to.clone())).collect();
        Self { rewrites, clients: Mutex::default() }
    }

    pub async fn send(
        &self,
        policy: &Policy,
        mut request: OutboundRequest,
        max_response: ByteSize,
    ) -> Result<OutboundResponse, Failure> {
        // The span has only the server's name, since the rest of the URL may hold a secret.
        let span = tracing::trace_span!(
            target: TRACES,
            "upstream",
            otel.kind = "client",
            http.request.method = request.method.as_str(),
            server.address = request.url.host_str(),
            http.response.status_code = tracing::field::Empty,
        );
        pass_trace_on(&span, &mut request.headers);
        let exchanged = self.exchange(policy, request, max_response).await;
        let status = exchanged.as_ref().ok().map(|response| response.status().as_u16());
        span.record("http.response.status_code", status.map(i64::from));
        METRICS.count_upstream(status);
        exchanged
    }

    async fn exchange(
        &self,
        policy: &Policy,
        request: OutboundRequest,
        max_response: ByteSize,
    ) -> Result<OutboundResponse, Failure> {
        let origin = request.url.origin();
        let (head, body) = self.begin(policy, request).await?.into_parts();
        let body = Limited::new(body.map_err(reqwest::Error::without_url), max_response.0 as usize).collect().await;
        let body = body.map_err(|error| match error.is::<LengthLimitError>() {
            true => too_large(&origin, max_response),
            false => explain(&*error, policy, &origin),
        });
        Ok(OutboundResponse::from_parts(head, body?.to_bytes()))
    }

    /// Sends a request whose reply is read as it comes.
    pub async fn stream(&self, policy: &Policy, request: OutboundRequest) -> Result<StreamedResponse, Failure> {
        let origin = request.url.origin();
        let begun = self.begin(policy, request).await;
        METRICS.count_upstream(begun.as_ref().ok().map(|response| response.status().as_u16()));
        let broken = move |error: reqwest::Error| request_failed(&origin, root_cause(&error.without_url()));
        Ok(begun?.map(|body| body.map_err(broken).boxed_unsync()))
    }

    /// Gives the reply once its head has come.
    async fn begin(&self, policy: &Policy, request: OutboundRequest) -> Result<http::Response<reqwest::Body>, Failure> {
        let origin = request.url.origin();
        let failed = |error: &(dyn Error + 'static)| explain(error, policy, &origin);
        let (url, named) = match self.rewrites.get(&origin) {
            Some(base) => {
                let rewritten =
                    format!("{}{}", base.as_str().trim_end_matches('/'), &request.url[Position::BeforePath..]);
                (rewritten.parse().map_err(|error| failed(&error))?, None)
            }
            None => (request.url, Some(policy.addresses())),
        };
        // An IP address in the URL is checked here, since it never reaches the resolver.
        if let (Some(address), Some(named)) = (written_address(&url), named) {
            permitted(vec![(address, 0).into()], named).map_err(|error| failed(&error))?;
        }
        let outgoing = self.client(named).map_err(|error| failed(&error))?.request(request.method, url);
        let outgoing = outgoing.headers(request.headers).body(request.body).send();
        // The URL is taken out of the error, since it may hold a secret.
        Ok(outgoing.await.map_err(|error| failed(&error.without_url()))?.into())
    }

    fn client(&self, named: Option<&[AddressRange]>) -> reqwest::Result<Client> {
        let named = named.map(<[_]>::to_vec);
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&named) {
            return Ok(client.clone());
        }
        // Proxies and redirects are off, since either would bypass the checks.
        let mut builder = client_builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        if let Some(named) = named.clone() {
            builder = builder.dns_resolver(CheckingResolver(named));
        }
        Ok(clients.entry(named).or_insert(builder.build()?).clone())
    }
}

struct CheckingResolver(Vec<AddressRange>);

impl Resolve for CheckingResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let named = self.0.clone();
        Box::pin(async move {
            let found: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            Ok(Box::new(permitted(found, &named)?.into_iter()) as Addrs)
        })
    }
}

fn written_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

fn explain(error: &(dyn Error + 'static), policy: &Policy, origin: &Origin) -> Failure {
    let cause = root_cause(error);
    let Some(PrivateAddress(address)) = cause.downcast_ref() else { return request_failed(origin, cause) };
    let what = format!("reach {}, which is at the private address {address}", origin.ascii_serialization());
    policy.denial(&what, Some(&Permission::Address((*address).into())))
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error)
}

fn request_failed(origin: &Origin, cause: &dyn Error) -> Failure {
    Failure::new(Code::Network, format!("The request to {} failed: {cause}", origin.ascii_serialization()))
}

fn too_large(origin: &Origin, most: ByteSize) -> Failure {
    let origin = origin.ascii_serialization();
    let message = format!("The reply from {origin} is over {most}. Ask for less, or raise `limits.response`.");
    Failure::new(Code::ResponseLimit, message)
}
