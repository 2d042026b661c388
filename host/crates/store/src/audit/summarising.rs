//! Keeps the table `audit_summaries` in step with the log, behind the writer, so that no call waits for it.
//!
//! Each chain is cut into segments at fixed row numbers, and a segment has one summary. A summary counts only while it
//! covers exactly the rows that its segment holds. So it needs no lock: replicas make the same one, and after more rows or
//! pruning the segment is read from the log again.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use sqlx::AssertSqlSafe;

use super::AuditLog;
use super::chains::ChainExtent;
use super::filter::{IS_UNKNOWN_TOOL, UNKNOWN_TOOL};
use super::row::read_text;
use super::summary::{CACHE_HIT, CACHE_MISS, FAILED, MAX_CALLS, SummaryBuilder};
use crate::now;

const SEGMENT_ROWS: i64 = MAX_CALLS as i64;
const INTERVAL: Duration = Duration::from_secs(5);
/// A chain's last segment is stored once it has been still for this many milliseconds, and not again after each row.
const QUIET: u64 = 60_000;
/// Summaries in one transaction, which calls wait behind on SQLite.
const BATCH: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Segment {
    pub writer: i64,
    pub first_seq: i64,
    pub last_seq: i64,
}

impl Segment {
    /// The segment of a chain that holds the row `seq`.
    fn around(chain: &ChainExtent, seq: i64) -> Self {
        let start = seq - seq % SEGMENT_ROWS;
        let (first_seq, last_seq) = (start.max(chain.first_seq), (start + SEGMENT_ROWS - 1).min(chain.last_seq));
        Self { writer: chain.writer, first_seq, last_seq }
    }

    /// Whether it is one of this chain's segments, as the chain stands.
    pub fn is_of(&self, chain: &ChainExtent) -> bool {
        (chain.first_seq..=chain.last_seq).contains(&self.first_seq) && *self == Self::around(chain, self.first_seq)
    }

    pub fn rows(&self) -> i64 {
        self.last_seq - self.first_seq + 1
    }
}

