//! `mortise cache`.

use anyhow::Result;
use clap::Subcommand;
use model::Name;
use store::Actor;

use super::Context;
use super::output::say;

/// Manage cached reports
#[derive(Subcommand)]
pub enum CacheCommand {
    /// Forget cached reports, on running hosts too
    #[command(after_help = "Example:\n  mortise cache clear --tenant acme")]
    Clear {
        /// Only this tenant's
        #[arg(long)]
        tenant: Option<Name>,
    },
}

impl CacheCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (Self::Clear { tenant }, store) = (self, context.existing_store().await?);
        let removed =
            admin::cache::clear(store, &Actor::CommandLine, context.tenant_id(tenant).await?.as_ref()).await?;
        say(format!("Reports removed: {removed}. The audit rows of their calls and earlier backups stay."));
        Ok(())
    }
}
