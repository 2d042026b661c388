//! The table of API keys. Only a key's hash is stored.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use model::{ResultBudget, Role, Scope, Size, Tenant, TenantId, User, UserId};
use ring::digest::{SHA256, digest};
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::database::Database;
use crate::keyring::random;
use crate::tenants::tenant_from_row;
use crate::{Change, now, time};

/// `mk_`, 12 digits of id, `_`, and 48 digits of secret.
const KEY_LENGTH: usize = 64;

macro_rules! select_keys {
    ($rest:literal) => {
        concat!(
            "SELECT api_keys.id, tenant_id, scope, label, api_keys.created_at, expires_at, revoked_at, result_budget, ",
            "searches, user_id, user_groups, accounts, role, name, workspace, tenants.created_at AS tenant_created_at ",
            "FROM api_keys LEFT JOIN tenants ON tenants.id = tenant_id ",
            $rest
        )
    };
}

#[derive(Debug, Clone)]
pub struct ApiKey {
    pub id: String,
    /// None for an admin key.
    pub tenant: Option<Arc<Tenant>>,
    pub user: Option<Arc<User>>,
    pub scope: Scope,
    pub accounts: Scope,
    /// It counts only for an admin key.
    pub role: Role,
    pub label: Option<String>,
    pub result_budget: Option<ResultBudget>,
    pub searches: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

pub struct NewKey {
    /// None for an admin key.
    pub tenant: Option<TenantId>,
    pub user: Option<User>,
    pub scope: Scope,
    pub accounts: Scope,
    /// It counts only for an admin key.
    pub role: Role,
    pub label: Option<String>,
    pub result_budget: Option<ResultBudget>,
    pub searches: bool,
    pub expires_at: Option<Timestamp>,
}

/// What to change in a key. `None` leaves a part as it is.
#[derive(Debug, Default, PartialEq)]
pub struct KeyChanges {
    pub scope: Option<Scope>,
    pub accounts: Option<Scope>,
    pub groups: Option<Vec<String>>,
    pub role: Option<Role>,
    /// `Some(None)` takes the expiry away.
    pub expires_at: Option<Option<Timestamp>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum KeyState {
    Active,
    Revoked,
    Expired,
}

#[derive(Clone)]
pub struct Keys(pub(crate) Arc<Database>);

impl NewKey {
    /// A key with no restriction: for this tenant, or with none for the console.
    pub fn unrestricted(tenant: Option<TenantId>) -> Self {
        Self {
            tenant,
            user: None,
            scope: Scope::everything(),
            accounts: Scope::everything(),
            role: Role::Admin,
            label: None,
            result_budget: None,
            searches: false,
            expires_at: None,
        }
    }
}

impl KeyState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Revoked => "revoked",
            Self::Expired => "expired",
        }
    }
}

impl ApiKey {
    pub const PREFIX: &str = "mk_";

    pub fn state(&self) -> KeyState {
        match self {
            Self { revoked_at: Some(_), .. } => KeyState::Revoked,
            Self { expires_at: Some(end), .. } if *end <= Timestamp::now() => KeyState::Expired,
            _ => KeyState::Active,
        }
    }

    fn from_row(row: &AnyRow) -> Result<Self> {
        let has_tenant = row.try_get::<Option<String>, _>("tenant_id")?.is_some();
        let optional_time = |column| row.try_get::<Option<i64>, _>(column)?.map(time).transpose();
        let budget: Option<i64> = row.try_get("result_budget")?;
        let user_id = row.try_get::<Option<String>, _>("user_id")?.map(|id| id.parse()).transpose()?;
        let groups = serde_json::from_str(&row.try_get::<String, _>("user_groups")?)?;
        Ok(Self {
            user: user_id.map(|id| Arc::new(User::from_id(&id, groups))),
            id: row.try_get("id")?,
            tenant: has_tenant.then(|| tenant_from_row(row)).transpose()?.map(Arc::new),
            scope: serde_json::from_str(&row.try_get::<String, _>("scope")?)?,
            accounts: serde_json::from_str(&row.try_get::<String, _>("accounts")?)?,
            role: row.try_get::<String, _>("role")?.parse()?,
            label: row.try_get("label")?,
            result_budget: budget.map(|bytes| Size(bytes as u64).try_into()).transpose()?,
            searches: row.try_get::<i64, _>("searches")? != 0,
            created_at: time(row.try_get("created_at")?)?,
            expires_at: optional_time("expires_at")?,
            revoked_at: optional_time("revoked_at")?,
        })
    }
}

