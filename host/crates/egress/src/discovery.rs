//! Finds where people sign in to an MCP server, as MCP's authorization specification says, and registers a client there.
//!
//! The server chooses these URLs. So each must use HTTPS, and is held to the address rules of the server's own grant.

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use model::{Code, Failure, Policy, is_loopback, is_private_channel, shortened};
use serde::Deserialize;
use serde_json::{Value, json};
use store::OAuthClient;
use url::{Position, Url};

use crate::code_flow::reason_in;
use crate::{Egress, OutboundRequest};

/// An authorization server's metadata (RFC 8414).
#[derive(Deserialize)]
pub struct AuthorizationServer {
    pub issuer: String,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    scopes_supported: Option<Vec<String>>,
    code_challenge_methods_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
    #[serde(default)]
    pub client_id_metadata_document_supported: bool,
    #[serde(default)]
    pub authorization_response_iss_parameter_supported: bool,
}

/// How to sign in to one MCP server.
pub struct Discovered {
    pub server: AuthorizationServer,
    /// The server's own name for itself, exactly as it wrote it.
    pub resource: String,
    pub scopes: Vec<String>,
}

/// A protected resource's metadata (RFC 9728).
#[derive(Deserialize)]
struct ProtectedResource {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

impl Egress {
    /// Gives none if the server at `url` publishes no way to sign in.
    pub async fn discover(&self, policy: &Policy, url: &Url) -> Result<Option<Discovered>, Failure> {
        policy.http("POST", url)?;
        let list = json!({ "jsonrpc": "2.0", "id": 0, "method": "tools/list" });
        // Only the head is read, since a server that needs no token for this may answer with a stream.
        let refusal = self.pool.headers(policy, post(url, &list)).await?;
        let named = challenge(&refusal, "resource_metadata").and_then(|place| url.join(&place).ok());
        let places = named.into_iter().chain(well_known_resource_urls(url));
        let found = self.first_document::<ProtectedResource>(policy, url, places).await?;
        let (issuer, resource, supported) = match found {
            Some(ProtectedResource { resource, authorization_servers, scopes_supported }) => {
                if !is_resource_of(&resource, url) {
                    return Err(unusable(format!("its metadata is for another server, {}", shortened(&resource, 200))));
                }
                let issuer = authorization_servers.into_iter().next();
                (
                    Some(issuer.ok_or_else(|| unusable("its metadata names no authorization server"))?),
                    resource,
                    scopes_supported,
                )
            }
            None => (None, url[..Position::AfterPath].to_owned(), None),
        };
        // A server of 2025-03-26 has no such metadata, and is its own authorization server.
        let (is_named, issuer) = (issuer.is_some(), issuer.unwrap_or_else(|| url.origin().ascii_serialization()));
        let issuer_url = Url::parse(&issuer).map_err(|_| unusable("its authorization server's name is no URL"))?;
        let places = well_known_issuer_urls(&issuer_url);
        let Some(server) = self.first_document::<AuthorizationServer>(policy, url, places).await? else {
            let absent = || unusable(format!("its authorization server, {issuer_url}, has no usable metadata"));
            return if is_named { Err(absent()) } else { Ok(None) };
        };
        server.check(&issuer, is_named)?;
        let scopes = challenge(&refusal, "scope").map(|scope| scopes_in(&scope)).or(supported).unwrap_or_default();
        Ok(Some(Discovered { server, resource, scopes }))
    }

