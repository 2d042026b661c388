//! `mortise connect`.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use admin::AdminError;
use admin::connections::{self, Draft, Saving};
use anyhow::{Context as _, Result, bail, ensure};
use clap::Args;
use model::{DatabaseField, Field, Name, UserId, printable};
use runtime::catalog::Source;
use runtime::links::ConnectionPlace;
use serde_json::{Map, Value};
use store::{Actor, Connection};

use super::ask::{MAX_INPUT, ask_line, confirm, has_terminal, piped_text};
use super::browser::BrowserOptions;
use super::call::json_object;
use super::connect_browser::SigningIn;
use super::context::{Context, stop_signal};
use super::output::say;

const MOST_NAMED: usize = 3;

/// Give a tenant's credentials for a plugin: asks for each field, or reads them as piped JSON
#[derive(Args)]
#[command(after_help = "Examples:
  mortise connect acme google
  mortise connect acme google --browser
  mortise connect acme git --user ada@example.com
  mortise connect acme meta < meta.json
  mortise connect agency google --name globex --login-of acme
  mortise connect agency google --name acme --update < new-token.json")]
pub struct ConnectCommand {
    tenant: Name,
    plugin: Name,
    /// The connection's name, for a tenant with several accounts
    #[arg(long, default_value = "default")]
    name: Name,
    /// The one user whom it serves, for a plugin whose connections are personal
    #[arg(long)]
    user: Option<UserId>,
    #[command(flatten)]
    sign_in: BrowserOptions,
    /// After the sign-in, connect the account with this id, or `all`, without asking
    #[arg(long, value_name = "ID", value_delimiter = ',', requires = "browser")]
    account: Vec<String>,
    /// Use the login of this other connection
    #[arg(long, value_name = "NAME", conflicts_with = "browser")]
    login_of: Option<Name>,
    /// Keep the fields that piped JSON leaves out; null clears one
    #[arg(long)]
    update: bool,
    /// Leave connections that share this one's login on the old login
    #[arg(long, conflicts_with_all = ["login_of", "browser"])]
    alone: bool,
    /// Do not ask before replacing a connection
    #[arg(long, short)]
    yes: bool,
    /// Store it without trying it first
    #[arg(long)]
    no_test: bool,
    /// Accept a secret that is too short to blank in replies, and never blank it
    #[arg(long, value_name = "FIELD", conflicts_with = "browser")]
    unblanked: Vec<String>,
    /// For a database: the PEM file of the authority that signed its server's certificate
    #[arg(long, value_name = "FILE", conflicts_with = "browser")]
    ca: Option<PathBuf>,
}

impl ConnectCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let host = context.host(Source::Once).await?;
        let (tenant, stored) = (context.tenant(&self.tenant).await?, &host.store.connections);
        let plugin = host.catalog.find(|snapshot| snapshot.plugins.get(&self.plugin).cloned()).await;
        let plugin = plugin.ok_or_else(|| AdminError::PluginNotLoaded(self.plugin.clone()))?;
        if plugin.is_personal() && self.user.is_none() {
            say(format!(
                "The connections to {} are personal, so no call uses one that is made without --user.",
                self.plugin
            ));
        }
        if self.sign_in.browser {
            let (tenant, tenant_name) = (tenant.id.clone(), tenant.name.clone());
            let place = ConnectionPlace { tenant, tenant_name, user: self.user, plugin: self.plugin, name: self.name };
            let (options, accounts) = (&self.sign_in, &self.account[..]);
            return SigningIn { options, accounts, is_confirmed: self.yes, tests_first: !self.no_test }
                .run(&host, place)
                .await;
        }
        let holder = (tenant, self.user.clone());
        let mut draft = Draft::of(&plugin, stored, holder, self.name.clone(), self.login_of.as_ref()).await?;
        (draft.is_update, draft.leaves_sharers) = (self.update, self.alone);
        if self.update && draft.replaced().is_none() {
            bail!(AdminError::NoConnection { tenant: self.tenant, plugin: self.plugin, name: Some(self.name) });
        }
        let is_typed = io::stdin().is_terminal();
        if is_typed || self.update {
            draft.keep_values(stored).await?;
        }
        if !draft.sharers().is_empty() {
            let names = some_of(draft.sharers());
            say(format!(
                "This login is shared with {names}. A new one replaces it for them too, unless you add --alone."
            ));
        }
        ensure!(self.ca.is_none() || draft.is_to_database(), "--ca is for a database, and {} uses none", self.plugin);
        let authority = self.ca.as_deref().map(read_authority).transpose()?;
        if is_typed && draft.has_sign_in() && self.login_of.is_none() {
            say("To get the tokens by signing in, run this with --browser.");
        }
        let mut given = if is_typed { ask_fields(&draft, draft.fields())? } else { read_piped(&draft)? };
        given.extend(authority.map(|pem| (DatabaseField::Authority.name().to_owned(), pem.into())));

        let mut is_confirmed = self.yes;
        if let Some(question) = draft.question(&given)?.filter(|_| !self.yes && has_terminal()) {
            is_confirmed = confirm(&format!("Note that {question}. Go ahead?"))?;
            ensure!(is_confirmed, "nothing was stored");
        }
        // A new connection that is piped in breaks nothing, and its platform may be out of reach while it is set up.
        // A database is tried all the same, since that is the first check of the plugin's statements.
        let tests_first = !self.no_test && (is_typed || draft.replaced().is_some() || draft.is_to_database());
        if is_typed && tests_first && draft.can_be_tried() {
            say("Trying the connection...");
        }
        let saving = Saving { is_confirmed, tests_first, unblanked: self.unblanked };
        in_good_order(&host, connections::save(&host, &Actor::CommandLine, &draft, &given, &saving)).await?;
        say(format!(
            "Stored the connection {} of {} to {}.",
            self.name,
            self.user.as_deref().unwrap_or(&self.tenant),
            self.plugin
        ));
        Ok(())
    }
}

