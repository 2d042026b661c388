use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use serde_json::json;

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
    /// Try a connection against its platform
    #[command(after_help = "Example:\n  mortise connection test acme google")]
    Test(Which),
    /// Remove a connection, and its login unless another shares it
    #[command(after_help = "Example:\n  mortise connection remove agency google --name globex")]
    Remove(Which),
}

#[derive(Args)]
pub struct Which {
    tenant: Name,
    plugin: Name,
    /// The connection's name
    #[arg(long, default_value = "default")]
    name: Name,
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
                    rows.extend(store.connections(&tenant.id).await?.iter().map(|connection| json!(connection)));
                }
                let columns = [
                    ("TENANT", "/tenant"),
                    ("PLUGIN", "/plugin"),
                    ("NAME", "/name"),
                    ("SETTINGS", "/settings"),
                    ("UPDATED", "/updatedAt"),
                ];
                context.print_rows(&columns, rows)?;
            }
            Self::Test(which) => {
                let (tenant, connection) = which.find(store).await?;
                context.host(Source::Once).await?.test_connection(tenant, connection).await?;
                say("The connection works.");
            }
            Self::Remove(which) => {
                store.remove_connection(&Actor::CommandLine, &which.find(store).await?.1).await?;
                say("Removed.");
            }
        }
        Ok(())
    }
}

impl Which {
    async fn find(&self, store: &Store) -> Result<(Arc<Tenant>, store::Connection)> {
        let Self { tenant, plugin, name } = self;
        let owner = store.tenant(tenant).await?;
        let found = store
            .connections(&owner.id)
            .await?
            .iter()
            .find(|found| found.plugin == *plugin && found.name == *name)
            .cloned();
        Ok((
            owner,
            found.with_context(|| {
                format!("{tenant} has no connection {name} to {plugin}. See: mortise connection list")
            })?,
        ))
    }
}
