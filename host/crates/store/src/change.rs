//! One change by an operator, which commits together with its audit row or not at all.

use std::sync::Arc;

use anyhow::{Result, ensure};
use model::{Event, TenantId, User};
use serde_json::Value;
use sqlx::{Any, AnyConnection, Transaction};
use tokio::sync::MutexGuard;

use crate::AuditEntry;
use crate::audit::{Chain, insert_rows};
use crate::database::Database;
use crate::revision::Changed;

/// Who makes a change, for the audit log.
#[derive(Debug, Clone, PartialEq)]
pub enum Actor {
    CommandLine,
    /// An operator in the console, who signed in with an admin key or through the identity provider.
    Console {
        key_id: Option<String>,
        user: Option<Arc<User>>,
    },
    /// A user who connects an account of their own.
    User(Arc<User>),
}

/// An open transaction. Dropping it undoes all that was done in it.
///
/// Its row goes on a chain of its own. The writer of calls' rows cannot be used, since on SQLite that writer would wait
/// for this very transaction.
pub struct Change<'a> {
    transaction: Transaction<'static, Any>,
    revision: i64,
    chain: MutexGuard<'a, Option<Chain>>,
    database: &'a Database,
    by: &'a Actor,
}

impl<'a> Change<'a> {
    pub(crate) async fn begin(database: &'a Database, by: &'a Actor) -> Result<Self> {
        let chain = database.change_chain.lock().await;
        let mut transaction = database.pool.begin().await?;
        // Raising the revision first also makes changes take turns, on both databases.
        let raise = sqlx::query_as("UPDATE revision SET value = value + 1 RETURNING value, moved_to");
        let (revision, moved_to): (i64, Option<String>) = raise.fetch_one(&mut *transaction).await?;
        ensure!(moved_to.is_none(), "the database was moved to {}", moved_to.unwrap_or_default());
        Ok(Self { transaction, revision, chain, database, by })
    }

    pub(crate) fn connection(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    /// Writes the change's audit row, and commits both.
    pub async fn commit(mut self, event: Event, tenant: Option<&TenantId>, metadata: Value) -> Result<()> {
        // The chain is put back only on success: a failed commit may or may not have happened, so nothing may follow it.
        let mut chain = self.chain.take().unwrap_or_else(Chain::new);
        let row = chain.link(AuditEntry::by(self.by, event, tenant, metadata).into(), &self.database.keyring);
        insert_rows(&mut self.transaction, &[row], "").await?;
        let changed = Changed::record(&mut self.transaction, self.revision, tenant).await?;
        self.transaction.commit().await?;
        *self.chain = Some(chain);
        self.database.revisions.note(Some(self.revision), changed);
        Ok(())
    }
}