/// A signal ends the calls that `work` makes rather than the process. So a token that they have rotated is kept, and a
/// login that was stored only for them is removed.
pub async fn in_good_order<T>(host: &runtime::Host, work: impl Future<Output = Result<T>>) -> Result<T> {
    let (mut work, stop) = (std::pin::pin!(work), stop_signal()?);
    tokio::select! {
        done = &mut work => done,
        () = stop => tokio::join!(host.drain(async {}), work).1,
    }
}

/// Names the first few, each with its user if it is personal.
pub fn some_of<'a>(connections: impl IntoIterator<Item = &'a Connection>) -> String {
    let named = |Connection { name, user, .. }: &Connection| connections::name_with_user(name, user.as_deref());
    let mut connections = connections.into_iter();
    let first = Vec::from_iter(connections.by_ref().take(MOST_NAMED).map(named)).join(", ");
    match connections.count() {
        0 => first,
        others => format!("{first} and {others} more"),
    }
}

fn read_piped(draft: &Draft) -> Result<Map<String, Value>> {
    let names = Vec::from_iter(draft.fields().map(|field| field.name.as_str())).join(", ");
    json_object(&piped_text()?).with_context(|| format!("the fields on stdin ({names}) are not valid"))
}

fn read_authority(file: &Path) -> Result<String> {
    let text = std::fs::File::open(file).and_then(|file| io::read_to_string(file.take(MAX_INPUT)));
    text.with_context(|| format!("cannot read {} as a PEM file", file.display()))
}

pub fn ask_fields<'a>(draft: &Draft, fields: impl Iterator<Item = &'a Field>) -> Result<Map<String, Value>> {
    let (fields, mut given) = (Vec::from_iter(fields), Map::new());
    if fields.iter().any(|field| draft.has_default(field)) {
        say("Enter keeps the value in brackets, and - clears an optional one.");
    }
    // A certificate has many lines, so it comes from `--ca`.
    for field in fields.into_iter().filter(|field| field.database != Some(DatabaseField::Authority)) {
        say(format!("\n{}", field.description));
        given.insert(field.name.clone(), ask(draft, field)?);
    }
    Ok(given)
}

/// Asks until the answer will do.
fn ask(draft: &Draft, field: &Field) -> Result<Value> {
    let kept = draft.has_default(field).then(|| draft.inherited(field).map_or("as before", String::as_str));
    let if_blank = kept.or(field.optional.then_some("optional"));
    let hints = [if_blank, field.secret.then_some("hidden")].into_iter().flatten().map(|hint| format!(" [{hint}]"));
    let prompt = printable(&format!("{}{}: ", field.name, hints.collect::<String>())).into_owned();
    loop {
        let answer = if field.secret { rpassword::prompt_password(&prompt)? } else { ask_line(&prompt)? };
        match (answer.trim(), field.check(answer.trim())) {
            ("-", _) if field.optional => return Ok(Value::Null),
            ("", _) if if_blank.is_some() => return Ok("".into()),
            ("" | "-", _) => say("This one is required."),
            (_, Ok(())) => return Ok(answer.into()),
            (_, Err(fault)) => say(fault.to_string()),
        }
    }
}
