//! All that a call waits on a person for: the operator's yes, and the answers to a plugin's questions.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use model::{Code, Credential, Digest, Event, Failure, Permission, Principal, ResultKind};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use store::{KeyState, Keyring, Keys, Leases, Store, Tenants};
use tokio::sync::oneshot;

use super::call::Call;
use super::job::Job;
use super::results;
use crate::approval::{Approvals, Channel, ChoiceAnswer, ChoiceQuestion, Decision, Question};
use crate::catalog::Plugin;
use crate::{Asking, Message, Output, Target};

const MAX_ROUNDS: u32 = 16;
/// How long a person has for a question of the client's.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub struct Questions {
    approvals: Approvals,
    keyring: Arc<Keyring>,
    leases: Leases,
    keys: Keys,
    tenants: Tenants,
}

/// What a call's rounds of questions have gathered. Between requests it travels with the client, encrypted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RoundState {
    /// The client's answers, by the ids of the plugin's questions.
    pub answers: Map<String, Value>,
    /// The same for the operator's.
    pub approvals: Map<String, Value>,
    /// Whether the operator has said yes to the call itself.
    pub is_approved: bool,
    /// What the plugin wants back in its next round.
    pub state: Option<String>,
    rounds: u32,
    expires_at: Timestamp,
}

impl Questions {
    /// The state of a reply that asks only for a personal connection, and how the id of that question starts.
    pub const CONNECT: &str = "mortise-connect-";

    pub fn new(approvals: Approvals, store: &Store) -> Self {
        let (keyring, leases) = (store.keyring.clone(), store.leases.clone());
        Self { approvals, keyring, leases, keys: store.keys.clone(), tenants: store.tenants.clone() }
    }

    /// Opens the state that came with the request, if any did, and adds the request's answers.
    pub async fn resume(&self, call: &Call, job: &Job) -> Result<RoundState, Failure> {
        let mut round = match &call.request.state {
            Some(state) if state == Self::CONNECT => return Ok(RoundState::default()),
            Some(sealed) => Box::pin(self.unseal(sealed, &binding(call, job))).await?,
            None => RoundState::default(),
        };
        round.answers.extend(call.request.answers.clone());
        Ok(round)
    }

    /// Fails unless a person says yes to this very call. `approval.auto_yes` does not apply.
    pub async fn require_approval(&self, call: &Call, tool: &str) -> Result<(), Failure> {
        let mut request = json!({ "tool_name": tool, "input": call.request.arguments });
        let tenant = &call.principal.tenant.name;
        let heading = match &call.principal.user {
            Some(user) => {
                request["user"] = user.to_json();
                format!("A call by {user}, of the tenant {tenant}, needs your approval")
            }
            None => format!("A call by the tenant {tenant} needs your approval"),
        };
        let (mut decision, channel) = self.approvals.ask(&question(call, heading, &request)).await;
        if matches!(&decision, Decision::Allow { updated_input: Some(input) } if *input != request["input"]) {
            decision = Decision::deny("The yes was for other arguments.");
        }
        record_decision(call, &decision, channel).await?;
        match decision {
            Decision::Allow { .. } => self.check_again(&call.principal).await,
            Decision::Deny { message } => {
                Err(Failure::new(Code::NotApproved, format!("{tool} needs approval. {message}")))
            }
        }
    }

    /// Puts a plugin's questions. Gives none once `round` has their answers. For a client that answers by calling again,
    /// it gives the reply that holds the questions.
    pub async fn ask(
        &self,
        call: &Call,
        job: &Job,
        round: &mut RoundState,
        questions: &str,
        state: Option<String>,
    ) -> Result<Option<Output>, Failure> {
        let plugin = &job.part.plugin;
        let questions = results::shaped(plugin, ResultKind::Questions, questions)?;
        let (for_operator, for_client): (Map<_, _>, Map<_, _>) = questions
            .as_object()
            .cloned()
            .unwrap_or_default()
            .into_iter()
            .partition(|(_, asked)| asked["method"] == "approval" || asked["method"] == "choice");
        (round.state, round.rounds) = (state, round.rounds + 1);
        if round.rounds > MAX_ROUNDS {
            let message = format!("The plugin {} still had questions after {MAX_ROUNDS} rounds.", plugin.name);
            return Err(Failure::new(Code::TooManyRounds, message));
        }
        let declared =
            if call.client.asking == Asking::Impossible { json!({}) } else { json!(call.client.capabilities) };
        let missing = missing_capabilities(&declared, for_client.values());
        if missing != json!({}) {
            let message =
                format!("This call must ask the client, which has not declared {missing}, or has no session.");
            return Err(Failure::new(Code::MissingCapability, message).with("requiredCapabilities", missing));
        }

        for (id, asked) in for_operator {
            plugin.policy.check(&Permission::Approval).inspect_err(|_| call.note("denied", true))?;
            let answer = match asked["method"] == "choice" {
                true => Box::pin(self.ask_choice(call, plugin, &asked["params"])).await?,
                false => self.ask_operator(call, plugin, &asked["params"]).await?,
            };
            round.approvals.insert(id, answer);
        }
        round.answers.retain(|id, _| !for_client.contains_key(id));
        if call.client.asking == Asking::InReply && !for_client.is_empty() {
            return Ok(Some(Output::NeedsInput {
                questions: for_client,
                state: self.seal(round, &binding(call, job)),
            }));
        }
        for (id, asked) in for_client {
            round.answers.insert(id, ask_client(call, asked).await?);
        }
        self.check_again(&call.principal).await.map(|()| None)
    }

