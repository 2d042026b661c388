//! Asks on the console. It counts as somebody to ask only while its Approvals page is open.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use model::{Event, TenantId, UserId};
use serde_json::{Value, json};
use store::{Actor, AuditEntry, AuditLog};
use tokio::sync::{oneshot, watch};

use super::{Decision, Question};

/// How long a closed page still counts as open, so that loading it again turns no call away.
const GRACE: Duration = Duration::from_secs(5);

type OpenQuestions = Vec<(Arc<WaitingApproval>, oneshot::Sender<Decision>)>;

#[derive(Clone)]
pub struct ConsoleApprovals {
    /// Each receiver is an open page.
    questions: watch::Sender<OpenQuestions>,
    audit: AuditLog,
}

/// A question that has no answer yet.
#[derive(Debug)]
pub struct WaitingApproval {
    pub id: String,
    /// Who asks, in the host's words.
    pub heading: String,
    /// `{"tool_name": ..., "input": ...}`.
    pub request: Value,
    pub ends_at: Timestamp,
    request_id: String,
    tenant: TenantId,
    tool: String,
    asked_by: Option<UserId>,
}

/// Somebody who is looking at the questions.
pub struct ApprovalWatcher(watch::Receiver<OpenQuestions>);

/// Withdraws a question that ends unanswered.
struct WithdrawOnDrop<'a>(&'a ConsoleApprovals, String);

impl ConsoleApprovals {
    pub(crate) fn new(audit: AuditLog) -> Self {
        Self { questions: watch::Sender::default(), audit }
    }

    pub(super) fn is_watched(&self) -> bool {
        self.questions.receiver_count() > 0
    }

    pub(super) async fn ask(&self, question: &Question<'_>, timeout: Duration) -> Decision {
        let waiting = WaitingApproval {
            id: uuid::Uuid::new_v4().to_string(),
            heading: question.heading.clone(),
            request: question.request.clone(),
            ends_at: Timestamp::now().checked_add(timeout).unwrap_or(Timestamp::MAX),
            request_id: question.request_id.to_owned(),
            tenant: question.tenant.clone(),
            tool: question.tool.clone(),
            asked_by: question.user.map(|user| user.id()),
        };
        let (_posted, (answer, answered)) = (WithdrawOnDrop(self, waiting.id.clone()), oneshot::channel());
        self.questions.send_modify(|open| open.push((Arc::new(waiting), answer)));
        tokio::select! {
            biased;
            decision = answered => decision.unwrap_or_else(|_| Decision::deny("The answer could not be audited.")),
            () = self.questions.closed() => Decision::deny("Nobody is at the console any more."),
            () = tokio::time::sleep(timeout) => Decision::unanswered(timeout),
        }
    }

    fn take(&self, id: &str) -> Option<(Arc<WaitingApproval>, oneshot::Sender<Decision>)> {
        let mut taken = None;
        self.questions.send_if_modified(|open| {
            taken = open.iter().position(|(waiting, _)| waiting.id == id).map(|index| open.remove(index));
            taken.is_some()
        });
        taken
    }

    /// Until this is dropped, questions go to the console.
    pub fn watch(&self) -> ApprovalWatcher {
        ApprovalWatcher(self.questions.subscribe())
    }

    /// Oldest first.
    pub fn waiting(&self) -> Vec<Arc<WaitingApproval>> {
        self.questions.borrow().iter().map(|(waiting, _)| waiting.clone()).collect()
    }

    /// The call learns of the answer only once the audit log says whose it was.
    pub async fn answer(&self, by: &Actor, id: &str, is_yes: bool) -> Result<()> {
        let taken = self.take(id);
        let (waiting, answer) = taken.context("that call no longer waits: it was answered, cancelled or timed out")?;
        let decision = if is_yes { Decision::YES } else { Decision::deny("The operator said no.") };
        let metadata = json!({ "decision": decision.word(), "askedBy": waiting.asked_by });
        let entry = AuditEntry::by(by, Event::ApprovalAnswered, Some(&waiting.tenant), metadata);
        let (request_id, tool) = (Some(waiting.request_id.clone()), Some(waiting.tool.clone()));
        self.audit.record(AuditEntry { request_id, tool, ..entry }).await?;
        answer.send(decision).ok().context("the call ended before the answer reached it")
    }
}

impl ApprovalWatcher {
    /// Waits until a question comes or goes.
    pub async fn changed(&mut self) -> Option<()> {
        self.0.changed().await.ok()
    }
}

impl Drop for ApprovalWatcher {
    fn drop(&mut self) {
        let lingering = self.0.clone();
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            drop(lingering);
        });
    }
}

impl Drop for WithdrawOnDrop<'_> {
    fn drop(&mut self) {
        self.0.take(&self.1);
    }
}
