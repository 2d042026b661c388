//! `mortise connection`.

use std::collections::HashSet;

use admin::connections::{self, Draft, Verdict};
use anyhow::{Context as _, Result, bail, ensure};
use clap::Subcommand;
use model::{Name, UserId};
use runtime::catalog::Source;
use runtime::implicit_connection;
use runtime::links::ConnectionPlace;
use serde_json::{Value, json};
use store::{Actor, Connection};

use super::ask::has_terminal;
use super::browser::{ask_client, piped_fields};
use super::context::{Context, unless_stopped};
use super::output::say;

/// List, test and remove what `connect` stored
#[derive(Subcommand)]
pub enum ConnectionCommand {
    /// List connections, without their secrets
    #[command(after_help = "Example:\n  mortise connection list acme")]
    List { tenant: Option<Name> },
    /// Try a tenant's connections against their platform
    #[command(after_help = "Example:\n  mortise connection test acme google")]
    Test {
        tenant: Name,
        plugin: Name,
        /// Only the connection of this name
        #[arg(long)]
        name: Option<Name>,
        /// This user's personal connections, in place of the tenant's
        #[arg(long)]
        user: Option<UserId>,
    },
    /// Remove a connection with its cached reports, and its login unless another shares it
    #[command(after_help = "Example:\n  mortise connection remove agency google --name globex")]
    Remove {
        tenant: Name,
        plugin: Name,
        /// The connection's name
        #[arg(long, default_value = "default")]
        name: Name,
        /// This user's personal connection, in place of the tenant's
        #[arg(long)]
        user: Option<UserId>,
    },
    /// Store the OAuth client for a tenant's sign-ins to a plugin: asks for it, or reads it as piped JSON
    #[command(after_help = "Example:\n  mortise connection client acme git < client.json")]
    Client {
        tenant: Name,
        plugin: Name,
        /// Forget the client. Connections that were made with it keep working
        #[arg(long)]
        remove: bool,
    },
}

impl ConnectionCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let store = context.existing_store().await?;
        match self {
            Self::List { tenant } => {
                let (wanted, mut rows) = (context.tenant_id(tenant).await?, Vec::new());
                for tenant in
                    store.tenants.all().await?.iter().filter(|tenant| wanted.as_ref().is_none_or(|id| *id == tenant.id))
                {
                    for own in connections::all_of(&store.connections, &tenant.id, u32::MAX)
                        .await?
                        .chunk_by(|a, b| a.user == b.user)
                    {
                        rows.extend(own.iter().map(|connection| row(connection, own)));
                    }
                }
                let mut columns = vec![
                    ("TENANT", "/tenant"),
                    ("PLUGIN", "/plugin"),
                    ("NAME", "/name"),
                    ("LOGIN OF", "/loginOf"),
                    ("SETTINGS", "/settings"),
                    ("UPDATED", "/updatedAt"),
                ];
                columns.extend(rows.iter().any(|row| row.get("user").is_some()).then_some(("USER", "/user")));
                context.print_rows(&columns, rows)?;
            }
            Self::Client { tenant, plugin, remove } => set_client(context, &tenant, plugin, remove).await?,
            Self::Test { tenant, plugin, name, user } => {
                unless_stopped(test(context, (&tenant, user.as_ref()), &plugin, name.as_ref())).await?
            }
            Self::Remove { tenant, plugin, name, user } => {
                let tenant = context.tenant(&tenant).await?;
                let removed = connections::find(&store.connections, (&tenant, user.as_ref()), &plugin, Some(&name))
                    .await?
                    .remove(0);
                connections::remove(store, &Actor::CommandLine, &removed).await?;
                say(match user {
                    Some(_) => {
                        "Removed, with its cached reports. A user's `kv` and `storage` go with their last connection."
                    }
                    None => {
                        "Removed, with its cached reports. Its audit rows, the plugin's `kv` values and earlier backups stay."
                    }
                });
                super::db::point_out_kept_copies(context.home()?);
                let left = store.connections.read(&removed.owner()).await?;
                if !left.is_empty() && implicit_connection(&left).is_none() {
                    say(format!(
                        "{} has no default connection to {plugin}, so calls must name an account.",
                        tenant.name
                    ));
                }
            }
        }
        Ok(())
    }
}

async fn set_client(context: &Context, tenant: &Name, plugin: Name, removes: bool) -> Result<()> {
    let (tenant, host) = (context.tenant(tenant).await?, context.host(Source::Once).await?);
    let (tenant, tenant_name, name) = (tenant.id.clone(), tenant.name.clone(), Connection::DEFAULT_NAME.parse()?);
    let (draft, loaded) = Draft::at(&host, &ConnectionPlace { tenant, tenant_name, user: None, plugin, name }).await?;
    ensure!(draft.has_sign_in(), "{} has no way to sign in with a browser", draft.plugin);
    let provider = draft.provider(&host, &loaded);
    if removes {
        return provider.set_client(&Actor::CommandLine, None).await.map(|()| say("Removed the OAuth client."));
    }
    let of_users = connections::users_redirect_uri(&host.home.settings, &draft.plugin).filter(|_| loaded.is_personal());
    let redirect_uri = of_users.as_ref().map_or(connections::LOOPBACK_REDIRECT, |uri| uri.as_str());
    let mut given = if has_terminal() { ask_client(redirect_uri)? } else { piped_fields()? };
    let client = connections::take_client(&mut given)?.filter(|_| given.is_empty());
    let client = client.context("give just a client_id, and the client_secret if it has one")?;
    provider.set_client(&Actor::CommandLine, Some(&client)).await?;
    say(format!("Stored the OAuth client. The provider must know its redirect URI: {redirect_uri}"));
    Ok(())
}

async fn test(
    context: &Context,
    (tenant, user): (&Name, Option<&UserId>),
    plugin: &Name,
    name: Option<&Name>,
) -> Result<()> {
    let (tenant, host) = (context.tenant(tenant).await?, context.host(Source::Once).await?);
    let all = connections::find(&host.store.connections, (&tenant, user), plugin, name).await?;
    let (mut working_logins, mut broken) = (HashSet::new(), 0);
    for connection in &all {
        // One new token shows that a shared login works.
        let renews_token = !working_logins.contains(&connection.login_id);
        match connections::test(&host, tenant.clone(), connection.clone(), renews_token).await {
            Verdict::Works => {
                working_logins.insert(&connection.login_id);
                say(format!("The connection {} works.", connection.name));
            }
            Verdict::NotTried(cause) => bail!(cause),
            Verdict::Fails(failure) => {
                broken += 1;
                say(format!("The connection {} fails: {failure}", connection.name));
            }
        }
    }
    ensure!(broken == 0, "{broken} of {} failed", all.len());
    Ok(())
}

/// Of the connections that share a login, the oldest stands for it, so that a new one changes no other row.
fn row(connection: &Connection, all: &[Connection]) -> Value {
    let oldest = all.iter().filter(|other| other.login_id == connection.login_id).min_by_key(|other| &other.id);
    let mut row = json!(connection);
    row["loginOf"] = json!(oldest.filter(|oldest| oldest.id != connection.id).map(|oldest| &oldest.name));
    row
}
