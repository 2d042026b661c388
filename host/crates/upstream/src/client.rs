//! rmcp's client for one server: the handshake, requests, and lists.

use std::sync::Arc;
use std::time::Duration;

use egress::Streams;
use home::Home;
use model::{Code, Failure, Limits, Name, Policy, shortened, views};
use rmcp::model::{
    ClientConfig, ClientRequest, CustomRequest, ErrorCode, ErrorData, GetExtensions, Implementation, MetaObject,
    ProtocolVersion, RequestMetaObject,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RequestHandle, RunningService,
};
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Map, Value, json};
use store::Login;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::fault::{Fault, FaultKind};
use crate::questions::{self, QuestionHandler};
use crate::recipient::Caller;
use crate::router::{Event, Mailbox, Router};
use crate::transport::{Requests, old_sse, stdio, streamable_http};
use crate::turns::Turn;
use crate::views::copy_views;
use crate::{Definitions, Handshake, Server, child};

/// How long the handshakes may take. A call waits only for its own timeout, while they go on.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// The same for a child, which may have to fetch its packages first.
const START_TIMEOUT: Duration = Duration::from_secs(180);
/// Bounds on all of a server's lists together, so that one which never ends is found out.
const MAX_PAGES: usize = 1000;
const MAX_LISTED_BYTES: usize = 4 << 20;

/// A server, and all that the host may use to reach it.
pub struct Reach {
    pub name: Name,
    pub server: Server,
    pub policy: Policy,
    pub login: Option<Arc<Login>>,
    /// None for a login that is not stored yet.
    pub renewer: Option<egress::Renewer>,
    /// Whether the login is one user's own.
    pub is_personal: bool,
    pub limits: Limits,
    /// The host's variables that were granted, with their values.
    pub variables: Vec<(String, String)>,
}

/// Opens clients.
pub struct Connector {
    pub home: Home,
    streams: Arc<Streams>,
    /// Ends once every client has been dropped, and its child or session has ended.
    pub work: TaskTracker,
}

/// Dropping it closes the session, and stops a child.
pub struct Client {
    pub router: Arc<Router>,
    pub reach: Arc<Reach>,
    pub handshake: Handshake,
    /// The server's `capabilities` and `serverInfo`.
    pub info: Value,
    peer: Peer<RoleClient>,
    _close: DropGuard,
}

/// A request that has been sent. Dropping it before its answer tells the server to stop.
pub struct Exchange {
    pub mailbox: Arc<Mailbox>,
    events: mpsc::UnboundedReceiver<Event>,
    handle: Option<RequestHandle<RoleClient>>,
    router: Arc<Router>,
    is_child: bool,
}

pub enum Step {
    Event(Event),
    /// The server's result, or its JSON-RPC error.
    Answered(Result<Value, ErrorData>),
}

