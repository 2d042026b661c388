//! `mortise upstream`.

mod add;
mod approve;
mod import;
mod refresh;

use admin::setup::DEFAULT_TENANT;
use anyhow::Result;
use clap::{Args, Subcommand};
use model::Name;

use super::Context;

/// Serve other MCP servers as plugins
#[derive(Subcommand)]
pub enum UpstreamCommand {
    Add(Box<add::AddCommand>),
    Import(import::ImportCommand),
    Refresh(refresh::RefreshCommand),
}

#[derive(Args)]
struct Common {
    /// The tenant whose connection is used to read the definitions
    #[arg(long, default_value = DEFAULT_TENANT)]
    tenant: Name,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl UpstreamCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(command) => command.run(context).await,
            Self::Import(command) => command.run(context).await,
            Self::Refresh(command) => command.run(context).await,
        }
    }
}
