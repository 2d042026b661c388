//! `plugin grant` and `plugin revoke`.

use admin::plugins::{self, Granting};
use anyhow::{Context as _, Result, ensure};
use clap::Args;
use model::views::BrowserFeature;
use model::{
    Access, AddressRange, CommandPattern, GrantFile, Manifest, Name, OriginPattern, Permission, RequestPattern,
};
use store::Actor;

use super::installed;
use crate::cli::Context;
use crate::cli::ask::confirm;
use crate::cli::output::{say, say_section};

/// Let a plugin do all that it asks for, or only what the options name
#[derive(Args)]
#[command(after_help = "Examples:
  mortise plugin grant weather
  mortise plugin grant ts_checker --command 'make check'
  mortise plugin grant notes --folder drafts=/srv/drafts:write")]
pub struct GrantCommand {
    name: Name,
    #[command(flatten)]
    permissions: PermissionOptions,
    /// Mount a folder that the plugin asks for by name, read-only unless it ends in `:write`. DIR may end in `/{tenant}` or `/{tenant}/{account}`
    #[arg(long, value_name = "NAME=DIR", value_parser = parse_folder)]
    folder: Vec<Permission>,
    /// Have each user call with a connection of their own, and never with the tenant's
    #[arg(long)]
    personal: bool,
    /// Let the grant hold for any later file of this name too
    #[arg(long)]
    no_pin: bool,
    /// Do not ask before accepting a file that the grant is not pinned to
    #[arg(long, short)]
    yes: bool,
}

/// Take back all of a plugin's grant, or only what the options name
#[derive(Args)]
#[command(
    after_help = "Examples:\n  mortise plugin revoke weather\n  mortise plugin revoke weather --http api.example.com"
)]
pub struct RevokeCommand {
    name: Name,
    #[command(flatten)]
    permissions: PermissionOptions,
    /// A mounted folder
    #[arg(long, value_name = "NAME")]
    folder: Vec<Name>,
    /// Have all users call with the tenant's connections again
    #[arg(long)]
    personal: bool,
}

#[derive(Args)]
struct PermissionOptions {
    /// Requests to an origin, such as https://api.example.com, or only some: 'GET https://api.example.com/v1/**'
    #[arg(long, value_name = "ORIGIN")]
    http: Vec<RequestPattern>,
    /// A private address or range that those origins, or a database's name, may lead to
    #[arg(long)]
    address: Vec<AddressRange>,
    /// Datasets, such as 'ads/*'
    #[arg(long, value_name = "GLOB")]
    dataset: Vec<String>,
    /// The tenant's workspace: read or write
    #[arg(long, value_name = "ACCESS", value_parser = parse_access)]
    workspace: Option<Access>,
    /// The tenant's database: read or write
    #[arg(long, value_name = "ACCESS", value_parser = parse_access)]
    sql: Option<Access>,
    /// An environment variable of the host's
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Commands, which run outside the sandbox, such as 'npm run <name> -- ...'
    #[arg(long, value_name = "PATTERN")]
    command: Vec<CommandPattern>,
    /// Those commands for callers over HTTP too
    #[arg(long)]
    remote_commands: bool,
    /// Asking the person at this machine
    #[arg(long)]
    approval: bool,
    /// Listing the caller's accounts, and reporting on all of them
    #[arg(long)]
    accounts: bool,
    /// Learning which user calls
    #[arg(long)]
    user: bool,
    /// Showing views in the user's client
    #[arg(long)]
    views: bool,
    /// An origin that those views may reach
    #[arg(long, value_name = "ORIGIN")]
    view_origin: Vec<OriginPattern>,
    /// What those views may ask the browser for: camera, microphone, geolocation or clipboardWrite
    #[arg(long, value_name = "FEATURE", value_parser = parse_feature)]
    view_feature: Vec<BrowserFeature>,
    /// For an upstream server: putting questions to callers' models
    #[arg(long)]
    sampling: bool,
    /// For an upstream server: reading callers' roots
    #[arg(long)]
    roots: bool,
}