impl Connector {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), streams: Arc::new(Streams::new(&home.settings.network)), work: TaskTracker::new() }
    }

    /// Tries the handshake that worked last, and then the others for as long as the server does not understand. Some
    /// servers end on a request that they do not know, so each try has a transport of its own.
    pub async fn open(&self, reach: &Arc<Reach>) -> Result<Client, Failure> {
        let (first, is_child) = (reach.server.handshake, reach.server.is_child());
        let others = [Handshake::Discover, Handshake::Initialize, Handshake::Sse].into_iter();
        let mut others = others.filter(|other| *other != first && !(is_child && *other == Handshake::Sse));
        let tries = async {
            let fault = match self.try_handshake(reach, first).await {
                Err(fault) if fault.kind != FaultKind::Other => fault,
                outcome => return outcome,
            };
            for handshake in &mut others {
                match self.try_handshake(reach, handshake).await {
                    Err(next) if next.failure.code != Code::Reconnect => {}
                    outcome => return outcome,
                }
            }
            Err(fault)
        };
        let patience = if is_child { START_TIMEOUT } else { HANDSHAKE_TIMEOUT };
        let late = format!("did not finish its handshake in {}.", humantime::format_duration(patience));
        let opened = tokio::time::timeout(patience, tries).await;
        opened.unwrap_or_else(|_| Err(Fault::new(FaultKind::Other, Code::Upstream, &reach.name, late))).map_err(unsent)
    }

    async fn try_handshake(&self, reach: &Arc<Reach>, handshake: Handshake) -> Result<Client, Fault> {
        let router = Router::new(reach.name.clone(), reach.limits, self.streams.blanker(reach.login.as_deref())?);
        // Some servers name their views only to a client that shows them. The grant decides which reach a caller.
        let mut capabilities = Value::from(questions::allowed(&reach.policy));
        capabilities["extensions"] = views::capability();
        let capabilities = serde_json::from_value(capabilities).expect("MCP's shape");
        let config = ClientConfig::new(capabilities, Implementation::new("mortise", env!("CARGO_PKG_VERSION")));
        let config = config.with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let handler = QuestionHandler { router: router.clone(), config };
        let lifecycle = match handshake {
            Handshake::Discover => {
                ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
            }
            Handshake::Initialize | Handshake::Sse => ClientLifecycleMode::Initialize,
        };
        let requests =
            reach.server.url.clone().map(|url| Requests::new(self.streams.clone(), reach.clone(), router.clone(), url));
        let service = match requests {
            Some(requests) if handshake == Handshake::Sse => {
                handler.serve_with_lifecycle(old_sse(requests).await?, lifecycle).await
            }
            Some(requests) => handler.serve_with_lifecycle(streamable_http(requests), lifecycle).await,
            None => {
                let child = child::start(&self.home, reach, &router, &self.work)?;
                handler.serve_with_lifecycle(stdio(router.clone(), child), lifecycle).await
            }
        };
        let service = service.map_err(|error| handshake_fault(&router, reach, &error))?;
        Ok(self.keep_running(service, router, reach.clone(), handshake))
    }

    fn keep_running(
        &self,
        service: RunningService<RoleClient, QuestionHandler>,
        router: Arc<Router>,
        reach: Arc<Reach>,
        tried: Handshake,
    ) -> Client {
        let (peer, close) = (service.peer().clone(), CancellationToken::new());
        let info = peer.peer_info().expect("a handshake gives it");
        let handshake = match tried {
            Handshake::Sse => Handshake::Sse,
            _ if info.protocol_version < ProtocolVersion::NO_INITIALIZE => Handshake::Initialize,
            _ => Handshake::Discover,
        };
        let (closed, lost) = (close.clone(), router.lost.clone());
        self.work.spawn(async move {
            let (_lost, cancel) = (lost.drop_guard(), service.cancellation_token());
            let mut running = std::pin::pin!(service.waiting());
            if closed.run_until_cancelled(&mut running).await.is_none() {
                cancel.cancel();
                let _ = running.await;
            }
        });
        let info = json!({ "capabilities": info.capabilities, "serverInfo": info.server_info });
        Client { router, reach, handshake, info, peer, _close: close.drop_guard() }
    }
}

impl Client {
    /// Whether the server speaks 2026-07-28, in which it asks by returning its questions.
    pub fn is_current(&self) -> bool {
        self.handshake == Handshake::Discover
    }

    pub fn offers(&self, capability: &str) -> bool {
        self.info["capabilities"][capability].is_object()
    }

    /// Whether a log line or a question comes on the stream of the call that it belongs to.
    pub fn has_stream_per_call(&self) -> bool {
        !self.reach.server.is_child() && self.handshake != Handshake::Sse
    }

    pub async fn send(
        &self,
        (method, params): (&str, Value),
        meta: Map<String, Value>,
        caller: Caller,
        turn: Option<Arc<Turn>>,
    ) -> Result<Exchange, Fault> {
        let (router, (mailbox, events)) = (self.router.clone(), Mailbox::new(caller, turn, &self.router.limits));
        let mut request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        request.extensions_mut().insert(Arc::downgrade(&mailbox));
        let options = PeerRequestOptions::no_options().with_meta(RequestMetaObject::from(MetaObject(meta)));
        let ended = || Fault::new(FaultKind::SessionLost, Code::Upstream, &router.name, "has ended its session.");
        if router.lost.is_cancelled() {
            return Err(ended());
        }
        let handle = self.peer.send_cancellable_request(request, options).await.map_err(|_| ended())?;
        Ok(Exchange { mailbox, events, handle: Some(handle), router, is_child: self.reach.server.is_child() })
    }

    /// A request of the host's own.
    pub async fn request(&self, method: &str, params: Value) -> Result<Result<Value, ErrorData>, Fault> {
        let mut exchange = self.send((method, params), Map::new(), Caller::HOST, None).await?;
        let late = |_| crate::fault::Limit::Timeout.failure(&self.reach.name, &self.reach.limits);
        tokio::time::timeout(self.reach.limits.timeout, exchange.answer()).await.map_err(late)?
    }

