//! Where each chain starts and ends. A chain's rows are committed in the order of their numbers, so whoever remembers
//! its end knows exactly which rows are new. Times cannot tell that, since a row is dated before it is committed.

use anyhow::Result;
use sqlx::AssertSqlSafe;

use super::AuditLog;

/// Far above any row's number. SQLite sorts text above all numbers, so a bound also leaves out a damaged one.
const MAX_SEQ: i64 = 1 << 60;

/// The rows that a chain holds at one moment.
#[derive(Debug, Clone, Copy)]
pub struct ChainExtent {
    pub writer: i64,
    pub first_seq: i64,
    pub last_seq: i64,
    /// The time of the last row.
    pub last_time: i64,
}

impl AuditLog {
    /// Steps from writer to writer through the index, since `GROUP BY` would read every row.
    pub(super) async fn chains(&self) -> Result<Vec<ChainExtent>> {
        let own = format!("FROM audit WHERE writer = id AND seq BETWEEN 0 AND {MAX_SEQ}");
        let select = format!(
            "WITH RECURSIVE writers(id) AS (
                SELECT min(writer) FROM audit
                UNION ALL SELECT (SELECT min(writer) FROM audit WHERE writer > id) FROM writers WHERE id IS NOT NULL
            ), ends AS MATERIALIZED (
                SELECT id, (SELECT min(seq) {own}) AS first_seq, (SELECT max(seq) {own}) AS last_seq
                FROM writers WHERE id <= {}
            )
            SELECT CAST(id AS BIGINT), CAST(first_seq AS BIGINT), CAST(last_seq AS BIGINT),
                CAST((SELECT time FROM audit WHERE writer = id AND seq = last_seq) AS BIGINT)
            FROM ends WHERE last_seq IS NOT NULL",
            i64::MAX
        );
        let chains = sqlx::query_as(AssertSqlSafe(select)).fetch_all(&self.database.pool).await?;
        let extent = |(writer, first_seq, last_seq, last_time)| ChainExtent { writer, first_seq, last_seq, last_time };
        Ok(chains.into_iter().map(extent).collect())
    }

    /// The number of a chain's next row after `seq`.
    pub(super) async fn next_seq(&self, chain: &ChainExtent, seq: i64) -> Result<Option<i64>> {
        let select = "SELECT CAST(min(seq) AS BIGINT) FROM audit WHERE writer = $1 AND seq BETWEEN $2 AND $3";
        let select = sqlx::query_scalar(select).bind(chain.writer).bind(seq + 1).bind(chain.last_seq);
        Ok(select.fetch_one(&self.database.pool).await?)
    }
}
