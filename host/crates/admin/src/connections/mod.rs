//! Stores, tests and removes tenants' connections.

mod browser;
mod draft;
mod provider;

use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;
use model::{Code, ConnectionSpec, Credential, Event, Failure, Name, Principal, Scope, Tenant, TenantId, UserId};
use runtime::{Client, Host, Request, Target};
use serde_json::{Map, Value, json};
use store::{Actor, Connection, Connections, Login, Store};
use tokio_util::sync::CancellationToken;

pub use self::browser::{Account, AccountChoice, BrowserSignIn};
pub use self::draft::Draft;
use self::draft::LoginChoice;
pub use self::provider::{
    Granted, LOOPBACK_REDIRECT, Provider, SignInOptions, Waiting, metadata_document, take_client, users_redirect_uri,
};
use crate::{AdminError, erase_removed};

/// What the operator has decided about a draft.
pub struct Saving {
    /// Whether the operator has said yes to the draft's [question](Draft::question).
    pub is_confirmed: bool,
    /// Whether to try each connection that would change, and store nothing unless all of them work.
    pub tests_first: bool,
    /// The secrets that are to stay in replies, since they are too short to blank.
    pub unblanked: Vec<String>,
}

/// What the test of a connection found.
pub enum Verdict {
    Works,
    Fails(Failure),
    /// Its plugin declares no test, which says nothing about the connection. This has the words for that.
    NotTried(String),
}

/// A connection's name with its user, if it is personal, as in "default of ada".
pub fn name_with_user(name: &str, user: Option<&str>) -> String {
    user.map_or_else(|| name.to_owned(), |user| format!("{name} of {user}"))
}

/// A tenant's or a user's connections to a plugin, or the one of this name. It fails if there is none.
pub async fn find(
    connections: &Connections,
    (tenant, user): (&Tenant, Option<&UserId>),
    plugin: &Name,
    name: Option<&Name>,
) -> Result<Vec<Connection>> {
    let mut found = connections.read_held(&tenant.id, user).await?.to_vec();
    found.retain(|found| found.plugin == *plugin && name.is_none_or(|name| found.name == *name));
    match found.is_empty() {
        true => {
            Err(AdminError::NoConnection { tenant: tenant.name.clone(), plugin: plugin.clone(), name: name.cloned() }
                .into())
        }
        false => Ok(found),
    }
}

/// Adds or replaces a connection with the fields that were `given`. If it fails, all stays as it was.
pub async fn save(host: &Host, by: &Actor, draft: &Draft, given: &Map<String, Value>, saving: &Saving) -> Result<()> {
    let (values, connections) = (draft.values(given)?, &host.store.connections);
    let mut login = draft.login(&values, &saving.unblanked)?;
    if let (LoginChoice::New(login), true) = (&mut login, draft.is_to_database()) {
        databases::accept_login(&host.home, login, by).await?;
    }
    if let Some(question) = draft.question(given)?.filter(|_| !saving.is_confirmed) {
        return Err(AdminError::NotConfirmed(question).into());
    }
    let login_id = match &login {
        LoginChoice::Existing(id) => id.clone(),
        LoginChoice::New(login) => connections.add_login(&draft.tenant.id, login).await?,
    };
    let changed = draft.changed_connections(&values, &login_id, Timestamp::now());
    let stored = async {
        if saving.tests_first && draft.can_be_tried() {
            test_all(host, draft, &changed).await?;
        }
        commit(&host.store, by, draft, changed).await
    };
    let stored = stored.await;
    if let (Err(_), LoginChoice::New(login)) = (&stored, &login) {
        hand_back_rotated_tokens(connections, draft, login, &login_id).await?;
        connections.remove_unused_login(None, &login_id).await?;
    }
    stored
}

/// Runs the test that the connection's plugin declares. With `renews_token` it first gets a new access token.
pub async fn test(host: &Host, tenant: Arc<Tenant>, connection: Connection, renews_token: bool) -> Verdict {
    let principal = Principal::remote(tenant, Credential::None, Scope::everything());
    let request = Request::new(
        Target::ConnectionTest { connection: Box::new(connection), renews_token, lists_accounts: false },
        Map::new(),
    );
    match host.call(principal, Client::default(), request, &CancellationToken::new()).await {
        Ok(_) => Verdict::Works,
        Err(failure) if failure.code == Code::NoTest => {
            Verdict::NotTried(format!("{failure} Call one of its tools instead."))
        }
        Err(failure) => Verdict::Fails(failure),
    }
}

/// The tenant's own connections, and then up to `most_personal` of its users'.
pub async fn all_of(connections: &Connections, tenant: &TenantId, most_personal: u32) -> Result<Vec<Connection>> {
    let mut all = connections.read_of_tenant(tenant).await?.to_vec();
    all.extend(connections.read_personal(tenant, most_personal).await?);
    Ok(all)
}

