use anyhow::Result;
use clap::Args;

use super::installed;
use crate::cli::Context;
use crate::cli::output::say;
use crate::config::Name;
use crate::install::remove_plugin;
use crate::store::{Actor, Store};

/// Remove a plugin and its grant file
#[derive(Args)]
#[command(after_help = "Example:\n  mortise plugin remove weather")]
pub struct Remove {
    name: Name,
}

impl Remove {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (store, name) = (context.existing_store().await?, &self.name);
        remove_plugin(context.home()?, store, &Actor::CommandLine, &installed(context, name).await?).await?;
        say(format!("Removed {name}."));
        for tenant in connected_tenants(store, name).await? {
            say(format!("{tenant} is still connected to it. To end that: mortise connection remove {tenant} {name}"));
        }
        Ok(())
    }
}

/// Connections go by a plugin's name, so they outlast its file.
pub async fn connected_tenants(store: &Store, plugin: &Name) -> Result<Vec<Name>> {
    let mut connected = Vec::new();
    for tenant in store.tenants().await? {
        if store.connections(&tenant.id).await?.iter().any(|connection| connection.plugin == *plugin) {
            connected.push(tenant.name);
        }
    }
    Ok(connected)
}
