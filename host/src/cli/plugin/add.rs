//! `mortise plugin add`.

use std::convert::Infallible;
use std::time::Duration;

use admin::fetch::PluginSource;
use admin::plugins::{DOCUMENT_URL, InstallOptions, Installation};
use anyhow::{Context as _, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use model::{Digest, Name, printable};
use serde_json::json;
use store::{Actor, Store};
use url::Url;
use wasm::Progress;

use super::grant::point_out_folders;
use crate::cli::Context;
use crate::cli::ask::{ask_line, confirm, has_terminal};
use crate::cli::connect::some_of;
use crate::cli::output::{print_json, say, say_section};

const REDRAW: Duration = Duration::from_millis(100);

/// Install or upgrade a plugin or a document, after showing what it asks for
#[derive(Args)]
#[command(after_help = "Examples:
  mortise plugin add ./weather.wasm
  mortise plugin add https://example.com/weather-1.2.wasm --name weather
  mortise plugin add oci://registry.example.com/team/weather:1.2 --yes
  mortise plugin add swagger.json --name git --base-url https://git.example.com/api/v1 --read-only")]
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
    /// Serve only these tools: a glob over their names, tag:NAME or method:GET
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Serve only the tools that change nothing
    #[arg(long)]
    read_only: bool,
    /// Show every change, however many there are
    #[arg(long)]
    show_all: bool,
    /// The document's driver [default: the middle word of its name, or the first that can read it]
    #[arg(long, value_name = "NAME", help_heading = "For a document")]
    driver: Option<Name>,
    /// Where its API is, in place of the servers that it names
    #[arg(long, value_name = "URL", value_parser = parse_base_url, help_heading = "For a document")]
    base_url: Option<Url>,
    /// How its API takes credentials: bearer, basic, header:NAME[:PREFIX], query:NAME, cookie:NAME, none, or the name of one of its schemes
    #[arg(long, value_name = "SCHEME", help_heading = "For a document")]
    auth: Option<String>,
    /// Any other option of its driver's, or with nothing after the `=` take one out
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_option, help_heading = "For a document")]
    option: Vec<(String, String)>,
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
            review(&installation, about_connections(store, &installation).await?, self.show_all);
            ensure!(self.yes || confirm(&format!("Install {name}?"))?, "nothing was installed");
            installation.complete(home, &context.loaders()?, &store.audit, &Actor::CommandLine, &self.source).await?;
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
        let (loaders, options, file_name) = (context.loaders()?, self.options(), self.source.file_name());
        let bar = progress("Compiling {wide_bar} {human_pos} of {human_len} functions")?;
        let installation = tokio::select! {
            installation = Installation::prepare(home, &loaders, name, (&file_name, fetched), &options) => installation,
            never = follow(context.components()?.progress(), &bar) => match never {},
        };
        installation.with_context(|| format!("cannot install {}", self.source))
    }

    fn options(&self) -> InstallOptions {
        let source_url = match &self.source {
            PluginSource::Url(url) => Some(url),
            _ => None,
        };
        let named = [
            // As it is shown, without a password or a query.
            (DOCUMENT_URL, source_url.map(|_| self.source.to_string())),
            ("base_url", self.base_url.as_ref().map(Url::to_string)),
            ("auth", self.auth.clone()),
        ];
        let named = named.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        InstallOptions {
            widen: !self.no_grant,
            pin: !self.no_pin,
            aliases: self.alias.clone(),
            only: self.only.clone(),
            read_only: self.read_only,
            driver: self.driver.clone(),
            driver_options: named.chain(self.option.clone()).collect(),
            typed_urls: self.base_url.iter().chain(source_url).cloned().collect(),
        }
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

/// What becomes of each tenant's connections to a plugin of this name.
async fn about_connections(store: &Store, Installation { name, offers, .. }: &Installation) -> Result<Vec<String>> {
    let spec_of = |plugin: &Name| offers.manifest.connection.as_ref().filter(|_| plugin == name);
    let mut facts = Vec::new();
    for tenant in store.connections.tenants_of(name).await? {
        let id = &admin::tenants::find(&store.tenants, &tenant).await?.id;
        let all = admin::connections::all_of(&store.connections, id, u32::MAX).await?;
        let outdated = admin::connections::outdated(&store.connections, &all, spec_of).await;
        facts.push(if outdated.is_empty() {
            format!("will use the connections that {tenant} has to {name}")
        } else {
            format!("sends secrets in another way or elsewhere, so {tenant} must connect again: {}", some_of(&outdated))
        });
    }
    Ok(facts)
}

/// The plugin's own words come first, so that they cannot push its permissions off the screen.
fn review(installation: &Installation, about_connections: Vec<String>, shows_all: bool) {
    let Installation { name, offers, changes, .. } = installation;
    say(printable(format!("{name} {}  {}", offers.manifest.version, offers.manifest.description).trim_end()));
    match changes.summed_up().filter(|_| !shows_all) {
        Some(summary) => say_section("Offers, summed up (--show-all has every line)", &summary),
        None => say_section("Offers", &changes.offers),
    }
    let withheld = offers.notes.iter().filter(|note| note.withheld);
    say_section("Withheld", &Vec::from_iter(withheld.map(|note| format!("{}: {}", note.about, note.text))));
    say_section("Asks to", &changes.asks);

    let signer = installation.signed_by.as_ref().map(|key| format!("signed by {}", key.display()));
    let mut facts = vec![installation.digest.to_string(), signer.unwrap_or_else(|| "no signature was checked".into())];
    facts.extend(installation.old.iter().map(|old| format!("replaces {name} {}", old.offers.manifest.version)));
    facts.extend(installation.grant.digest.is_none().then(|| "its grant will hold for any later file too".into()));
    facts.extend(about_connections);
    say_section("File", &facts);
    let granted = installation.permissions();
    say_section("Will be granted", &if granted.is_empty() { vec!["nothing".to_owned()] } else { granted });
}

pub(in crate::cli) fn parse_pair(text: &str) -> Result<(String, String)> {
    let (old, new) = text.rsplit_once('=').context("write OLD=NEW")?;
    Ok((old.trim().to_owned(), new.trim().to_owned()))
}

fn parse_option(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// The URL goes into the grant file, where no secret belongs.
fn parse_base_url(text: &str) -> Result<Url> {
    let url = text.trim().parse::<Url>().ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.context("write it as https://api.example.com/v1")?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    ensure!(is_plain, "leave out its user, password and query. Credentials go in with `mortise connect`");
    Ok(url)
}

fn next_steps(installation: &Installation) {
    let (Installation { name, offers, grant, old, .. }, served) =
        (installation, installation.naming().served_manifest());
    let (held, whole) = (grant.allow.list(), grant.clone().with_all_asked(&served).allow.list());
    if !whole.iter().all(|ask| held.iter().any(|held| held.covers(ask))) {
        say(format!("It asks for more than it has. To grant the rest: mortise plugin grant {name}"));
    }
    point_out_folders(name, &offers.manifest, grant);
    if offers.manifest.needs_connection() && old.is_none() {
        say(format!("Each tenant needs a connection to it: mortise connect TENANT {name}"));
    }
}