/// Those of `all` that must be made again, since their plugin sends secrets in another way or elsewhere than at
/// `connect`. `spec_of` says how a plugin sends them. One for which it gives nothing is left out.
pub async fn outdated<'a>(
    connections: &Connections,
    all: &[Connection],
    spec_of: impl Fn(&Name) -> Option<&'a ConnectionSpec>,
) -> Vec<Connection> {
    let mut outdated = Vec::new();
    for connection in all {
        // A login that cannot be read has another fault, which must not stop an upgrade.
        if let Some(spec) = spec_of(&connection.plugin)
            && let Ok(login) = connections.login(&connection.login_id).await
            && !login.serves(spec, &connection.settings)
        {
            outdated.push(connection.clone());
        }
    }
    outdated
}

/// Removes a connection with its cached reports, and its login unless another connection shares that.
pub async fn remove(store: &Store, by: &Actor, connection: &Connection) -> Result<()> {
    let mut change = store.begin_change(by).await?;
    store.reports.remove_of(&mut change, &connection.owner()).await?;
    // It is read again within the change, since it may have got another login meanwhile.
    let own = store.connections.read_in(&mut change, &connection.owner()).await?;
    let current = own.iter().find(|current| current.id == connection.id);
    let current = current.ok_or_else(|| AdminError::ChangedMeanwhile(format!("the connection {}", connection.name)))?;
    store.connections.remove(&mut change, &current.id).await?;
    store.connections.remove_unused_login(Some(&mut change), &current.login_id).await?;
    if let Some(user) = &current.user {
        store.connections.remove_user_unless_connected(&mut change, &current.tenant, user).await?;
    }
    let metadata = described(current);
    change.commit(Event::ConnectionRemoved, Some(&current.tenant), metadata).await?;
    erase_removed(store).await;
    Ok(())
}

/// A connection as an audit row names it.
pub(crate) fn described(Connection { plugin, name, user, .. }: &Connection) -> Value {
    let mut metadata = json!({ "plugin": plugin, "connection": name });
    user.iter().for_each(|user| metadata["user"] = json!(user));
    metadata
}

async fn test_all(host: &Host, draft: &Draft, changed: &[Connection]) -> Result<()> {
    for connection in changed {
        if let Verdict::Fails(failure) = test(host, draft.tenant.clone(), connection.clone(), false).await {
            let name = connection.name.clone();
            bail!(match name == draft.name {
                true => AdminError::ConnectionFails { name, failure },
                false => AdminError::SharerFails { name, failure },
            });
        }
    }
    Ok(())
}

/// `changed` has the draft's own connection first.
async fn commit(store: &Store, by: &Actor, draft: &Draft, mut changed: Vec<Connection>) -> Result<()> {
    let mut change = store.begin_change(by).await?;
    let present = store.connections.read_in(&mut change, &changed[0].owner()).await?;
    if !draft.is_current(&present) {
        return Err(AdminError::ChangedMeanwhile(format!(
            "the connection {}, or one that shares its login,",
            draft.name
        ))
        .into());
    }
    changed[0].is_default |= present.is_empty();
    for connection in &changed {
        if present.iter().any(|old| old.id == connection.id) {
            store.reports.remove_of(&mut change, &connection.owner()).await?;
        }
        store.connections.put(&mut change, connection).await?;
    }
    if let Some(old) = draft.replaced() {
        store.connections.remove_unused_login(Some(&mut change), &old.login_id).await?;
    }
    if let Some((key, client)) = &draft.client {
        store.sign_ins.put_client(&mut change, key, client).await?;
    }
    let mut metadata = described(&changed[0]);
    if !draft.further.is_empty() {
        metadata["further"] = draft.further.iter().map(|(name, _)| name.to_string()).collect();
    }
    change.commit(Event::ConnectionSaved, Some(&draft.tenant.id), metadata).await?;
    if draft.replaced().is_some() {
        erase_removed(store).await;
    }
    Ok(())
}

/// A test may have used up a refresh token that the new login had taken over from the old. The old login stays after
/// all, so it must get the token that the provider gave in exchange.
async fn hand_back_rotated_tokens(connections: &Connections, draft: &Draft, as_added: &Login, id: &str) -> Result<()> {
    let Some(replaced) = draft.replaced() else { return Ok(()) };
    let (tried, Ok(old)) = (connections.read_login(id).await?, connections.read_login(&replaced.login_id).await) else {
        return Ok(());
    };
    let mut mended = Login::clone(&old);
    for (name, value) in &mut mended.fields {
        if let Some(rotated) = tried.fields.get(name).filter(|_| as_added.fields.get(name) == Some(value)) {
            value.clone_from(rotated);
        }
    }
    if old.signed_in.is_some() && as_added.signed_in == old.signed_in && as_added.access_token == old.access_token {
        (mended.signed_in, mended.access_token) = (tried.signed_in.clone(), tried.access_token.clone());
    }
    if mended.fields == old.fields && mended.signed_in == old.signed_in {
        Ok(())
    } else {
        connections.update_login(&replaced.login_id, &Arc::new(mended)).await
    }
}
