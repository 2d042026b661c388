//! Keeps web pages out: by `Host` against DNS rebinding, and by `Origin` against requests from other sites.

use http::{HeaderMap, header};
use model::{Settings, is_loopback};
use url::{Host, Origin, Url};

pub struct OriginCheck {
    hosts: Vec<String>,
    origins: Vec<Origin>,
}

impl OriginCheck {
    pub fn new(settings: &Settings) -> Self {
        let listed = settings.server.allowed_hosts.iter().chain(&settings.oauth.resource);
        Self {
            hosts: listed.filter_map(|text| Some(host_of(text.trim())?.to_string())).collect(),
            origins: settings.server.allowed_origins.iter().map(Url::origin).collect(),
        }
    }

    /// Checks a request's `Host` and `Origin`. The error is a message for the client.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        self.check_host(headers)?;
        match headers.get(header::ORIGIN) {
            Some(origin) if !is_loopback(origin.to_str().ok().and_then(host_of)) && !self.lists_origin(headers) => {
                Err("This `Origin` is not allowed. The operator can add it to `server.allowed_origins`.")
            }
            _ => Ok(()),
        }
    }

    pub fn check_host(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        match requested_host(headers) {
            // DNS rebinding needs a name, so an IP address is always allowed.
            Some(Host::Ipv4(_) | Host::Ipv6(_)) => Ok(()),
            Some(Host::Domain(name)) if name == "localhost" || self.hosts.contains(&name) => Ok(()),
            _ => Err("This `Host` is not allowed. The operator can add it to `server.allowed_hosts`."),
        }
    }

    /// Whether the request is from a page that the operator named, which may then read the reply.
    pub fn lists_origin(&self, headers: &HeaderMap) -> bool {
        let origin = headers.get(header::ORIGIN).and_then(|origin| Url::parse(origin.to_str().ok()?).ok());
        origin.is_some_and(|origin| self.origins.contains(&origin.origin()))
    }
}

/// The name or address by which the client knows this server.
pub fn requested_host(headers: &HeaderMap) -> Option<Host> {
    host_of(headers.get(header::HOST)?.to_str().ok()?)
}

/// The host of `name:port`, or of a URL.
fn host_of(text: &str) -> Option<Host> {
    let uri: http::Uri = text.parse().ok()?;
    Host::parse(uri.host()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(host: &str, origin: Option<&str>) -> bool {
        let settings = "[server]\nallowed_hosts = [' MCP.example ']\nallowed_origins = ['https://app.example']";
        let origin = origin.map(|origin| (header::ORIGIN, origin.parse().unwrap()));
        let headers = [(header::HOST, host.parse().unwrap())].into_iter().chain(origin).collect();
        OriginCheck::new(&toml::from_str(settings).unwrap()).check(&headers).is_ok()
    }

    #[test]
    fn a_host_is_an_address_localhost_or_listed() {
        for host in ["127.0.0.1:3001", "[::1]:3001", "10.0.0.7", "LOCALHOST:1", "mcp.example:443"] {
            assert!(passes(host, None), "{host}");
        }
        for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example", "a.mcp.example", ""] {
            assert!(!passes(host, None), "{host}");
        }
    }

    #[test]
    fn an_origin_is_on_loopback_or_listed() {
        for origin in ["http://localhost:6274", "http://127.0.0.1", "https://app.example:443"] {
            assert!(passes("localhost", Some(origin)), "{origin}");
        }
        for origin in
            ["null", "http://app.example", "https://app.example:444", "http://10.0.0.7", "https://mcp.example"]
        {
            assert!(!passes("localhost", Some(origin)), "{origin}");
        }
    }
}