    /// Reads the lists, with all their pages, and the HTML of the views.
    pub async fn definitions(&self, with_resources: bool) -> Result<Definitions, Fault> {
        let text = |key: &str| self.info["serverInfo"][key].as_str().unwrap_or_default().to_owned();
        let mut found = Definitions { name: text("name"), version: text("version"), ..Definitions::default() };
        let (mut pages, mut bytes) = (0, 0);
        for (capability, method, key, entries) in [
            ("tools", "tools/list", "tools", &mut found.tools),
            ("prompts", "prompts/list", "prompts", &mut found.prompts),
            ("resources", "resources/list", "resources", &mut found.resources),
            ("resources", "resources/templates/list", "resourceTemplates", &mut found.resource_templates),
        ] {
            // Some servers have tools, and do not declare that.
            let is_declared = self.offers(capability);
            let is_wanted = capability == "tools" || is_declared && (with_resources || capability != "resources");
            let mut params = is_wanted.then(|| json!({}));
            while let Some(asked) = params.take() {
                let mut page = match self.request(method, asked).await? {
                    Ok(page) => page,
                    Err(error) if entries.is_empty() && (!is_declared || error.code == ErrorCode::METHOD_NOT_FOUND) => {
                        break;
                    }
                    Err(error) => return Err(answered_with(&self.reach.name, method, &error).into()),
                };
                (pages, bytes) = (pages + 1, bytes + page.to_string().len());
                if pages > MAX_PAGES || bytes > MAX_LISTED_BYTES {
                    let what = format!("lists of over {MAX_PAGES} pages or {} MiB", MAX_LISTED_BYTES >> 20);
                    return Err(Fault::nonsense(&self.reach.name, what));
                }
                match page.get_mut(key).and_then(Value::as_array_mut) {
                    Some(listed) => entries.append(listed),
                    None if capability != "tools" || !is_declared => {}
                    None => return Err(Fault::nonsense(&self.reach.name, format!("no list in answer to {method}"))),
                }
                params =
                    page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(|next| json!({ "cursor": next }));
            }
        }
        if with_resources {
            copy_views(self, &mut found).await?;
        }
        Ok(found.normalized())
    }
}

impl Exchange {
    /// What the server sends next about this request. What it sent before its answer comes first.
    pub async fn next(&mut self) -> Result<Step, Fault> {
        let handle = self.handle.as_mut().expect("it is not read after its answer");
        let answered = tokio::select! {
            biased;
            Some(event) = self.events.recv() => return match event {
                Event::Failed(failure) => Err(failure.into()),
                event => Ok(Step::Event(event)),
            },
            answered = &mut handle.rx => answered.unwrap_or(Err(ServiceError::TransportClosed)),
        };
        self.handle = None;
        match answered {
            Ok(result) => Ok(Step::Answered(Ok(json!(result)))),
            Err(ServiceError::McpError(error)) => Ok(Step::Answered(Err(error))),
            Err(error) => Err(self.fault_of(&error)),
        }
    }

    /// Waits for the answer, and drops all else.
    pub async fn answer(&mut self) -> Result<Result<Value, ErrorData>, Fault> {
        loop {
            if let Step::Answered(answer) = self.next().await? {
                return Ok(answer);
            }
        }
    }

    fn fault_of(&self, error: &ServiceError) -> Fault {
        let own = match error {
            ServiceError::TransportSend(sending) => match sending.error.downcast_ref() {
                Some(StreamableHttpError::<Fault>::Client(fault)) => Some(fault),
                _ => sending.error.downcast_ref(),
            },
            _ => None,
        };
        let log = if self.is_child { " The host's log has what it printed." } else { "" };
        let cut_off = || {
            Fault::new(FaultKind::Other, Code::Network, &self.router.name, format!("stopped before it answered.{log}"))
        };
        let fault = own.cloned().unwrap_or_else(cut_off);
        if fault.kind == FaultKind::SessionLost {
            self.router.lost.cancel();
        }
        fault
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some(handle) = self.handle.take() else { return };
        self.router.abandon(&self.mailbox);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(handle.cancel(Some("The call has ended.".to_owned())));
        }
    }
}

/// The failure of a call that never reached its server. It loses the codes that tell a caller that it may have run.
pub fn unsent(Fault { failure, .. }: Fault) -> Failure {
    let code = if matches!(failure.code, Code::Network | Code::Timeout) { Code::Upstream } else { failure.code };
    Failure { code, ..failure }
}

pub fn answered_with(server: &Name, method: &str, error: &ErrorData) -> Failure {
    let message = format!("The server {server} answered {method} with an error: {}", shortened(&error.message, 2000));
    Failure::new(Code::Upstream, message).with("serverCode", error.code.0)
}

fn handshake_fault(router: &Router, reach: &Reach, error: &ClientInitializeError) -> Fault {
    let error = match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => fallback,
        error => error,
    };
    let misunderstood = |code, what: String| Fault::new(FaultKind::Misunderstood, code, &reach.name, what);
    router.last_fault.lock().take().unwrap_or_else(|| match error {
        ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. }
            if reach.server.is_child() =>
        {
            misunderstood(Code::Process, "ended before its handshake. The host's log has what it printed.".to_owned())
        }
        error => {
            misunderstood(Code::Upstream, format!("failed the handshake: {}.", shortened(&error.to_string(), 300)))
        }
    })
}
