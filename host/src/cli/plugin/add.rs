use std::convert::Infallible;
use std::io::{IsTerminal, stderr, stdin};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::remove::connected_tenants;
use crate::catalog::{Catalog, Source};
use crate::cli::Context;
use crate::cli::output::{print_json, say};
use crate::config::{Digest, Name};
use crate::install::{Granting, Installation, Location};
use crate::sandbox::{Progress, Sandbox};
use crate::store::Actor;
use crate::telemetry::printable;

const REDRAW: Duration = Duration::from_millis(100);

/// Install or upgrade a plugin, after showing what it asks for
#[derive(Args)]
#[command(after_help = "Examples:
  mortise plugin add ./weather.wasm
  mortise plugin add https://example.com/weather-1.2.wasm --name weather
  mortise plugin add oci://registry.example.com/team/weather:1.2 --yes")]
pub struct Add {
    /// A file, an https:// URL, or oci://REGISTRY/NAME:TAG
    source: Location,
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
}

impl Add {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (home, store) = (context.home()?, context.store().await?);
        let installation = self.prepare(context).await?;
        let name = &installation.name;
        if installation.changes_nothing() {
            say(format!("{name} is installed already, and is this very file."));
        } else {
            review(&installation, &connected_tenants(store, name).await?);
            ensure!(self.yes || confirm(name)?, "nothing was installed");
            installation.complete(home, store, &Actor::CommandLine, &self.source).await?;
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
        let (now, sandbox) = (Catalog::open(home, Source::Once).await?.complete().await, Sandbox::new(home));
        let granting = Granting { widen: !self.no_grant, pin: !self.no_pin };
        let bar = progress("Compiling {wide_bar} {human_pos} of {human_len} functions")?;
        let installation = tokio::select! {
            installation = Installation::prepare(home, &sandbox, &now, name, fetched, granting) => installation,
            never = follow(&sandbox.progress, &bar) => match never {},
        };
        installation.with_context(|| format!("cannot install {}", self.source))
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
    let section = |heading: &str, lines: &[String]| {
        if !lines.is_empty() {
            say(format!(
                "\n{heading}\n{}",
                String::from_iter(lines.iter().map(|line| format!("  {}\n", printable(line))))
            ));
        }
    };
    say(printable(format!("{name} {}  {}", offers.manifest.version, offers.manifest.description).trim_end()));
    section("Offers", &changes.offers);
    let withheld = offers.notes.iter().filter(|note| note.withheld);
    section("Withheld", &Vec::from_iter(withheld.map(|note| format!("{}: {}", note.about, note.text))));
    section("Asks to", &changes.asks);

    let signer = installation.signed_by.as_ref().map(|key| format!("signed by {}", key.display()));
    let mut facts = vec![installation.digest.to_string(), signer.unwrap_or_else(|| "no signature was checked".into())];
    facts.extend(installation.old.iter().map(|old| format!("replaces {name} {}", old.manifest().version)));
    facts.extend(installation.grant.digest.is_none().then(|| "its grant will hold for any later file too".into()));
    facts.extend(tenants.iter().map(|tenant| format!("will use the connections that {tenant} has to {name}")));
    section("File", &facts);
    let granted = installation.permissions();
    section("Will be granted", &if granted.is_empty() { vec!["nothing".to_owned()] } else { granted });
}

fn confirm(name: &Name) -> Result<bool> {
    ensure!(
        stdin().is_terminal() && stderr().is_terminal(),
        "there is no terminal to ask at. To install it, pass --yes"
    );
    eprint!("\nInstall {name}? [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

fn next_steps(Installation { name, offers, grant, old, .. }: &Installation) {
    if grant.clone().with_all_asked(&offers.manifest).allow != grant.allow {
        say(format!("It asks for more than it has. To grant the rest: mortise plugin grant {name}"));
    }
    for folder in offers.manifest.permissions.folders.keys().filter(|folder| !grant.allow.folders.contains_key(*folder))
    {
        say(format!("It also asks for a folder of your choice: mortise plugin grant {name} --folder {folder}=DIR"));
    }
    if offers.manifest.connection.is_some() && old.is_none() {
        say(format!("Each tenant needs a connection to it: mortise connect TENANT {name}"));
    }
}
