mod add;
mod grant;
mod push;
mod remove;
mod show;

use std::path::Path;

use anyhow::{Context as _, Result};
use clap::Subcommand;

use super::{Context, author};
use crate::catalog::{Catalog, Source, Status};
use crate::config::Name;

/// Manage plugins and their grants
#[derive(Subcommand)]
pub enum Plugin {
    New(author::New),
    Build(author::Build),
    Check(author::Check),
    /// List the plugins, with the state of each
    #[command(after_help = "Example:\n  mortise plugin list")]
    List,
    Inspect(show::Inspect),
    Grant(grant::Grant),
    Revoke(grant::Revoke),
    Add(add::Add),
    Remove(remove::Remove),
    Push(push::Push),
}

impl Plugin {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::New(command) => command.run(),
            Self::Build(command) => command.run(context).await,
            Self::Check(command) => command.run(context).await,
            Self::List => show::list(context).await,
            Self::Inspect(command) => command.run(context).await,
            Self::Grant(command) => command.run(context).await,
            Self::Revoke(command) => command.run(context).await,
            Self::Add(command) => command.run(context).await,
            Self::Remove(command) => command.run(context).await,
            Self::Push(command) => command.run(context).await,
        }
    }
}

/// The plugins directory as a host that started now would see it.
async fn statuses(context: &Context, source: Source<'_>) -> Result<Vec<Status>> {
    context.store().await?;
    Ok(Catalog::open(context.home()?, source).await?.complete().await.statuses.clone())
}

/// What is no valid name is a file.
pub(super) async fn installed_or_file(context: &Context, plugin: &str) -> Result<Status> {
    if let Ok(name) = plugin.parse() {
        return installed(context, &name).await;
    }
    let file = Path::new(plugin);
    let found = statuses(context, Source::With(file)).await?.into_iter().find(|status| status.file == file);
    found.with_context(|| format!("cannot read {}", file.display()))
}

async fn installed(context: &Context, name: &Name) -> Result<Status> {
    let status = statuses(context, Source::Once).await?.into_iter().find(|status| status.name == **name);
    let plugins = context.home()?.plugins.display();
    status.with_context(|| format!("there is no {name}.wasm in {plugins}. See: mortise plugin list"))
}
