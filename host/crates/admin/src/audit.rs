//! Removes old rows from the audit log.

use anyhow::Result;
use jiff::Timestamp;
use store::{Actor, AuditLog};

/// Removes the rows from before a time, and returns their number. A row about this is written first.
pub async fn prune(audit: &AuditLog, by: &Actor, before: Timestamp) -> Result<u64> {
    audit.prune(Some(by), before).await
}
