//! Answers MCP's requests. One handler serves a session, or a lone request.
// Logging and `resources/subscribe` are deprecated in 2026-07-28, and older clients use them.
#![allow(deprecated)]

use model::{Failure, Principal};
use runtime::{Asking, Client, Host, ListKind, LogLevel, Output, Request, Target};
use std::sync::Arc;
use telemetry::request_span;

use parking_lot::Mutex;
use rmcp::model::*;
use rmcp::service::{NotificationContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tracing::Instrument;

use super::conversation::{McpContext, call_and_relay};
use super::replies::{self, convert, protocol_error};
use super::subscriptions::{self, Subscriptions};

type McpResult<T> = Result<T, ErrorData>;

/// Who sent a message. The transport attaches it.
#[derive(Clone)]
pub struct Sender {
    pub caller: Principal,
    /// Whether anything can reach the client before the reply.
    pub can_stream: bool,
}

pub struct Handler {
    host: Arc<Host>,
    /// The session, or `None` for a request outside one.
    session: Option<Session>,
}

struct Session {
    log_level: Mutex<LogLevel>,
    subscriptions: Subscriptions,
}

impl Handler {
    pub fn lone(host: Arc<Host>) -> Self {
        Self { host, session: None }
    }

    pub fn with_session(host: Arc<Host>) -> Self {
        Self {
            host,
            session: Some(Session { log_level: Mutex::new(LogLevel::Info), subscriptions: Subscriptions::default() }),
        }
    }

    async fn list<T: DeserializeOwned>(
        &self,
        list: ListKind,
        page: Option<PaginatedRequestParams>,
        context: &McpContext,
    ) -> McpResult<Vec<T>> {
        if page.and_then(|page| page.cursor).is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params("Every list is one page, so no cursor is valid.", None));
        }
        let entries = self.host.list(&sender_of(&context.extensions)?.caller, list).await.map_err(protocol_error)?;
        convert(entries.into())
    }

    async fn run(&self, request: Request, context: &McpContext) -> McpResult<Result<Output, Failure>> {
        let Sender { caller, can_stream } = sender_of(&context.extensions)?.clone();
        let is_current = is_since(context, &ProtocolVersion::V_2026_07_28);
        let session = self.session.as_ref().filter(|_| !is_current);
        let own_level = context.meta.log_level().and_then(|level| convert(json!(level)).ok());
        let client = Client {
            name: context.client_info().map(|client| client.name.clone()),
            capabilities: context
                .client_capabilities()
                .and_then(|declared| convert(json!(declared)).ok())
                .unwrap_or_default(),
            asking: match session {
                _ if is_current => Asking::InReply,
                Some(_) => Asking::InMessage,
                None => Asking::Impossible,
            },
            log_level: own_level.or(session.map(|session| *session.log_level.lock())).filter(|_| can_stream),
            wants_progress: can_stream && context.meta.get_progress_token().is_some(),
            messages: None,
        };
        let span = request_span(|| traceparent(context));
        let outcome = call_and_relay(&self.host, caller, client, request, context).instrument(span).await;
        Ok(outcome.map(|output| replies::for_revision(output, context.protocol_version().as_ref())))
    }

    fn session(&self) -> McpResult<&Session> {
        self.session
            .as_ref()
            .ok_or_else(|| ErrorData::invalid_request("This needs a session. Send `initialize` first.", None))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        // Declares every capability from the start, since a plugin that needs one may be dropped in later.
        let tools = ServerCapabilities::builder().enable_tools().enable_tool_list_changed();
        let prompts = tools.enable_prompts().enable_prompts_list_changed();
        let resources = prompts.enable_resources().enable_resources_list_changed().enable_resources_subscribe();
        ServerConfig::new(resources.enable_completions().enable_logging().build())
            .with_server_info(Implementation::new("mortise", env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        mut request: InitializeRequestParams,
        context: McpContext,
    ) -> McpResult<InitializeResult> {
        let result = self.negotiate_initialize(&request)?;
        request.protocol_version = result.protocol_version.clone();
        context.peer.set_peer_info(request);
        Ok(result)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if let (Some(session), Ok(sender)) = (&self.session, sender_of(&context.extensions)) {
            session.subscriptions.start(&self.host, &sender.caller, &context.peer).await;
        }
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: McpContext,
    ) -> McpResult<ListToolsResult> {
        self.list(ListKind::Tools, page, &context).await.map(ListToolsResult::with_all_items)
    }

    async fn list_prompts(
        &self,
        page: Option<PaginatedRequestParams>,
        context: McpContext,
    ) -> McpResult<ListPromptsResult> {
        self.list(ListKind::Prompts, page, &context).await.map(ListPromptsResult::with_all_items)
    }

    async fn list_resources(
        &self,
        page: Option<PaginatedRequestParams>,
        context: McpContext,
    ) -> McpResult<ListResourcesResult> {
        self.list(ListKind::Resources, page, &context).await.map(ListResourcesResult::with_all_items)
    }

    async fn list_resource_templates(
        &self,
        page: Option<PaginatedRequestParams>,
        context: McpContext,
    ) -> McpResult<ListResourceTemplatesResult> {
        self.list(ListKind::Templates, page, &context).await.map(ListResourceTemplatesResult::with_all_items)
    }

    /// Gives rmcp a tool to check `Mcp-Param-*` headers against. Only a tool that declares such headers is built.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let tool = self.host.catalog.current().tools.get(name)?.clone();
        tool.item.offer.has_header_arguments.then(|| convert(tool.listing.clone()).ok())?
    }

    async fn call_tool(&self, params: CallToolRequestParams, context: McpContext) -> McpResult<CallToolResponse> {
        let request =
            request(Target::Tool(params.name.into()), params.arguments, params.input_responses, params.request_state);
        replies::of_tool(self.run(request, &context).await?)
    }

    async fn get_prompt(&self, params: GetPromptRequestParams, context: McpContext) -> McpResult<GetPromptResponse> {
        let request =
            request(Target::Prompt(params.name), params.arguments, params.input_responses, params.request_state);
        let output = self.run(request, &context).await?.map_err(protocol_error)?;
        replies::finished_or_asking(output, GetPromptResponse::Complete, GetPromptResponse::InputRequired)
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        context: McpContext,
    ) -> McpResult<ReadResourceResponse> {
        let request = request(Target::Resource(params.uri.clone()), None, params.input_responses, params.request_state);
        let output =
            self.run(request, &context).await?.map_err(|failure| protocol_error(failure.with("uri", params.uri)))?;
        replies::finished_or_asking(output, ReadResourceResponse::Complete, ReadResourceResponse::InputRequired)
    }

    async fn complete(&self, params: CompleteRequestParams, context: McpContext) -> McpResult<CompleteResult> {
        let request = Request::new(Target::Completion, convert(json!(params))?);
        match self.run(request, &context).await?.map_err(protocol_error)? {
            Output::Content(result) => convert(result),
            _ => Err(ErrorData::internal_error("A completion cannot ask questions.", None)),
        }
    }

    /// Sets the session's log level. Outside a session it succeeds and does nothing, so that a client which has lost
    /// its session can carry on.
    async fn set_level(&self, params: SetLevelRequestParams, _: McpContext) -> McpResult<()> {
        if let Some(session) = &self.session {
            *session.log_level.lock() = convert(json!(params.level))?;
        }
        Ok(())
    }

    async fn subscribe(&self, params: SubscribeRequestParams, context: McpContext) -> McpResult<()> {
        let (subscriptions, caller) = (&self.session()?.subscriptions, &sender_of(&context.extensions)?.caller);
        if !self.host.has_resource(caller, &params.uri).await {
            return Err(ErrorData::resource_not_found(
                "There is no such resource.",
                Some(json!({ "uri": params.uri })),
            ));
        }
        subscriptions.start(&self.host, caller, &context.peer).await;
        subscriptions.add(params.uri)
    }

    async fn unsubscribe(&self, params: UnsubscribeRequestParams, _: McpContext) -> McpResult<()> {
        self.session.iter().for_each(|session| session.subscriptions.remove(&params.uri));
        Ok(())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut accepted = requested.clone();
        accepted.resource_subscriptions.iter_mut().for_each(|uris| uris.truncate(subscriptions::MAX_RESOURCES));
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> McpResult<()> {
        let caller = sender_of(&context.request_context().extensions)?.caller.clone();
        subscriptions::listen(&self.host, caller, &context).await;
        Ok(())
    }
}

fn sender_of(extensions: &Extensions) -> McpResult<&Sender> {
    let over_http = || extensions.get::<::http::request::Parts>()?.extensions.get();
    extensions.get().or_else(over_http).ok_or_else(|| ErrorData::internal_error("The request has no caller.", None))
}

/// The request's trace context: from the message, where MCP puts it, or else from the HTTP header.
fn traceparent(context: &McpContext) -> Option<&str> {
    let header = || context.extensions.get::<::http::request::Parts>()?.headers.get("traceparent")?.to_str().ok();
    context.meta.get_traceparent().or_else(header)
}

fn is_since(context: &McpContext, revision: &ProtocolVersion) -> bool {
    context.protocol_version().is_some_and(|version| version >= *revision)
}

fn request(
    target: Target,
    arguments: Option<Map<String, Value>>,
    answers: Option<InputResponses>,
    state: Option<String>,
) -> Request {
    Request {
        answers: answers.into_iter().flatten().collect(),
        state,
        ..Request::new(target, arguments.unwrap_or_default())
    }
}
