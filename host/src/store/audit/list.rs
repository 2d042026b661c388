use anyhow::Result;
use jiff::Timestamp;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::{AuditEntry, AuditRow};
use crate::store::Store;

#[derive(Debug, Clone, Default)]
pub struct AuditFilter {
    /// A tenant's id. Here and in the next two, empty is as none.
    pub tenant: Option<String>,
    pub tool: Option<String>,
    /// An event, or the part before its dot, such as `mcp`.
    pub event: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Store {
    /// The id that a tenant has in the log, from its name or its id as someone typed it.
    pub async fn audited_tenant(&self, typed: &str) -> Result<String> {
        let found = match typed.parse() {
            Ok(name) => self.find_tenant(&name).await?,
            Err(_) => None,
        };
        Ok(found.map_or_else(|| typed.trim().to_lowercase(), |tenant| tenant.id.to_string()))
    }

    /// Up to `limit` rows, oldest first, from just after `after`.
    pub async fn audit_rows(
        &self,
        filter: &AuditFilter,
        after: Option<&AuditRow>,
        limit: u32,
    ) -> Result<Vec<AuditRow>> {
        let start = filter.since.map_or(i64::MIN, Timestamp::as_millisecond);
        self.audit_page(filter, after.map_or((start, i64::MIN, 0), AuditRow::place), "ASC", limit).await
    }

    /// The newest `limit` rows, oldest first.
    pub async fn last_audit_rows(&self, filter: &AuditFilter, limit: u32) -> Result<Vec<AuditRow>> {
        let start = filter.since.map_or(i64::MIN, Timestamp::as_millisecond);
        let mut rows = self.audit_page(filter, (start, i64::MIN, 0), "DESC", limit).await?;
        rows.reverse();
        Ok(rows)
    }

    async fn audit_page(
        &self,
        filter: &AuditFilter,
        after: (i64, i64, i64),
        order: &str,
        limit: u32,
    ) -> Result<Vec<AuditRow>> {
        let select = format!(
            "SELECT * FROM audit WHERE (time, writer, seq) > ($1, $2, $3) AND time < $4 \
             AND ($5 = '' OR tenant = $5) AND ($6 = '' OR tool = $6) \
             AND ($7 = '' OR event = $7 OR substr(event, 1, length($7) + 1) = $7 || '.') \
             ORDER BY time {order}, writer {order}, seq {order} LIMIT $8"
        );
        let select = sqlx::query(AssertSqlSafe(select)).bind(after.0).bind(after.1).bind(after.2);
        let select = select.bind(filter.until.map_or(i64::MAX, Timestamp::as_millisecond));
        let [tenant, tool, event] =
            [&filter.tenant, &filter.tool, &filter.event].map(|text| text.as_deref().unwrap_or_default().trim());
        let texts = [tenant.to_owned(), tool.to_owned(), event.to_lowercase()];
        let select = texts.into_iter().fold(select, |select, text| select.bind(text)).bind(i64::from(limit));
        select.fetch_all(&self.pool).await?.iter().map(AuditRow::from_row).collect()
    }
}

impl AuditRow {
    fn place(&self) -> (i64, i64, i64) {
        (self.time, self.writer, self.seq)
    }

    pub(super) fn from_row(row: &AnyRow) -> Result<Self> {
        let entry = AuditEntry {
            event: row.try_get("event")?,
            tenant: row.try_get("tenant")?,
            tool: row.try_get("tool")?,
            request_id: row.try_get("request_id")?,
            key_id: row.try_get("key_id")?,
            plugin_digest: row.try_get("plugin_digest")?,
            duration_us: row.try_get("duration_us")?,
            metadata: row.try_get("metadata")?,
        };
        let (writer, seq, time) = (row.try_get("writer")?, row.try_get("seq")?, row.try_get("time")?);
        Ok(Self { writer, seq, time, entry, mac: row.try_get("mac")? })
    }
}
