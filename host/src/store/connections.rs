use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Actor, Store, new_id, now, time};
use crate::config::{Name, TenantId};
use crate::manifest::{AuthRule, Fields};

/// A tenant's account with what a plugin talks to. It holds no secret.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    pub id: String,
    pub tenant: TenantId,
    pub plugin: Name,
    pub name: Name,
    pub login_id: String,
    /// What the plugin may read.
    pub settings: Fields,
    /// Rises with each `connect`.
    pub version: i64,
    pub updated_at: Timestamp,
}

/// Credentials, and the manifest's rules for them as they stood at `connect`. Stored encrypted.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub rules: Vec<AuthRule>,
    pub fields: Fields,
    /// Which of the fields no guest may see.
    pub secret: Vec<String>,
    pub access_token: Option<AccessToken>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessToken {
    pub value: String,
    pub refresh_at: Timestamp,
}

pub struct NewConnection {
    pub tenant: TenantId,
    pub plugin: Name,
    pub name: Name,
    pub settings: Fields,
    pub login_id: String,
}

impl Store {
    /// Stores a login that no connection uses yet, and gives its id.
    pub async fn add_login(&self, tenant: &TenantId, login: &Login) -> Result<String> {
        let id = new_id();
        let insert = sqlx::query("INSERT INTO logins VALUES ($1, $2, $3)").bind(&id).bind(&**tenant);
        insert.bind(self.seal_login(&id, login)?).execute(&self.pool).await?;
        Ok(id)
    }

    /// Removes a login, unless a connection uses it.
    pub async fn discard_login(&self, id: &str) -> Result<()> {
        let delete = sqlx::query("DELETE FROM logins WHERE id = $1 AND id NOT IN (SELECT login_id FROM connections)");
        delete.bind(id).execute(&self.pool).await?;
        Ok(())
    }

    /// Adds or replaces a connection. With `move_sharers`, those that shared its old login move to the new one.
    pub async fn connect(&self, by: &Actor, new: NewConnection, move_sharers: bool) -> Result<()> {
        let mut change = self.begin_change().await?;
        let old =
            sqlx::query_scalar("SELECT login_id FROM connections WHERE tenant_id = $1 AND plugin = $2 AND name = $3");
        let old: Option<String> =
            old.bind(&*new.tenant).bind(&*new.plugin).bind(&*new.name).fetch_optional(&mut *change).await?;
        if move_sharers {
            let update = sqlx::query("UPDATE connections SET login_id = $1, version = version + 1 WHERE login_id = $2");
            update.bind(&new.login_id).bind(&old).execute(&mut *change).await?;
        }
        sqlx::query(
            "INSERT INTO connections VALUES ($1, $2, $3, $4, $5, $6, 1, $7) ON CONFLICT (tenant_id, plugin, name) \
             DO UPDATE SET login_id = $5, settings = $6, version = connections.version + 1, updated_at = $7",
        )
        .bind(new_id())
        .bind(&*new.tenant)
        .bind(&*new.plugin)
        .bind(&*new.name)
        .bind(&new.login_id)
        .bind(serde_json::to_string(&new.settings)?)
        .bind(now())
        .execute(&mut *change)
        .await?;
        self.commit_change(change).await?;
        if let Some(old) = old {
            self.discard_login(&old).await?;
        }
        let metadata = json!({ "plugin": new.plugin, "connection": new.name });
        self.record_change(by, "connection.saved", Some(&new.tenant), metadata).await
    }

    pub async fn remove_connection(&self, by: &Actor, connection: &Connection) -> Result<()> {
        let mut change = self.begin_change().await?;
        sqlx::query("DELETE FROM connections WHERE id = $1").bind(&connection.id).execute(&mut *change).await?;
        self.commit_change(change).await?;
        self.discard_login(&connection.login_id).await?;
        let metadata = json!({ "plugin": connection.plugin, "connection": connection.name });
        self.record_change(by, "connection.removed", Some(&connection.tenant), metadata).await
    }

    /// A tenant's connections as of the last revision seen, by plugin and name.
    pub async fn connections(&self, tenant: &TenantId) -> Result<Arc<[Connection]>> {
        let remembered = self.memo.load().connections.get(tenant);
        match remembered {
            Some(connections) => Ok(connections),
            None => self.read_connections(tenant).await,
        }
    }

    /// As [`Store::connections`], from the database.
    pub async fn read_connections(&self, tenant: &TenantId) -> Result<Arc<[Connection]>> {
        let memo = self.memo.load_full();
        let select = sqlx::query("SELECT * FROM connections WHERE tenant_id = $1 ORDER BY plugin, name");
        let rows = select.bind(&**tenant).fetch_all(&self.pool).await?;
        let connections: Arc<[_]> = rows.iter().map(Connection::from_row).collect::<Result<_>>()?;
        memo.connections.insert(tenant.clone(), connections.clone());
        Ok(connections)
    }

    /// May lack a token that another process has just saved.
    pub async fn login(&self, id: &str) -> Result<Arc<Login>> {
        let remembered = self.memo.load().logins.get(id);
        match remembered {
            Some(login) => Ok(login),
            None => self.read_login(id).await,
        }
    }

    pub async fn read_login(&self, id: &str) -> Result<Arc<Login>> {
        let memo = self.memo.load_full();
        let select = sqlx::query_scalar("SELECT sealed FROM logins WHERE id = $1").bind(id);
        let sealed: Vec<u8> = select.fetch_optional(&self.pool).await?.context("the connection has just changed")?;
        let plain = self.keyring.secrets.open(&sealed, id.as_bytes()).context("a stored login is damaged")?;
        let login = Arc::new(serde_json::from_slice::<Login>(&plain)?);
        memo.logins.insert(id.to_owned(), login.clone());
        Ok(login)
    }

    /// Saves new tokens.
    pub async fn update_login(&self, id: &str, login: Login) -> Result<Arc<Login>> {
        let update =
            sqlx::query("UPDATE logins SET sealed = $2 WHERE id = $1").bind(id).bind(self.seal_login(id, &login)?);
        ensure!(update.execute(&self.pool).await?.rows_affected() == 1, "the connection has just changed");
        let login = Arc::new(login);
        self.memo.load().logins.insert(id.to_owned(), login.clone());
        Ok(login)
    }

    fn seal_login(&self, id: &str, login: &Login) -> Result<Vec<u8>> {
        Ok(self.keyring.secrets.seal(&serde_json::to_vec(login)?, id.as_bytes()))
    }
}

impl Connection {
    fn from_row(row: &AnyRow) -> Result<Self> {
        let text = |column| row.try_get::<String, _>(column);
        Ok(Self {
            id: text("id")?,
            tenant: text("tenant_id")?.parse()?,
            plugin: text("plugin")?.parse()?,
            name: text("name")?.parse()?,
            login_id: text("login_id")?,
            settings: serde_json::from_str(&text("settings")?)?,
            version: row.try_get("version")?,
            updated_at: time(row.try_get("updated_at")?)?,
        })
    }
}
