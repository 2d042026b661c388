//! Sums up the tool calls in the audit log.

use std::collections::BTreeMap;

use anyhow::Result;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::AuditLog;

/// Tools and tenants past the busiest are in the totals, but not listed.
const LISTED: i64 = 12;

/// Times are milliseconds since the Unix epoch.
#[derive(Debug, Clone)]
pub struct UsageQuery {
    pub since: i64,
    pub step: i64,
    /// Empty for all.
    pub tenant: String,
    /// Empty for all.
    pub tool: String,
}

#[derive(Debug, Clone, Default)]
pub struct Usage {
    pub total: Tally,
    /// By the number of steps after `since`. A step with no call is absent.
    pub steps: BTreeMap<i64, Tally>,
    pub tools: Vec<(String, Tally)>,
    pub tenants: Vec<(String, Tally)>,
    /// Where counting began, if the span holds over [`Usage::MAX_ROWS`].
    pub cut_at: Option<i64>,
}

/// Durations are in microseconds, rounded down to two digits.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub calls: i64,
    pub failed: i64,
    pub hits: i64,
    pub misses: i64,
    pub median: i64,
    pub p95: i64,
}

impl Usage {
    /// Only so many of the newest audit rows are read, so the cost does not grow with the log.
    pub const MAX_ROWS: i64 = 200_000;
}

impl AuditLog {
    /// The time of the oldest audit row, or none if the log is empty.
    pub async fn start_time(&self) -> Result<Option<i64>> {
        let select = sqlx::query_scalar("SELECT CAST(time AS BIGINT) FROM audit ORDER BY audit.time LIMIT 1");
        Ok(select.fetch_optional(&self.database.pool).await?)
    }

    pub async fn usage(&self, query: &UsageQuery) -> Result<Usage> {
        let beyond = sqlx::query_scalar("SELECT time FROM audit WHERE time >= $1 ORDER BY time DESC LIMIT 1 OFFSET $2");
        let beyond: Option<i64> =
            beyond.bind(query.since).bind(Usage::MAX_ROWS).fetch_optional(&self.database.pool).await?;
        let cut_at = beyond.map(|time| time + 1);
        let from = cut_at.unwrap_or(query.since);
        let step = format!("(time - {}) / {}", query.since, query.step);
        let steps = self.tallies(query, from, &step, i64::MAX).await?.into_iter();
        Ok(Usage {
            steps: steps.map(|(step, tally)| Ok((step.parse()?, tally))).collect::<Result<_>>()?,
            total: self.tallies(query, from, "''", 1).await?.pop().unwrap_or_default().1,
            tools: self.tallies(query, from, "tool", LISTED).await?,
            tenants: self.tallies(query, from, "tenant", LISTED).await?,
            cut_at,
        })
    }

    /// The busiest groups. Neither database's own percentiles or JSON work in the other, hence the bins and `LIKE`.
    async fn tallies(&self, query: &UsageQuery, from: i64, group: &str, limit: i64) -> Result<Vec<(String, Tally)>> {
        let round = |unit: i64| format!("WHEN duration_us < {} THEN duration_us / {unit} * {unit} ", unit * 100);
        let bins: String = (0..9).map(|power| round(10_i64.pow(power))).collect();
        let select = format!(
            r#"WITH bins AS (
                SELECT {group} AS label, CASE {bins} ELSE duration_us END AS bin, count(*) AS calls,
                    count(*) FILTER (WHERE event = 'mcp.tool_failed') AS failed,
                    count(*) FILTER (WHERE metadata LIKE '%"cache":"hit"%') AS hits,
                    count(*) FILTER (WHERE metadata LIKE '%"cache":"miss"%') AS misses
                FROM audit
                WHERE time >= $1 AND event IN ('mcp.tool_called', 'mcp.tool_failed')
                    AND ($2 = '' OR tenant = $2) AND ($3 = '' OR tool = $3)
                GROUP BY 1, 2
            ), ranked AS (
                SELECT *, sum(calls) OVER (PARTITION BY label ORDER BY bin) AS so_far,
                    sum(calls) OVER (PARTITION BY label) AS in_all
                FROM bins
            )
            SELECT coalesce(CAST(label AS TEXT), ''), CAST(sum(calls) AS BIGINT), CAST(sum(failed) AS BIGINT),
                CAST(sum(hits) AS BIGINT), CAST(sum(misses) AS BIGINT),
                CAST(coalesce(min(bin) FILTER (WHERE so_far * 2 >= in_all), 0) AS BIGINT),
                CAST(coalesce(min(bin) FILTER (WHERE so_far * 100 >= in_all * 95), 0) AS BIGINT)
            FROM ranked GROUP BY label ORDER BY 2 DESC, 1 LIMIT $4"#
        );
        let select = sqlx::query(AssertSqlSafe(select)).bind(from).bind(&query.tenant).bind(&query.tool).bind(limit);
        select.fetch_all(&self.database.pool).await?.iter().map(labelled_tally).collect()
    }
}

fn labelled_tally(row: &AnyRow) -> Result<(String, Tally)> {
    let [calls, failed, hits, misses, median, p95] = [1, 2, 3, 4, 5, 6].map(|column| row.try_get(column));
    let tally = Tally { calls: calls?, failed: failed?, hits: hits?, misses: misses?, median: median?, p95: p95? };
    Ok((row.try_get(0)?, tally))
}
