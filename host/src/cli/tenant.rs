use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::Context;
use super::output::say;
use crate::config::Name;
use crate::store::Actor;

/// Manage tenants: each has its own keys, connections, cache and workspace
#[derive(Subcommand)]
pub enum Tenant {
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
    Remove { name: Name },
}

impl Tenant {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (store, by) = (context.store().await?, &Actor::CommandLine);
        let real = |workspace: Option<PathBuf>| workspace.map(|folder| context.home()?.mountable(&folder)).transpose();
        match self {
            Self::Add { name, workspace } => {
                store.add_tenant(by, &name, real(workspace)?.as_deref()).await?;
                say(format!("Added {name}. Give it a key: mortise key create {name}"));
            }
            Self::Set { name, workspace, .. } => {
                store.set_workspace(by, &store.tenant(&name).await?.id, real(workspace)?.as_deref()).await?;
            }
            Self::List => {
                let rows = store.tenants().await?.iter().map(|tenant| json!(tenant)).collect();
                context.print_rows(
                    &[("NAME", "/name"), ("ID", "/id"), ("WORKSPACE", "/workspace"), ("CREATED", "/createdAt")],
                    rows,
                )?;
            }
            Self::Remove { name } => {
                store.remove_tenant(by, &store.tenant(&name).await?.id).await?;
                say(format!("Removed {name}, with its keys, connections and cache."));
            }
        }
        Ok(())
    }
}
