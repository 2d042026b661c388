//! A guest asks by returning. This puts its questions, and calls it again, fresh, with the answers.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use super::run::{Invocation, Run};
use super::{Asking, Call, Message, Output, Target, results};
use crate::catalog::Plugin;
use crate::config::{Digest, Failure};
use crate::manifest::ResultKind;
use crate::sandbox::Reply;

const MAX_ROUNDS: u32 = 16;
/// How long a person has for a question.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// What a call's rounds have gathered. Between requests it travels with the client, encrypted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    pub answers: Map<String, Value>,
    pub approvals: Map<String, Value>,
    /// Whether the operator has said yes to the call itself.
    pub is_approved: bool,
    pub state: Option<String>,
    rounds: u32,
    expires_at: Timestamp,
}

impl Call {
    /// Opens the request's state, and adds its answers.
    pub(super) async fn recall(&self, plugin: &Plugin) -> Result<Memory, Failure> {
        let mut memory = match &self.request.state {
            Some(sealed) => Box::pin(self.unseal(plugin, sealed)).await?,
            None => Memory::default(),
        };
        memory.answers.extend(self.request.answers.clone());
        Ok(memory)
    }

    pub(super) async fn converse(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        invocation: Invocation,
        mut memory: Memory,
        finish: impl FnOnce(Reply) -> Result<Output, Failure>,
    ) -> Result<Output, Failure> {
        while memory.rounds < MAX_ROUNDS {
            let (questions, state) =
                match Run::new(self, plugin).with_memory(memory.clone()).execute(invocation.clone()).await? {
                    Reply::NeedsInput { questions, state } => {
                        (results::shaped(plugin, ResultKind::Questions, &questions)?, state)
                    }
                    reply => return finish(reply),
                };
            (memory.state, memory.rounds) = (state, memory.rounds + 1);
            let questions = questions.as_object().cloned().unwrap_or_default().into_iter();
            let (approvals, questions): (Map<_, _>, Map<_, _>) =
                questions.partition(|(_, asked)| asked["method"] == "approval");
            self.check_capabilities(&questions)?;
            for (id, asked) in approvals {
                memory.approvals.insert(id, Box::pin(self.ask_for_plugin(plugin, &asked["params"])).await?);
            }
            memory.answers.retain(|id, _| !questions.contains_key(id));
            if self.client.asking == Asking::InReply && !questions.is_empty() {
                return Ok(Output::NeedsInput { questions, state: self.seal(plugin, memory) });
            }
            for (id, question) in questions {
                memory.answers.insert(id, self.ask_client(question).await?);
            }
        }
        let message = format!("The plugin {} still had questions after {MAX_ROUNDS} rounds.", plugin.name);
        Err(Failure::new("too_many_rounds", message))
    }

    fn check_capabilities(&self, questions: &Map<String, Value>) -> Result<(), Failure> {
        let declared =
            if self.client.asking == Asking::Impossible { json!({}) } else { json!(self.client.capabilities) };
        let mut missing = json!({});
        for (capability, part) in questions.values().map(needs) {
            let has = &declared[capability];
            // A bare `elicitation` means forms.
            let is_implied = part == Some("form") && has.get("url").is_none();
            if has.is_null() || part.is_some_and(|part| has.get(part).is_none() && !is_implied) {
                missing[capability] = part.filter(|_| !is_implied).map_or(json!({}), |part| json!({ part: {} }));
            }
        }
        if missing == json!({}) {
            return Ok(());
        }
        let message = format!("This call must ask the client, which has not declared {missing}, or has no session.");
        Err(Failure::new("missing_capability", message).with("requiredCapabilities", missing))
    }

    async fn ask_client(&self, question: Value) -> Result<Value, Failure> {
        let (answer, answered) = oneshot::channel();
        let _ = self.client.messages.as_ref().map(|messages| messages.send(Message::Question { question, answer }));
        let cause = match tokio::time::timeout(ANSWER_TIMEOUT, answered).await {
            Ok(Ok(Ok(answer))) => return Ok(answer),
            Ok(Ok(Err(cause))) => cause,
            Ok(Err(_)) => "it has gone".to_owned(),
            Err(_) => format!("{} passed", humantime::format_duration(ANSWER_TIMEOUT)),
        };
        Err(Failure::new("no_answer", format!("The client did not answer a question: {cause}.")))
    }

    fn seal(&self, plugin: &Plugin, mut memory: Memory) -> String {
        memory.expires_at = Timestamp::now() + ANSWER_TIMEOUT;
        let sealed = self.host.store.keyring().state.seal(json!(memory).to_string().as_bytes(), &self.binding(plugin));
        BASE64_URL_SAFE_NO_PAD.encode(sealed)
    }

    async fn unseal(&self, plugin: &Plugin, state: &str) -> Result<Memory, Failure> {
        let refused =
            |cause: &str| Failure::new("invalid_state", format!("`requestState` {cause}. Call again without it."));
        let store = &self.host.store;
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(state).unwrap_or_default();
        let memory = store.keyring().state.open(&sealed, &self.binding(plugin));
        let memory = memory.and_then(|plain| serde_json::from_slice::<Memory>(&plain).ok());
        let memory =
            memory.ok_or_else(|| refused("was changed, or belongs to another caller, call or plugin version"))?;
        if memory.expires_at < Timestamp::now() {
            return Err(refused("has expired"));
        }
        // One yes must not serve for many calls.
        if memory.is_approved || !memory.approvals.is_empty() {
            let is_first_use = store.claim_once(&format!("state {}", Digest::of(&sealed)), ANSWER_TIMEOUT).await;
            if !is_first_use
                .map_err(|cause| Failure::internal("unavailable", "The state could not be checked", cause))?
            {
                return Err(refused("holds an approval, and was used before"));
            }
        }
        Ok(memory)
    }

    fn binding(&self, plugin: &Plugin) -> Vec<u8> {
        let target = match &self.request.target {
            Target::Tool(name) => ("tool", name.as_str()),
            Target::Prompt(name) => ("prompt", name.as_str()),
            Target::Resource(uri) => ("resource", uri.as_str()),
            Target::Completion | Target::ConnectionTest(_) => ("other", ""),
        };
        let mut binding = json!([self.caller.identity(), target, self.request.arguments, plugin.code.digest]);
        binding.sort_all_objects();
        binding.to_string().into_bytes()
    }
}

/// The capability that a question needs, and the part of it.
fn needs(question: &Value) -> (&'static str, Option<&'static str>) {
    let params = &question["params"];
    match question["method"].as_str() {
        Some("elicitation/create") => ("elicitation", Some(if params["mode"] == "url" { "url" } else { "form" })),
        Some("sampling/createMessage") => ("sampling", params.get("tools").map(|_| "tools")),
        _ => ("roots", None),
    }
}
