use anyhow::Result;

use super::Store;
use crate::config::{Name, TenantId};

/// Counted for each entry, so that the quota bounds their number too.
const ENTRY_OVERHEAD: usize = 128;

// Keys are stored as bytes, which hold any text and sort alike on both databases.
impl Store {
    pub async fn kv_get(&self, tenant: &TenantId, plugin: &Name, key: &str) -> Result<Option<Vec<u8>>> {
        let select = sqlx::query_scalar("SELECT value FROM kv WHERE tenant_id = $1 AND plugin = $2 AND key = $3");
        Ok(select.bind(&**tenant).bind(&**plugin).bind(key.as_bytes()).fetch_optional(&self.pool).await?)
    }

    /// Says whether the value fitted in the quota.
    pub async fn kv_set(&self, tenant: &TenantId, plugin: &Name, key: &str, value: &[u8]) -> Result<bool> {
        let mut write = self.pool.begin().await?;
        // Locks the tenant, so that two writes cannot both take the last of the quota.
        let lock = sqlx::query("UPDATE tenants SET created_at = created_at WHERE id = $1 AND name IS NOT NULL");
        let exists = lock.bind(&**tenant).execute(&mut *write).await?.rows_affected() == 1;
        let stored = sqlx::query(
            "INSERT INTO kv SELECT $1, $2, $3, $4, $5 \
             WHERE $4 + (SELECT coalesce(sum(size), 0) FROM kv WHERE tenant_id = $1 AND plugin = $2 AND key <> $3) <= $6 \
             ON CONFLICT (tenant_id, plugin, key) DO UPDATE SET size = $4, value = $5",
        )
        .bind(&**tenant)
        .bind(&**plugin)
        .bind(key.as_bytes())
        .bind((key.len() + value.len() + ENTRY_OVERHEAD) as i64)
        .bind(value)
        .bind(if exists { i64::try_from(self.settings.tenant.kv.0)? } else { 0 })
        .execute(&mut *write)
        .await?;
        write.commit().await?;
        Ok(stored.rows_affected() == 1)
    }

    pub async fn kv_delete(&self, tenant: &TenantId, plugin: &Name, key: &str) -> Result<()> {
        let delete = sqlx::query("DELETE FROM kv WHERE tenant_id = $1 AND plugin = $2 AND key = $3");
        delete.bind(&**tenant).bind(&**plugin).bind(key.as_bytes()).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn kv_keys(&self, tenant: &TenantId, plugin: &Name, prefix: &str) -> Result<Vec<String>> {
        let select = "SELECT key FROM kv WHERE tenant_id = $1 AND plugin = $2 AND key >= $3 AND key < $4 ORDER BY key";
        // No byte of UTF-8 is 0xff.
        let end = [prefix.as_bytes(), &[0xff]].concat();
        let select = sqlx::query_scalar(select).bind(&**tenant).bind(&**plugin).bind(prefix.as_bytes()).bind(end);
        let keys: Vec<Vec<u8>> = select.fetch_all(&self.pool).await?;
        keys.into_iter().map(|key| Ok(String::from_utf8(key)?)).collect()
    }
}
