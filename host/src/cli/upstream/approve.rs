//! What the three commands share: asking for secrets, showing the definitions, and getting the operator's yes.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use admin::connections::{SignInOptions, take_client};
use admin::upstreams::{NewUpstream, Proposal, Upstreams};
use anyhow::{Context as _, Result, ensure};
use model::{Code, Failure, Permission, is_private_channel, printable, without_bom};
use runtime::catalog::Source;
use runtime::{Host, Loaders};
use serde_json::{Value, json};
use store::Actor;
use upstream::{Server, UpstreamLoader};

use super::Common;
use crate::cli::Context;
use crate::cli::ask::{confirm, has_terminal, piped_text};
use crate::cli::browser::{BrowserOptions, ask_client, lacks_client, piped_fields};
use crate::cli::call::json_object;
use crate::cli::output::{say, say_section};

/// What [`Upstreams`] borrows.
pub struct Opened {
    host: Arc<Host>,
    loaders: Loaders,
    loader: Arc<UpstreamLoader>,
    tenant: Arc<model::Tenant>,
    yes: bool,
}

/// What to do where a secret is missing or too short to blank.
#[derive(Clone, Copy, PartialEq)]
pub enum Adding {
    /// A missing secret may be piped in, and a short one needs `--unblanked`.
    Typed,
    /// A missing secret needs a terminal, and a short one is left unblanked, with a warning.
    Imported,
}

impl Opened {
    pub async fn new(context: &Context, common: &Common) -> Result<Self> {
        let (host, tenant) = (context.host(Source::Once).await?, context.tenant(&common.tenant).await?);
        Ok(Self { host, loaders: context.loaders()?, loader: context.upstreams()?.clone(), tenant, yes: common.yes })
    }

    pub fn upstreams(&self) -> Upstreams<'_> {
        Upstreams { host: &self.host, loaders: &self.loaders, loader: &self.loader, tenant: self.tenant.clone() }
    }

    /// Connects, asks for a token if the server wants one, and installs it once the operator agrees.
    pub async fn add(&self, mut new: NewUpstream, adding: Adding) -> Result<Proposal> {
        let name = new.name.clone();
        ask_secrets(&mut new, adding)?;
        say(printable(&format!("Connecting to {name}: {}", shown(&new.file.server))));
        let proposal = match self.upstreams().propose(&new).await {
            Err(error) if wants_token(&error) && new.file.server.secrets.is_empty() => {
                say("It wants a token.");
                new.file.server.send_bearer_token();
                self.offer_sign_in(&mut new).await?;
                ask_secrets(&mut new, adding)?;
                self.upstreams().propose(&new).await
            }
            proposal => proposal,
        };
        let proposal = proposal.with_context(|| format!("cannot add {name}"))?;
        let (server, tenant) = (&proposal.file.server, &self.tenant.name);
        let mut notes = Vec::from_iter(server.secrets.iter().map(|field| match new.unblanked.contains(field) {
            true => format!("its {field} is stored for {tenant}, and is too short to blank in replies"),
            false => format!("its {field} is stored for {tenant}, in the connection default"),
        }));
        let others = self.host.store.connections.tenants_of(&name).await?;
        notes.extend(others.iter().map(|tenant| format!("{tenant} has a connection to {name} already")));
        self.approve(&proposal, notes, &format!("Add {name}?")).await?;
        say(format!("\nAdded {name}. A host that is running loads it in a moment."));
        if !server.secrets.is_empty() {
            say(format!("Each other tenant needs a connection to it: mortise connect TENANT {name}"));
        }
        Ok(proposal)
    }

    /// Gets the server's token through a browser.
    pub async fn sign_in(&self, new: &mut NewUpstream, browser: &BrowserOptions) -> Result<()> {
        let (callback, mut given) = (browser.listen().await?, piped_fields()?);
        let waiting = loop {
            let (redirect_uri, client) = (callback.redirect_uri.clone(), take_client(&mut given)?);
            ensure!(given.is_empty(), "with --browser, stdin can hold only a client_id and a client_secret");
            match self
                .upstreams()
                .begin_sign_in(new, SignInOptions { redirect_uri, client, scopes: browser.scopes() })
                .await
            {
                Ok(waiting) => break waiting,
                Err(error) => match lacks_client(&error).filter(|_| browser.browser) {
                    Some(redirect_uri) => given = ask_client(redirect_uri)?,
                    None => return Err(error),
                },
            }
        };
        let query = callback.wait(&waiting).await?;
        self.upstreams().finish_sign_in(new, waiting, &query).await
    }

    /// For a server that wants a token: notes whether it has a sign-in, and runs that if somebody is there and it needs
    /// no client of theirs.
    async fn offer_sign_in(&self, new: &mut NewUpstream) -> Result<()> {
        let found = self.upstreams().has_sign_in(new).await;
        new.file.server.sign_in = found.unwrap_or_else(|cause| {
            say(printable(&format!("{cause:#}")));
            false
        });
        if new.file.server.sign_in && has_terminal() {
            match self.sign_in(new, &BrowserOptions::default()).await {
                Err(error) if lacks_client(&error).is_some() => {}
                outcome => return outcome,
            }
        }
        if new.file.server.sign_in {
            say("To get it by signing in, run this with --browser.");
        }
        Ok(())
    }

    /// The server's own words come first, so that they cannot push the host's off the screen.
    pub async fn approve(&self, proposal: &Proposal, mut notes: Vec<String>, question: &str) -> Result<()> {
        let Proposal { installation, file, review, .. } = proposal;
        installation.check_approvals()?;
        say(printable(
            format!("{} is {} {}", installation.name, file.definitions.name, file.definitions.version).trim_end(),
        ));
        say_section("Definitions", review);
        let problems = installation.offers.notes.iter().filter(|note| note.withheld);
        say_section("Withheld", &Vec::from_iter(problems.map(|note| format!("{}: {}", note.about, note.text))));
        notes.splice(0..0, cautions(proposal));
        say_section("Note", &notes);
        say_section("Will be granted", &installation.permissions());
        ensure!(self.yes || confirm(question)?, "nothing was changed");
        self.upstreams().complete(&Actor::CommandLine, proposal).await
    }
}

