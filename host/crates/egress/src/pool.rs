//! Sends a checked request. Addresses are checked where the socket connects.

use model::{AddressRange, Code, Failure, NetworkSettings, Permission, Policy};
use std::collections::HashMap;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use telemetry::{METRICS, TRACES, pass_trace_on};

use bytes::Bytes;
use bytesize::ByteSize;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use parking_lot::Mutex;
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use serde_json::Value;
use url::{Host, Origin, Position, Url};

use super::addresses::{PrivateAddress, addresses_of, permitted};
use super::network::{Network, Route};
use super::{OutboundRequest, OutboundResponse, ReplyMemory};

pub type StreamedResponse = http::Response<UnsyncBoxBody<Bytes, Failure>>;

/// The largest reply of a token endpoint, and the largest document of metadata.
pub const MAX_DOCUMENT: ByteSize = ByteSize::mib(1);
/// How long each request of a sign-in may take.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Pool {
    rewrites: HashMap<Origin, Url>,
    clients: Mutex<HashMap<ClientKind, Client>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum ClientKind {
    /// A reused connection skips the address check, so each list of named addresses has its own client.
    Checking(Vec<AddressRange>),
    /// For requests that were checked before they are handed to the proxy.
    Proxied,
    /// For the operator's rewrites, which are not checked.
    Rewritten,
}

impl Pool {
    pub fn new(settings: &NetworkSettings) -> Self {
        let rewrites = settings.rewrite.iter().map(|(from, to)| (from.origin(), to.clone())).collect();
        Self { rewrites, clients: Mutex::default() }
    }

    pub async fn send(
        &self,
        policy: &Policy,
        request: OutboundRequest,
        max_response: ByteSize,
    ) -> Result<OutboundResponse, Failure> {
        self.send_counted(policy, request, max_response, None).await
    }

    pub async fn send_counted(
        &self,
        policy: &Policy,
        mut request: OutboundRequest,
        max_response: ByteSize,
        memory: Option<&dyn ReplyMemory>,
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
        let exchanged = self.exchange(policy, request, max_response, memory).await;
        let status = exchanged.as_ref().ok().map(|response| response.status().as_u16());
        span.record("http.response.status_code", status.map(i64::from));
        METRICS.count_upstream(status);
        exchanged
    }

    /// Sends a request of a sign-in. Gives the reply's JSON, or null if it is none.
    pub async fn json(&self, policy: &Policy, request: OutboundRequest) -> Result<(http::StatusCode, Value), Failure> {
        let response = in_time(request.url.origin(), self.send(policy, request, MAX_DOCUMENT)).await?;
        Ok((response.status(), serde_json::from_slice(response.body()).unwrap_or_default()))
    }

    /// The same, for only the reply's headers.
    pub async fn headers(&self, policy: &Policy, request: OutboundRequest) -> Result<http::HeaderMap, Failure> {
        Ok(in_time(request.url.origin(), self.begin(policy, request)).await?.into_parts().0.headers)
    }

    /// Where the operator sends requests for this URL instead.
    pub fn rewritten(&self, url: &Url) -> Option<Url> {
        let base = self.rewrites.get(&url.origin())?;
        format!("{}{}", base.as_str().trim_end_matches('/'), &url[Position::BeforePath..]).parse().ok()
    }

