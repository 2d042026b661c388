//! Reads audit rows, filtered and a page at a time.

use anyhow::Result;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

use super::row::select_statement;
use super::{AuditLog, AuditRow};
use crate::Tenants;

#[derive(Debug, Clone, Default)]
pub struct AuditFilter {
    /// A tenant's id. Here and in the next three fields, empty text lets every row through.
    pub tenant: String,
    pub tool: String,
    /// An event, or the part before its dot, such as `mcp`.
    pub event: String,
    /// A user's id, or their name in any letter case.
    pub user: String,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl AuditLog {
    /// The id that a tenant has in the log, from its name or its id as someone typed it.
    pub async fn tenant_id(&self, typed: &str) -> Result<String> {
        let found = match typed.parse() {
            Ok(name) => Tenants(self.database.clone()).find(&name).await?,
            Err(_) => None,
        };
        Ok(found.map_or_else(|| typed.trim().to_lowercase(), |tenant| tenant.id.to_string()))
    }

    /// Up to `limit` rows, oldest first, from just after `after`.
    pub async fn rows(&self, filter: &AuditFilter, after: Option<&AuditRow>, limit: u32) -> Result<Vec<AuditRow>> {
        let start = filter.since.map_or(i64::MIN, Timestamp::as_millisecond);
        self.page(filter, after.map_or((start, i64::MIN, 0), AuditRow::place), "ASC", limit).await
    }

    /// The newest `limit` rows, oldest first.
    pub async fn last_rows(&self, filter: &AuditFilter, limit: u32) -> Result<Vec<AuditRow>> {
        let start = filter.since.map_or(i64::MIN, Timestamp::as_millisecond);
        let mut rows = self.page(filter, (start, i64::MIN, 0), "DESC", limit).await?;
        rows.reverse();
        Ok(rows)
    }

    async fn page(
        &self,
        filter: &AuditFilter,
        after: (i64, i64, i64),
        order: &str,
        limit: u32,
    ) -> Result<Vec<AuditRow>> {
        let select = select_statement(&format!(
            "WHERE (time, writer, seq) > ($1, $2, $3) AND time < $4 \
             AND ($5 = '' OR tenant = $5) AND ($6 = '' OR tool = $6) \
             AND ($7 = '' OR event = $7 OR substr(event, 1, length($7) + 1) = $7 || '.') \
             AND ($8 = '' OR user_id = $8 OR user_id = $9 OR lower(user_name) = lower($8)) \
             ORDER BY time {order}, writer {order}, seq {order} LIMIT $10"
        ));
        let select = sqlx::query(AssertSqlSafe(select)).bind(after.0).bind(after.1).bind(after.2);
        let select = select.bind(filter.until.map_or(i64::MAX, Timestamp::as_millisecond));
        let [tenant, tool, event, user] =
            [&filter.tenant, &filter.tool, &filter.event, &filter.user].map(|text| text.trim());
        let texts = [tenant.to_owned(), tool.to_owned(), event.to_lowercase(), user.to_owned(), user.to_lowercase()];
        let select = texts.into_iter().fold(select, |select, text| select.bind(text)).bind(i64::from(limit));
        select.fetch_all(&self.database.pool).await?.iter().map(AuditRow::from_row).collect()
    }
}

impl AuditRow {
    fn place(&self) -> (i64, i64, i64) {
        (self.time, self.writer, self.seq)
    }
}
