//! One run's use of `kv`, which keeps calls that run at once from overwriting each other.
//!
//! Writes are committed when the run ends, and before it does anything outside the host. If another call has changed
//! what this one read, the commit fails. A run that has done nothing else so far is then started again, and any other
//! ends with `kv_conflict`. Reading takes no lock.

use std::sync::Arc;

use async_trait::async_trait;
use model::{Code, Failure, Owner};
use store::{KvError, KvTransaction, StoredValues};
use tokio::sync::Mutex;

use super::call::Call;
use crate::imports::KeyValue;
use crate::keyed_locks::{KeyGuard, KeyedLocks};

const MAX_KEY: usize = 1024;

/// In one process, the commits to one owner's values take turns. A run that is started again holds the turn from its
/// start, so that it cannot lose to a newcomer for ever.
pub type CommitTurns = KeyedLocks<Owner>;

pub struct KvSession {
    call: Arc<Call>,
    owner: Owner,
    turns: Arc<CommitTurns>,
    /// True for a plugin that can write files. The host does not see when it does, so no write is held back.
    commits_each_write: bool,
    state: Mutex<SessionState>,
}

struct SessionState {
    transaction: KvTransaction,
    turn: Option<KeyGuard>,
    /// Whether the run has done something that starting it again would repeat.
    has_effect: bool,
    has_conflict: bool,
}

impl KvSession {
    pub fn new(
        call: Arc<Call>,
        values: &StoredValues,
        owner: Owner,
        (turns, turn): (Arc<CommitTurns>, Option<KeyGuard>),
        may_write_files: bool,
    ) -> Self {
        let state = SessionState {
            transaction: values.begin(owner.clone()),
            turn,
            has_effect: may_write_files,
            has_conflict: false,
        };
        Self { call, owner, turns, commits_each_write: may_write_files, state: Mutex::new(state) }
    }

    /// Commits the writes so far. Once that has met a conflict, it always fails.
    pub async fn commit(&self) -> Result<(), Failure> {
        self.commit_in(&mut *self.state.lock().await).await
    }

    /// Goes before anything that must not happen twice. If it fails, that must not happen at all.
    pub async fn before_effect(&self) -> Result<(), Failure> {
        let mut state = self.state.lock().await;
        self.commit_in(&mut state).await?;
        state.has_effect = true;
        Ok(())
    }

    /// Lets other commits go ahead while this run waits for something that may need to commit too.
    pub async fn give_up_turn(&self) {
        self.state.lock().await.turn = None;
    }

    /// Whether the run lost to another call, and has done nothing that starting it again would repeat.
    pub async fn should_run_again(&self) -> bool {
        let state = self.state.lock().await;
        state.has_conflict && !state.has_effect
    }

    async fn commit_in(&self, state: &mut SessionState) -> Result<(), Failure> {
        let turn = state.turn.take();
        if state.has_conflict {
            return Err(self.explain(KvError::Conflict));
        }
        if !state.transaction.has_writes() {
            return Ok(());
        }
        let _turn = match turn {
            Some(turn) => turn,
            None => self.turns.lock(&self.owner).await,
        };
        let committed = Box::pin(state.transaction.commit()).await;
        match committed {
            Err(KvError::Conflict) => state.has_conflict = true,
            // A commit that the database failed on may have happened all the same.
            _ => (state.has_effect, self.call.facts().may_have_effect) = (true, true),
        }
        committed.map_err(|error| self.explain(error))
    }

    fn explain(&self, error: KvError) -> Failure {
        let plugin = &self.owner.plugin;
        match error {
            KvError::Database(cause) => {
                Failure::internal(Code::Unavailable, "The plugin's stored values could not be reached", cause)
            }
            KvError::Conflict => Failure::new(
                Code::KvConflict,
                format!("The plugin {plugin} could not store its values, since {error}."),
            ),
            KvError::OverQuota(_) | KvError::TooManyReads => {
                Failure::new(Code::KvLimit, format!("The plugin {plugin} is over a limit: {error}."))
            }
        }
    }
}

#[async_trait]
impl KeyValue for KvSession {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, Failure> {
        self.state.lock().await.transaction.get(checked(key)?).await.map_err(|error| self.explain(error))
    }

    async fn write(&self, key: &str, value: Option<Vec<u8>>) -> Result<(), Failure> {
        let mut state = self.state.lock().await;
        state.transaction.write(checked(key)?, value).await.map_err(|error| self.explain(error))?;
        if self.commits_each_write { self.commit_in(&mut state).await } else { Ok(()) }
    }

    async fn keys(&self, prefix: &str) -> Result<Vec<String>, Failure> {
        self.state.lock().await.transaction.keys(checked(prefix)?).await.map_err(|error| self.explain(error))
    }
}

fn checked(key: &str) -> Result<&str, Failure> {
    match key.len() <= MAX_KEY {
        true => Ok(key),
        false => Err(Failure::new(Code::KvLimit, format!("A key may be {MAX_KEY} bytes long."))),
    }
}
