//! The three ways to a server. Each hands what it reads to the [`Router`] before rmcp sees it.

mod requests;
mod sse;
mod stdio;
mod streamable;

use futures::future::BoxFuture;
use futures::stream::{BoxStream, StreamExt};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Value;

pub use self::requests::Requests;
pub use self::sse::old_sse;
pub use self::stdio::stdio;
pub use self::streamable::streamable_http;
use crate::fault::Fault;
use crate::router::Router;

type Sending = BoxFuture<'static, Result<(), Fault>>;

/// A transport with one way out and one way in, as stdio and the old SSE transport are.
pub struct Duplex {
    /// None once it is closed.
    send: Option<Box<dyn FnMut(ClientJsonRpcMessage) -> Sending + Send>>,
    received: BoxStream<'static, ServerJsonRpcMessage>,
}

impl Transport<RoleClient> for Duplex {
    type Error = Fault;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Fault>> + Send + 'static {
        let sending = self.send.as_mut().map(|send| send(message));
        async move {
            match sending {
                Some(sending) => sending.await,
                None => Ok(()),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.received.next().await
    }

    async fn close(&mut self) -> Result<(), Fault> {
        self.send = None;
        Ok(())
    }
}

/// Gives a message rmcp's type. A response that does not fit it fails its request, which would otherwise wait in vain.
fn typed(router: &Router, message: Value) -> Option<ServerJsonRpcMessage> {
    let answers = message["id"].as_i64().filter(|_| message.get("method").is_none());
    if let Some(id) = answers.filter(|_| !is_response(&message)) {
        router.fail(Some(id), &Fault::nonsense(&router.name, "a response with no result and no error").failure);
    }
    runtime::off_serving_threads(runtime::are_large([&message]), || serde_json::from_value(message).ok())
}

pub fn is_response(message: &Value) -> bool {
    message.get("result").is_some() || message["error"]["code"].is_i64() && message["error"]["message"].is_string()
}

fn to_bytes(message: &ClientJsonRpcMessage) -> Vec<u8> {
    serde_json::to_vec(message).expect("a message serializes")
}
