//! `mortise plugin add`.

use std::convert::Infallible;
use std::time::Duration;

use admin::fetch::PluginSource;
use admin::plugins::{InstallOptions, Installation};
use anyhow::{Context as _, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use model::{Digest, Name, printable};
use serde_json::json;
use store::Actor;
use wasm::Progress;

use super::grant::point_out_folders;
use crate::cli::Context;
use crate::cli::ask::{ask_line, confirm, has_terminal};
use crate::cli::output::{print_json, say, say_section};

const REDRAW: Duration = Duration::from_millis(100);

/// Install or upgrade a plugin, after showing what it asks for
#[derive(Args)]
#[command(after_help = "Examples:
  mortise plugin add ./weather.wasm
  mortise plugin add https://example.com/weather-1.2.wasm --name weather
  mortise plugin add oci://registry.example.com/team/weather:1.2 --yes")]
pub struct AddCommand {
    /// A file, an https:// URL, or oci://REGISTRY/NAME:TAG
    source: PluginSource,
    /// The name to install it under [default: the last part of the source]
    #[arg(long)]
    name: Option<Name>,
    /// Refuse any file but the one with this SHA-256
    #[arg(long, value_name = "SHA256")]
    digest: Option<Digest>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Grant it nothing new
    #[arg(long)]
    no_grant: bool,
    /// Let the grant hold for any later file of this name too
    #[arg(long)]
    no_pin: bool,
    /// List one of its tools or prompts under another name
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_pair)]
    alias: Vec<(String, String)>,
    /// Replace a glob in the grant's `needs_approval`, or with nothing after the `=` drop it
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_pair)]
    needs_approval: Vec<(String, String)>,
}

impl AddCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (home, store) = (context.home()?, context.store().await?);
        let mut installation = self.prepare(context).await?;
        self.settle_approvals(&mut installation)?;
        let name = &installation.name;
        if installation.changes_nothing() {
            say(format!("{name} is installed already, and is this very file."));
        } else {
            review(&installation, &store.connections.tenants_of(name).await?);
            ensure!(self.yes || confirm(&format!("Install {name}?"))?, "nothing was installed");
            installation.complete(home, &context.loader()?, &store.audit, &Actor::CommandLine, &self.source).await?;
            say(format!("\nInstalled {name}. A host that is running loads it in a moment."));
            next_steps(&installation);
        }
        if !context.as_json {
            return Ok(());
        }
        print_json(&json!({
            "name": name,
            "version": installation.offers.manifest.version,
            "digest": installation.digest,
            "signedBy": installation.signed_by,
            "changes": installation.changes,
            "grant": installation.grant,
        }))
    }

    async fn prepare(&self, context: &Context) -> Result<Installation> {
        let (home, name) = (context.home()?, self.name.clone().map_or_else(|| self.source.name(), Ok)?);
        let fetched = self.source.fetch(home, &progress("Fetching {wide_bar} {bytes} of {total_bytes}")?).await?;
        if let Some(wanted) = &self.digest {
            let found = Digest::of(&fetched.bytes);
            ensure!(found == *wanted, "{} is {found}, not the {wanted} that --digest names", self.source);
        }
        let (loader, options) = (
            context.loader()?,
            InstallOptions { widen: !self.no_grant, pin: !self.no_pin, aliases: self.alias.clone() },
        );
        let bar = progress("Compiling {wide_bar} {human_pos} of {human_len} functions")?;
        let installation = tokio::select! {
            installation = Installation::prepare(home, &loader, name, fetched, &options) => installation,
            never = follow(context.components()?.progress(), &bar) => match never {},
        };
        installation.with_context(|| format!("cannot install {}", self.source))
    }

    /// A `needs_approval` glob that matches none of the new file's tools would stop the plugin.
    fn settle_approvals(&self, installation: &mut Installation) -> Result<()> {
        for (old, new) in &self.needs_approval {
            installation.replace_approval(old, new)?;
        }
        while let Some(glob) = installation.stranded_approvals().pop().filter(|_| !self.yes && has_terminal()) {
            let tools =
                Vec::from_iter(installation.offers.manifest.tools.iter().map(|tool| tool.name.as_str())).join(", ");
            say(format!(
                "A glob in the grant's `needs_approval` matches none of this file's tools, which are: {tools}"
            ));
            match ask_line(&format!("The glob to put in place of {glob}, or - to drop it: "))?.as_str() {
                "" => {}
                "-" => installation.replace_approval(&glob, "")?,
                new => installation.replace_approval(&glob, new)?,
            }
        }
        installation.check_approvals()
    }
}

/// Drawn on a terminal only, until it is dropped.
pub fn progress(template: &str) -> Result<ProgressBar> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(template)?);
    let bar = bar.with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(REDRAW);
    Ok(bar)
}

async fn follow(compiling: &Progress, bar: &ProgressBar) -> Infallible {
    loop {
        let (done, total) = compiling.functions();
        if total > 0 {
            bar.set_length(total);
            bar.set_position(done);
        }
        tokio::time::sleep(REDRAW).await;
    }
}

/// The plugin's own words come first, so that they cannot push its permissions off the screen.
fn review(installation: &Installation, tenants: &[Name]) {
    let Installation { name, offers, changes, .. } = installation;
    say(printable(format!("{name} {}  {}", offers.manifest.version, offers.manifest.description).trim_end()));
    say_section("Offers", &changes.offers);
    let withheld = offers.notes.iter().filter(|note| note.withheld);
    say_section("Withheld", &Vec::from_iter(withheld.map(|note| format!("{}: {}", note.about, note.text))));
    say_section("Asks to", &changes.asks);

    let signer = installation.signed_by.as_ref().map(|key| format!("signed by {}", key.display()));
    let mut facts = vec![installation.digest.to_string(), signer.unwrap_or_else(|| "no signature was checked".into())];
    facts.extend(installation.old.iter().map(|old| format!("replaces {name} {}", old.offers.manifest.version)));
    facts.extend(installation.grant.digest.is_none().then(|| "its grant will hold for any later file too".into()));
    facts.extend(tenants.iter().map(|tenant| format!("will use the connections that {tenant} has to {name}")));
    say_section("File", &facts);
    let granted = installation.permissions();
    say_section("Will be granted", &if granted.is_empty() { vec!["nothing".to_owned()] } else { granted });
}

fn parse_pair(text: &str) -> Result<(String, String)> {
    let (old, new) = text.rsplit_once('=').context("write OLD=NEW")?;
    Ok((old.trim().to_owned(), new.trim().to_owned()))
}

fn next_steps(Installation { name, offers, grant, old, .. }: &Installation) {
    if grant.clone().with_all_asked(&offers.manifest).allow != grant.allow {
        say(format!("It asks for more than it has. To grant the rest: mortise plugin grant {name}"));
    }
    point_out_folders(name, &offers.manifest, grant);
    if offers.manifest.connection.is_some() && old.is_none() {
        say(format!("Each tenant needs a connection to it: mortise connect TENANT {name}"));
    }
}
