//! What all the stages of one call share: who asks for what, and what has been learnt for the audit log.

use std::sync::{Arc, OnceLock};

use model::{Code, Digest, Event, Failure, Principal, ProgressFilter, ResultBudget, ResultSettings};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Map, Value};
use store::{AuditEntry, AuditLog};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::admission::Ticket;
use crate::catalog::Plugin;
use crate::resources::{Reservation, Resources};
use crate::{Client, Message, Request, Target};

/// How many characters of a name that was not found reach the audit log. No listed name is longer.
const MAX_ASKED_NAME: usize = 64;

pub struct Call {
    pub id: String,
    pub principal: Principal,
    pub client: Client,
    pub request: Request,
    /// How many bytes of text the caller takes in one result, if it has a limit.
    pub result_budget: Option<u64>,
    pub started: Instant,
    /// The call's place in its tenant's share, held for as long as any of its work goes on.
    pub ticket: OnceLock<Ticket>,
    pub audit: AuditLog,
    /// Cancelled when the caller cancels, leaves or has its reply.
    pub ended: CancellationToken,
    facts: Mutex<Facts>,
}

/// What is known so far for the closing row.
#[derive(Default)]
pub struct Facts {
    /// The listed name of what is called, and the digest of its plugin, once it has been found.
    pub found: Option<(String, Digest)>,
    pub metadata: Map<String, Value>,
    /// Whether the call may have changed something that outlasts it.
    pub may_have_effect: bool,
    /// Whether a secret was blanked in a reply that a plugin read.
    pub has_blanked: bool,
    /// Whether the host was overloaded at a point after the plugin had begun.
    pub was_cut_short: bool,
    pub progress: ProgressFilter,
    /// What is reserved for a large result.
    pub result_memory: Option<Reservation>,
    /// A plugin whose connections are personal, and to which the caller has none.
    pub unconnected: Option<Arc<Plugin>>,
    /// The personal connection that the call uses, and its plugin.
    pub personal: Option<(Arc<Plugin>, store::Connection)>,
}

impl Call {
    pub fn new(
        principal: Principal,
        client: Client,
        request: Request,
        audit: AuditLog,
        results: &ResultSettings,
        ended: CancellationToken,
    ) -> Self {
        let result_budget = ResultBudget::of_call(principal.result_budget, client.name.as_deref(), &results.budgets);
        let (id, ticket, facts) = (store::new_id(), OnceLock::new(), Mutex::default());
        Self { id, principal, client, request, result_budget, started: Instant::now(), ticket, audit, ended, facts }
    }

    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock()
    }

    /// The listed name of what is called. It is empty until that has been found.
    pub fn listed_name(&self) -> String {
        self.facts().found.as_ref().map(|(name, _)| name.clone()).unwrap_or_default()
    }

    pub fn resources(&self) -> &Resources {
        &self.ticket.get().expect("`prepare` admits the call").resources
    }

    /// Passes on the result of a step in or after the plugin's run. If that was refused, the call may still have had its
    /// effect.
    pub fn noting_overload<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        result.inspect_err(|failure| self.facts().was_cut_short |= failure.code == Code::Overloaded)
    }

    /// An empty reservation in the tenant's name.
    pub fn memory(&self) -> Reservation {
        self.resources().for_call(&self.principal.tenant.id)
    }

    /// Adds to the closing row's metadata. `value` must not be free text from the caller or a plugin.
    pub fn note(&self, key: &str, value: impl Into<Value>) {
        self.facts().metadata.insert(key.to_owned(), value.into());
    }

    /// Sends a message to the client, unless it has gone or cannot be sent any.
    pub fn tell_client(&self, message: Message) {
        let _ = self.client.messages.as_ref().map(|messages| messages.send(message));
    }

    /// Writes a row before the closing one, and waits until it is on the disk.
    pub async fn record(&self, event: Event, metadata: Value) -> Result<(), Failure> {
        self.audit.record(self.audit_entry(event, metadata)).await.map_err(unaudited)
    }

    pub fn audit_entry(&self, event: Event, metadata: Value) -> AuditEntry {
        let (name, digest) = self.facts().found.clone().unzip();
        let asked_for = || match &self.request.target {
            Target::Tool(name) | Target::Prompt(name) => Some(name_for_audit(name)),
            _ => None,
        };
        AuditEntry {
            tenant: Some(self.principal.tenant.id.to_string()),
            tool: name.or_else(asked_for),
            request_id: Some(self.id.clone()),
            key_id: self.principal.key_id().map(str::to_owned),
            user: self.principal.user.clone(),
            plugin_digest: digest.as_deref().map(str::to_owned),
            ..AuditEntry::new(event, metadata)
        }
    }
}

/// A name that a caller asked for, with `?` for each character that no MCP name has. That keeps free text out of the log,
/// and never turns the name of no tool into the name of one.
fn name_for_audit(name: &str) -> String {
    let keep =
        |character: char| if character.is_ascii_alphanumeric() || "_-./".contains(character) { character } else { '?' };
    let mut characters = name.chars().map(keep);
    let start = String::from_iter(characters.by_ref().take(MAX_ASKED_NAME));
    if characters.next().is_some() { start + "…" } else { start }
}

pub fn unaudited(cause: anyhow::Error) -> Failure {
    Failure::internal(
        Code::AuditUnavailable,
        "The call could not be written to the audit log, so it has no result",
        cause,
    )
}

pub fn host_stopped() -> Failure {
    Failure::new(Code::Unavailable, "The host stopped before the call ended.")
}
