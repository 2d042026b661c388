//! Questions for the person at this machine. With nobody to ask, the answer is no.

mod console;
mod pipe;
mod terminal;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};

use self::console::Console;
pub use self::console::{Waiting, Watcher};
use self::pipe::Pipe;
use self::terminal::Terminal;
use super::Call;
use crate::catalog::{Listed, Plugin, Tool};
use crate::config::{ApprovalSettings, Failure};

const MAX_WAITING: usize = 32;

pub struct Approvals {
    settings: ApprovalSettings,
    waiting: Semaphore,
    /// Locked while a question is open, so that they take turns.
    pipe: Mutex<Option<Pipe>>,
    console: Console,
}

struct Question<'a> {
    /// Who asks, in the host's words.
    heading: String,
    /// `{"tool_name": ..., "input": ...}`, and perhaps more.
    request: &'a Value,
    request_id: &'a str,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "behavior", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Decision {
    Allow {
        updated_input: Option<Value>,
    },
    Deny {
        #[serde(default)]
        message: String,
    },
}

impl Decision {
    const YES: Self = Self::Allow { updated_input: None };

    fn deny(message: &str) -> Self {
        Self::Deny { message: message.to_owned() }
    }

    fn unanswered(timeout: Duration) -> Self {
        Self::deny(&format!("Nobody answered in {}.", humantime::format_duration(timeout)))
    }
}

impl Approvals {
    pub fn new(settings: ApprovalSettings) -> Self {
        Self {
            waiting: Semaphore::new(MAX_WAITING),
            pipe: Mutex::new(settings.pipe.as_deref().map(Pipe::new)),
            console: Console::default(),
            settings,
        }
    }

    /// Gives the decision, and the channel that it came by.
    async fn ask(&self, question: &Question<'_>) -> (Decision, &'static str) {
        let Ok(_place) = self.waiting.try_acquire() else {
            return (Decision::deny("Too many questions are waiting for an answer."), "none");
        };
        if self.settings.pipe.is_none() && self.console.is_watched() {
            return (self.console.ask(question, self.settings.timeout).await, "console");
        }
        let (mut pipe, timeout) = (self.pipe.lock().await, self.settings.timeout);
        let (answer, channel) = if let Some(pipe) = &mut *pipe {
            (tokio::time::timeout(timeout, pipe.ask(question.request)).await, "pipe")
        } else if let Some(terminal) = Terminal::open() {
            (tokio::time::timeout(timeout, terminal.ask(question)).await, "terminal")
        } else {
            let cause = "the host has no terminal, no approval pipe is set, and the console's Approvals page is closed";
            return (Decision::deny(&format!("Nobody could be asked: {cause}.")), "none");
        };
        let decision = match answer {
            Ok(Ok(decision)) => decision,
            Ok(Err(cause)) => Decision::deny(&format!("Nobody could be asked: {cause:#}")),
            Err(_) => Decision::unanswered(timeout),
        };
        (decision, channel)
    }
}

impl Call {
    /// Puts a plugin's own `approval` question, and gives the answer that its next round reads.
    pub(super) async fn ask_for_plugin(&self, plugin: &Plugin, request: &Value) -> Result<Value, Failure> {
        plugin.policy.approval()?;
        let approvals = &self.host.approvals;
        let (mut decision, channel) = if !self.caller.is_local {
            (Decision::deny("Nobody could be asked: the caller is not at the host's machine."), "none")
        } else if approvals.settings.auto_yes {
            (Decision::YES, "auto")
        } else {
            let heading = format!("The plugin {} asks for permission", plugin.name);
            approvals.ask(&Question { heading, request, request_id: &self.id }).await
        };
        self.audit_decision(&decision, channel).await?;
        if let Decision::Allow { updated_input } = &mut decision {
            updated_input.get_or_insert_with(|| request["input"].clone());
        }
        Ok(json!(decision))
    }

    /// For a tool that the grant file marks. Only a person can say yes to that.
    pub(super) async fn get_operators_yes(&self, tool: &Listed<Tool>) -> Result<(), Failure> {
        let request = json!({ "tool_name": tool.name, "input": self.request.arguments });
        let heading = format!("A call by the tenant {} needs your approval", self.caller.tenant.name);
        let question = Question { heading, request: &request, request_id: &self.id };
        let (mut decision, channel) = self.host.approvals.ask(&question).await;
        if matches!(&decision, Decision::Allow { updated_input: Some(input) } if *input != request["input"]) {
            decision = Decision::deny("The yes was for other arguments.");
        }
        self.audit_decision(&decision, channel).await?;
        match decision {
            Decision::Allow { .. } => Ok(()),
            Decision::Deny { message } => {
                Err(Failure::new("not_approved", format!("{} needs approval. {message}", tool.name)))
            }
        }
    }

    async fn audit_decision(&self, decision: &Decision, channel: &str) -> Result<(), Failure> {
        let decision = if matches!(decision, Decision::Allow { .. }) { "allow" } else { "deny" };
        self.note("approval", decision);
        self.audit("approval.decided", json!({ "decision": decision, "channel": channel })).await
    }
}
