//! `mortise plugin`.

mod add;
mod grant;
mod push;
mod remove;
mod rollback;
mod show;

use model::Name;
use runtime::catalog::{Snapshot, Source, Status};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::Subcommand;

pub(super) use self::add::parse_pair;
pub(super) use self::show::complaints;
use super::{Context, author};

/// Manage plugins and their grants
#[derive(Subcommand)]
pub enum PluginCommand {
    New(author::NewCommand),
    Dev(author::DevCommand),
    Build(author::BuildCommand),
    Check(author::CheckCommand),
    UpgradeSdk(author::UpgradeSdkCommand),
    /// List the plugins, with the state of each
    #[command(after_help = "Example:\n  mortise plugin list")]
    List,
    Inspect(show::InspectCommand),
    Grant(grant::GrantCommand),
    Revoke(grant::RevokeCommand),
    Add(Box<add::AddCommand>),
    Rollback(rollback::RollbackCommand),
    Remove(remove::RemoveCommand),
    Push(push::PushCommand),
}

impl PluginCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::New(command) => command.run(),
            Self::Dev(command) => command.run().await,
            Self::Build(command) => command.run(context).await,
            Self::Check(command) => command.run(context).await,
            Self::UpgradeSdk(command) => command.run(),
            Self::List => show::list(context).await,
            Self::Inspect(command) => command.run(context).await,
            Self::Grant(command) => command.run(context).await,
            Self::Revoke(command) => command.run(context).await,
            Self::Add(command) => command.run(context).await,
            Self::Rollback(command) => command.run(context).await,
            Self::Remove(command) => command.run(context).await,
            Self::Push(command) => command.run(context).await,
        }
    }
}

/// The plugins of a home that is made first if there is none.
async fn snapshot(context: &Context, source: Source<'_>) -> Result<Arc<Snapshot>> {
    context.store().await?;
    context.plugins(source).await
}

/// An argument that is no valid name is taken for a file's path.
pub(super) async fn installed_or_file(context: &Context, plugin: &str) -> Result<Status> {
    if let Ok(name) = plugin.parse() {
        return installed(context, &name).await;
    }
    let file = Path::new(plugin);
    let found =
        snapshot(context, Source::With(file)).await?.statuses.iter().find(|status| status.file == file).cloned();
    found.with_context(|| format!("cannot read {}", file.display()))
}

async fn installed(context: &Context, name: &Name) -> Result<Status> {
    admin::plugins::find(context.home()?, &*snapshot(context, Source::Once).await?, name)
}
