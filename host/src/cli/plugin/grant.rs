//! `plugin grant` and `plugin revoke`.

use anyhow::{Context as _, Result};
use clap::Args;
use serde_json::json;

use super::installed;
use crate::catalog::Status;
use crate::cli::Context;
use crate::cli::output::say;
use crate::config::{LimitOverrides, Name};
use crate::install::edit_grant;
use crate::manifest::{Access, AddressRange, Callers, CommandPattern, FolderGrant, GrantFile, Granted, OriginPattern};
use crate::store::Actor;

/// Let a plugin do all that it asks for, or only what the options name
#[derive(Args)]
#[command(after_help = "Examples:
  mortise plugin grant weather
  mortise plugin grant ts_checker --command 'make check'
  mortise plugin grant notes --folder drafts=/srv/drafts:write")]
pub struct Grant {
    name: Name,
    #[command(flatten)]
    permissions: Permissions,
    /// Mount a folder that the plugin asks for by name, read-only unless it ends in `:write`
    #[arg(long, value_name = "NAME=DIR", value_parser = parse_folder)]
    folder: Vec<(Name, FolderGrant)>,
    /// Let the grant hold for any later file of this name too
    #[arg(long)]
    no_pin: bool,
}

/// Take back all of a plugin's grant, or only what the options name
#[derive(Args)]
#[command(
    after_help = "Examples:\n  mortise plugin revoke weather\n  mortise plugin revoke weather --http api.example.com"
)]
pub struct Revoke {
    name: Name,
    #[command(flatten)]
    permissions: Permissions,
    /// A mounted folder
    #[arg(long, value_name = "NAME")]
    folder: Vec<Name>,
}

#[derive(Args)]
struct Permissions {
    /// Requests to an origin, such as https://api.example.com
    #[arg(long, value_name = "ORIGIN")]
    http: Vec<OriginPattern>,
    /// A private address or range that those origins may lead to
    #[arg(long)]
    address: Vec<AddressRange>,
    /// Datasets, such as 'ads/*'
    #[arg(long, value_name = "GLOB")]
    dataset: Vec<String>,
    /// The tenant's workspace: read or write
    #[arg(long, value_name = "ACCESS", value_parser = parse_access)]
    workspace: Option<Access>,
    /// An environment variable of the host's
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Commands, which run outside the sandbox, such as 'npm run * ...'
    #[arg(long, value_name = "PATTERN")]
    command: Vec<CommandPattern>,
    /// Those commands for callers over HTTP too
    #[arg(long)]
    remote_commands: bool,
    /// Asking the person at this machine
    #[arg(long)]
    approval: bool,
}

impl Grant {
    pub async fn run(self, context: &Context) -> Result<()> {
        let status = installed(context, &self.name).await?;
        let problem = status.problem.clone().unwrap_or_default();
        let plugin = status.serving.as_ref().with_context(|| format!("{} cannot be loaded: {problem}", self.name))?;
        let mut named = Granted::from(self.permissions);
        for (name, folder) in self.folder {
            named.folders.insert(name, FolderGrant { path: context.home()?.mountable(&folder.path)?, ..folder });
        }
        let grant = edit_grant(&status.grant_file, |grant| {
            match named == Granted::default() {
                true => *grant = grant.clone().with_all_asked(plugin.manifest()),
                false => grant.allow.add(named),
            }
            grant.digest = Some(plugin.code.digest.clone()).filter(|_| !self.no_pin);
        })?;
        for folder in
            plugin.manifest().permissions.folders.keys().filter(|folder| !grant.allow.folders.contains_key(*folder))
        {
            say(format!(
                "It also asks for a folder of your choice: mortise plugin grant {} --folder {folder}=DIR",
                self.name
            ));
        }
        report(context, "plugin.granted", &status, &grant).await
    }
}

impl Revoke {
    pub async fn run(self, context: &Context) -> Result<()> {
        let status = installed(context, &self.name).await?;
        let named = Granted::from(self.permissions);
        let grant = edit_grant(&status.grant_file, |grant| {
            if named == Granted::default() && self.folder.is_empty() {
                (grant.allow, grant.limits) = (Granted::default(), LimitOverrides::default());
            }
            grant.allow.remove(&named);
            grant.allow.folders.retain(|name, _| !self.folder.contains(name));
        })?;
        report(context, "plugin.revoked", &status, &grant).await
    }
}

async fn report(context: &Context, event: &str, status: &Status, grant: &GrantFile) -> Result<()> {
    let metadata = json!({ "plugin": status.name, "digest": grant.digest, "allow": grant.allow });
    context.store().await?.record_change(&Actor::CommandLine, event, None, metadata).await?;
    match grant.allow.phrases().as_slice() {
        [] => say(format!("{} now runs with no permissions.", status.name)),
        phrases => say(format!("{} may now, as far as it asks to:\n  {}", status.name, phrases.join("\n  "))),
    }
    Ok(())
}

impl From<Permissions> for Granted {
    fn from(flags: Permissions) -> Self {
        Self {
            http: flags.http,
            addresses: flags.address,
            datasets: flags.dataset,
            workspace: flags.workspace,
            env: flags.env,
            commands: flags.command,
            commands_for: if flags.remote_commands { Callers::All } else { Callers::Local },
            approval: flags.approval,
            ..Self::default()
        }
    }
}

fn parse_access(text: &str) -> Result<Access> {
    serde_json::from_value(text.trim().to_lowercase().into()).ok().context("write read or write")
}

fn parse_folder(text: &str) -> Result<(Name, FolderGrant)> {
    let (name, place) = text.split_once('=').context("write NAME=DIR, or NAME=DIR:write")?;
    let with_access = place.rsplit_once(':').and_then(|(path, access)| Some((path, parse_access(access).ok()?)));
    let (path, access) = with_access.unwrap_or((place, Access::Read));
    Ok((name.parse()?, FolderGrant { path: path.into(), access }))
}
