//! Tenants' connections, and the encrypted logins that they use. Several connections can share one login.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use model::{Attach, AuthRule, ConnectionSpec, Fields, Name, Owner, TenantId, UserId};
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::database::Database;
use crate::personal::user_column;
use crate::{Change, OAuthClient, new_id, time};

macro_rules! select_connections {
    ($rest:literal) => {
        concat!(
            "SELECT id, tenant_id, user_id, plugin, name, login_id, settings, version, updated_at, connection_id ",
            "FROM connections LEFT JOIN default_connections ON connection_id = id WHERE tenant_id = $1 ",
            $rest
        )
    };
}

/// A tenant's account with what a plugin talks to. It holds no secret.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    pub id: String,
    pub tenant: TenantId,
    /// The one user whom it serves, if it is personal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<UserId>,
    pub plugin: Name,
    pub name: Name,
    pub login_id: String,
    /// What the plugin may read.
    pub settings: Fields,
    /// Rises with each `connect`.
    pub version: i64,
    pub updated_at: Timestamp,
    /// Whether it is the one that calls may use without naming it.
    pub is_default: bool,
}

/// Credentials, and the manifest's rules for them as they stood at `connect`. Stored encrypted.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Login {
    pub rules: Vec<AuthRule>,
    pub fields: Fields,
    /// Which of the fields no plugin may see.
    pub secret: Vec<String>,
    /// Which of those the operator chose to leave in replies, since they are too short to blank.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unblanked: Vec<String>,
    pub access_token: Option<AccessToken>,
    /// Set if the fields were given as those of a database.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<DatabaseLogin>,
    /// Set if a field holds an access token that the host got through a browser.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed_in: Option<SignedIn>,
}

