//! What belongs to one user of a tenant. A user has stored data only while they have a connection of their own, so
//! that a call which outlasts their removal leaves nothing behind.

use anyhow::Result;
use model::{TenantId, UserId};
use sqlx::{AnyConnection, AssertSqlSafe};

use crate::{Change, Connections, tenants};

impl Connections {
    /// Whether the user has any connection at this moment.
    pub async fn has_user(&self, tenant: &TenantId, user: &UserId) -> Result<bool> {
        has_user(&mut *self.0.pool.acquire().await?, tenant, user).await
    }

    /// The tenant's users who have a connection at this moment.
    pub async fn users(&self, tenant: &TenantId) -> Result<Vec<UserId>> {
        let select = "SELECT DISTINCT user_id FROM connections WHERE tenant_id = $1 AND user_id <> '' ORDER BY 1";
        let ids: Vec<String> = sqlx::query_scalar(select).bind(&**tenant).fetch_all(&self.0.pool).await?;
        ids.into_iter().map(UserId::try_from).collect()
    }

    /// Removes the user's connections, logins, cached reports, stored values, links and sign-ins in progress. Gives the
    /// number of rows.
    pub async fn remove_user(&self, change: &mut Change<'_>, tenant: &TenantId, user: &UserId) -> Result<u64> {
        // First, since it waits for a call that is storing something, whose rows the deletions then see.
        tenants::lock(change.connection(), tenant).await?;
        let select =
            sqlx::query_scalar("SELECT DISTINCT login_id FROM connections WHERE tenant_id = $1 AND user_id = $2");
        let logins: Vec<String> = select.bind(&**tenant).bind(&**user).fetch_all(change.connection()).await?;
        let mut rows = 0;
        for table in ["connections", "cache", "kv", "pending_sign_ins"] {
            let delete =
                sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE tenant_id = $1 AND user_id = $2")));
            rows += delete.bind(&**tenant).bind(&**user).execute(change.connection()).await?.rows_affected();
        }
        for login in logins {
            self.remove_unused_login(Some(&mut *change), &login).await?;
        }
        Ok(rows)
    }

    /// The same, if the user has no connection left.
    pub async fn remove_user_unless_connected(
        &self,
        change: &mut Change<'_>,
        tenant: &TenantId,
        user: &UserId,
    ) -> Result<()> {
        match has_user(change.connection(), tenant, user).await? {
            true => Ok(()),
            false => self.remove_user(change, tenant, user).await.map(drop),
        }
    }

    /// Revokes the user's keys for this tenant, and gives their ids.
    pub async fn revoke_keys_of(
        &self,
        change: &mut Change<'_>,
        tenant: &TenantId,
        user: &UserId,
    ) -> Result<Vec<String>> {
        let revoke = "UPDATE api_keys SET revoked_at = $3 WHERE tenant_id = $1 AND user_id = $2 AND revoked_at IS NULL \
            RETURNING id";
        let revoke = sqlx::query_scalar(revoke).bind(&**tenant).bind(&**user).bind(crate::now());
        Ok(revoke.fetch_all(change.connection()).await?)
    }
}

pub(crate) async fn has_user(from: &mut AnyConnection, tenant: &TenantId, user: &UserId) -> Result<bool> {
    let select = sqlx::query("SELECT id FROM connections WHERE tenant_id = $1 AND user_id = $2 LIMIT 1");
    Ok(select.bind(&**tenant).bind(&**user).fetch_optional(from).await?.is_some())
}

/// A user as the tables' keys hold one.
pub(crate) fn user_column(user: Option<&UserId>) -> &str {
    user.map_or("", |user| user)
}
