use anyhow::Result;
use clap::Subcommand;

use super::Context;
use super::output::say;
use crate::config::Name;
use crate::store::Actor;

/// Manage cached reports
#[derive(Subcommand)]
pub enum Cache {
    /// Forget cached reports, on running hosts too
    #[command(after_help = "Example:\n  mortise cache clear --tenant acme")]
    Clear {
        /// Only this tenant's
        #[arg(long)]
        tenant: Option<Name>,
    },
}

impl Cache {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (Self::Clear { tenant }, store) = (self, context.existing_store().await?);
        let removed = store.clear_cache(&Actor::CommandLine, context.tenant_id(tenant).await?.as_ref()).await?;
        say(format!("Reports removed: {removed}"));
        Ok(())
    }
}
