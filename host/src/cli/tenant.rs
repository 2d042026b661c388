//! `mortise tenant`.

use model::Name;
use std::path::PathBuf;
use store::Actor;

use admin::tenants;
use anyhow::{Result, ensure};
use clap::Subcommand;
use runtime::catalog::Source;
use serde_json::json;

use super::Context;
use super::ask::{confirm, has_terminal};
use super::output::say;

/// Manage tenants: each has its own keys, connections, cache and workspace
#[derive(Subcommand)]
pub enum TenantCommand {
    /// Add a tenant
    #[command(after_help = "Example:\n  mortise tenant add acme --workspace /srv/acme")]
    Add {
        name: Name,
        /// The folder that its tools may read
        #[arg(long, value_name = "DIR")]
        workspace: Option<PathBuf>,
    },
    /// Change a tenant's workspace
    #[command(after_help = "Example:\n  mortise tenant set acme --workspace /srv/acme")]
    Set {
        name: Name,
        /// The folder that its tools may read
        #[arg(long, value_name = "DIR", required_unless_present = "no_workspace")]
        workspace: Option<PathBuf>,
        /// Leave it with none
        #[arg(long, conflicts_with = "workspace")]
        no_workspace: bool,
    },
    /// List the tenants
    #[command(after_help = "Example:\n  mortise tenant list --json")]
    List,
    /// Remove a tenant with all that it has, apart from its audit rows
    #[command(after_help = "Example:\n  mortise tenant remove acme")]
    Remove {
        name: Name,
        /// Do not ask. Without a terminal it never does
        #[arg(long, short)]
        yes: bool,
    },
}

impl TenantCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (home, store, by) = (context.home()?, context.store().await?, &Actor::CommandLine);
        match self {
            Self::Add { name, workspace } => {
                tenants::add(home, store, by, &name, workspace.as_deref()).await?;
                say(format!("Added {name}. Give it a key: mortise key create {name}"));
            }
            Self::Set { name, workspace, .. } => {
                tenants::set_workspace(home, store, by, &context.tenant(&name).await?.id, workspace.as_deref()).await?;
            }
            Self::List => {
                let rows = store.tenants.all().await?.iter().map(|tenant| json!(tenant)).collect();
                context.print_rows(
                    &[("NAME", "/name"), ("ID", "/id"), ("WORKSPACE", "/workspace"), ("CREATED", "/createdAt")],
                    rows,
                )?;
            }
            Self::Remove { name, yes } => {
                let (id, plugins) = (context.tenant(&name).await?.id.clone(), context.plugins(Source::Once).await?);
                let question =
                    format!("Remove {name}, with its keys, connections and stored values? This cannot be undone.");
                ensure!(yes || !has_terminal() || confirm(&question)?, "nothing was removed");
                tenants::remove(context.home()?, store, by, &id).await?;
                say(format!("Removed {name}, with its keys, connections, `kv` values, storage and cached reports."));
                say(format!(
                    "Its audit rows stay, under the id {id}. So do earlier backups, and files that plugins wrote in granted folders."
                ));
                super::db::point_out_kept_copies(context.home()?);
                for folder in tenants::written_folders(&plugins, &id) {
                    say(format!("Its files are in {}", folder.display()));
                }
            }
        }
        Ok(())
    }
}