/// A server's URL, or its variables and command. They hold placeholders in place of the secrets.
pub fn shown(server: &Server) -> String {
    let variables = server.env.iter().map(|(name, value)| format!("{name}={value}"));
    let command =
        || model::CommandPattern::exactly(&Vec::from_iter(variables.chain(server.command.clone()))).to_string();
    server.url.as_ref().map_or_else(command, ToString::to_string)
}

pub fn as_json(Proposal { installation, review, .. }: &Proposal) -> Value {
    json!({ "name": installation.name, "digest": installation.digest, "changes": review, "grant": installation.grant })
}

fn cautions(Proposal { installation, file, .. }: &Proposal) -> Vec<String> {
    let (name, server, mut cautions) = (&installation.name, &file.server, Vec::new());
    if server.is_child() {
        cautions.push("it runs outside the sandbox, as your user, and can reach your files and the network".to_owned());
        if !server.is_unconfined_child() {
            cautions.push("Landlock keeps it from Mortise's home, master key, plugins and compile cache".to_owned());
        } else {
            let cause =
                if server.unconfined { "it is not confined" } else { "this system has no Landlock, or too old a one" };
            cautions.push(format!(
                "{cause}, so it can read and write Mortise's home, master key, plugins and compile cache"
            ));
            if !installation.grant.allow.list().contains(&Permission::RemoteCommands) {
                let fix = format!("mortise plugin grant {name} --remote-commands");
                cautions
                    .push(format!("it therefore serves only `mortise stdio` and `mortise call`, until you run: {fix}"));
            }
        }
    }
    if server.url.as_ref().is_some_and(|url| !is_private_channel(url)) {
        cautions.push("its URL is plain HTTP, so anybody on the way can read its calls and secrets".to_owned());
    }
    if installation.offers.manifest.views().next().is_some() {
        cautions.push(
            "its views call its tools by the server's own names, so each tool that a view calls needs --alias TOOL=TOOL"
                .to_owned(),
        );
    }
    if let Some(tenant) = file.follows.as_ref().filter(|_| installation.grant.digest.is_none()) {
        cautions.push(format!(
            "it is not pinned: whatever it lists for {tenant} later reaches every tenant's models unseen"
        ));
    }
    cautions
}

fn wants_token(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Failure>().is_some_and(|failure| failure.code == Code::Reconnect)
}

fn ask_secrets(new: &mut NewUpstream, adding: Adding) -> Result<()> {
    let spec = new.file.server.connection()?.unwrap_or_default();
    let missing = Vec::from_iter(spec.fields.iter().filter(|field| !new.secrets.contains_key(&field.name)));
    if io::stdin().is_terminal() {
        for field in missing {
            say(format!("\n{}", field.description));
            let answer = rpassword::prompt_password(format!("{} of {} [hidden]: ", field.name, new.name))?;
            new.secrets.insert(field.name.clone(), answer.trim().to_owned());
        }
    } else if let Some(first) = missing.first() {
        let what = format!("{} needs its {}. {}", new.name, first.name, first.description);
        ensure!(adding == Adding::Typed, "{what} Import at a terminal, to be asked for it");
        let text = piped_text()?;
        let text = String::from_utf8_lossy(without_bom(text.as_bytes())).trim().to_owned();
        ensure!(!text.is_empty(), "{what} Pipe it in, or run this at a terminal");
        if missing.len() == 1 && !text.starts_with('{') {
            new.secrets.insert(first.name.clone(), text);
        } else {
            new.secrets.extend(spec.read(&json_object(&text).context("the secrets on stdin are not valid")?)?);
        }
    }
    if adding == Adding::Imported {
        new.unblanked = new.short_secrets()?;
    }
    Ok(())
}
