//! Keeps other sites from driving, framing or reading the console.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_SECURITY_POLICY;
use http::{HeaderMap, Method, StatusCode};

use crate::mcp::OriginCheck;

/// The content security policy. It allows nothing inline and nothing from elsewhere, except a result's images.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub async fn check_request(State(guard): State<Arc<OriginCheck>>, request: Request, next: Next) -> Response {
    let verdict = guard.check_host(request.headers()).and_then(|()| check_site(request.method(), request.headers()));
    match verdict {
        Ok(()) => {
            // Only a tool's view comes with a policy of its own.
            let response = next.run(request).await;
            let own_policy = response.headers().get(CONTENT_SECURITY_POLICY).cloned();
            let mut response = (HEADERS, response).into_response();
            if let Some(policy) = own_policy {
                response.headers_mut().insert(CONTENT_SECURITY_POLICY, policy);
            }
            response
        }
        Err(message) => (StatusCode::FORBIDDEN, HEADERS, message).into_response(),
    }
}

/// Refuses a request that another site made, unless it is a link to a page. `SameSite` cookies alone would not do,
/// since they count every port of this host as the same site.
fn check_site(method: &Method, headers: &HeaderMap) -> Result<(), &'static str> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let only_reads = method.is_safe();
    let is_allowed = match (text("sec-fetch-site"), text("origin")) {
        (Some("same-origin"), _) => true,
        (Some(_), _) => only_reads && text("sec-fetch-dest") == Some("document"),
        // Browsers send no `Sec-Fetch-Site` over plain HTTP, unless to loopback.
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host")),
        (None, None) => only_reads,
    };
    if is_allowed { Ok(()) } else { Err("Only the console's own pages may send this request.") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(method: Method, headers: &[(&'static str, &str)]) -> bool {
        let headers = headers.iter().chain([&("host", "127.0.0.1:3002")]);
        let headers = headers.map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap()));
        check_site(&method, &headers.collect()).is_ok()
    }

    #[test]
    fn a_change_must_prove_that_it_comes_from_the_console() {
        assert!(passes(Method::POST, &[("sec-fetch-site", "same-origin")]));
        assert!(passes(Method::POST, &[("origin", "http://127.0.0.1:3002")]));
        assert!(!passes(Method::POST, &[]));
        for origin in ["null", "http://127.0.0.1:3003", "http://127.0.0.1", "http://127.0.0.1:3002.example"] {
            assert!(!passes(Method::POST, &[("origin", origin)]), "{origin}");
        }
        for site in ["same-site", "cross-site", "none"] {
            assert!(!passes(Method::POST, &[("sec-fetch-site", site), ("sec-fetch-dest", "document")]), "{site}");
        }
    }

    #[test]
    fn another_site_may_only_link() {
        let from_elsewhere = |kind| passes(Method::GET, &[("sec-fetch-site", "same-site"), ("sec-fetch-dest", kind)]);
        assert_eq!(["document", "iframe", "empty", "image"].map(from_elsewhere), [true, false, false, false]);
    }
}
