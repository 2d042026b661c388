//! `mortise stdio`.

use admin::setup::DEFAULT_TENANT;
use model::{Name, Principal, ResultBudget, Scope, User, UserId};
use runtime::catalog::Source;
use server::mcp::serve_stdio;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Args;

use super::context::{Context, stop_signal};

/// Serve MCP on stdin and stdout, with no key
#[derive(Args)]
#[command(after_help = "Example:\n  mortise stdio --workspace ~/project --tools 'ts_*'")]
pub struct StdioCommand {
    #[command(flatten)]
    caller: LocalCaller,
    /// Offer only the tools, prompts and resources that match, and none that match a `!GLOB`; repeat it, or separate with commas
    #[arg(long, value_name = "GLOB", value_delimiter = ',', default_value = "*")]
    tools: Vec<String>,
    /// Offer only the connections whose names match
    #[arg(long, value_name = "GLOB", value_delimiter = ',', default_value = "*")]
    accounts: Vec<String>,
    /// List a tool that searches, and two that call what it finds, in place of all the tools
    #[arg(long)]
    search: bool,
}

/// Whom a command at this machine calls as.
#[derive(Args)]
pub struct LocalCaller {
    /// Call as this tenant [default: default]
    #[arg(long)]
    tenant: Option<Name>,
    /// Call as this user, with their personal connections
    #[arg(long)]
    user: Option<UserId>,
    /// The folder that tools may read [default: the named tenant's, or else the current folder]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// How much text the caller takes in one result, such as `32kB`, or 0 for any size [default: by the client's name]
    #[arg(long, value_name = "SIZE")]
    result_budget: Option<ResultBudget>,
}

impl StdioCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let caller = self.caller.resolve(context, Scope::typed(&self.tools)).await?;
        let caller = Principal { searches: self.search, accounts: Scope::of_accounts(&self.accounts).into(), ..caller };
        let host = context.host(Source::Watched).await?;
        tracing::info!("Plugins are in {}", host.home.plugins.display());
        let (catalog, scope) = (host.catalog.clone(), caller.scope.clone());
        if let Err(cause) =
            admin::keys::check_accounts(&Scope::of_accounts(&self.accounts), &host.store, &caller.tenant.id).await
        {
            tracing::warn!("In --accounts, {cause}");
        }
        // Only a warning, since a client would hide a refusal, and a plugin may still be dropped in.
        tokio::spawn(async move {
            if let Err(cause) = admin::keys::check_scope(&scope, &*catalog.complete().await) {
                tracing::warn!("In --tools, {cause}");
            }
        });
        serve_stdio(host, caller, stop_signal()?).await
    }
}

impl LocalCaller {
    pub async fn resolve(self, context: &Context, scope: Scope) -> Result<Principal> {
        let tenant = context.tenant(&self.tenant.clone().unwrap_or(DEFAULT_TENANT.parse()?)).await?;
        let workspace = self.workspace.or(self.tenant.and(tenant.workspace.clone())).unwrap_or_else(|| ".".into());
        let workspace = std::path::absolute(workspace).context("cannot find the workspace")?;
        let user = self.user.map(|id| User::from_id(&id, Vec::new()).into());
        Ok(Principal { user, result_budget: self.result_budget, ..Principal::local(tenant, scope, workspace) })
    }
}
