//! Standard `wasi:http`: a second door to the same egress.

use http_body_util::{BodyExt, Full, Limited};
use tracing::Instrument;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::state::Outside;
use crate::config::Failure;
use crate::egress::Request;

/// JavaScript's `fetch` keeps about this many until the call ends, and would fail after some thirty requests.
const HANDLES_PER_REQUEST: usize = 16;

type Finished = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Outside {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Finished,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Finished), Error>> + Send> {
        let counted = self.count_request();
        // Where there are files a handle can be one of the host's descriptors, so there the limit stands.
        if counted.is_ok() && !self.has_files {
            self.spare_handles += HANDLES_PER_REQUEST;
        }
        let (services, limits, held_replies) = (self.services.clone(), self.limits, self.held_replies.clone());
        let send = async move {
            counted.map_err(for_guest)?;
            // Room for the largest body each way is taken first, and what the reply does not need is given back.
            let most = (limits.output.0.max(limits.response.0)).min(limits.memory.0).try_into().unwrap_or(u32::MAX);
            let mut room = held_replies.acquire_many_owned(most).await.map_err(|_| Error::ConnectionLimitReached)?;
            let (head, body) = request.into_parts();
            let body = Limited::new(body, limits.output.0 as usize).collect().await;
            let body = body.map_err(|_| Error::HttpRequestBodySize(Some(limits.output.0)))?.to_bytes();
            let url = head.uri.to_string().parse().map_err(|_| Error::HttpRequestUriInvalid)?;
            let patience = options.and_then(|options| options.first_byte_timeout).unwrap_or(limits.timeout);
            let send = services.send(Request { method: head.method, url, headers: head.headers, body });
            let response = tokio::time::timeout(patience, send).await.map_err(|_| Error::HttpResponseTimeout)?;
            let response = response.map_err(for_guest)?;
            let held = room.split(response.body().len().min(room.num_permits()));
            let holding = move |never| {
                let _ = &held;
                match never {}
            };
            let response = response.map(|body| Full::new(body).map_err(holding).boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as Finished))
        };
        Box::new(send.in_current_span())
    }
}

/// `wasi:http` has codes only. The call keeps the denial's message for its own error.
fn for_guest(failure: Failure) -> Error {
    match failure.code.as_str() {
        "denied" => Error::HttpRequestDenied,
        "response_limit" => Error::HttpResponseBodySize(None),
        _ => Error::InternalError(Some(failure.message)),
    }
}
