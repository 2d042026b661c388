//! The HTTP+SSE transport of 2024-11-05, which rmcp does not have. One stream carries all that the server sends, and
//! its first event says where to post.

use std::future::ready;
use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use http::{HeaderMap, Method};
use rmcp::model::ClientJsonRpcMessage;
use url::Url;

use super::requests::{Requests, media_type, message_in};
use super::{Duplex, to_bytes, typed};
use crate::fault::Fault;
use crate::router::Read;

pub async fn old_sse(requests: Arc<Requests>) -> Result<Duplex, Fault> {
    let router = requests.router.clone();
    let opened = requests.send((Method::GET, &requests.url), HeaderMap::new(), Vec::new()).await?;
    let response = opened.map_err(|refusal| requests.fault_of(&refusal, false))?;
    if media_type(&response) != "text/event-stream" {
        return Err(requests.wrong_type(&response));
    }
    let mut events = requests.events(response, None).scan((), |(), event| ready(event.ok()));
    let endpoint = loop {
        let event = events.next().await.ok_or_else(|| Fault::nonsense(&router.name, "no `endpoint` event"))?;
        if event.event.as_deref() == Some("endpoint") {
            break endpoint_of(&requests.url, &event.data.unwrap_or_default());
        }
    };
    let endpoint = endpoint.ok_or_else(|| Fault::nonsense(&router.name, "an `endpoint` at another origin"))?;

    let received = events.filter_map(move |event| {
        ready(match message_in(&event).map(|data| router.read(data.as_bytes(), None)) {
            Some(Read::Message(message)) => typed(&router, message),
            _ => None,
        })
    });
    let send = move |message: ClientJsonRpcMessage| {
        requests.router.sending(&message);
        let (requests, endpoint) = (requests.clone(), endpoint.clone());
        let post = async move {
            let posted = requests.send((Method::POST, &endpoint), HeaderMap::new(), to_bytes(&message)).await;
            let posted = posted.and_then(|posted| posted.map_err(|refusal| requests.fault_of(&refusal, true)));
            posted.map(drop).map_err(|fault| requests.router.noted(fault))
        };
        post.boxed()
    };
    Ok(Duplex { send: Some(Box::new(send)), received: received.boxed() })
}

/// Where to post. None for another origin, which would get the calls' arguments.
fn endpoint_of(stream: &Url, named: &str) -> Option<Url> {
    stream.join(named.trim()).ok().filter(|endpoint| endpoint.origin() == stream.origin())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_endpoint_must_be_at_the_streams_origin() {
        let stream = "https://a.example/v1/sse".parse().unwrap();
        for (named, endpoint) in [
            ("/message?id=1", Some("https://a.example/message?id=1")),
            ("message", Some("https://a.example/v1/message")),
            ("https://a.example/m", Some("https://a.example/m")),
            ("//b.example/m", None),
            ("http://a.example/m", None),
            ("https://a.example:444/m", None),
        ] {
            assert_eq!(endpoint_of(&stream, named).as_ref().map(Url::as_str), endpoint, "{named}");
        }
    }
}
