//! Standard `wasi:http`: the same requests as `http.send` makes, for languages whose own HTTP clients use it.

use egress::OutboundRequest;
use http_body_util::{BodyExt, Full, Limited};
use model::{Code, Failure};
use tracing::Instrument;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::state::ImportState;

/// The handles that each request adds to the limit. JavaScript's `fetch` keeps about this many until the call ends, and
/// would otherwise fail after some thirty requests.
const HANDLES_PER_REQUEST: usize = 16;

type Finished = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for ImportState {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Finished,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Finished), Error>> + Send> {
        let counted = self.count_request();
        // The limit is not raised for a guest with files, since its handles can be the host's file descriptors.
        if counted.is_ok() && !self.has_files {
            self.spare_handles += HANDLES_PER_REQUEST;
        }
        let (http, limits, held_replies) = (self.imports.http.clone(), self.limits, self.held_replies.clone());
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
            let send = http.send(OutboundRequest { method: head.method, url, headers: head.headers, body });
            let response = tokio::time::timeout(patience, send).await.map_err(|_| Error::HttpResponseTimeout)?;
            let response = response.map_err(for_guest)?;
            let held = room.split(response.body().len().min(room.num_permits()));
            // The extensions hold the reply's part of the host's memory budget.
            let held = (held, response.extensions().clone());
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

/// Converts a failure to a `wasi:http` error, which is only a code. A denial's message is kept for the call's error.
fn for_guest(failure: Failure) -> Error {
    match failure.code {
        Code::Denied => Error::HttpRequestDenied,
        Code::ResponseLimit => Error::HttpResponseBodySize(None),
        _ => Error::InternalError(Some(failure.message)),
    }
}
