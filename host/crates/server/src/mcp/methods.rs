//! Answers MCP's requests and notifications, whatever their transport.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use model::{Code, Failure, Principal, views};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ProtocolVersion};
use runtime::{Asking, Client, Host, ListKind, LogLevel, Output, Reservation, Target, off_serving_threads};
use serde::Deserialize;
use serde_json::{Value, json};
use telemetry::request_span;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::conversation::{Conversation, Relay};
use super::message::{Incoming, Outgoing, Params, Request};
use super::replies::{self, protocol_error};
use super::session::{MAX_RESOURCES, Session, Update};
use super::subscriptions;
use super::terms::Terms;

const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";
const MAX_URI: usize = 8 << 10;

/// Who sent a request, and by what way.
pub struct Sender {
    pub host: Arc<Host>,
    pub caller: Principal,
    pub terms: Arc<Terms>,
    pub session: Option<Arc<Session>>,
    /// Whether anything can reach the client before the reply.
    pub can_stream: bool,
    /// The trace context of the transport's, for a message that has none of its own.
    pub traceparent: Option<String>,
    /// What is reserved for a large request, until it is answered.
    pub _memory: Option<Reservation>,
}

/// Starts on a request. From now on the client can cancel it, and dropping the stream stops it.
pub fn answer(sender: Sender, Request { id, method, mut params }: Request) -> BoxStream<'static, Outgoing> {
    if method == "subscriptions/listen" && sender.terms.is_current() {
        return subscriptions::listen(sender, id, params);
    }
    let (session, cancel) = (sender.session.clone(), CancellationToken::new());
    let (relay, work) = match method.as_str() {
        "tools/call" | "prompts/get" | "resources/read" | "completion/complete" => {
            let (client, relay) = client_of(&sender, &params);
            let span =
                request_span(|| params.meta("traceparent").and_then(Value::as_str).or(sender.traceparent.as_deref()));
            (relay, call(sender, client, method, params, cancel.clone()).instrument(span).boxed())
        }
        // It holds at once, for a call on the very next line.
        "logging/setLevel" if !sender.terms.is_current() => match params.required("level") {
            Ok(level) => (None, update(&sender, Update::LogLevel(level)).boxed()),
            Err(error) => (None, std::future::ready(Err(error)).boxed()),
        },
        _ => (None, answer_by_itself(sender, method, params).boxed()),
    };
    Conversation::new(id, (session.as_ref(), cancel), relay, work).boxed()
}

/// What a notification or an answer does to its session, if anything.
pub fn update_of(message: Incoming) -> Option<Update> {
    match message {
        Incoming::Notification { method, params } if method == "notifications/cancelled" => {
            let request = params.get("requestId").filter(|id| id.to_string().len() <= MAX_URI)?;
            Some(Update::Cancel { request: request.clone() })
        }
        Incoming::Answer { id: Value::String(question), answer } => Some(Update::Answer { question, answer }),
        _ => None,
    }
}

/// The result of `initialize`.
pub fn greeting(terms: &Terms) -> String {
    json!({ "protocolVersion": terms.revision, "capabilities": capabilities(), "serverInfo": replies::server_info() })
        .to_string()
}

/// Every capability is declared from the start, since a plugin that needs one may be dropped in later.
fn capabilities() -> Value {
    json!({
        "logging": {},
        "completions": {},
        "prompts": { "listChanged": true },
        "resources": { "subscribe": true, "listChanged": true },
        "tools": { "listChanged": true },
        "extensions": views::capability(),
    })
}

/// What the pipeline may send the client during a call, and the way by which that goes.
fn client_of(Sender { terms, session, can_stream, .. }: &Sender, params: &Params) -> (Client, Option<Relay>) {
    let session_number = session.as_ref().map(|session| session.number);
    let session = session.clone().filter(|_| *can_stream && !terms.is_current());
    let own_level =
        params.meta(LOG_LEVEL_KEY).and_then(|level| LogLevel::deserialize(level).ok()).filter(|_| *can_stream);
    let progress_token =
        params.meta("progressToken").filter(|token| *can_stream && (token.is_string() || token.is_number()));
    let mut client = Client {
        name: terms.name.clone(),
        session: session_number,
        capabilities: terms.capabilities.clone(),
        asking: match session {
            _ if terms.is_current() => Asking::InReply,
            Some(_) => Asking::InMessage,
            None => Asking::Impossible,
        },
        log_level: own_level.or_else(|| session.as_ref().map(|session| session.log_level())),
        wants_progress: progress_token.is_some(),
        messages: None,
    };
    let relay = (client.wants_progress || client.log_level.is_some()).then(|| {
        let (sender, messages) = mpsc::unbounded_channel();
        client.messages = Some(sender);
        Relay { messages, progress_token: progress_token.cloned(), session, asked: Vec::new() }
    });
    (client, relay)
}

