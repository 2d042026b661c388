//! Which URLs may be used without TLS.

use url::{Host, Url};

/// Whether a URL's host is this machine, going by how it is written. No name is resolved.
pub fn is_loopback(host: Option<Host<impl AsRef<str>>>) -> bool {
    host.is_some_and(|host| match host {
        Host::Domain(name) => name.as_ref() == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}

/// Whether nobody on the network can read or change what comes from this URL.
pub fn is_private_channel(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url.host())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_private_only_on_loopback() {
        for url in ["https://a.example", "http://LOCALHOST:1", "http://127.0.0.5", "http://[::1]"] {
            assert!(is_private_channel(&url.parse().unwrap()), "{url}");
        }
        for url in ["http://a.example", "http://localhost.a.example", "http://10.0.0.7", "file:///localhost"] {
            assert!(!is_private_channel(&url.parse().unwrap()), "{url}");
        }
    }
}
