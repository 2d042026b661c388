//! What belongs to one user of a tenant. A user has stored data only while they have a connection of their own, so
//! that a call which outlasts their removal leaves nothing behind. Cached reports of plugins that may learn the user are
//! the exception: see [`crate::Reports::put`].

use anyhow::Result;
use model::{Name, TenantId, UserId};
use sqlx::{AnyConnection, AssertSqlSafe};

use crate::{Change, Connection, Connections, connections, tenants};

/// A tenant's name, a user, the groups of their active keys, and the numbers of those keys and of their connections.
type UserRow = (Name, UserId, Vec<String>, i64, i64);

impl Connections {
    /// The users who have a connection, or a key that is not revoked, by tenant and id. It gives `limit` of them from
    /// just after `after`, a tenant's name and an id. `part` is a part of the id, in lower case.
    pub async fn page_of_users(
        &self,
        tenant: Option<&TenantId>,
        part: &str,
        after: (&str, &str),
        limit: u32,
    ) -> Result<Vec<UserRow>> {
        let select = "SELECT name, user_id, string_agg(CASE WHEN is_key = 1 THEN user_groups ELSE '[]' END, ','), \
                sum(is_key), sum(is_connection) \
            FROM (SELECT tenant_id, user_id, user_groups, \
                    CASE WHEN expires_at <= $1 THEN 0 ELSE 1 END AS is_key, 0 AS is_connection \
                FROM api_keys WHERE user_id IS NOT NULL AND revoked_at IS NULL \
                UNION ALL SELECT tenant_id, user_id, '[]', 0, 1 FROM connections WHERE user_id <> '') AS held \
            JOIN tenants ON tenants.id = tenant_id \
            WHERE ($2 = '' OR tenant_id = $2) AND ($3 = '' OR replace(lower(user_id), $3, '') <> lower(user_id)) \
                AND (name, user_id) > ($4, $5) \
            GROUP BY name, user_id ORDER BY name, user_id LIMIT $6";
        let select = sqlx::query_as(select).bind(crate::now()).bind(tenant.map_or("", |id| id)).bind(part);
        let rows: Vec<(String, String, String, i64, i64)> =
            select.bind(after.0).bind(after.1).bind(i64::from(limit)).fetch_all(&self.0.pool).await?;
        let read = |(tenant, user, lists, keys, connections): (String, String, String, i64, i64)| {
            let mut groups = serde_json::from_str::<Vec<Vec<String>>>(&format!("[{lists}]"))?.concat();
            groups.sort();
            groups.dedup();
            anyhow::Ok((tenant.parse()?, user.parse()?, groups, keys, connections))
        };
        rows.into_iter().map(read).collect()
    }

    /// The first `limit` tenants that are connected to a plugin, each with the numbers of its own connections and of its
    /// users who have one.
    pub async fn count_by_tenant(&self, plugin: &Name, limit: u32) -> Result<Vec<(String, i64, i64)>> {
        let select = "SELECT tenants.name, count(CASE WHEN user_id = '' THEN 1 END), count(DISTINCT nullif(user_id, '')) \
            FROM connections JOIN tenants ON tenants.id = tenant_id WHERE plugin = $1 \
            GROUP BY tenants.name ORDER BY 1 LIMIT $2";
        Ok(sqlx::query_as(select).bind(&**plugin).bind(i64::from(limit)).fetch_all(&self.0.pool).await?)
    }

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
    /// connections, and the number of all rows.
    pub async fn remove_user(
        &self,
        change: &mut Change<'_>,
        tenant: &TenantId,
        user: &UserId,
    ) -> Result<(Vec<Connection>, u64)> {
        // First, since it waits for a call that is storing something, whose rows the deletions then see.
        tenants::lock(change.connection(), tenant).await?;
        let removed = connections::select(change.connection(), tenant, Some(user)).await?;
        let mut rows = 0;
        for table in ["connections", "cache", "kv", "pending_sign_ins"] {
            let delete =
                sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE tenant_id = $1 AND user_id = $2")));
            rows += delete.bind(&**tenant).bind(&**user).execute(change.connection()).await?.rows_affected();
        }
        for connection in &removed {
            self.remove_unused_login(Some(&mut *change), &connection.login_id).await?;
        }
        Ok((removed, rows))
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
