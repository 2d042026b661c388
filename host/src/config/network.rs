//! What the host's listeners and its own clients agree on.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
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

/// Gives the host's cryptography for TLS, and makes it the default, without which no HTTP client can be built.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone")]
pub fn install_tls_provider() -> Arc<CryptoProvider> {
    let provider = rustls::crypto::ring::default_provider();
    // Fails only when it is installed already.
    let _ = provider.clone().install_default();
    Arc::new(provider)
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