    /// Registers a client (RFC 7591) that comes back to `redirect_uri`.
    pub async fn register(
        &self,
        policy: &Policy,
        server: &AuthorizationServer,
        redirect_uri: &Url,
    ) -> Result<Option<OAuthClient>, Failure> {
        let Some(endpoint) = &server.registration_endpoint else { return Ok(None) };
        let wanted = ["none", "client_secret_basic", "client_secret_post"].into_iter().find(|it| server.takes(it));
        let wanted = wanted.ok_or_else(|| unusable("its authorization server takes no client with a plain secret"))?;
        let mut metadata = client_metadata(std::slice::from_ref(redirect_uri));
        metadata["token_endpoint_auth_method"] = wanted.into();
        metadata["application_type"] = if is_loopback(redirect_uri.host()) { "native" } else { "web" }.into();
        let (status, reply) = self.pool.json(policy, post(endpoint, &metadata)).await?;
        let Some(id) = reply["client_id"].as_str().filter(|_| status.is_success()) else {
            let reason = reason_in(&reply);
            return Err(unusable(format!("registering a client got {status} ({})", shortened(&reason, 300))));
        };
        let method = reply["token_endpoint_auth_method"].as_str().unwrap_or(wanted);
        let secret = reply["client_secret"].as_str().filter(|_| method != "none").map(str::to_owned);
        Ok(Some(OAuthClient { id: id.to_owned(), secret, uses_basic: method == "client_secret_basic" }))
    }

    /// The first of these places that has a document of the right shape.
    async fn first_document<T: for<'a> Deserialize<'a>>(
        &self,
        policy: &Policy,
        server: &Url,
        places: impl IntoIterator<Item = Url>,
    ) -> Result<Option<T>, Failure> {
        for url in Vec::from_iter(places) {
            if url.origin() != server.origin() {
                check_endpoint(&url)?;
            }
            let headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static("application/json"))]);
            let request = OutboundRequest { method: Method::GET, url, headers, body: Default::default() };
            if let (StatusCode::OK, document) = self.pool.json(policy, request).await?
                && let Ok(document) = serde_json::from_value(document)
            {
                return Ok(Some(document));
            }
        }
        Ok(None)
    }
}

impl AuthorizationServer {
    /// Whether a client can authenticate in this way. A server that lists no way takes Basic.
    pub fn takes(&self, method: &str) -> bool {
        let listed = self.token_endpoint_auth_methods_supported.as_ref();
        listed.map_or(method == "client_secret_basic", |listed| listed.iter().any(|known| known == method))
    }

    pub fn has_scope(&self, scope: &str) -> bool {
        self.scopes_supported.iter().flatten().any(|known| known == scope)
    }

    /// `is_exact` is false for an issuer that was guessed from an origin, which may well end in a slash.
    fn check(&self, issuer: &str, is_exact: bool) -> Result<(), Failure> {
        if self.issuer != issuer && (is_exact || self.issuer.strip_suffix('/') != Some(issuer)) {
            let (asked, named) = (shortened(issuer, 200), shortened(&self.issuer, 200));
            return Err(unusable(format!("the metadata of {asked} is that of another issuer, {named}")));
        }
        // Entra ID and Cognito take PKCE without listing it, so only a list that lacks it is refused.
        if self.code_challenge_methods_supported.as_ref().is_some_and(|all| !all.iter().any(|it| it == "S256")) {
            return Err(unusable("its authorization server does not take PKCE with S256"));
        }
        let endpoints = [&self.authorization_endpoint, &self.token_endpoint];
        endpoints.into_iter().chain(&self.registration_endpoint).try_for_each(check_endpoint)
    }
}

/// What the host says about itself as a client.
pub fn client_metadata(redirect_uris: &[Url]) -> Value {
    json!({
        "client_name": "Mortise",
        "redirect_uris": redirect_uris,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    })
}