    async fn exchange(
        &self,
        policy: &Policy,
        request: OutboundRequest,
        max_response: ByteSize,
        memory: Option<&dyn ReplyMemory>,
    ) -> Result<OutboundResponse, Failure> {
        let origin = request.url.origin();
        let (head, mut body) = self.begin(policy, request).await?.into_parts();
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| explain(&error.without_url(), policy, &origin))?;
            let Ok(chunk) = frame.into_data() else { continue };
            let length = bytes.len() + chunk.len();
            if length as u64 > max_response.0 {
                return Err(too_large(&origin, max_response));
            }
            if let Some(memory) = memory {
                memory.make_room(length).await?;
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(OutboundResponse::from_parts(head, bytes.into()))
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
    async fn begin(
        &self,
        policy: &Policy,
        mut request: OutboundRequest,
    ) -> Result<http::Response<reqwest::Body>, Failure> {
        let origin = request.url.origin();
        let failed = |error: &(dyn Error + 'static)| explain(error, policy, &origin);
        let kind = match self.rewritten(&request.url) {
            Some(url) => {
                request.url = url;
                ClientKind::Rewritten
            }
            None => route(Network::current(), policy, &mut request, look_up).await?,
        };
        let outgoing = self.client(kind).map_err(|error| failed(&error))?.request(request.method, request.url);
        let outgoing = outgoing.headers(request.headers).body(request.body).send();
        // The URL is taken out of the error, since it may hold a secret.
        Ok(outgoing.await.map_err(|error| failed(&error.without_url()))?.into())
    }

    fn client(&self, kind: ClientKind) -> reqwest::Result<Client> {
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&kind) {
            return Ok(client.clone());
        }
        // The environment's proxies and redirects are off, since either would bypass the checks.
        let network = Network::current();
        let builder = network.client_builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let builder = match &kind {
            ClientKind::Checking(named) => builder.dns_resolver(CheckingResolver(named.clone())),
            ClientKind::Proxied => network.proxy_for_all().into_iter().fold(builder, reqwest::ClientBuilder::proxy),
            ClientKind::Rewritten => {
                network.proxy_unless_listed().into_iter().fold(builder, reqwest::ClientBuilder::proxy)
            }
        };
        Ok(clients.entry(kind).or_insert(builder.build()?).clone())
    }
}

/// Chooses the client for a request, and makes the checks that this client will not.
async fn route<Found: Future<Output = Result<Vec<IpAddr>, Failure>>>(
    network: &Network,
    policy: &Policy,
    request: &mut OutboundRequest,
    look_up: impl FnOnce(Url) -> Found,
) -> Result<ClientKind, Failure> {
    let (named, origin) = (policy.addresses(), request.url.origin());
    let refused = |error: PrivateAddress| explain(&error, policy, &origin);
    // An IP address in the URL is checked here, since it never reaches the resolver.
    if let Some(address) = written_address(&request.url) {
        permitted(vec![(address, 0).into()], named).map_err(refused)?;
    }
    let route = match network.route_by_name(&request.url) {
        Some(route) => route,
        None => {
            network.route_by_addresses(&request.url, &look_up(request.url.clone()).await?, named).map_err(refused)?
        }
    };
    if let Route::ProxyTo(address) = route {
        let host = http::HeaderValue::try_from(&request.url[Position::BeforeHost..Position::AfterPort]);
        request.headers.insert(http::header::HOST, host.map_err(|error| request_failed(&origin, &error))?);
        request.url.set_ip_host(address).expect("an HTTP URL has a host");
    }
    Ok(if route == Route::Direct { ClientKind::Checking(named.to_vec()) } else { ClientKind::Proxied })
}

/// The addresses of a URL that is to go through the proxy. There is at least one.
async fn look_up(url: Url) -> Result<Vec<IpAddr>, Failure> {
    let (name, found) = (url.host_str().unwrap_or_default(), addresses_of(&url).await);
    let message = || {
        format!(
            "The host cannot look up {name}, so it cannot check that address. If only the proxy can, its operator can \
             add the domain to `network.proxy_resolves`."
        )
    };
    if found.is_empty() { Err(Failure::new(Code::Network, message())) } else { Ok(found) }
}

async fn in_time<T>(origin: Origin, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late = |_| Failure::new(Code::Network, format!("{} did not answer in time.", origin.ascii_serialization()));
    tokio::time::timeout(SIGN_IN_TIMEOUT, request).await.map_err(late)?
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_proxy_gets_only_what_has_passed_the_address_rules() {
        let settings = NetworkSettings { proxy: "http://proxy.example".parse().ok(), ..NetworkSettings::default() };
        let network = Network::new(&settings).unwrap();
        let policy = Policy::new("probe".parse().unwrap(), &Default::default(), Default::default());
        let cases = [
            ("https://a.example/x", Some("1.2.3.4"), Ok(("https://a.example/x", None))),
            ("http://a.example:81/x", Some("1.2.3.4"), Ok(("http://1.2.3.4:81/x", Some("a.example:81")))),
            ("https://a.example/x", Some("10.0.0.7"), Err(Code::Denied)),
            ("https://a.example/x", None, Err(Code::Network)),
        ];
        for (url, found, expected) in cases {
            let (method, url) = (http::Method::GET, url.parse().unwrap());
            let mut request = OutboundRequest { method, url, headers: Default::default(), body: Default::default() };
            let found = found.map(|address| vec![address.parse().unwrap()]).ok_or(Failure::new(Code::Network, ""));
            let kind = route(&network, &policy, &mut request, |_| std::future::ready(found)).await;
            assert!(kind.as_ref().ok().is_none_or(|kind| *kind == ClientKind::Proxied));
            let host = request.headers.get(http::header::HOST).map(|host| host.to_str().unwrap());
            assert_eq!(kind.map(|_| (request.url.as_str(), host)).map_err(|failure| failure.code), expected);
        }
    }
}
