//! `mortise upstream refresh`.

use anyhow::{Context as _, Result};
use clap::Args;
use model::Name;
use runtime::catalog::Source;
use serde_json::json;

use super::Common;
use super::approve::{Opened, as_json};
use crate::cli::Context;
use crate::cli::output::{print_json, say};

/// Show how a server's definitions have changed, and approve them
#[derive(Args)]
#[command(after_help = "Example:\n  mortise upstream refresh linear")]
pub struct RefreshCommand {
    name: Name,
    #[command(flatten)]
    common: Common,
    /// Which of the tenant's connections to use, if it has several
    #[arg(long, value_name = "NAME")]
    connection: Option<Name>,
}

impl RefreshCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        context.existing_store().await?;
        let (name, opened) = (&self.name, Opened::new(context, &self.common).await?);
        let status = admin::plugins::find(context.home()?, &*context.plugins(Source::Once).await?, name)?;
        let proposal = opened.upstreams().propose_refresh(&status, self.connection.as_ref()).await;
        let outcome = match proposal.with_context(|| format!("cannot refresh {name}"))? {
            Some(proposal) => {
                opened.approve(&proposal, Vec::new(), &format!("Approve these changes to {name}?")).await?;
                say(format!("\nApproved the changes to {name}. A host that is running serves them in a moment."));
                as_json(&proposal)
            }
            None => {
                say(format!("{name} lists what was approved, so nothing was changed."));
                json!({ "name": name, "changes": [] })
            }
        };
        if context.as_json { print_json(&outcome) } else { Ok(()) }
    }
}
