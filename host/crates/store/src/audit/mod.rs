//! The audit log: one keyed hash chain for each writer.

mod chains;
mod checkpoint;
mod filter;
mod follow;
mod health;
mod insert;
mod list;
mod retention;
mod row;
mod sqlite;
mod summarising;
mod summary;
mod tally;
mod tenant_names;
mod usage;
mod verify;
mod writer;

use std::sync::Arc;

use anyhow::Result;
use model::Durability;

pub use self::checkpoint::Checkpoint;
pub use self::filter::{AuditFilter, UNKNOWN_TOOL};
pub use self::follow::AuditFollower;
pub use self::health::WriteObstacle;
pub(crate) use self::insert::insert_rows;
pub use self::list::RowPlace;
pub(crate) use self::row::Chain;
pub use self::row::{AuditEntry, AuditRow};
pub use self::tally::Tally;
pub use self::tenant_names::TenantNames;
pub use self::usage::{Ranked, Ranking, Usage, UsageAnswer, UsageQuery};
pub use self::verify::{AuditFault, Verification};
use self::writer::Writer;
use crate::database::Database;

#[derive(Clone)]
pub struct AuditLog {
    database: Arc<Database>,
    writer: Writer,
}

impl AuditLog {
    pub(crate) fn start(database: Arc<Database>) -> Self {
        Self { writer: Writer::start(&database), database }
    }

    /// Returns once the row is on the disk.
    pub async fn record(&self, entry: AuditEntry) -> Result<()> {
        self.append(entry, Durability::Power).await
    }

    /// Returns once the closing row of a call is as safe as `audit.durability` asks.
    pub async fn record_closing(&self, entry: AuditEntry) -> Result<()> {
        self.append(entry, self.database.settings.audit.durability).await
    }

    /// Stands for free text in a row without revealing it, even to someone who can guess.
    pub fn digest(&self, text: &str) -> String {
        self.database.keyring.digest(text)
    }

    /// Fails at once while the database counts as lost.
    pub fn ensure_reachable(&self) -> Result<()> {
        self.database.revisions.ensure_reachable()
    }

    async fn append(&self, entry: AuditEntry, durability: Durability) -> Result<()> {
        self.ensure_reachable()?;
        self.writer.append(entry.into(), durability).await
    }

    pub(crate) async fn close(&self) {
        self.writer.close().await;
    }
}