/// The four requests that run a plugin.
async fn call(
    sender: Sender,
    client: Client,
    method: String,
    mut params: Params,
    cancel: CancellationToken,
) -> Result<String, ErrorData> {
    let (target, arguments) = match method.as_str() {
        "tools/call" => (Target::Tool(params.required("name")?), params.object("arguments")?),
        "prompts/get" => (Target::Prompt(params.required("name")?), params.object("arguments")?),
        "resources/read" => (Target::Resource(params.required("uri")?), Default::default()),
        _ => (Target::Completion, completion_arguments(&mut params)?),
    };
    let (answers, state) = (params.object("inputResponses")?, params.optional("requestState")?);
    let uri = if let Target::Resource(uri) = &target { Some(uri.clone()) } else { None };
    let request = runtime::Request { answers, state, ..runtime::Request::new(target, arguments) };
    let outcome = sender.host.call(sender.caller, client, request, &cancel).await;
    let terms = &sender.terms;
    off_serving_threads(outcome.as_ref().is_ok_and(Output::is_large), || match (method.as_str(), uri) {
        ("tools/call", _) => replies::of_tool(outcome, terms),
        (_, Some(uri)) => replies::of_resource(outcome, uri, terms),
        _ => replies::of_other(outcome, terms),
    })
}

/// Passes on only what MCP has for a completion, so that a plugin can rely on its shape.
fn completion_arguments(params: &mut Params) -> Result<serde_json::Map<String, Value>, ErrorData> {
    params.0.swap_remove("_meta");
    let given = rmcp::model::CompleteRequestParams::deserialize(Value::from(params.0.clone()));
    let given =
        given.map_err(|cause| ErrorData::invalid_params(format!("The request is not valid: {cause}."), None))?;
    Ok(json!(given).as_object().cloned().unwrap_or_default())
}

async fn answer_by_itself(sender: Sender, method: String, mut params: Params) -> Result<String, ErrorData> {
    match (method.as_str(), sender.terms.is_current()) {
        ("tools/list", _) => list(&sender, (ListKind::Tools, "tools"), params).await,
        ("prompts/list", _) => list(&sender, (ListKind::Prompts, "prompts"), params).await,
        ("resources/list", _) => list(&sender, (ListKind::Resources, "resources"), params).await,
        ("resources/templates/list", _) => list(&sender, (ListKind::Templates, "resourceTemplates"), params).await,
        ("server/discover", _) => Ok(replies::of_discover(ProtocolVersion::KNOWN_VERSIONS, &capabilities())),
        ("ping", false) => Ok("{}".to_owned()),

        ("resources/unsubscribe", false) => {
            update(&sender, Update::Subscription { uri: uri_of(&mut params)?, is_wanted: false }).await
        }
        ("resources/subscribe", false) => {
            let uri = uri_of(&mut params)?;
            prepare_subscription(&sender, &uri).await?;
            update(&sender, Update::Subscription { uri, is_wanted: true }).await
        }
        _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, model::shortened(&method, 200).into_owned(), None)),
    }
}

/// Outside a session this succeeds and does nothing, so that a client which has lost its session can carry on.
fn update(sender: &Sender, update: Update) -> impl Future<Output = Result<String, ErrorData>> + use<> {
    let storing = sender.session.as_ref().map(|session| session.update(update));
    async move {
        if let Some(storing) = storing {
            storing.await.map_err(|cause| {
                protocol_error(Failure::internal(Code::Unavailable, "The session could not be stored", cause))
            })?;
        }
        Ok("{}".to_owned())
    }
}

/// A cursor is the name of a page's last entry, so it holds on any replica, and whatever is loaded meanwhile.
async fn list(sender: &Sender, (kind, key): (ListKind, &str), mut params: Params) -> Result<String, ErrorData> {
    let prefix = format!("{key} after ");
    let read = |cursor: String| {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default()).unwrap_or_default();
        let wrong = || ErrorData::invalid_params("The cursor is none of this list's. Start again without one.", None);
        text.strip_prefix(&prefix).map(str::to_owned).ok_or_else(wrong)
    };
    let after = params.optional::<String>("cursor")?.filter(|cursor| !cursor.is_empty()).map(read).transpose()?;
    let (takes_any_output, shows_views) =
        (sender.terms.is_current(), views::is_supported_by(&sender.terms.capabilities));
    let query = runtime::ListQuery { kind, after: after.as_deref(), takes_any_output, shows_views };
    let page = sender.host.list_page(&sender.caller, query).await.map_err(protocol_error)?;
    let cursor = page.last.map(|last| BASE64_URL_SAFE_NO_PAD.encode(prefix + &last));
    Ok(replies::of_list(key, &page.entries, cursor, &sender.terms))
}

fn uri_of(params: &mut Params) -> Result<String, ErrorData> {
    let uri = Some(params.required::<String>("uri")?).filter(|uri| uri.len() <= MAX_URI);
    uri.ok_or_else(|| ErrorData::invalid_params(format!("A URI to subscribe to may have {MAX_URI} bytes."), None))
}

async fn prepare_subscription(Sender { host, caller, session, .. }: &Sender, uri: &str) -> Result<(), ErrorData> {
    let no_session = || ErrorData::invalid_request("This needs a session. Send `initialize` first.", None);
    let session = session.as_ref().ok_or_else(no_session)?;
    if !host.has_resource(caller, uri).await {
        return Err(ErrorData::resource_not_found("There is no such resource.", Some(json!({ "uri": uri }))));
    }
    if !session.has_room_for(uri) {
        return Err(ErrorData::invalid_params(format!("A session may subscribe to {MAX_RESOURCES} resources."), None));
    }
    session.listener(host, caller).await;
    Ok(())
}
