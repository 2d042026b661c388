//! One round of one call: find the session, check the pin, send the request, and relay until a result or a question.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use model::{Code, Failure, shortened};
use parking_lot::Mutex;
use rmcp::model::{ErrorCode, ErrorData};
use runtime::drift::{Change, Difference};
use runtime::{Instance, Invocation, ProxiedCall, Reply, Setup, missing_capabilities};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::client::{Exchange, Step, answered_with, unsent};
use crate::fault::{Fault, FaultKind, Limit};
use crate::pool::{Lease, Pool};
use crate::recipient::Caller;
use crate::router::{Event, Question};
use crate::session::{Approved, Session};
use crate::turns::{Listener, Turn};
use crate::{Reach, questions};

/// How long a call that an older server has paused waits for its caller. The pipeline's state expires as soon.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// The pause before a server that asked only to be called again is called again.
const POLL_PAUSE: Duration = Duration::from_millis(250);
/// The id of an older server's question.
const QUESTION_ID: &str = "question";
const META_PREFIX: &str = "io.modelcontextprotocol/";

pub struct UpstreamCall {
    pub pool: Arc<Pool>,
    pub paused: Arc<PausedCalls>,
    pub approved: Approved,
    pub call: ProxiedCall,
    pub setup: Setup,
}

/// The calls whose server has asked in the middle, and waits. They stay in this process until their next round.
pub type PausedCalls = Mutex<HashMap<String, Paused>>;

pub struct Paused {
    running: Running,
    question: Question,
    /// Dropping this ends the task that would drop the call.
    _timer: DropGuard,
}

/// A request that the server has.
struct Running {
    exchange: Exchange,
    session: Arc<Session>,
    _lease: Lease,
}

/// What a round leaves for the next. The pipeline encrypts it, and binds it to the caller and the call.
#[derive(Serialize, Deserialize)]
enum RoundState {
    /// A server of 2026-07-28 returned these questions, and its own state.
    Returned { asked: Vec<String>, state: Option<String> },
    /// The key of a [`Paused`] call.
    Paused(String),
}

#[async_trait]
impl Instance for UpstreamCall {
    async fn invoke(&mut self, invocation: &Invocation) -> Result<Reply, Failure> {
        let Setup { plugin, limits, deadline, imports, .. } = &self.setup;
        let reply = tokio::time::timeout_at(*deadline, self.round(invocation)).await;
        let reply = reply.unwrap_or_else(|_| Err(Limit::Timeout.failure(plugin, limits)));
        self.pool.last_calls.record(&self.approved.plugin, &self.call.host.tenant, reply.as_ref().err());
        imports.proxy.noting_denial(reply)
    }
}

impl UpstreamCall {
    async fn round(&self, invocation: &Invocation) -> Result<Reply, Failure> {
        let (server, policy) = (&self.approved.file.server, &self.approved.plugin.policy);
        match &server.url {
            Some(url) => policy.http("POST", url)?,
            None => policy.command(&server.command, self.call.is_local || !server.is_unconfined_child())?,
        }
        let state = self.setup.imports.context.state().and_then(|state| serde_json::from_str(&state).ok());
        if let Some(RoundState::Paused(key)) = &state {
            return Box::pin(self.resume(key, invocation)).await;
        }
        match self.send(invocation, state.as_ref()).await {
            Err(fault) if fault.kind == FaultKind::SessionLost => Box::pin(self.send(invocation, state.as_ref())).await,
            outcome => outcome,
        }
        .map_err(|fault| fault.failure)
    }

