//! Carries a call's progress, logs and questions to the client while it runs.
#![allow(deprecated)]

use model::{Failure, Principal};
use runtime::{Asking, Client, Host, Message, Output, Request};
use std::sync::Arc;

use rmcp::model::{LoggingMessageNotificationParam, ProgressNotificationParam, ServerRequest};
use rmcp::service::PeerRequestOptions;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::replies::convert;

use super::handler::McpContext;

/// Runs a call and relays its messages. They are sent from the handler's own task, since rmcp uses the task to pick the
/// reply's stream.
pub async fn call_and_relay(
    host: &Arc<Host>,
    caller: Principal,
    client: Client,
    request: Request,
    context: &McpContext,
) -> Result<Output, Failure> {
    if !client.wants_progress && client.log_level.is_none() && client.asking != Asking::InMessage {
        return host.call(caller, client, request, &context.ct).await;
    }
    let (sender, mut messages) = mpsc::unbounded_channel();
    let (client, (ending, mut ended)) = (Client { messages: Some(sender), ..client }, oneshot::channel::<()>());
    let call = async {
        let _ending = ending;
        host.call(caller, client, request, &context.ct).await
    };
    let relay = async {
        loop {
            tokio::select! {
                biased;
                Some(message) = messages.recv() => Box::pin(deliver(message, context)).await,
                _ = &mut ended => break,
            }
        }
    };
    // The two run side by side, so that the call's timeout still fires while a question waits for its answer.
    tokio::join!(biased; call, relay).0
}

/// Sends one message to the client. If the client has gone or has cancelled, the message is dropped.
async fn deliver(message: Message, context: &McpContext) {
    let send = async {
        match message {
            Message::Log { level, logger, text } => {
                let log = LoggingMessageNotificationParam::new(convert(json!(level)).ok()?, text.into());
                context.peer.notify_logging_message(log.with_logger(logger)).await.ok()
            }
            Message::Progress { done, total, text } => {
                let mut progress = ProgressNotificationParam::new(context.meta.get_progress_token()?, done);
                (progress.total, progress.message) = (total, text);
                context.peer.notify_progress(progress).await.ok()
            }
            Message::Question { question, mut answer } => {
                let answered = ask(question, &mut answer, context).await;
                answer.send(answered).ok()
            }
        }
    };
    context.ct.run_until_cancelled(send).await;
}

async fn ask(
    question: Value,
    waiter: &mut oneshot::Sender<Result<Value, String>>,
    context: &McpContext,
) -> Result<Value, String> {
    let request: ServerRequest = convert(question).map_err(|error| error.message)?;
    let sent = context.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
    let mut sent = sent.map_err(|error| error.to_string())?;
    tokio::select! {
        answer = &mut sent.rx => match answer {
            Ok(answer) => answer.map(|answer| json!(answer)).map_err(|error| error.to_string()),
            Err(_) => Err("it has gone".to_owned()),
        },
        () = waiter.closed() => {
            let _ = sent.cancel(Some("The call has ended.".to_owned())).await;
            Err("the call has ended".to_owned())
        }
    }
}
