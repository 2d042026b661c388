use ::http::{HeaderMap, HeaderName};
use anyhow::{Context, Result, ensure};

use super::State;
use super::bindings::{Answer, http};
use crate::config::Failure;
use crate::egress::{Request, Response};

const MAX_HEADERS: usize = 100;

impl http::Host for State {
    async fn send(&mut self, request: http::Request) -> Answer<http::Response> {
        let send = async {
            self.outside.count_request()?;
            let invalid = |cause| Failure::new("invalid_request", format!("The request cannot be sent: {cause:#}."));
            self.outside.services.send(checked(request).map_err(invalid)?).await
        };
        Ok(send.await.map(for_guest).map_err(Into::into))
    }
}

fn checked(request: http::Request) -> Result<Request> {
    ensure!(request.headers.len() <= MAX_HEADERS, "it has over {MAX_HEADERS} headers");
    let mut headers = HeaderMap::new();
    for (name, value) in request.headers {
        headers.append(HeaderName::try_from(name)?, value.try_into()?);
    }
    let url = request.url.parse().context("its URL is not valid")?;
    Ok(Request { method: request.method.to_ascii_uppercase().parse()?, url, headers, body: request.body.into() })
}

fn for_guest(response: Response) -> http::Response {
    let (head, body) = response.into_parts();
    let headers =
        head.headers.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    http::Response { status: head.status.as_u16(), headers: headers.collect(), body: body.into() }
}