/// How the host got the access token in a field, and so how it gets the next.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignedIn {
    pub field: String,
    pub token_url: url::Url,
    pub client: OAuthClient,
    pub refresh_token: Option<String>,
    /// The MCP server that named the token endpoint. None if a manifest did.
    pub resource: Option<String>,
    /// What was asked for.
    pub scope: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseLogin {
    /// Whether the operator named a server that is not public. Any other is held to the address rules for HTTP.
    pub may_be_private: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessToken {
    pub value: String,
    pub refresh_at: Timestamp,
}

#[derive(Clone)]
pub struct Connections(pub(crate) Arc<Database>);

impl Connections {
    /// All of a tenant's own connections as of the last revision seen, by plugin and name. None of them is personal.
    pub async fn of_tenant(&self, tenant: &TenantId) -> Result<Arc<[Connection]>> {
        self.held_within(tenant, None, Duration::MAX).await
    }

    /// The same, as they are at this moment.
    pub async fn read_of_tenant(&self, tenant: &TenantId) -> Result<Arc<[Connection]>> {
        self.read_held(tenant, None).await
    }

    /// One user's connections, or with none the tenant's own, as of the last revision seen and no longer ago than `age`.
    pub async fn held_within(
        &self,
        tenant: &TenantId,
        user: Option<&UserId>,
        age: Duration,
    ) -> Result<Arc<[Connection]>> {
        match self.0.revisions.read_cache().connections.get(&(tenant.clone(), user.cloned())) {
            Some((read_at, connections)) if read_at.elapsed() < age => Ok(connections),
            _ => self.read_held(tenant, user).await,
        }
    }

    /// The same, as they are at this moment.
    pub async fn read_held(&self, tenant: &TenantId, user: Option<&UserId>) -> Result<Arc<[Connection]>> {
        let (cache, read_at) = (self.0.revisions.read_cache(), Instant::now());
        let connections: Arc<[_]> = select(&mut *self.0.pool.acquire().await?, tenant, user).await?.into();
        cache.keep(|tables| tables.connections.insert((tenant.clone(), user.cloned()), (read_at, connections.clone())));
        Ok(connections)
    }

    /// The first `most` of all the tenant's personal connections, by user, plugin and name.
    pub async fn read_personal(&self, tenant: &TenantId, most: u32) -> Result<Vec<Connection>> {
        let select = sqlx::query(select_connections!("AND user_id <> '' ORDER BY user_id, plugin, name LIMIT $2"));
        let rows = select.bind(&**tenant).bind(i64::from(most)).fetch_all(&self.0.pool).await?;
        rows.iter().map(Connection::from_row).collect()
    }

    /// One of the tenant's connections, personal or not, as it is at this moment.
    pub async fn by_id(&self, tenant: &TenantId, id: &str) -> Result<Option<Connection>> {
        let select = sqlx::query(select_connections!("AND id = $2")).bind(&**tenant).bind(id);
        select.fetch_optional(&self.0.pool).await?.as_ref().map(Connection::from_row).transpose()
    }

    /// One owner's connections to its plugin, as of the last revision seen.
    pub async fn of(&self, owner: &Owner) -> Result<Vec<Connection>> {
        Ok(to_plugin(&self.held_within(&owner.tenant, owner.user.as_ref(), Duration::MAX).await?, owner))
    }

    /// The same, as they are at this moment.
    pub async fn read(&self, owner: &Owner) -> Result<Vec<Connection>> {
        Ok(to_plugin(&self.read_held(&owner.tenant, owner.user.as_ref()).await?, owner))
    }

    /// The same, within a change, during which no other can alter them.
    pub async fn read_in(&self, change: &mut Change<'_>, owner: &Owner) -> Result<Vec<Connection>> {
        Ok(to_plugin(&select(change.connection(), &owner.tenant, owner.user.as_ref()).await?, owner))
    }

    /// The tenants that have a connection to this plugin.
    pub async fn tenants_of(&self, plugin: &Name) -> Result<Vec<Name>> {
        let select =
            "SELECT name FROM tenants WHERE id IN (SELECT tenant_id FROM connections WHERE plugin = $1) ORDER BY 1";
        let names: Vec<String> = sqlx::query_scalar(select).bind(&**plugin).fetch_all(&self.0.pool).await?;
        names.into_iter().map(Name::try_from).collect()
    }

    /// Adds a connection, or replaces the one with its id.
    pub async fn put(&self, change: &mut Change<'_>, connection: &Connection) -> Result<()> {
        let Connection { id, tenant, user, plugin, name, login_id, settings, version, updated_at, is_default } =
            connection;
        sqlx::query(
            "INSERT INTO connections (id, tenant_id, plugin, name, login_id, settings, version, updated_at, user_id) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) \
             ON CONFLICT (id) DO UPDATE SET login_id = $5, settings = $6, version = $7, updated_at = $8",
        )
        .bind(id)
        .bind(&**tenant)
        .bind(&**plugin)
        .bind(&**name)
        .bind(login_id)
        .bind(serde_json::to_string(settings)?)
        .bind(version)
        .bind(updated_at.as_millisecond())
        .bind(user_column(user.as_ref()))
        .execute(change.connection())
        .await?;
        if *is_default {
            let others = "DELETE FROM default_connections \
                WHERE connection_id IN (SELECT id FROM connections WHERE tenant_id = $1 AND plugin = $2 AND user_id = $3)";
            sqlx::query(others)
                .bind(&**tenant)
                .bind(&**plugin)
                .bind(user_column(user.as_ref()))
                .execute(change.connection())
                .await?;
            let insert = sqlx::query("INSERT INTO default_connections (connection_id) VALUES ($1)");
            insert.bind(id).execute(change.connection()).await?;
        }
        Ok(())
    }

    pub async fn remove(&self, change: &mut Change<'_>, id: &str) -> Result<()> {
        sqlx::query("DELETE FROM connections WHERE id = $1").bind(id).execute(change.connection()).await?;
        Ok(())
    }

    /// Stores a login that no connection uses yet, and gives its id.
    pub async fn add_login(&self, tenant: &TenantId, login: &Login) -> Result<String> {
        let id = new_id();
        let insert = sqlx::query("INSERT INTO logins (id, tenant_id, sealed) VALUES ($1, $2, $3)").bind(&id);
        insert.bind(&**tenant).bind(self.seal_login(&id, login)?).execute(&self.0.pool).await?;
        Ok(id)
    }

    /// Removes a login, unless a connection uses it.
    pub async fn remove_unused_login(&self, change: Option<&mut Change<'_>>, id: &str) -> Result<()> {
        let delete = sqlx::query(
            "DELETE FROM logins WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM connections WHERE login_id = $1)",
        );
        match change {
            Some(change) => delete.bind(id).execute(change.connection()).await?,
            None => delete.bind(id).execute(&self.0.pool).await?,
        };
        Ok(())
    }

    /// A login as this process last saw it. It may lack a token that another process has just saved.
    pub async fn login(&self, id: &str) -> Result<Arc<Login>> {
        match self.0.revisions.read_cache().logins.get(id) {
            Some((_, login)) => Ok(login),
            None => self.read_login(id).await,
        }
    }

    pub async fn read_login(&self, id: &str) -> Result<Arc<Login>> {
        let cache = self.0.revisions.read_cache();
        let select = sqlx::query_as("SELECT sealed, tenant_id FROM logins WHERE id = $1").bind(id);
        let (sealed, tenant): (Vec<u8>, String) =
            select.fetch_optional(&self.0.pool).await?.context("the connection has just changed")?;
        let plain = self.0.keyring.secrets.open(&sealed, id.as_bytes()).context("a stored login is damaged")?;
        let login = Arc::new(serde_json::from_slice::<Login>(&plain)?);
        let entry = (tenant.parse()?, login.clone());
        cache.keep(|tables| tables.logins.insert(id.to_owned(), entry));
        Ok(login)
    }

    /// Saves new tokens.
    pub async fn update_login(&self, id: &str, login: &Arc<Login>) -> Result<()> {
        let update = sqlx::query_scalar::<_, String>("UPDATE logins SET sealed = $2 WHERE id = $1 RETURNING tenant_id");
        // All rows are fetched, since SQLite commits only once the statement has run to its end.
        for tenant in update.bind(id).bind(self.seal_login(id, login)?).fetch_all(&self.0.pool).await? {
            self.0.revisions.read_cache().logins.insert(id.to_owned(), (tenant.parse()?, login.clone()));
        }
        Ok(())
    }

    fn seal_login(&self, id: &str, login: &Login) -> Result<Vec<u8>> {
        Ok(self.0.keyring.secrets.seal(&serde_json::to_vec(login)?, id.as_bytes()))
    }
}

pub(crate) async fn select(
    from: &mut AnyConnection,
    tenant: &TenantId,
    user: Option<&UserId>,
) -> Result<Vec<Connection>> {
    let select = sqlx::query(select_connections!("AND user_id = $2 ORDER BY plugin, name"));
    select.bind(&**tenant).bind(user_column(user)).fetch_all(from).await?.iter().map(Connection::from_row).collect()
}

fn to_plugin(all: &[Connection], Owner { tenant, plugin, connection: _, user }: &Owner) -> Vec<Connection> {
    all.iter().filter(|own| own.tenant == *tenant && own.user == *user && own.plugin == *plugin).cloned().collect()
}

impl Login {
    /// The sign-in whose access token the host can renew.
    pub fn renewable(&self) -> Option<&SignedIn> {
        self.signed_in.as_ref().filter(|signed_in| signed_in.refresh_token.is_some())
    }

    /// A rule that names a field which is not set is skipped.
    pub fn has_fields_of(&self, rule: &AuthRule) -> bool {
        rule.attach.fields().iter().all(|name| self.fields.contains_key(*name))
    }

    /// Whether a plugin that now describes its connections as `spec` does may use this login. It may if it sends
    /// nothing in another way, or to another place, than it did at `connect`. `settings` are the connection's own.
    pub fn serves(&self, spec: &ConnectionSpec, settings: &Fields) -> bool {
        let is_left_out = |name: &&String| {
            let is_optional = spec.fields.iter().any(|field| field.name == **name && field.optional);
            is_optional && !self.fields.contains_key(*name) && !settings.contains_key(*name)
        };
        let was_agreed = |rule: &AuthRule| {
            let agreed = || self.rules.iter().filter(|old| old.attach == rule.attach).flat_map(|old| &old.origins);
            match rule.attach {
                Attach::Command { .. } => self.rules.iter().any(|old| old.attach == rule.attach),
                _ => rule.origins.iter().all(|origin| agreed().any(|old| old.covers(origin))),
            }
        };
        (self.database.is_some() || !spec.is_to_database())
            && spec.auth.iter().all(|rule| was_agreed(rule) || rule.attach.fields().iter().any(is_left_out))
    }
}

impl Connection {
    /// The name of a connection that is given none.
    pub const DEFAULT_NAME: &str = "default";

    pub fn owner(&self) -> Owner {
        Owner {
            tenant: self.tenant.clone(),
            plugin: self.plugin.clone(),
            connection: Some(self.id.clone()),
            user: self.user.clone(),
        }
    }

    fn from_row(row: &AnyRow) -> Result<Self> {
        let text = |column| row.try_get::<String, _>(column);
        Ok(Self {
            id: text("id")?,
            tenant: text("tenant_id")?.parse()?,
            user: Some(text("user_id")?).filter(|user| !user.is_empty()).map(UserId::try_from).transpose()?,
            plugin: text("plugin")?.parse()?,
            name: text("name")?.parse()?,
            login_id: text("login_id")?,
            settings: serde_json::from_str(&text("settings")?)?,
            version: row.try_get("version")?,
            updated_at: time(row.try_get("updated_at")?)?,
            is_default: row.try_get::<Option<String>, _>("connection_id")?.is_some(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_login_serves_a_new_version_only_if_that_widens_nothing() {
        let rule = |origins: &[&str], header: &str, field: &str| json!({ "origins": origins, "type": "header", "name": header, "field": field });
        let agreed = rule(&["a.example", "*.b.example"], "x-key", "key");
        let login: Login =
            serde_json::from_value(json!({ "rules": [agreed], "fields": { "key": "k" }, "secret": ["key"] })).unwrap();
        let fields = json!([{ "name": "key" }, { "name": "needed" }, { "name": "extra", "optional": true }, { "name": "region", "optional": true }]);
        let cases: [(Value, bool); 9] = [
            (json!([agreed]), true),
            (json!([]), true),
            (json!([rule(&["eu.b.example"], "x-key", "key")]), true),
            (json!([rule(&["c.example"], "x-extra", "extra"), agreed]), true),
            (json!([rule(&["a.example", "c.example"], "x-key", "key")]), false),
            (json!([rule(&["*.example"], "x-key", "key")]), false),
            (json!([rule(&["a.example"], "x-other", "key")]), false),
            (json!([agreed, rule(&["a.example"], "x-needed", "needed")]), false),
            (json!([agreed, rule(&["a.example"], "x-region", "region")]), false),
        ];
        for (auth, serves) in cases {
            let spec = serde_json::from_value(json!({ "fields": fields, "auth": auth })).unwrap();
            assert_eq!(login.serves(&spec, &[("region".to_owned(), "eu".to_owned())].into()), serves, "{auth}");
        }
    }
}
