//! Cached reports: in memory, in front of the database.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use jiff::Timestamp;
use model::{JsonText, Owner, Principal, TenantId};
use serde::de::IgnoredAny;

use crate::database::Database;
use crate::{Change, now, tenants, time};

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
pub struct CachedReport {
    pub data: String,
    pub expires_at: Timestamp,
    /// Whether the host blanked a secret in it.
    pub is_blanked: bool,
    /// The reply to a cache hit, which the first hit makes.
    pub hit: OnceLock<JsonText>,
}

#[derive(Clone)]
pub struct Reports(pub(crate) Arc<Database>);

impl CachedReport {
    pub fn new(data: String, expires_at: Timestamp, is_blanked: bool) -> Self {
        Self { data, expires_at, is_blanked, hit: OnceLock::new() }
    }
}

impl Reports {
    pub async fn get(&self, key: &str) -> Result<Option<Arc<CachedReport>>> {
        let cache = self.0.revisions.read_cache();
        if let Some((_, report)) = cache.reports.get(key).filter(|(_, report)| report.expires_at > Timestamp::now()) {
            return Ok(Some(report));
        }
        let select = sqlx::query_as(
            "SELECT value, expires_at, is_blanked, tenant_id FROM cache WHERE key = $1 AND expires_at > $2",
        );
        let found: Option<(String, i64, i64, String)> =
            select.bind(key).bind(now()).fetch_optional(&self.0.pool).await?;
        let Some((text, end, is_blanked, tenant)) = found else { return Ok(None) };
        serde_json::from_str::<IgnoredAny>(&text)?;
        let report = Arc::new(CachedReport::new(text, time(end)?, is_blanked != 0));
        let entry = (tenant.parse()?, report.clone());
        cache.keep(|tables| tables.reports.insert(key.to_owned(), entry));
        Ok(Some(report))
    }

    /// Keeps a report, unless it is too large, or its tenant or a connection was removed while it was fetched.
    /// `owners` are those of its adapter and of its tool.
    ///
    /// `known_caller` is the caller, if either plugin may learn who that is. The report is then their user's, whichever
    /// connection it came by, and is not kept if their key was revoked meanwhile, as it is when the user is removed.
    pub async fn put(
        &self,
        owners: [&Owner; 2],
        known_caller: Option<&Principal>,
        key: &str,
        report: &Arc<CachedReport>,
    ) -> Result<()> {
        let known_user = known_caller.and_then(|caller| caller.user.as_ref()).map(|user| user.id());
        let (settings, tenant) = (&self.0.settings, &owners[0].tenant);
        let connections = Vec::from_iter(owners.iter().filter_map(|owner| owner.connection.as_deref()));
        // Null stands for "any of the tenant's connections", which is what `remove_of` makes of it.
        let connection_id = (connections.len() < 2).then(|| connections.concat());
        let (size, share, total) = (report.data.len() as u64, settings.tenant.cache.0, settings.cache.database.0);
        let (cache, mut write) = (self.0.revisions.read_cache(), self.0.pool.begin().await?);
        if size > share.min(total) || !tenants::lock(&mut write, tenant).await? {
            return Ok(());
        }
        for id in connections {
            let select = sqlx::query("SELECT id FROM connections WHERE id = $1").bind(id);
            if select.fetch_optional(&mut *write).await?.is_none() {
                return Ok(());
            }
        }
        if let Some(id) = known_caller.and_then(Principal::key_id) {
            let revoked = sqlx::query("SELECT id FROM api_keys WHERE id = $1 AND revoked_at IS NOT NULL").bind(id);
            if revoked.fetch_optional(&mut *write).await?.is_some() {
                return Ok(());
            }
        }
        sqlx::query("DELETE FROM cache WHERE expires_at <= $1").bind(now()).execute(&mut *write).await?;
        let room = |limit: u64| i64::try_from(limit - size).unwrap_or(i64::MAX);
        sqlx::query(trim!("WHERE tenant_id = $2")).bind(room(share)).bind(&**tenant).execute(&mut *write).await?;
        let held = sqlx::query_scalar::<_, i64>("SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM cache");
        if held.fetch_one(&mut *write).await? > room(total) {
            sqlx::query(trim!("")).bind(room(total)).execute(&mut *write).await?;
        }
        sqlx::query(
            "INSERT INTO cache (key, tenant_id, connection_id, size, expires_at, value, is_blanked, user_id) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) \
             ON CONFLICT (key) DO UPDATE SET connection_id = $3, size = $4, expires_at = $5, value = $6, is_blanked = $7",
        )
        .bind(key)
        .bind(&**tenant).bind(connection_id).bind(size as i64)
        .bind(report.expires_at.as_millisecond())
        .bind(&report.data)
        .bind(i64::from(report.is_blanked))
        .bind(owners.iter().find_map(|owner| owner.user.as_deref()).or(known_user.as_deref()))
        .execute(&mut *write)
        .await?;
        write.commit().await?;
        cache.keep(|tables| tables.reports.insert(key.to_owned(), (tenant.clone(), report.clone())));
        Ok(())
    }

    /// Removes the reports that were, or may have been, fetched with this owner's connection.
    pub async fn remove_of(&self, change: &mut Change<'_>, owner: &Owner) -> Result<()> {
        tenants::lock(change.connection(), &owner.tenant).await?;
        let delete = sqlx::query("DELETE FROM cache WHERE tenant_id = $1 AND coalesce(connection_id, $2) = $2");
        let delete = delete.bind(&*owner.tenant).bind(owner.connection.as_deref().unwrap_or_default());
        delete.execute(change.connection()).await?;
        Ok(())
    }

    /// Removes one tenant's reports, or with none all. Gives their number.
    pub async fn clear(&self, change: &mut Change<'_>, tenant: Option<&TenantId>) -> Result<u64> {
        let delete = sqlx::query("DELETE FROM cache WHERE tenant_id = coalesce($1, tenant_id)");
        Ok(delete.bind(tenant.map(|id| &**id)).execute(change.connection()).await?.rows_affected())
    }
}
