use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::{Actor, Store, now, time};
use crate::config::{Name, TenantId};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tenant {
    pub id: TenantId,
    pub name: Name,
    pub workspace: Option<PathBuf>,
    pub created_at: Timestamp,
}

impl Store {
    pub async fn add_tenant(&self, by: &Actor, name: &Name, workspace: Option<&Path>) -> Result<Arc<Tenant>> {
        let mut change = self.begin_change().await?;
        let named = sqlx::query("SELECT id FROM tenants WHERE name = $1").bind(&**name);
        ensure!(named.fetch_optional(&mut *change).await?.is_none(), "there is a tenant {name} already");
        for number in 1.. {
            let id = if number == 1 { name.to_string() } else { format!("{name}.{number}") };
            let insert = sqlx::query("INSERT INTO tenants VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
            let insert = insert.bind(id).bind(&**name).bind(workspace.and_then(Path::to_str)).bind(now());
            if insert.execute(&mut *change).await?.rows_affected() == 1 {
                break;
            }
        }
        self.commit_change(change).await?;
        let tenant = self.tenant(name).await?;
        self.record_change(by, "tenant.added", Some(&tenant.id), json!({ "workspace": workspace })).await?;
        Ok(tenant)
    }

    pub async fn set_workspace(&self, by: &Actor, tenant: &TenantId, workspace: Option<&Path>) -> Result<()> {
        let mut change = self.begin_change().await?;
        let update = sqlx::query("UPDATE tenants SET workspace = $2 WHERE id = $1");
        update.bind(&**tenant).bind(workspace.and_then(Path::to_str)).execute(&mut *change).await?;
        self.commit_change(change).await?;
        self.record_change(by, "tenant.changed", Some(tenant), json!({ "workspace": workspace })).await
    }

    /// Removes all that the tenant has, apart from its audit rows.
    pub async fn remove_tenant(&self, by: &Actor, tenant: &TenantId) -> Result<()> {
        let mut change = self.begin_change().await?;
        for table in ["api_keys", "connections", "logins", "cache", "kv"] {
            let delete = AssertSqlSafe(format!("DELETE FROM {table} WHERE tenant_id = $1"));
            sqlx::query(delete).bind(&**tenant).execute(&mut *change).await?;
        }
        let forget = sqlx::query("UPDATE tenants SET name = NULL, workspace = NULL WHERE id = $1");
        forget.bind(&**tenant).execute(&mut *change).await?;
        self.commit_change(change).await?;
        self.record_change(by, "tenant.removed", Some(tenant), json!({})).await
    }

    /// Fails if there is none.
    pub async fn tenant(&self, name: &Name) -> Result<Arc<Tenant>> {
        let tenant = self.find_tenant(name).await?;
        tenant.with_context(|| format!("there is no tenant {name}. Add it: mortise tenant add {name}"))
    }

    pub async fn find_tenant(&self, name: &Name) -> Result<Option<Arc<Tenant>>> {
        let memo = self.memo.load_full();
        if let Some(tenant) = memo.tenants.get(name) {
            return Ok(Some(tenant));
        }
        self.ensure_reachable()?;
        let row = sqlx::query("SELECT * FROM tenants WHERE name = $1").bind(&**name).fetch_optional(&self.pool).await?;
        let tenant = row.map(|row| Tenant::from_row(&row, "id", "created_at")).transpose()?.map(Arc::new);
        Ok(tenant.inspect(|tenant| memo.tenants.insert(name.clone(), tenant.clone())))
    }

    pub async fn tenants(&self) -> Result<Vec<Tenant>> {
        let rows =
            sqlx::query("SELECT * FROM tenants WHERE name IS NOT NULL ORDER BY name").fetch_all(&self.pool).await?;
        rows.iter().map(|row| Tenant::from_row(row, "id", "created_at")).collect()
    }

    /// Whether any tenant was ever added.
    pub async fn has_had_tenants(&self) -> Result<bool> {
        Ok(sqlx::query("SELECT id FROM tenants LIMIT 1").fetch_optional(&self.pool).await?.is_some())
    }
}

impl Tenant {
    /// A join gives two of the columns other names.
    pub(super) fn from_row(row: &AnyRow, id: &str, created_at: &str) -> Result<Self> {
        Ok(Self {
            id: row.try_get::<String, _>(id)?.parse()?,
            name: row.try_get::<String, _>("name")?.parse()?,
            workspace: row.try_get::<Option<String>, _>("workspace")?.map(PathBuf::from),
            created_at: time(row.try_get(created_at)?)?,
        })
    }
}
