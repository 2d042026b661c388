//! Removes old rows from the start of each chain, and leaves a sealed mark from which the rest still verifies.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use model::{Event, Moment};
use ring::hmac;
use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::row::{Link, writer_name};
use super::{AuditEntry, AuditLog, AuditRow};
use crate::{Actor, Leases, sqlite_file};

/// Rows removed in one transaction, which calls wait behind on SQLite.
const BATCH: i64 = 1000;
const INTERVAL: Duration = Duration::from_secs(60 * 60);

impl AuditLog {
    /// Applies `audit.retention` now and each hour. Never returns.
    pub async fn enforce_retention(&self) {
        loop {
            if let Some(retention) = self.database.settings.audit.retention
                && let Err(cause) = self.prune(None, Moment::Span(retention).back()).await
            {
                tracing::warn!("Old audit rows were not removed: {cause:#}");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// Removes the rows from before a time, and returns their number. `by` is `None` for `audit.retention`.
    ///
    /// The rows go in many transactions, so one row says that pruning began, and another how it ended.
    pub async fn prune(&self, by: Option<&Actor>, before: Timestamp) -> Result<u64> {
        let entry = |event, metadata| match by {
            Some(by) => AuditEntry::by(by, event, None, metadata),
            None => AuditEntry::new(event, metadata),
        };
        let oldest = sqlx::query("SELECT seq FROM audit WHERE time < $1 LIMIT 1").bind(before.as_millisecond());
        if oldest.fetch_optional(&self.database.pool).await?.is_none() {
            return Ok(0);
        }
        let _room = by.and_then(|_| self.database.release_disk_reserve());
        self.record(entry(Event::AuditPruneStarted, json!({ "before": before }))).await?;
        let lease = Leases(self.database.pool.clone()).acquire("audit retention").await?;
        let pruned = self.prune_chains(before.as_millisecond()).await;
        lease.release().await;
        let rows = pruned?;
        if rows > 0 {
            self.record(entry(Event::AuditPruned, json!({ "rows": rows, "before": before }))).await?;
        }
        if !self.database.location.is_postgres() {
            sqlite_file::try_emptying_log(&self.database.pool).await;
        }
        Ok(rows)
    }

    /// The last pruned row of each chain, or only its number if the mark is forged.
    pub(super) async fn pruning_marks(&self, from: &mut AnyConnection) -> Result<BTreeMap<i64, Result<Link, i64>>> {
        let marks = sqlx::query_as("SELECT writer, seq, mac, seal FROM audit_pruned").fetch_all(from).await?;
        let check = |(writer, seq, mac, seal): (i64, i64, Vec<u8>, Vec<u8>)| {
            let link = Link { seq, mac };
            (writer, if seal == self.seal_mark(writer, &link) { Ok(link) } else { Err(seq) })
        };
        Ok(marks.into_iter().map(check).collect())
    }

    /// The last pruned row of one chain as of now, unless it has none or the mark is forged.
    pub(super) async fn pruning_mark(&self, writer: i64) -> Result<Option<Link>> {
        let select = sqlx::query_as("SELECT seq, mac, seal FROM audit_pruned WHERE writer = $1").bind(writer);
        let mark: Option<(i64, Vec<u8>, Vec<u8>)> = select.fetch_optional(&self.database.pool).await?;
        Ok(mark
            .and_then(|(seq, mac, seal)| Some(Link { seq, mac }).filter(|link| seal == self.seal_mark(writer, link))))
    }

    async fn prune_chains(&self, before: i64) -> Result<u64> {
        let mut marks = self.pruning_marks(&mut *self.database.pool.acquire().await?).await?;
        let writers = sqlx::query_scalar("SELECT DISTINCT writer FROM audit WHERE time < $1").bind(before);
        let mut rows = 0;
        for writer in writers.fetch_all(&self.database.pool).await? {
            if let Ok(start) = marks.remove(&writer).unwrap_or(Ok(Link::default())) {
                rows += self.prune_chain(writer, start, before).await?;
            }
        }
        Ok(rows)
    }

    /// Stops at a row that does not verify. Otherwise a row given an older time would be removed under a true seal.
    async fn prune_chain(&self, writer: i64, mut end: Link, before: i64) -> Result<u64> {
        let start = end.seq;
        loop {
            let select =
                sqlx::query(AssertSqlSafe(self.select_rows("WHERE writer = $1 AND seq > $2 ORDER BY seq LIMIT $3")));
            let batch_start = end.seq;
            for stored in select.bind(writer).bind(end.seq).bind(BATCH).fetch_all(&self.database.pool).await? {
                match AuditRow::from_row(&stored) {
                    Ok(row) if row.time >= before => break,
                    Ok(row) if row.follows(&end, &self.database.keyring) => end = Link { seq: row.seq, mac: row.mac },
                    _ => {
                        let writer = writer_name(writer);
                        tracing::warn!(
                            "Writer {writer} has a damaged audit row, which is kept. See: mortise audit verify"
                        );
                        break;
                    }
                }
            }
            if end.seq > batch_start {
                self.cut(writer, &end).await?;
            }
            if end.seq < batch_start + BATCH {
                return Ok((end.seq - start).unsigned_abs());
            }
        }
    }

    async fn cut(&self, writer: i64, last: &Link) -> Result<()> {
        let mut cut = self.database.pool.begin().await?;
        let mark = "INSERT INTO audit_pruned (writer, seq, mac, seal) VALUES ($1, $2, $3, $4) ON CONFLICT (writer) \
                    DO UPDATE SET seq = $2, mac = $3, seal = $4 WHERE audit_pruned.seq < $2";
        let mark = sqlx::query(mark).bind(writer).bind(last.seq).bind(&last.mac).bind(self.seal_mark(writer, last));
        mark.execute(&mut *cut).await?;
        let delete = sqlx::query("DELETE FROM audit WHERE writer = $1 AND seq <= $2").bind(writer).bind(last.seq);
        delete.execute(&mut *cut).await?;
        let summaries = sqlx::query("DELETE FROM audit_summaries WHERE writer = $1 AND first_seq <= $2");
        summaries.bind(writer).bind(last.seq).execute(&mut *cut).await?;
        if self.database.location.is_postgres() {
            return Ok(cut.commit().await?);
        }
        // The file gives the freed pages back. Each batch leaves the log at once, so that pruning needs little room.
        sqlx::query("PRAGMA incremental_vacuum(2000)").execute(&mut *cut).await?;
        cut.commit().await?;
        let _ = sqlx::query("PRAGMA wal_checkpoint(PASSIVE)").execute(&self.database.pool).await;
        Ok(())
    }

    fn seal_mark(&self, writer: i64, last: &Link) -> Vec<u8> {
        let message = json!(["pruned", writer, last.seq, hex::encode(&last.mac)]).to_string();
        hmac::sign(&self.database.keyring.audit, message.as_bytes()).as_ref().to_vec()
    }
}