    /// Puts a plugin's own `approval` question, and gives the answer that its next round reads.
    async fn ask_operator(&self, call: &Call, plugin: &Plugin, request: &Value) -> Result<Value, Failure> {
        let (mut decision, channel) = if !call.principal.is_local {
            (Decision::deny("Nobody could be asked: the caller is not at the host's machine."), Channel::None)
        } else if self.approvals.says_yes_unasked() {
            (Decision::YES, Channel::Auto)
        } else {
            self.approvals
                .ask(&question(call, format!("The plugin {} asks for permission", plugin.name), request))
                .await
        };
        record_decision(call, &decision, channel).await?;
        if let Decision::Allow { updated_input } = &mut decision {
            updated_input.get_or_insert_with(|| request["input"].clone());
        }
        Ok(json!(decision))
    }

    /// Puts a plugin's `choice` question, and gives the answer that its next round reads.
    async fn ask_choice(&self, call: &Call, plugin: &Plugin, request: &Value) -> Result<Value, Failure> {
        let question = ChoiceQuestion::deserialize(request).map_err(|_| {
            results::invalid(plugin, "a `choice` question without a `question` and a list of `choices`")
        })?;
        let (answer, channel) = if call.principal.is_local {
            let heading = format!("The plugin {} has a question", plugin.name);
            self.approvals.choose(&call.principal.tenant.id, &heading, question).await
        } else {
            (ChoiceAnswer::unanswered("Nobody could be asked: the caller is not at the host's machine."), Channel::None)
        };
        call.record(Event::ApprovalDecided, json!({ "decision": answer.word(), "channel": channel })).await?;
        Ok(json!(answer))
    }

    /// A person can take minutes, during which a key may be revoked or changed, or a tenant removed.
    pub async fn check_again(&self, principal: &Principal) -> Result<(), Failure> {
        let is_valid = async {
            let is_current = match &principal.credential {
                Credential::None => true,
                Credential::Key(id) => self.keys.by_id(id).await?.is_some_and(|key| {
                    key.state() == KeyState::Active
                        && key.user == principal.user
                        && principal.has_limits(&key.scope, &key.accounts)
                }),
                Credential::Token { expires_at, .. } => *expires_at > Timestamp::now(),
            };
            let is_current = match principal.recheck.as_ref().filter(|_| is_current) {
                Some(issuer) => issuer.is_active().await?,
                None => is_current,
            };
            anyhow::Ok(is_current && self.tenants.exists(&principal.tenant.id).await?)
        };
        match is_valid.await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Failure::new(Code::Unauthorized, "The caller's access ended while the call waited.")),
            Err(cause) => Err(Failure::internal(Code::Unavailable, "The caller could not be checked again", cause)),
        }
    }

    fn seal(&self, round: &mut RoundState, binding: &[u8]) -> String {
        round.expires_at = Timestamp::now() + ANSWER_TIMEOUT;
        BASE64_URL_SAFE_NO_PAD.encode(self.keyring.state.seal(json!(round).to_string().as_bytes(), binding))
    }

    async fn unseal(&self, state: &str, binding: &[u8]) -> Result<RoundState, Failure> {
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(state).unwrap_or_default();
        let round = read_state(self.keyring.state.open(&sealed, binding), Timestamp::now())?;
        // One yes must not serve for many calls.
        if round.is_approved || !round.approvals.is_empty() {
            let is_first_use = self.leases.claim_once(&format!("state {}", Digest::of(&sealed)), ANSWER_TIMEOUT).await;
            let unchecked =
                |cause| Failure::internal(Code::Unavailable, "The call's state could not be checked", cause);
            if !is_first_use.map_err(unchecked)? {
                return Err(invalid_state("holds an approval, and was used before"));
            }
        }
        Ok(round)
    }
}

/// Reads a state that has been decrypted. `plain` is `None` if it would not decrypt.
fn read_state(plain: Option<Vec<u8>>, now: Timestamp) -> Result<RoundState, Failure> {
    match plain.and_then(|plain| serde_json::from_slice::<RoundState>(&plain).ok()) {
        None => Err(invalid_state("was changed, or belongs to another caller, call, account or plugin version")),
        Some(round) if round.expires_at < now => Err(invalid_state("has expired")),
        Some(round) => Ok(round),
    }
}

