//! `mortise connection`.

use std::collections::HashSet;

use admin::connections;
use anyhow::{Result, ensure};
use clap::Subcommand;
use model::Name;
use runtime::catalog::Source;
use runtime::implicit_connection;
use serde_json::{Value, json};
use store::{Actor, Connection};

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
    },
    /// Remove a connection with its cached reports, and its login unless another shares it
    #[command(after_help = "Example:\n  mortise connection remove agency google --name globex")]
    Remove {
        tenant: Name,
        plugin: Name,
        /// The connection's name
        #[arg(long, default_value = "default")]
        name: Name,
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
                    let all = store.connections.of_tenant(&tenant.id).await?;
                    rows.extend(all.iter().map(|connection| row(connection, &all)));
                }
                let columns = [
                    ("TENANT", "/tenant"),
                    ("PLUGIN", "/plugin"),
                    ("NAME", "/name"),
                    ("LOGIN OF", "/loginOf"),
                    ("SETTINGS", "/settings"),
                    ("UPDATED", "/updatedAt"),
                ];
                context.print_rows(&columns, rows)?;
            }
            Self::Test { tenant, plugin, name } => {
                unless_stopped(test(context, &tenant, &plugin, name.as_ref())).await?
            }
            Self::Remove { tenant, plugin, name } => {
                let tenant = context.tenant(&tenant).await?;
                let removed = connections::find(&store.connections, &tenant, &plugin, Some(&name)).await?.remove(0);
                connections::remove(store, &Actor::CommandLine, &removed).await?;
                say(
                    "Removed, with its cached reports. Its audit rows, the plugin's `kv` values and earlier backups stay.",
                );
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

async fn test(context: &Context, tenant: &Name, plugin: &Name, name: Option<&Name>) -> Result<()> {
    let (tenant, host) = (context.tenant(tenant).await?, context.host(Source::Once).await?);
    let all = connections::find(&host.store.connections, &tenant, plugin, name).await?;
    let (mut working_logins, mut broken) = (HashSet::new(), 0);
    for connection in &all {
        // One new token shows that a shared login works.
        let renews_token = !working_logins.contains(&connection.login_id);
        match connections::test(&host, tenant.clone(), connection.clone(), renews_token).await {
            Ok(()) => {
                working_logins.insert(&connection.login_id);
                say(format!("The connection {} works.", connection.name));
            }
            Err(failure) => {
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
