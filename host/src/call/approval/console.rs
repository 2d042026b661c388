//! Asks on the console. It counts as somebody to ask only while its Approvals page is open.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};

use super::{Decision, Question};
use crate::call::Host;
use crate::store::AuditEntry;

/// How long a closed page still counts as open, so that loading it again turns no call away.
const GRACE: Duration = Duration::from_secs(5);

type Board = Vec<(Arc<Waiting>, oneshot::Sender<Decision>)>;

/// Each receiver is an open page.
#[derive(Default)]
pub struct Console(watch::Sender<Board>);

/// A question that has no answer yet.
#[derive(Debug)]
pub struct Waiting {
    pub id: String,
    /// Who asks, in the host's words.
    pub heading: String,
    /// `{"tool_name": ..., "input": ...}`.
    pub request: Value,
    pub ends_at: Timestamp,
    request_id: String,
}

/// Somebody who is looking at the questions.
pub struct Watcher(watch::Receiver<Board>);

/// Withdraws a question that ends unanswered.
struct Posted<'a>(&'a Console, String);

impl Console {
    pub fn is_watched(&self) -> bool {
        self.0.receiver_count() > 0
    }

    pub async fn ask(&self, question: &Question<'_>, timeout: Duration) -> Decision {
        let waiting = Waiting {
            id: uuid::Uuid::new_v4().to_string(),
            heading: question.heading.clone(),
            request: question.request.clone(),
            ends_at: Timestamp::now().checked_add(timeout).unwrap_or(Timestamp::MAX),
            request_id: question.request_id.to_owned(),
        };
        let (_posted, (answer, answered)) = (Posted(self, waiting.id.clone()), oneshot::channel());
        self.0.send_modify(|board| board.push((Arc::new(waiting), answer)));
        tokio::select! {
            biased;
            decision = answered => decision.unwrap_or_else(|_| Decision::deny("The answer could not be audited.")),
            () = self.0.closed() => Decision::deny("Nobody is at the console any more."),
            () = tokio::time::sleep(timeout) => Decision::unanswered(timeout),
        }
    }

    fn take(&self, id: &str) -> Option<(Arc<Waiting>, oneshot::Sender<Decision>)> {
        let mut taken = None;
        self.0.send_if_modified(|board| {
            taken = board.iter().position(|(waiting, _)| waiting.id == id).map(|index| board.remove(index));
            taken.is_some()
        });
        taken
    }
}

impl Host {
    /// Until this is dropped, questions go to the console.
    pub fn watch_approvals(&self) -> Watcher {
        Watcher(self.approvals.console.0.subscribe())
    }

    /// Oldest first.
    pub fn waiting_approvals(&self) -> Vec<Arc<Waiting>> {
        self.approvals.console.0.borrow().iter().map(|(waiting, _)| waiting.clone()).collect()
    }

    /// The call learns of the answer only once the audit log says whose it was.
    pub async fn answer_approval(&self, key_id: &str, id: &str, is_yes: bool) -> Result<()> {
        let taken = self.approvals.console.take(id);
        let (waiting, answer) = taken.context("that call no longer waits: it was answered, cancelled or timed out")?;
        let decision = if is_yes { Decision::YES } else { Decision::deny("The operator said no.") };
        let entry = AuditEntry {
            event: "approval.answered".to_owned(),
            request_id: Some(waiting.request_id.clone()),
            key_id: Some(key_id.to_owned()),
            metadata: json!({ "decision": if is_yes { "allow" } else { "deny" } }),
            ..AuditEntry::default()
        };
        self.store.record(entry).await?;
        answer.send(decision).ok().context("the call ended before the answer reached it")
    }
}

impl Watcher {
    /// Waits until a question comes or goes.
    pub async fn changed(&mut self) -> Option<()> {
        self.0.changed().await.ok()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let lingering = self.0.clone();
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            drop(lingering);
        });
    }
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.0.take(&self.1);
    }
}
