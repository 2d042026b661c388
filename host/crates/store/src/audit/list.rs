//! Reads audit rows, filtered and a page at a time.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use jiff::Timestamp;

use super::{AuditFilter, AuditLog, AuditRow};

/// A row's place in the order of the whole log. No two rows share one, though many may share a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowPlace {
    time: i64,
    writer: i64,
    seq: i64,
}

impl AuditLog {
    /// Up to `limit` rows, oldest first, from just after a place.
    pub async fn rows(&self, filter: &AuditFilter, after: Option<RowPlace>, limit: u32) -> Result<Vec<AuditRow>> {
        // Both databases then start in the index at the place, and not at the start of the span.
        let time = after.and_then(|place| crate::time(place.time).ok());
        let filter = AuditFilter { since: filter.since.max(time), ..filter.clone() };
        self.page(&filter, after.unwrap_or(RowPlace::at(i64::MIN)), (">", "ASC"), limit).await
    }

    /// Up to `limit` rows, newest first, from just before a place.
    pub async fn rows_back(&self, filter: &AuditFilter, before: Option<RowPlace>, limit: u32) -> Result<Vec<AuditRow>> {
        let time = before.and_then(|place| crate::time(place.time.saturating_add(1)).ok());
        let filter = AuditFilter { until: filter.until.into_iter().chain(time).min(), ..filter.clone() };
        self.page(&filter, before.unwrap_or(RowPlace::at(i64::MAX)), ("<", "DESC"), limit).await
    }

    /// The times of the oldest and the newest row, or none if the log is empty.
    pub async fn time_range(&self) -> Result<Option<(i64, i64)>> {
        self.ensure_reachable()?;
        let select = "SELECT CAST((SELECT min(time) FROM audit) AS BIGINT), \
                      CAST((SELECT max(time) FROM audit WHERE time < $1) AS BIGINT)";
        let (first, last): (Option<i64>, Option<i64>) =
            sqlx::query_as(select).bind(i64::MAX).fetch_one(&self.database.pool).await?;
        Ok(first.zip(last))
    }

    /// The time of the row that has so many newer ones, or none if the log is not that long.
    pub async fn time_before_newest(&self, rows: i64) -> Result<Option<Timestamp>> {
        let select = "SELECT CAST(time AS BIGINT) FROM audit ORDER BY audit.time DESC LIMIT 1 OFFSET $1";
        let time: Option<i64> = sqlx::query_scalar(select).bind(rows).fetch_optional(&self.database.pool).await?;
        Ok(time.and_then(|time| crate::time(time).ok()))
    }

    /// How many rows are in no list, because their time is damaged. SQLite sorts such a value above all numbers.
    pub async fn undated_rows(&self) -> Result<i64> {
        if self.database.location.is_postgres() {
            return Ok(0);
        }
        let count = sqlx::query_scalar("SELECT count(*) FROM audit WHERE time >= $1").bind(i64::MAX);
        Ok(count.fetch_one(&self.database.pool).await?)
    }

    async fn page(
        &self,
        filter: &AuditFilter,
        from: RowPlace,
        (comparison, order): (&str, &str),
        limit: u32,
    ) -> Result<Vec<AuditRow>> {
        self.ensure_reachable()?;
        let select = filter.query(|condition| {
            self.select_rows(&format!(
                "WHERE {condition} AND (time, writer, seq) {comparison} ($8, $9, $10) \
                 ORDER BY time {order}, writer {order}, seq {order} LIMIT $11"
            ))
        });
        let select = select.bind(from.time).bind(from.writer).bind(from.seq).bind(i64::from(limit));
        select.fetch_all(&self.database.pool).await?.iter().map(AuditRow::from_row).collect()
    }
}

impl AuditRow {
    pub fn place(&self) -> RowPlace {
        RowPlace { time: self.time, writer: self.writer, seq: self.seq }
    }
}

impl RowPlace {
    fn at(all: i64) -> Self {
        Self { time: all, writer: all, seq: all }
    }
}

impl fmt::Display for RowPlace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.time, self.writer, self.seq)
    }
}

impl FromStr for RowPlace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<i64>>>();
        let numbers = numbers.and_then(|numbers| <[i64; 3]>::try_from(numbers).ok());
        let [time, writer, seq] = numbers.context("that is not the place of a row")?;
        Ok(Self { time, writer, seq })
    }
}