    async fn send(&self, invocation: &Invocation, state: Option<&RoundState>) -> Result<Reply, Fault> {
        let lease = self.lease()?;
        let session = lease.session(&self.call.host).await?;
        let client = &session.client;
        if matches!(invocation, Invocation::Fetch { .. }) {
            client.router.is_stale.store(true, Ordering::SeqCst);
        }
        let difference = session.compare(&self.approved).await;
        let difference = difference.map_err(|fault| Fault { kind: fault.kind, failure: unsent(fault) })?;
        let (method, mut params) = match invocation {
            // A connection's test has done its work by now.
            Invocation::Fetch { .. } => return Ok(Reply::Value("{}".to_owned())),
            Invocation::Complete { .. } if !client.offers("completions") => return Ok(Reply::Value("[]".to_owned())),
            _ => request_of(invocation),
        };
        self.check_pin(invocation, &difference)?;
        if let Invocation::Resource { uri, .. } = invocation {
            Box::pin(session.watch(uri)).await;
        }
        let mut meta = Map::new();
        if client.is_current() {
            let capabilities = questions::allowed_of(&self.approved.plugin.policy, &self.call.capabilities);
            meta.insert(format!("{META_PREFIX}clientCapabilities"), capabilities.into());
            meta.extend(self.call.log_level.map(|level| (format!("{META_PREFIX}logLevel"), json!(level))));
            self.add_answers(&mut params, state);
        }
        let listener = self.listener(&session);
        let turn = if client.has_stream_per_call() { None } else { self.turn(&session, &listener).await? };
        // The lists may have changed during the wait for the turn.
        if !client.has_stream_per_call() && client.router.is_stale.load(Ordering::SeqCst) {
            self.check_pin(invocation, &*Box::pin(session.compare(&self.approved)).await?)?;
        }
        let caller = Caller { listener, key_id: self.call.key_id.clone() };
        let exchange = client.send((method, params), meta, caller, turn).await?;
        self.relay(Running { exchange, session, _lease: lease }, invocation).await
    }

    /// A person may take minutes over a question. Meanwhile a caller that takes no questions runs without a turn.
    async fn turn(&self, session: &Session, listener: &Listener) -> Result<Option<Arc<Turn>>, Failure> {
        let may_pass = !self.takes_questions(session);
        let wait = async {
            tokio::select! {
                biased;
                turn = session.turns.take(listener) => Some(turn),
                () = session.client.router.until_asking(), if may_pass => None,
            }
        };
        tokio::time::timeout_at(self.setup.deadline, wait).await.map_err(|_| {
            let cause = format!(
                "The server {} was busy with another client's call, so this one was not sent.",
                self.setup.plugin
            );
            Failure::retry_after(Code::Overloaded, &cause, Duration::from_secs(1))
        })
    }

    fn lease(&self) -> Result<Lease, Failure> {
        let (Setup { plugin: name, limits, variables, .. }, Approved { plugin, file }) = (&self.setup, &self.approved);
        let fits = |reach: &Reach| {
            reach.server == file.server && reach.policy.granted() == plugin.policy.granted() && reach.limits == *limits
        };
        self.pool.lease(&self.call.host, fits, || Reach {
            name: name.clone(),
            server: file.server.clone(),
            policy: plugin.policy.clone(),
            login: self.call.login.clone(),
            renewer: self.call.renewer.clone(),
            is_personal: self.call.host.owner.user.is_some(),
            limits: *limits,
            variables: variables.clone(),
        })
    }

    fn check_pin(&self, invocation: &Invocation, difference: &Difference) -> Result<(), Failure> {
        let (kind, name, changes) = match invocation {
            Invocation::Tool { name, .. } => ("tool", name, &difference.tools),
            Invocation::Prompt { name, .. } => ("prompt", name, &difference.prompts),
            _ => return Ok(()),
        };
        let what = match changes.get(name) {
            Some(Change::Changed) => format!("has changed the {kind} {name} since it was approved"),
            Some(Change::Gone) => format!("no longer offers the {kind} {name}"),
            Some(Change::New) | None => return Ok(()),
        };
        let server = &self.setup.plugin;
        let message =
            format!("The server {server} {what}. Its operator can review that: mortise upstream refresh {server}");
        Err(Failure::new(Code::DefinitionChanged, message))
    }

    /// Who gets what the server says without naming a call.
    fn listener(&self, session: &Session) -> Listener {
        let (client, takes_questions) = (&session.client, self.takes_questions(session));
        let takes_logs = self.call.log_level.is_some() && client.offers("logging");
        let never_waits = self.approved.file.server.parallel && !client.has_stream_per_call();
        match self.call.client_session {
            _ if !(takes_logs || takes_questions) || never_waits => Listener::Nobody,
            Some(session) => Listener::Session(session),
            None => Listener::Call(self.setup.imports.context.request_id()),
        }
    }

    /// Whether the server may put a question to this caller in the middle of the call.
    fn takes_questions(&self, session: &Session) -> bool {
        !session.client.is_current()
            && !questions::allowed_of(&self.approved.plugin.policy, &self.call.capabilities).is_empty()
    }

