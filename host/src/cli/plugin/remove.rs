//! `mortise plugin remove`.

use anyhow::Result;
use clap::Args;
use model::Name;
use store::Actor;

use super::installed;
use crate::cli::Context;
use crate::cli::output::say;

/// Remove a plugin and its grant file
#[derive(Args)]
#[command(after_help = "Example:\n  mortise plugin remove weather")]
pub struct RemoveCommand {
    name: Name,
}

impl RemoveCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (store, name) = (context.existing_store().await?, &self.name);
        admin::plugins::remove(context.home()?, &store.audit, &Actor::CommandLine, &installed(context, name).await?)
            .await?;
        say(format!("Removed {name} and its grant. Its audit rows and `kv` values stay."));
        for tenant in store.connections.tenants_of(name).await? {
            say(format!("{tenant} is still connected to it. To end that: mortise connection remove {tenant} {name}"));
        }
        Ok(())
    }
}
