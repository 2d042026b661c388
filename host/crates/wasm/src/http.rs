//! The `http` interface.

use ::http::{HeaderMap, HeaderName};
use anyhow::{Context, Result, ensure};
use egress::{OutboundRequest, OutboundResponse};
use model::{Code, Failure};

use super::State;
use super::bindings::{ImportResult, http};

const MAX_HEADERS: usize = 100;

impl http::Host for State {
    async fn send(&mut self, request: http::Request) -> ImportResult<http::Response> {
        let send = async {
            self.outside.count_request()?;
            let invalid = |cause| Failure::new(Code::InvalidRequest, format!("The request cannot be sent: {cause:#}."));
            self.outside.imports.http.send(checked(request).map_err(invalid)?).await
        };
        let response = send.await;
        self.give(response.map(for_guest))
    }
}

fn checked(request: http::Request) -> Result<OutboundRequest> {
    ensure!(request.headers.len() <= MAX_HEADERS, "it has over {MAX_HEADERS} headers");
    let mut headers = HeaderMap::new();
    for (name, value) in request.headers {
        headers.append(HeaderName::try_from(name)?, value.try_into()?);
    }
    let url = request.url.parse().context("its URL is not valid")?;
    Ok(OutboundRequest {
        method: request.method.to_ascii_uppercase().parse()?,
        url,
        headers,
        body: request.body.into(),
    })
}

fn for_guest(response: OutboundResponse) -> http::Response {
    let (head, body) = response.into_parts();
    let headers =
        head.headers.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    http::Response { status: head.status.as_u16(), headers: headers.collect(), body: body.into() }
}