impl Keys {
    /// Gives the key's id and the key itself.
    pub async fn add(&self, change: &mut Change<'_>, new: &NewKey) -> Result<(String, String)> {
        let id = hex::encode(random::<6>());
        let key = format!("{}{id}_{}", ApiKey::PREFIX, hex::encode(random::<24>()));
        sqlx::query(
            "INSERT INTO api_keys (id, tenant_id, hash, scope, label, created_at, expires_at, result_budget, searches, \
             user_id, user_groups, accounts, role) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
        )
        .bind(&id)
        .bind(new.tenant.as_deref())
        .bind(hash(&key))
        .bind(serde_json::to_string(&new.scope)?)
        .bind(&new.label)
        .bind(now())
        .bind(new.expires_at.map(Timestamp::as_millisecond))
        .bind(new.result_budget.map(|budget| budget.bytes() as i64))
        .bind(i64::from(new.searches))
        .bind(new.user.as_ref().map(|user| user.id().to_string()))
        .bind(serde_json::to_string(new.user.as_ref().map_or(&[][..], |user| &user.groups))?)
        .bind(serde_json::to_string(&new.accounts)?)
        .bind(new.role.as_str())
        .execute(change.connection())
        .await?;
        Ok((id, key))
    }

    /// Makes the changes that are given, unless the key is revoked. Says whether it made them.
    pub async fn update(&self, change: &mut Change<'_>, id: &str, new: &KeyChanges) -> Result<bool> {
        let update = sqlx::query(
            "UPDATE api_keys SET scope = coalesce($2, scope), accounts = coalesce($3, accounts), \
             user_groups = coalesce($4, user_groups), role = coalesce($5, role), \
             expires_at = CASE WHEN $6 = 1 THEN $7 ELSE expires_at END WHERE id = $1 AND revoked_at IS NULL",
        )
        .bind(id)
        .bind(new.scope.as_ref().map(serde_json::to_string).transpose()?)
        .bind(new.accounts.as_ref().map(serde_json::to_string).transpose()?)
        .bind(new.groups.as_ref().map(serde_json::to_string).transpose()?)
        .bind(new.role.map(Role::as_str))
        .bind(i64::from(new.expires_at.is_some()))
        .bind(new.expires_at.flatten().map(Timestamp::as_millisecond));
        Ok(update.execute(change.connection()).await?.rows_affected() == 1)
    }

    pub async fn revoke(&self, change: &mut Change<'_>, id: &str) -> Result<()> {
        let revoke = sqlx::query("UPDATE api_keys SET revoked_at = coalesce(revoked_at, $2) WHERE id = $1");
        revoke.bind(id).bind(now()).execute(change.connection()).await?;
        Ok(())
    }

    /// One tenant's keys, or with none every key, oldest first.
    pub async fn list(&self, tenant: Option<&TenantId>) -> Result<Vec<ApiKey>> {
        let select = sqlx::query(select_keys!("WHERE $1 = '' OR tenant_id = $1 ORDER BY api_keys.created_at"));
        let rows = select.bind(tenant.map_or("", |id| id)).fetch_all(&self.0.pool).await?;
        rows.iter().map(ApiKey::from_row).collect()
    }

    /// Up to `limit` of one user's keys in a tenant: those that are not revoked and then the others, each newest first.
    pub async fn of_user(&self, tenant: &TenantId, user: &UserId, limit: u32) -> Result<Vec<ApiKey>> {
        let select = sqlx::query(select_keys!(
            "WHERE tenant_id = $1 AND user_id = $2 ORDER BY revoked_at IS NOT NULL, api_keys.created_at DESC LIMIT $3"
        ));
        let rows = select.bind(&**tenant).bind(&**user).bind(i64::from(limit)).fetch_all(&self.0.pool).await?;
        rows.iter().map(ApiKey::from_row).collect()
    }

    /// The record of the key with this id, as it is at this moment.
    pub async fn by_id(&self, id: &str) -> Result<Option<ApiKey>> {
        let row = sqlx::query(select_keys!("WHERE api_keys.id = $1")).bind(id).fetch_optional(&self.0.pool).await?;
        row.as_ref().map(ApiKey::from_row).transpose()
    }

    /// The record of a key that was looked up before, without asking the database.
    pub fn remembered(&self, key: &str) -> Option<Arc<ApiKey>> {
        self.0.revisions.read_cache().keys.get(&hash(key))
    }

    /// The key's record, whatever its state.
    pub async fn find(&self, key: &str) -> Result<Option<Arc<ApiKey>>> {
        if key.len() != KEY_LENGTH {
            return Ok(None);
        }
        self.0.revisions.ensure_reachable()?;
        let cache = self.0.revisions.read_cache();
        let row = sqlx::query(select_keys!("WHERE hash = $1")).bind(hash(key)).fetch_optional(&self.0.pool).await?;
        let found = row.as_ref().map(ApiKey::from_row).transpose()?.map(Arc::new);
        Ok(found.inspect(|found| cache.keep(|tables| tables.keys.insert(hash(key), found.clone()))))
    }
}

/// A key is 192 random bits, so a slow hash would add nothing.
fn hash(key: &str) -> Vec<u8> {
    digest(&SHA256, key.as_bytes()).as_ref().to_vec()
}
