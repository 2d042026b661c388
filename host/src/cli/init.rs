//! `mortise init`.

use admin::setup::Preparation;
use anyhow::Result;
use clap::Args;

use super::Context;
use super::output::say;

/// Make the home, with the stock plugins and the tenant `default`
#[derive(Args)]
#[command(after_help = "Example:\n  mortise init --home /var/lib/mortise")]
pub struct InitCommand {}

impl InitCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        context.prepare(Preparation::Whole).await?;
        let home = context.home()?;
        say(format!("Home:    {}\nPlugins: {}", home.root.display(), home.plugins.display()));
        Ok(())
    }
}
