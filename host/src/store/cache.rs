//! Reports: in memory, in front of the database.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Actor, Store, now, time};
use crate::config::{JsonText, TenantId};

/// Removes entries, those that end soonest first, until the rest fit in `$1` bytes.
macro_rules! trim {
    ($condition:literal) => {
        concat!(
            "DELETE FROM cache WHERE key IN (SELECT key FROM (SELECT key, sum(size) OVER (ORDER BY expires_at DESC, key) ",
            "AS held FROM cache ",
            $condition,
            ") AS entries WHERE held > $1)"
        )
    };
}

/// A report's result.
#[derive(Debug)]
pub struct Cached {
    pub data: String,
    pub expires_at: Timestamp,
    /// The reply to a hit, made for the first.
    pub hit: OnceLock<JsonText>,
}

impl Cached {
    pub fn new(data: String, expires_at: Timestamp) -> Self {
        Self { data, expires_at, hit: OnceLock::new() }
    }
}

impl Store {
    pub async fn cached(&self, key: &str) -> Result<Option<Arc<Cached>>> {
        let memo = self.memo.load_full();
        if let Some(report) = memo.reports.get(key).filter(|report| report.expires_at > Timestamp::now()) {
            return Ok(Some(report));
        }
        let select = sqlx::query_as("SELECT value, expires_at FROM cache WHERE key = $1 AND expires_at > $2");
        let Some::<(String, i64)>((text, end)) = select.bind(key).bind(now()).fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        serde_json::from_str::<IgnoredAny>(&text)?;
        let report = Arc::new(Cached::new(text, time(end)?));
        memo.reports.insert(key.to_owned(), report.clone());
        Ok(Some(report))
    }

    pub async fn cache(&self, tenant: &TenantId, key: &str, report: &Arc<Cached>) -> Result<()> {
        let (size, share, total) =
            (report.data.len() as u64, self.settings.tenant.cache.0, self.settings.cache.database.0);
        if size > share.min(total) {
            return Ok(());
        }
        self.memo.load().reports.insert(key.to_owned(), report.clone());
        let mut write = self.pool.begin().await?;
        sqlx::query("DELETE FROM cache WHERE expires_at <= $1").bind(now()).execute(&mut *write).await?;
        let room = |limit: u64| i64::try_from(limit - size).unwrap_or(i64::MAX);
        sqlx::query(trim!("WHERE tenant_id = $2")).bind(room(share)).bind(&**tenant).execute(&mut *write).await?;
        let held = sqlx::query_scalar::<_, i64>("SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM cache");
        if held.fetch_one(&mut *write).await? > room(total) {
            sqlx::query(trim!("")).bind(room(total)).execute(&mut *write).await?;
        }
        sqlx::query(
            "INSERT INTO cache SELECT $1, id, $3, $4, $5 FROM tenants WHERE id = $2 AND name IS NOT NULL \
             ON CONFLICT (key) DO UPDATE SET size = $3, expires_at = $4, value = $5",
        )
        .bind(key)
        .bind(&**tenant)
        .bind(size as i64)
        .bind(report.expires_at.as_millisecond())
        .bind(&report.data)
        .execute(&mut *write)
        .await?;
        Ok(write.commit().await?)
    }

    /// Gives the number of entries removed.
    pub async fn clear_cache(&self, by: &Actor, tenant: Option<&TenantId>) -> Result<u64> {
        let mut change = self.begin_change().await?;
        let delete = sqlx::query("DELETE FROM cache WHERE tenant_id = coalesce($1, tenant_id)");
        let removed = delete.bind(tenant.map(|id| &**id)).execute(&mut *change).await?.rows_affected();
        self.commit_change(change).await?;
        self.record_change(by, "cache.cleared", tenant, json!({ "entries": removed })).await?;
        Ok(removed)
    }
}