fn invalid_state(cause: &str) -> Failure {
    Failure::new(Code::InvalidState, format!("`requestState` {cause}. Call again without it."))
}

fn question<'a>(call: &'a Call, heading: String, request: &'a Value) -> Question<'a> {
    let Principal { tenant, user, .. } = &call.principal;
    Question {
        heading,
        request,
        request_id: &call.id,
        tenant: &tenant.id,
        tool: call.listed_name(),
        user: user.as_deref(),
    }
}

async fn record_decision(call: &Call, decision: &Decision, channel: Channel) -> Result<(), Failure> {
    call.note("approval", decision.word());
    call.record(Event::ApprovalDecided, json!({ "decision": decision.word(), "channel": channel })).await
}

pub async fn ask_client(call: &Call, question: Value) -> Result<Value, Failure> {
    let (answer, answered) = oneshot::channel();
    call.tell_client(Message::Question { question, answer });
    let cause = match tokio::time::timeout(ANSWER_TIMEOUT, answered).await {
        Ok(Ok(Ok(answer))) => return Ok(answer),
        Ok(Ok(Err(cause))) => cause,
        Ok(Err(_)) => "it has gone".to_owned(),
        Err(_) => format!("{} passed", humantime::format_duration(ANSWER_TIMEOUT)),
    };
    Err(Failure::new(Code::NoAnswer, format!("The client did not answer a question: {cause}.")))
}

/// What sealed state belongs to: it opens only for the same caller, call, account and plugin version.
fn binding(call: &Call, job: &Job) -> Vec<u8> {
    let target = match &call.request.target {
        Target::Tool(name) | Target::Prompt(name) | Target::Resource(name) => name.as_str(),
        Target::Completion | Target::ConnectionTest { .. } => "",
    };
    let caller = (&call.principal.tenant.id, call.principal.caller_id());
    let asked = (call.request.target.noun(), target, &call.request.arguments);
    let mut binding = json!([caller, asked, job.part.owner.connection, job.part.plugin.version.digest]);
    binding.sort_all_objects();
    binding.to_string().into_bytes()
}

/// The capabilities that these questions need and the client has not declared, in the form of a declaration.
pub fn missing_capabilities<'a>(declared: &Value, questions: impl Iterator<Item = &'a Value>) -> Value {
    let mut missing = json!({});
    for question in questions {
        let params = &question["params"];
        let (capability, part) = match question["method"].as_str() {
            Some("elicitation/create") => ("elicitation", Some(if params["mode"] == "url" { "url" } else { "form" })),
            Some("sampling/createMessage") => ("sampling", params.get("tools").map(|_| "tools")),
            _ => ("roots", None),
        };
        let has = &declared[capability];
        // A bare `elicitation` means forms.
        let is_implied = part == Some("form") && has.get("url").is_none();
        if has.is_null() || part.is_some_and(|part| has.get(part).is_none() && !is_implied) {
            missing[capability] = part.filter(|_| !is_implied).map_or(json!({}), |part| json!({ part: {} }));
        }
    }
    missing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_is_read_until_it_expires() {
        let expires_at = Timestamp::UNIX_EPOCH + ANSWER_TIMEOUT;
        let plain = json!(RoundState { expires_at, ..RoundState::default() }).to_string().into_bytes();
        assert!(read_state(Some(plain.clone()), expires_at).is_ok());
        let late = read_state(Some(plain), expires_at + Duration::from_secs(1));
        assert!(late.unwrap_err().message.contains("has expired"));
        assert!(read_state(None, expires_at).unwrap_err().message.contains("was changed"));
    }

    #[test]
    fn a_question_needs_its_capability_and_the_right_part_of_it() {
        let (form, link) = (
            json!({ "method": "elicitation/create" }),
            json!({ "method": "elicitation/create", "params": { "mode": "url" } }),
        );
        let with_tools = json!({ "method": "sampling/createMessage", "params": { "tools": [] } });
        let cases = [
            (json!({ "elicitation": {} }), &form, json!({})),
            (json!({}), &form, json!({ "elicitation": {} })),
            (json!({ "elicitation": { "url": {} } }), &form, json!({ "elicitation": { "form": {} } })),
            (json!({ "elicitation": {} }), &link, json!({ "elicitation": { "url": {} } })),
            (json!({ "sampling": {} }), &with_tools, json!({ "sampling": { "tools": {} } })),
            (json!({ "sampling": { "tools": {} } }), &with_tools, json!({})),
            (json!({ "sampling": {} }), &json!({ "method": "roots/list" }), json!({ "roots": {} })),
        ];
        for (declared, question, missing) in cases {
            assert_eq!(missing_capabilities(&declared, [question].into_iter()), missing, "{declared} {question}");
        }
    }
}