impl GrantCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (name, status) = (&self.name, installed(context, &self.name).await?);
        let only = [self.permissions.list(), self.folder].concat();
        if self.personal {
            plugins::set_personal(context.home()?, &context.store().await?.audit, &Actor::CommandLine, &status, true)
                .await?;
            say(format!("Each user now calls {name} with a connection of their own."));
            if only.is_empty() && !self.no_pin {
                return Ok(());
            }
        }
        let mut granting = Granting { only, unpins: self.no_pin, accepts_file: false };
        if let Some(changes) = plugins::unpinned_changes(&status, &granting)? {
            say(format!("The grant of {name} is pinned to another file than {}.", status.file.display()));
            say_section("This file offers", &changes.summed_up().unwrap_or_else(|| changes.offers.clone()));
            say_section("It asks to", &changes.asks);
            ensure!(self.yes || confirm(&format!("Trust this file as {name}?"))?, "nothing was granted");
            granting.accepts_file = true;
        }
        let audit = &context.store().await?.audit;
        let grant = plugins::grant(context.home()?, audit, &Actor::CommandLine, &status, granting).await?;
        show(name, &grant);
        if let Some(file) = &status.on_disk {
            point_out_folders(name, &file.offers.manifest, &grant);
            if !grant.covers(&file.version.digest) {
                say(format!(
                    "None of that is for the present file, since the pin is another's. To trust it: mortise plugin grant {name}"
                ));
            }
        }
        Ok(())
    }
}

impl RevokeCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let status = installed(context, &self.name).await?;
        let mut only = self.permissions.list();
        only.extend(self.folder.into_iter().map(|name| Permission::Folder { name, access: Access::Read, path: None }));
        let audit = &context.store().await?.audit;
        if self.personal {
            plugins::set_personal(context.home()?, audit, &Actor::CommandLine, &status, false).await?;
            say(format!("All users now call {} with their tenant's connections.", self.name));
            if only.is_empty() {
                return Ok(());
            }
        }
        let grant = plugins::revoke(context.home()?, audit, &Actor::CommandLine, &status, &only).await?;
        show(&self.name, &grant);
        for revoked in only.iter().filter(|revoked| grant.allow.list().iter().any(|left| left.covers(revoked))) {
            say(format!("warning: a wider permission in that list still lets it {revoked}."));
        }
        Ok(())
    }
}

/// Names each folder that the plugin asks for and has not been given, since only the operator can say where it is.
pub fn point_out_folders(plugin: &Name, manifest: &Manifest, grant: &GrantFile) {
    let granted = grant.allow.list();
    for name in manifest.permissions.folders.keys() {
        if !granted.iter().any(|held| matches!(held, Permission::Folder { name: other, .. } if other == name)) {
            say(format!("It also asks for a folder of your choice: mortise plugin grant {plugin} --folder {name}=DIR"));
        }
    }
}

fn show(plugin: &Name, grant: &GrantFile) {
    match grant.allow.phrases().as_slice() {
        [] => say(format!("{plugin} now runs with no permissions.")),
        phrases => say(format!("{plugin} may now, as far as it asks to:\n  {}", phrases.join("\n  "))),
    }
}

impl PermissionOptions {
    fn list(self) -> Vec<Permission> {
        let Self {
            http,
            address,
            dataset,
            workspace,
            sql,
            env,
            command,
            remote_commands,
            approval,
            accounts,
            user,
            views,
            view_origin,
            view_feature,
            sampling,
            roots,
        } = self;
        let mut list = Vec::from_iter(http.into_iter().map(Permission::Http));
        list.extend(address.into_iter().map(Permission::Address));
        list.extend(dataset.into_iter().map(Permission::Dataset));
        list.extend(workspace.map(Permission::Workspace));
        list.extend(sql.map(Permission::Sql));
        list.extend(env.into_iter().map(Permission::Env));
        list.extend(command.into_iter().map(Permission::Command));
        list.extend(remote_commands.then_some(Permission::RemoteCommands));
        list.extend(approval.then_some(Permission::Approval));
        list.extend(accounts.then_some(Permission::Accounts));
        list.extend(user.then_some(Permission::User));
        list.extend(views.then_some(Permission::Views));
        list.extend(view_origin.into_iter().map(Permission::ViewOrigin));
        list.extend(view_feature.into_iter().map(Permission::ViewFeature));
        list.extend(sampling.then_some(Permission::Sampling));
        list.extend(roots.then_some(Permission::Roots));
        list
    }
}

fn parse_access(text: &str) -> Result<Access> {
    Access::from_word(text).context("write read or write")
}

fn parse_feature(text: &str) -> Result<BrowserFeature> {
    BrowserFeature::from_word(text).context("write camera, microphone, geolocation or clipboardWrite")
}

fn parse_folder(text: &str) -> Result<Permission> {
    let (name, place) = text.split_once('=').context("write NAME=DIR, or NAME=DIR:write")?;
    let with_access = place.rsplit_once(':').and_then(|(path, access)| Some((path, Access::from_word(access)?)));
    let (path, access) = with_access.unwrap_or((place, Access::Read));
    Ok(Permission::Folder { name: name.parse()?, access, path: Some(path.into()) })
}
