//! The table of tenants.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use model::{Name, Tenant, TenantId};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use crate::database::Database;
use crate::{Change, now, time};

macro_rules! select_tenants {
    ($rest:literal) => {
        concat!("SELECT id AS tenant_id, name, workspace, created_at AS tenant_created_at FROM tenants ", $rest)
    };
}

#[derive(Clone)]
pub struct Tenants(pub(crate) Arc<Database>);

impl Tenants {
    /// The tenant of this name, as of the last revision seen.
    pub async fn find(&self, name: &Name) -> Result<Option<Arc<Tenant>>> {
        let cache = self.0.revisions.read_cache();
        if let Some(tenant) = cache.tenants.get(name) {
            return Ok(Some(tenant));
        }
        self.0.revisions.ensure_reachable()?;
        let row = sqlx::query(select_tenants!("WHERE name = $1")).bind(&**name).fetch_optional(&self.0.pool).await?;
        let tenant = row.as_ref().map(tenant_from_row).transpose()?.map(Arc::new);
        Ok(tenant.inspect(|tenant| cache.keep(|tables| tables.tenants.insert(name.clone(), tenant.clone()))))
    }

    /// Whether the tenant is still there at this moment.
    pub async fn exists(&self, id: &TenantId) -> Result<bool> {
        let select = sqlx::query("SELECT id FROM tenants WHERE id = $1 AND name IS NOT NULL").bind(&**id);
        Ok(select.fetch_optional(&self.0.pool).await?.is_some())
    }

    /// The ids of the tenants that are there at this moment.
    pub async fn ids(&self) -> Result<HashSet<String>> {
        let select = sqlx::query_scalar::<_, String>("SELECT id FROM tenants WHERE name IS NOT NULL");
        Ok(select.fetch_all(&self.0.pool).await?.into_iter().collect())
    }

    pub async fn all(&self) -> Result<Vec<Tenant>> {
        let select = sqlx::query(select_tenants!("WHERE name IS NOT NULL ORDER BY name"));
        select.fetch_all(&self.0.pool).await?.iter().map(tenant_from_row).collect()
    }

    /// Whether no tenant was ever added.
    pub async fn are_unused(&self) -> Result<bool> {
        Ok(sqlx::query("SELECT id FROM tenants LIMIT 1").fetch_optional(&self.0.pool).await?.is_none())
    }

    /// Gives none if there is a tenant of this name already.
    pub async fn add(&self, change: &mut Change<'_>, name: &Name, workspace: Option<&Path>) -> Result<Option<Tenant>> {
        let named = sqlx::query("SELECT id FROM tenants WHERE name = $1").bind(&**name);
        if named.fetch_optional(change.connection()).await?.is_some() {
            return Ok(None);
        }
        let (created_at, mut id, mut number) = (now(), name.to_string(), 1);
        loop {
            let insert =
                "INSERT INTO tenants (id, name, workspace, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
            let insert = sqlx::query(insert).bind(&id).bind(&**name).bind(workspace.and_then(Path::to_str));
            if insert.bind(created_at).execute(change.connection()).await?.rows_affected() == 1 {
                let (name, workspace) = (name.clone(), workspace.map(Path::to_owned));
                return Ok(Some(Tenant { id: id.parse()?, name, workspace, created_at: time(created_at)? }));
            }
            // A removed tenant keeps its id, so that its successor inherits nothing.
            number += 1;
            id = format!("{name}.{number}");
        }
    }

    pub async fn set_workspace(&self, change: &mut Change<'_>, id: &TenantId, workspace: Option<&Path>) -> Result<()> {
        let update = sqlx::query("UPDATE tenants SET workspace = $2 WHERE id = $1 AND name IS NOT NULL");
        update.bind(&**id).bind(workspace.and_then(Path::to_str)).execute(change.connection()).await?;
        Ok(())
    }

    /// Removes all that the tenant has, apart from its id and its audit rows.
    pub async fn remove(&self, change: &mut Change<'_>, id: &TenantId) -> Result<()> {
        // First, since it waits for a call that is storing something, whose rows the deletions then see.
        let forget = sqlx::query("UPDATE tenants SET name = NULL, workspace = NULL WHERE id = $1");
        forget.bind(&**id).execute(change.connection()).await?;
        for table in
            ["api_keys", "connections", "logins", "cache", "kv", "session_notes", "oauth_clients", "pending_sign_ins"]
        {
            let delete = AssertSqlSafe(format!("DELETE FROM {table} WHERE tenant_id = $1"));
            sqlx::query(delete).bind(&**id).execute(change.connection()).await?;
        }
        Ok(())
    }
}

/// Locks a tenant's row until the transaction ends, and says whether the tenant is still there. Whatever stores data
/// for a tenant does this first, so that such writes take turns, and none outlives the tenant's removal.
pub(crate) async fn lock(transaction: &mut sqlx::AnyConnection, id: &TenantId) -> Result<bool> {
    let lock = sqlx::query("UPDATE tenants SET created_at = created_at WHERE id = $1 AND name IS NOT NULL");
    Ok(lock.bind(&**id).execute(transaction).await?.rows_affected() == 1)
}

/// Two of the columns have other names than in the table, so that a join can give them too.
pub(crate) fn tenant_from_row(row: &AnyRow) -> Result<Tenant> {
    Ok(Tenant {
        id: row.try_get::<String, _>("tenant_id")?.parse()?,
        name: row.try_get::<String, _>("name")?.parse()?,
        workspace: row.try_get::<Option<String>, _>("workspace")?.map(PathBuf::from),
        created_at: time(row.try_get("tenant_created_at")?)?,
    })
}
