//! Puts questions to the person at this machine: through a pipe, the console or the terminal. With nobody to ask, the
//! answer is no.

mod choice;
mod console;
mod owed;
mod pipe;
mod question;
mod terminal;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use model::{ApprovalSettings, TenantId};
use serde::Serialize;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::choice::{ChoiceAnswer, ChoiceQuestion};
pub use self::console::{ApprovalWatcher, ConsoleApprovals, WaitingApproval};
use self::pipe::Pipe;
pub use self::question::{Decision, Question};
use self::terminal::Terminal;
use crate::keyed_locks::KeyedLocks;

/// The questions of one tenant that may wait at once.
const MAX_WAITING: usize = 32;
/// The pause between two questions at the terminal. A second yes for the first is typed within it, and is dropped.
const TERMINAL_PAUSE: Duration = Duration::from_millis(800);

pub struct Approvals {
    settings: ApprovalSettings,
    console: ConsoleApprovals,
    pipe: Option<Pipe>,
    places: parking_lot::Mutex<HashMap<TenantId, Arc<Semaphore>>>,
    /// Only one question of each tenant queues for the pipe or the terminal, so that tenants take turns.
    tenant_turns: KeyedLocks<TenantId>,
    /// Locked while a question is open at the pipe or the terminal. It holds when the last one ended.
    turn: Arc<Mutex<Option<Instant>>>,
    work: TaskTracker,
}

/// Where a decision came from.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    None,
    Auto,
    Pipe,
    Console,
    Terminal,
}

/// Notes when a question ends, whether it is answered or cancelled.
struct Turn(tokio::sync::OwnedMutexGuard<Option<Instant>>);

impl Approvals {
    pub fn new(settings: ApprovalSettings, console: ConsoleApprovals, work: TaskTracker) -> Self {
        let (places, tenant_turns, turn) = Default::default();
        Self { pipe: settings.pipe.as_deref().map(Pipe::new), settings, console, places, tenant_turns, turn, work }
    }

    /// Whether plugins' own questions get a yes without anybody being asked.
    pub fn says_yes_unasked(&self) -> bool {
        self.settings.auto_yes
    }

    pub async fn ask(&self, question: &Question<'_>) -> (Decision, Channel) {
        let places = self.places_of(question.tenant);
        let Ok(_place) = places.try_acquire() else {
            return (Decision::deny("Too many questions are waiting for an answer."), Channel::None);
        };
        let timeout = self.settings.timeout;
        if self.pipe.is_none() && self.console.is_watched() {
            return (self.console.ask(question, timeout).await, Channel::Console);
        }

        let request = question.request.clone();
        let asked = self.ask_in_turn(
            question.tenant,
            move |pipe, pause| pipe.ask(request, timeout, pause).map(Some),
            |terminal| terminal.ask(question),
        );
        let (answer, channel) = asked.await.unwrap_or_else(|| {
            let cause = "the host has no terminal, no approval pipe is set, and the console's Approvals page is closed";
            (Err(anyhow::anyhow!("{cause}.")), Channel::None)
        });
        let decision = match answer {
            Ok(answer) => answer.unwrap_or_else(|| Decision::unanswered(timeout)),
            Err(cause) => Decision::deny(&format!("Nobody could be asked: {cause:#}")),
        };
        (decision, channel)
    }

    /// Waits for the tenant's turn, and asks through the pipe, or else at the terminal. Gives none if the host has
    /// neither. The answer is none if it did not come in time.
    async fn ask_in_turn<T: Send + 'static, Typed: Future<Output = Result<T>>>(
        &self,
        tenant: &TenantId,
        by_pipe: impl FnOnce(&Pipe, &dyn Fn() -> bool) -> Result<Option<T>> + Send + 'static,
        at_terminal: impl FnOnce(Terminal) -> Typed,
    ) -> Option<(Result<Option<T>>, Channel)> {
        let (_tenants_turn, timeout) = (self.tenant_turns.lock(tenant).await, self.settings.timeout);
        let turn = Turn(self.turn.clone().lock_owned().await);
        if let Some(pipe) = self.pipe.clone() {
            let cancel = CancellationToken::new();
            let _cancel_if_dropped = cancel.clone().drop_guard();
            let asked = self.work.spawn_blocking(move || (pipe.in_turn(timeout, &cancel, by_pipe), turn).0);
            return Some((asked.await.map_err(Into::into).flatten(), Channel::Pipe));
        }
        let terminal = Terminal::open()?;
        if let Some(last_ended) = *turn.0 {
            tokio::time::sleep_until(last_ended + TERMINAL_PAUSE).await;
        }
        Some((tokio::time::timeout(timeout, at_terminal(terminal)).await.ok().transpose(), Channel::Terminal))
    }

    /// The places in which a tenant's questions wait.
    fn places_of(&self, tenant: &TenantId) -> Arc<Semaphore> {
        self.places.lock().entry(tenant.clone()).or_insert_with(|| Arc::new(Semaphore::new(MAX_WAITING))).clone()
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *self.0 = Some(Instant::now());
    }
}