    fn add_answers(&self, params: &mut Value, state: Option<&RoundState>) {
        let mut answers = self.call.answers.clone();
        if let Some(RoundState::Returned { asked, state }) = state {
            answers.retain(|id, _| asked.contains(id));
            state.iter().for_each(|state| params["requestState"] = state.as_str().into());
        }
        if !answers.is_empty() {
            params["inputResponses"] = answers.into();
        }
    }

    async fn relay(&self, mut running: Running, invocation: &Invocation) -> Result<Reply, Fault> {
        let context = &self.setup.imports.context;
        let answer = loop {
            let step = running.exchange.next().await;
            if running.session.client.router.has_blanked.load(Ordering::Relaxed) {
                self.setup.imports.proxy.note_blanking();
            }
            match step? {
                Step::Answered(answer) => break answer,
                Step::Event(Event::Log(level, text)) => context.log(level, text),
                Step::Event(Event::Progress { done, total, text }) => context.progress(done, total, text),
                Step::Event(Event::Question(question)) => match self.askable(&question.request) {
                    Ok(request) => return Ok(self.pause(running, Question { request, ..question })),
                    // The server decides what becomes of the call, as it would with that client alone.
                    Err(failure) => _ = question.answer.send(Err(failure.message)),
                },
                Step::Event(_) => {}
            }
        };
        let result = answer.map_err(|error| self.failure_of(invocation, &error))?;
        let reply = match result["resultType"].as_str() {
            Some("input_required") => Box::pin(self.returned_questions(&result)).await?,
            None | Some("complete") if result.is_object() => {
                runtime::off_serving_threads(runtime::are_large([&result]), || reply_of(invocation, result))
            }
            _ => return Err(Fault::nonsense(&self.setup.plugin, "a kind of result that the host did not ask for")),
        };
        let (Reply::Value(text) | Reply::Content(text) | Reply::NeedsInput { questions: text, .. }) = &reply;
        match text.len() as u64 > self.setup.limits.output.0 {
            true => Err(Limit::Output.failure(&self.setup.plugin, &self.setup.limits).into()),
            false => Ok(reply),
        }
    }

    /// An older server's question, if the server may ask it and this caller can answer it.
    fn askable(&self, question: &Value) -> Result<Value, Failure> {
        let checked = questions::checked(&self.approved.plugin.policy, question);
        if let Err(denial) = &checked {
            let _ = self.setup.imports.proxy.noting_denial(Err(denial.clone()));
        }
        let (question, declared) = (checked?, json!(self.call.capabilities));
        match missing_capabilities(&declared, [&question].into_iter()) {
            missing if missing == json!({}) => Ok(question),
            missing => Err(Failure::new(Code::MissingCapability, format!("The client has not declared {missing}."))),
        }
    }

    async fn returned_questions(&self, result: &Value) -> Result<Reply, Failure> {
        let mut questions = Map::new();
        for (id, question) in result["inputRequests"].as_object().into_iter().flatten() {
            questions.insert(id.clone(), questions::checked(&self.approved.plugin.policy, question)?);
        }
        if questions.is_empty() {
            tokio::time::sleep(POLL_PAUSE).await;
        }
        let (asked, state) = (questions.keys().cloned().collect(), result["requestState"].as_str().map(str::to_owned));
        let state = Some(json!(RoundState::Returned { asked, state }).to_string());
        Ok(Reply::NeedsInput { questions: Value::from(questions).to_string(), state })
    }

    /// Keeps the request open, and ends the round with the server's question.
    fn pause(&self, running: Running, question: Question) -> Reply {
        let (key, resumed) = (store::new_id(), CancellationToken::new());
        let questions = json!({ QUESTION_ID: question.request }).to_string();
        running.exchange.mailbox.is_asking.store(true, Ordering::SeqCst);
        running.session.client.router.asked.notify_waiters();
        self.paused.lock().insert(key.clone(), Paused { running, question, _timer: resumed.clone().drop_guard() });
        let state = Some(json!(RoundState::Paused(key.clone())).to_string());
        let (paused, closing) = (self.paused.clone(), self.pool.closing.clone());
        let abandoned = self.call.abandoned.clone().unwrap_or_default();
        tokio::spawn(async move {
            tokio::select! {
                () = resumed.cancelled() => {}
                () = abandoned.cancelled() => {}
                () = closing.cancelled() => {}
                () = tokio::time::sleep(ANSWER_TIMEOUT) => {}
            }
            let _dropped_without_the_lock = paused.lock().remove(&key);
        });
        Reply::NeedsInput { questions, state }
    }

