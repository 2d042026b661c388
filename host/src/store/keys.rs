use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use serde_json::json;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::keyring::random;
use super::{Actor, Store, Tenant, now, time};
use crate::config::{Scope, TenantId};

/// `mk_`, 12 digits of id, `_`, and 48 digits of secret.
const KEY_LENGTH: usize = 64;

macro_rules! select_keys {
    ($rest:literal) => {
        concat!(
            "SELECT api_keys.*, name, workspace, tenants.created_at AS tenant_created_at ",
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
    pub scope: Scope,
    pub label: Option<String>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

pub struct NewKey {
    /// None for an admin key.
    pub tenant: Option<TenantId>,
    pub scope: Scope,
    pub label: Option<String>,
    pub expires_at: Option<Timestamp>,
}

impl ApiKey {
    pub const PREFIX: &str = "mk_";

    /// `active`, `revoked` or `expired`.
    pub fn state(&self) -> &'static str {
        match self {
            Self { revoked_at: Some(_), .. } => "revoked",
            Self { expires_at: Some(end), .. } if *end <= Timestamp::now() => "expired",
            _ => "active",
        }
    }

    fn from_row(row: &AnyRow) -> Result<Self> {
        let has_tenant = row.try_get::<Option<String>, _>("tenant_id")?.is_some();
        let optional_time = |column| row.try_get::<Option<i64>, _>(column)?.map(time).transpose();
        Ok(Self {
            id: row.try_get("id")?,
            tenant: has_tenant
                .then(|| Tenant::from_row(row, "tenant_id", "tenant_created_at"))
                .transpose()?
                .map(Arc::new),
            scope: serde_json::from_str(&row.try_get::<String, _>("scope")?)?,
            label: row.try_get("label")?,
            created_at: time(row.try_get("created_at")?)?,
            expires_at: optional_time("expires_at")?,
            revoked_at: optional_time("revoked_at")?,
        })
    }
}

impl Store {
    /// Gives the key's id and the key itself, of which only a hash is kept.
    pub async fn create_key(&self, by: &Actor, new: NewKey) -> Result<(String, String)> {
        let id = hex::encode(random::<6>());
        let key = format!("{}{id}_{}", ApiKey::PREFIX, hex::encode(random::<24>()));
        sqlx::query("INSERT INTO api_keys VALUES ($1, $2, $3, $4, $5, $6, $7, NULL)")
            .bind(&id)
            .bind(new.tenant.as_deref())
            .bind(hash(&key))
            .bind(serde_json::to_string(&new.scope)?)
            .bind(&new.label)
            .bind(now())
            .bind(new.expires_at.map(Timestamp::as_millisecond))
            .execute(&self.pool)
            .await?;
        let metadata =
            json!({ "key": id, "admin": new.tenant.is_none(), "tools": new.scope, "expiresAt": new.expires_at });
        self.record_change(by, "key.created", new.tenant.as_ref(), metadata).await?;
        Ok((id, key))
    }

    /// Takes a key's id, or the whole key.
    pub async fn revoke_key(&self, by: &Actor, id: &str) -> Result<()> {
        let id = id.trim().trim_start_matches(ApiKey::PREFIX).split('_').next().unwrap_or_default().to_lowercase();
        let mut change = self.begin_change().await?;
        let revoke = "UPDATE api_keys SET revoked_at = coalesce(revoked_at, $2) WHERE id = $1 RETURNING tenant_id";
        let tenant = sqlx::query_scalar(revoke).bind(&id).bind(now()).fetch_optional(&mut *change).await?;
        let tenant: Option<String> =
            tenant.with_context(|| format!("there is no key {id:?}. See: mortise key list"))?;
        self.commit_change(change).await?;
        let tenant = tenant.map(TenantId::try_from).transpose()?;
        self.record_change(by, "key.revoked", tenant.as_ref(), json!({ "key": id })).await
    }

    pub async fn keys(&self) -> Result<Vec<ApiKey>> {
        let rows = sqlx::query(select_keys!("ORDER BY api_keys.created_at")).fetch_all(&self.pool).await?;
        rows.iter().map(ApiKey::from_row).collect()
    }

    /// A key that was looked up before, without asking the database.
    pub fn remembered_key(&self, key: &str) -> Option<Arc<ApiKey>> {
        self.memo.load().keys.get(&hash(key))
    }

    /// The key's record, whatever its state.
    pub async fn find_key(&self, key: &str) -> Result<Option<Arc<ApiKey>>> {
        if key.len() != KEY_LENGTH {
            return Ok(None);
        }
        self.ensure_reachable()?;
        let memo = self.memo.load_full();
        let row = sqlx::query(select_keys!("WHERE hash = $1")).bind(hash(key)).fetch_optional(&self.pool).await?;
        let found = row.as_ref().map(ApiKey::from_row).transpose()?.map(Arc::new);
        Ok(found.inspect(|found| memo.keys.insert(hash(key), found.clone())))
    }
}

/// A key is 192 random bits, so a slow hash would add nothing.
fn hash(key: &str) -> Vec<u8> {
    digest(&SHA256, key.as_bytes()).as_ref().to_vec()
}