impl AuditLog {
    /// Summarises new rows every few seconds. Never returns.
    pub async fn keep_summarised(&self) {
        let mut has_failed = false;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let outcome = self.store_summaries().await;
            if let (Err(cause), false) = (&outcome, has_failed) {
                tracing::warn!("New calls were not summarised for the console's overview: {cause:#}");
            }
            has_failed = outcome.is_err();
        }
    }

    async fn store_summaries(&self) -> Result<()> {
        let pool = &self.database.pool;
        // These are read before the chains, so that another replica's newer summary is not taken for an outdated one.
        let stored = sqlx::query_as("SELECT writer, first_seq, last_seq FROM audit_summaries").fetch_all(pool).await?;
        let segment = |(writer, first_seq, last_seq)| Segment { writer, first_seq, last_seq };
        let (mut stored, mut due) = (HashSet::from_iter(stored.into_iter().map(segment)), Vec::new());
        for chain in self.chains().await? {
            let is_quiet = chain.last_time.abs_diff(now()) >= QUIET;
            let missing = self.segments_not_among(&chain, &mut stored).await?;
            due.extend(missing.into_iter().filter(|segment| is_quiet || segment.last_seq < chain.last_seq));
        }
        for outdated in stored {
            let delete = "DELETE FROM audit_summaries WHERE writer = $1 AND first_seq = $2 AND last_seq = $3";
            let delete = sqlx::query(delete).bind(outdated.writer).bind(outdated.first_seq).bind(outdated.last_seq);
            delete.execute(pool).await?;
        }
        for batch in due.chunks(BATCH) {
            self.store_batch(batch).await?;
        }
        Ok(())
    }

    async fn store_batch(&self, segments: &[Segment]) -> Result<()> {
        // Summaries must not take the room that `audit prune` and `db backup` need on a full disk.
        let has_room = self.database.disk_reserve.as_ref().is_none_or(|reserve| reserve.refill());
        ensure!(has_room, "the disk is nearly full");
        let mut summaries = Vec::new();
        for segment in segments {
            summaries.push(self.summarise(segment).await?);
        }
        let mut batch = self.database.pool.begin().await?;
        for (segment, (calls, last_second)) in segments.iter().zip(summaries) {
            let insert = "INSERT INTO audit_summaries (writer, first_seq, last_seq, last_second, calls) \
                          VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
            let insert = sqlx::query(insert).bind(segment.writer).bind(segment.first_seq).bind(segment.last_seq);
            insert.bind(last_second.unwrap_or(-1)).bind(calls).execute(&mut *batch).await?;
        }
        Ok(batch.commit().await?)
    }

    /// The segments of a chain that are not in `known`. Those that are, it takes out of `known`.
    pub(super) async fn segments_not_among(
        &self,
        chain: &ChainExtent,
        known: &mut HashSet<Segment>,
    ) -> Result<Vec<Segment>> {
        let (mut missing, mut next) = (Vec::new(), Some(chain.first_seq));
        while let Some(segment) = next.map(|seq| Segment::around(chain, seq)) {
            next = Some(segment.last_seq + 1).filter(|seq| *seq <= chain.last_seq);
            if known.remove(&segment) {
                continue;
            }
            // A damaged chain may have a gap of any length, whose segments are passed over. Its two ends hold rows.
            let first_row = match segment.first_seq == chain.first_seq || next.is_none() {
                true => Some(segment.first_seq),
                false => self.next_seq(chain, segment.first_seq - 1).await?,
            };
            match first_row {
                Some(seq) if seq <= segment.last_seq => missing.push(segment),
                later => next = later,
            }
        }
        Ok(missing)
    }

    /// Reads a segment's calls from the log. Gives their summary, and the second of the latest.
    ///
    /// Calls with the same labels come in one row, since fetching a row costs several times more than reading it.
    /// Neither database's JSON works in the other, hence `LIKE`.
    pub(super) async fn summarise(&self, segment: &Segment) -> Result<(Vec<u8>, Option<i64>)> {
        let labels = ["tenant", "tool", "user_id", "user_name"].map(|column| self.text_column(column)).join(", ");
        let select = format!(
            r#"SELECT {labels}, string_agg(facts, ',') FROM (
                SELECT tenant, CASE WHEN {IS_UNKNOWN_TOOL} THEN '{UNKNOWN_TOOL}' ELSE tool END AS tool,
                    user_id, user_name,
                    CAST(time AS BIGINT) || ' ' || CAST(coalesce(duration_us, 0) AS BIGINT) || ' ' || (
                        CASE WHEN event = 'mcp.tool_failed' THEN {FAILED} ELSE 0 END +
                        CASE WHEN metadata LIKE '%"cache":"hit"%' THEN {CACHE_HIT}
                            WHEN metadata LIKE '%"cache":"miss"%' THEN {CACHE_MISS} ELSE 0 END
                    ) AS facts
                FROM audit
                WHERE writer = $1 AND seq BETWEEN $2 AND $3 AND event IN ('mcp.tool_called', 'mcp.tool_failed')
            ) AS calls GROUP BY tenant, tool, user_id, user_name"#
        );
        let select = sqlx::query(AssertSqlSafe(select)).bind(segment.writer).bind(segment.first_seq);
        let mut summary = SummaryBuilder::default();
        for row in select.bind(segment.last_seq).fetch_all(&self.database.pool).await? {
            let text = |index| read_text(&row, index).unwrap_or_else(Some).unwrap_or_default();
            summary.add([0, 1, 2, 3].map(text), text(4).split(',').filter_map(read_facts));
        }
        Ok(summary.finish())
    }
}

/// A call's time, duration and outcome, as [`AuditLog::summarise`] has the database write them.
fn read_facts(facts: &str) -> Option<(i64, i64, u32)> {
    let mut words = facts.split(' ');
    Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?.parse().ok()?))
}