/// A parameter of the `Bearer` challenge in a reply's `WWW-Authenticate`.
pub fn challenge(headers: &HeaderMap, name: &str) -> Option<String> {
    let values = headers.get_all(header::WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    values.filter_map(|text| bearer_parameter(text, name)).next()
}

/// The scopes in a list, less any that OAuth does not allow.
pub fn scopes_in(text: &str) -> Vec<String> {
    let is_scope = |word: &&str| word.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
    text.split_whitespace().filter(is_scope).map(str::to_owned).collect()
}

/// Fails unless nobody on the network can read what goes to this URL.
pub(crate) fn check_endpoint(url: &Url) -> Result<(), Failure> {
    let is_plain = ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none();
    match is_plain && is_private_channel(url) {
        true => Ok(()),
        false => Err(unusable(format!("it would use {}, which is not HTTPS", shortened(url.as_str(), 200)))),
    }
}

fn bearer_parameter(mut rest: &str, wanted: &str) -> Option<String> {
    let mut is_bearer = false;
    loop {
        rest = rest.trim_start_matches([' ', '\t', ',']);
        let (word, after) = rest.split_at(rest.find([' ', '\t', ',', '='])?);
        let Some(after) = after.trim_start().strip_prefix('=').map(str::trim_start) else {
            (is_bearer, rest) = (word.eq_ignore_ascii_case("bearer"), after);
            continue;
        };
        let mut value = String::new();
        if let Some(quoted) = after.strip_prefix('"') {
            let mut characters = quoted.chars();
            while let Some(character) = characters.next().filter(|character| *character != '"') {
                value.push(if character == '\\' { characters.next()? } else { character });
            }
            rest = characters.as_str();
        } else {
            let (bare, after) = after.split_at(after.find([' ', ',']).unwrap_or(after.len()));
            (value, rest) = (bare.to_owned(), after);
        }
        if is_bearer && word.eq_ignore_ascii_case(wanted) {
            return Some(value);
        }
    }
}

/// Whether a token for `resource` is meant for the server at `url`: it is that URL, or lies above it.
fn is_resource_of(resource: &str, url: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let below = url.path().strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == url.origin()
            && resource.fragment().is_none()
            && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

fn well_known_resource_urls(url: &Url) -> Vec<Url> {
    let path = url.path().trim_end_matches('/');
    at_paths(url, [path, ""].map(|path| format!("/.well-known/oauth-protected-resource{path}")))
}

fn well_known_issuer_urls(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let paths = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    at_paths(issuer, paths)
}

fn at_paths(base: &Url, paths: impl IntoIterator<Item = String>) -> Vec<Url> {
    let at = |path: String| format!("{}{path}", &base[..Position::BeforePath]).parse().ok();
    let mut urls = Vec::from_iter(paths.into_iter().filter_map(at));
    urls.dedup();
    urls
}

pub(crate) fn post(url: &Url, body: &Value) -> OutboundRequest {
    let headers = HeaderMap::from_iter([
        (header::CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream")),
    ]);
    OutboundRequest { method: Method::POST, url: url.clone(), headers, body: body.to_string().into() }
}

fn unusable(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Upstream, format!("The sign-in cannot be used: {cause}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bearer_challenges_own_parameter_is_read() {
        for (header, scope) in [
            (r#"Bearer error="a", scope="b c""#, Some("b c")),
            ("bearer Scope = b, error=a", Some("b")),
            (r#"Basic realm="a, scope=b", scope=c, Bearer scope="d\"e""#, Some("d\"e")),
            (r#"Bearer error_description="scope=\"a\"""#, None),
            (r#"Bearer realm=a, DPoP scope="b""#, None),
            ("Bearer", None),
        ] {
            assert_eq!(bearer_parameter(header, "scope").as_deref(), scope, "{header}");
        }
    }

    #[test]
    fn any_header_is_read_to_its_end() {
        let (mut random, pieces) =
            (fastrand::Rng::with_seed(24), ["Bearer", "scope", "=", "\"", "\\", ",", " ", "\t", "é"]);
        for _ in 0..20_000 {
            let header = String::from_iter((0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]));
            assert!(bearer_parameter(&header, "scope").is_none() || header.contains("Bearer"), "{header}");
        }
    }

    #[test]
    fn a_resource_is_the_server_or_lies_above_it() {
        let url = "https://a.example/team/mcp?key=1".parse().unwrap();
        for resource in ["https://a.example", "https://A.example:443/team/", "https://a.example/team/mcp"] {
            assert!(is_resource_of(resource, &url), "{resource}");
        }
        for resource in ["https://b.example/team/mcp", "https://a.example/te", "https://a.example/team/mcp/x", "a"] {
            assert!(!is_resource_of(resource, &url), "{resource}");
        }
    }
}
