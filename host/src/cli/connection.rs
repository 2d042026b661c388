use anyhow::{Result, ensure};
use clap::Subcommand;
use serde_json::{Value, json};

use super::Context;
use super::output::say;
use crate::catalog::Source;
use crate::config::Name;
use crate::store::{self, Actor, Store, Tenant};

/// List, test and remove what `connect` stored
#[derive(Subcommand)]
pub enum Connection {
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
    /// Remove a connection, and its login unless another shares it
    #[command(after_help = "Example:\n  mortise connection remove agency google --name globex")]
    Remove {
        tenant: Name,
        plugin: Name,
        /// The connection's name
        #[arg(long, default_value = "default")]
        name: Name,
    },
}

impl Connection {
    pub async fn run(self, context: &Context) -> Result<()> {
        let store = context.existing_store().await?;
        match self {
            Self::List { tenant } => {
                let (wanted, mut rows) = (context.tenant_id(tenant).await?, Vec::new());
                for tenant in
                    store.tenants().await?.iter().filter(|tenant| wanted.as_ref().is_none_or(|id| *id == tenant.id))
                {
                    let all = store.connections(&tenant.id).await?;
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
                let tenant = store.tenant(&tenant).await?;
                let connections = find(store, &tenant, &plugin, name.as_ref()).await?;
                let (host, mut broken) = (context.host(Source::Once).await?, 0);
                for connection in &connections {
                    let outcome = host.test_connection(tenant.clone(), connection.clone()).await;
                    broken += usize::from(outcome.is_err());
                    let verdict = outcome.map_or_else(|failure| format!("fails: {failure}"), |()| "works.".to_owned());
                    say(format!("The connection {} {verdict}", connection.name));
                }
                ensure!(broken == 0, "{broken} of {} failed", connections.len());
            }
            Self::Remove { tenant, plugin, name } => {
                for connection in find(store, &*store.tenant(&tenant).await?, &plugin, Some(&name)).await? {
                    store.remove_connection(&Actor::CommandLine, &connection).await?;
                }
                say("Removed.");
            }
        }
        Ok(())
    }
}

/// Of the connections that share a login, the first stands for it.
fn row(connection: &store::Connection, all: &[store::Connection]) -> Value {
    let first = all.iter().find(|other| other.login_id == connection.login_id);
    let mut row = json!(connection);
    row["loginOf"] = json!(first.filter(|first| first.id != connection.id).map(|first| &first.name));
    row
}

/// At least one.
async fn find(store: &Store, tenant: &Tenant, plugin: &Name, name: Option<&Name>) -> Result<Vec<store::Connection>> {
    let mut found = store.connections(&tenant.id).await?.to_vec();
    found.retain(|found| found.plugin == *plugin && name.is_none_or(|name| found.name == *name));
    let name = name.map(|name| format!(" {name}")).unwrap_or_default();
    ensure!(!found.is_empty(), "{} has no connection{name} to {plugin}. See: mortise connection list", tenant.name);
    Ok(found)
}
