//! What browser sign-ins keep: the OAuth clients that they are made as, and the steps that wait for a browser.
//! Both are encrypted, and shared by all replicas.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use model::{Name, TenantId, UserId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::database::Database;
use crate::{Change, now, tenants};

/// The most links and steps that wait for one user, or for a tenant's operators. One more ends the soonest to expire.
const MAX_PENDING: i64 = 32;

/// How the host names itself to a provider's token endpoint.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OAuthClient {
    pub id: String,
    /// None for a public client.
    pub secret: Option<String>,
    /// Whether the secret goes in a header, and not in the form.
    pub uses_basic: bool,
}

/// Where a client is kept. It is never offered to another `provider`.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClientKey {
    pub tenant: TenantId,
    pub plugin: Name,
    pub provider: String,
}

#[derive(Clone)]
pub struct SignIns(pub(crate) Arc<Database>);

impl SignIns {
    pub async fn client(&self, key: &ClientKey) -> Result<Option<OAuthClient>> {
        let select = "SELECT sealed FROM oauth_clients WHERE tenant_id = $1 AND plugin = $2 AND provider = $3";
        self.read_client(select, key).await
    }

    /// The same, and it is no longer kept afterwards.
    pub async fn take_client(&self, key: &ClientKey) -> Result<Option<OAuthClient>> {
        let delete =
            "DELETE FROM oauth_clients WHERE tenant_id = $1 AND plugin = $2 AND provider = $3 RETURNING sealed";
        self.read_client(delete, key).await
    }

    /// Keeps a client, in place of any under its key.
    pub async fn put_client(&self, change: &mut Change<'_>, key: &ClientKey, client: &OAuthClient) -> Result<()> {
        let upsert = "INSERT INTO oauth_clients (tenant_id, plugin, provider, sealed) VALUES ($1, $2, $3, $4) \
            ON CONFLICT (tenant_id, plugin, provider) DO UPDATE SET sealed = $4";
        let upsert = sqlx::query(upsert).bind(&*key.tenant).bind(&*key.plugin).bind(&key.provider);
        upsert.bind(self.seal(client, &serde_json::to_string(key)?)?).execute(change.connection()).await?;
        Ok(())
    }

    /// Removes all of a tenant's clients for a plugin, and gives their number.
    pub async fn remove_clients(&self, change: &mut Change<'_>, tenant: &TenantId, plugin: &Name) -> Result<u64> {
        let delete = sqlx::query("DELETE FROM oauth_clients WHERE tenant_id = $1 AND plugin = $2");
        Ok(delete.bind(&**tenant).bind(&**plugin).execute(change.connection()).await?.rows_affected())
    }

    /// Keeps a value for whoever knows `secret`, of which only a digest is stored.
    pub async fn put_pending(
        &self,
        (tenant, user): (&TenantId, Option<&UserId>),
        secret: &str,
        value: &impl Serialize,
        lifetime: Duration,
    ) -> Result<()> {
        let (id, user) = (self.0.keyring.digest(secret), crate::personal::user_column(user));
        let (sealed, mut write) = (self.seal(value, secret)?, self.0.pool.begin().await?);
        anyhow::ensure!(tenants::lock(&mut write, tenant).await?, "the tenant {tenant} was removed");
        sqlx::query("DELETE FROM pending_sign_ins WHERE expires_at <= $1").bind(now()).execute(&mut *write).await?;
        make_room(&mut write, tenant, user).await?;
        let upsert = "INSERT INTO pending_sign_ins (id, tenant_id, user_id, expires_at, sealed) \
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE SET expires_at = $4, sealed = $5";
        let upsert = sqlx::query(upsert).bind(id).bind(&**tenant).bind(user);
        upsert.bind(now() + lifetime.as_millis() as i64).bind(sealed).execute(&mut *write).await?;
        Ok(write.commit().await?)
    }

    /// The value under `secret`, unless it has expired.
    pub async fn pending<T: DeserializeOwned>(&self, secret: &str) -> Result<Option<T>> {
        self.read_pending("SELECT sealed FROM pending_sign_ins WHERE id = $1 AND expires_at > $2", secret).await
    }

    /// The same, for only the first who asks, on any replica.
    pub async fn take_pending<T: DeserializeOwned>(&self, secret: &str) -> Result<Option<T>> {
        let delete = "DELETE FROM pending_sign_ins WHERE id = $1 AND expires_at > $2 RETURNING sealed";
        self.read_pending(delete, secret).await
    }

    /// A name that is the same for the same text, and that nobody else can work out.
    pub fn unguessable_name(&self, text: &str) -> String {
        self.0.keyring.digest(&format!("sign-in {text}"))
    }

    async fn read_client(&self, statement: &'static str, key: &ClientKey) -> Result<Option<OAuthClient>> {
        let query = sqlx::query_scalar::<_, Vec<u8>>(statement).bind(&*key.tenant).bind(&*key.plugin);
        // All rows are fetched, since SQLite commits only once the statement has run to its end.
        let sealed = query.bind(&key.provider).fetch_all(&self.0.pool).await?.pop();
        sealed.map(|sealed| self.open(&sealed, &serde_json::to_string(key)?)).transpose()
    }

    async fn read_pending<T: DeserializeOwned>(&self, statement: &'static str, secret: &str) -> Result<Option<T>> {
        let query = sqlx::query_scalar::<_, Vec<u8>>(statement).bind(self.0.keyring.digest(secret)).bind(now());
        query.fetch_all(&self.0.pool).await?.pop().map(|sealed| self.open(&sealed, secret)).transpose()
    }

    fn seal(&self, value: &impl Serialize, context: &str) -> Result<Vec<u8>> {
        Ok(self.0.keyring.secrets.seal(&serde_json::to_vec(value)?, context.as_bytes()))
    }

    fn open<T: DeserializeOwned>(&self, sealed: &[u8], context: &str) -> Result<T> {
        let plain = self.0.keyring.secrets.open(sealed, context.as_bytes()).context("a stored sign-in is damaged")?;
        Ok(serde_json::from_slice(&plain)?)
    }
}

async fn make_room(write: &mut AnyConnection, tenant: &TenantId, user: &str) -> Result<()> {
    let trim = "DELETE FROM pending_sign_ins WHERE tenant_id = $1 AND user_id = $2 AND id NOT IN \
        (SELECT id FROM pending_sign_ins WHERE tenant_id = $1 AND user_id = $2 ORDER BY expires_at DESC LIMIT $3)";
    sqlx::query(trim).bind(&**tenant).bind(user).bind(MAX_PENDING - 1).execute(write).await?;
    Ok(())
}