    async fn resume(&self, key: &str, invocation: &Invocation) -> Result<Reply, Failure> {
        let Some(Paused { running, question, .. }) = self.paused.lock().remove(key) else {
            let message = format!(
                "The server {} no longer waits for this answer, or waits at another replica. The call may have taken effect, \
                 so check that before you repeat it.",
                self.setup.plugin
            );
            return Err(Failure::new(Code::InvalidState, message));
        };
        let Some(answer) = self.call.answers.get(QUESTION_ID) else { return Ok(self.pause(running, question)) };
        running.exchange.mailbox.is_asking.store(false, Ordering::Relaxed);
        let _ = question.answer.send(Ok(questions::with_defaults(&question.request, answer.clone())));
        self.relay(running, invocation).await.map_err(|fault| fault.failure)
    }

    fn failure_of(&self, invocation: &Invocation, error: &ErrorData) -> Failure {
        let failure = answered_with(&self.setup.plugin, request_of(invocation).0, error);
        let data = error.data.clone().unwrap_or_default();
        let code = match (error.code, invocation) {
            (ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY, _) => {
                let required = data["requiredCapabilities"].as_object().cloned().unwrap_or_default();
                let granted = required
                    .keys()
                    .try_for_each(|name| questions::check_capability(&self.approved.plugin.policy, name));
                let missing =
                    Failure { code: Code::MissingCapability, ..failure }.with("requiredCapabilities", required);
                return granted.err().unwrap_or(missing);
            }
            (ErrorCode::RESOURCE_NOT_FOUND | ErrorCode::INVALID_PARAMS, Invocation::Resource { .. }) => Code::NotFound,
            (ErrorCode::INVALID_PARAMS, _) => Code::InvalidArguments,
            _ => Code::Upstream,
        };
        let data = (!data.is_null()).then(|| shortened(&data.to_string(), 2000).into_owned());
        data.into_iter().fold(Failure { code, ..failure }, |failure, data| failure.with("serverData", data))
    }
}

/// MCP's method and parameters. Nothing of the caller's `_meta` is among them.
fn request_of(invocation: &Invocation) -> (&'static str, Value) {
    let parsed = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
    match invocation {
        Invocation::Tool { name, arguments } => ("tools/call", json!({ "name": name, "arguments": parsed(arguments) })),
        Invocation::Prompt { name, arguments } => {
            ("prompts/get", json!({ "name": name, "arguments": parsed(arguments) }))
        }
        Invocation::Resource { uri, .. } => ("resources/read", json!({ "uri": uri })),
        Invocation::Complete { request } => {
            ("completion/complete", only(parsed(request), &["ref", "argument", "context"]).into())
        }
        _ => ("tools/list", json!({})),
    }
}

/// A result with only the fields that the pipeline knows. Those that describe the server's own exchange are left out.
fn reply_of(invocation: &Invocation, result: Value) -> Reply {
    let mut result = match invocation {
        Invocation::Prompt { .. } => only(result, &["description", "messages", "_meta"]),
        Invocation::Resource { .. } => only(result, &["contents", "_meta"]),
        Invocation::Complete { .. } => only(result, &["completion"]),
        _ => {
            let mut result = only(result, &["content", "structuredContent", "isError", "_meta"]);
            result.entry("content").or_insert_with(|| json!([]));
            result
        }
    };
    if let Some(Value::Object(meta)) = result.get_mut("_meta") {
        meta.retain(|key, _| !key.starts_with(META_PREFIX));
    }
    result.retain(|key, value| key != "_meta" || *value != json!({}));
    Reply::Content(Value::from(result).to_string())
}

fn only(object: Value, keys: &[&str]) -> Map<String, Value> {
    let Value::Object(mut object) = object else { return Map::new() };
    object.retain(|key, value| keys.contains(&key.as_str()) && !value.is_null());
    object
}
