use std::io::{self, IsTerminal, Read};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use serde_json::{Map, Value};

use super::Context;
use super::call::json_object;
use super::output::say;
use crate::call::Draft;
use crate::catalog::Source;
use crate::config::Name;
use crate::manifest::Field;
use crate::store::Actor;
use crate::telemetry::printable;

const MAX_INPUT: u64 = 1 << 20;
const SHARERS_NAMED: usize = 3;

/// Give a tenant's credentials for a plugin: asks for each field and tries them, or stores piped JSON
#[derive(Args)]
#[command(after_help = "Examples:
  mortise connect acme google
  mortise connect acme meta < meta.json
  mortise connect agency google --name globex --login-of acme
  mortise connect agency google --name acme --update < new-token.json")]
pub struct Connect {
    tenant: Name,
    plugin: Name,
    /// The connection's name, for a tenant with several accounts
    #[arg(long, default_value = "default")]
    name: Name,
    /// Use the login of this other connection
    #[arg(long, value_name = "NAME")]
    login_of: Option<Name>,
    /// Keep the fields that piped JSON leaves out; null clears one
    #[arg(long)]
    update: bool,
    /// Leave connections that share this one's login on the old login
    #[arg(long, conflicts_with = "login_of")]
    alone: bool,
}

impl Connect {
    pub async fn run(self, context: &Context) -> Result<()> {
        let host = context.host(Source::Once).await?;
        let tenant = host.store.tenant(&self.tenant).await?;
        let mut draft = host.draft_connection(tenant, self.plugin, self.name, self.login_of.as_ref()).await?;
        if self.alone {
            draft.sharers.clear();
        }
        let Draft { name, plugin, .. } = &draft;
        ensure!(
            !self.update || !draft.is_new(),
            "{} has no connection {name} to {plugin} to update. See: mortise connection list",
            self.tenant
        );
        let is_typed = io::stdin().is_terminal();
        if is_typed || self.update {
            host.keep_values(&mut draft).await?;
        }
        if !draft.sharers.is_empty() {
            let names = some_of(&draft.sharers);
            say(format!(
                "This login is shared with {names}. A new one replaces it for them too, unless you add --alone."
            ));
        }
        let given = if is_typed { ask_all(&draft)? } else { read_piped()? };
        if is_typed && draft.can_be_tried() {
            say("Trying the connection...");
        }
        host.connect(&Actor::CommandLine, &draft, &given, is_typed).await?;
        say(format!("Stored the connection {} of {} to {}.", draft.name, self.tenant, draft.plugin));
        Ok(())
    }
}

fn some_of(names: &[Name]) -> String {
    let first = Vec::from_iter(names.iter().take(SHARERS_NAMED).map(|name| &**name)).join(", ");
    if names.len() > SHARERS_NAMED { format!("{first} and {} more", names.len() - SHARERS_NAMED) } else { first }
}

fn read_piped() -> Result<Map<String, Value>> {
    let text = io::read_to_string(io::stdin().take(MAX_INPUT)).context("cannot read stdin as UTF-8 text")?;
    json_object(&text).context("the fields on stdin are not valid")
}

fn ask_all(draft: &Draft) -> Result<Map<String, Value>> {
    let mut given = Map::new();
    if draft.fields().any(|field| draft.has_default(field)) {
        say("Enter keeps the value in brackets, and - clears an optional one.");
    }
    for field in draft.fields() {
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
        let mut answer = String::new();
        if field.secret {
            answer = rpassword::prompt_password(&prompt)?;
        } else {
            eprint!("{prompt}");
            ensure!(io::stdin().read_line(&mut answer)? > 0, "nothing was stored, since the input ended");
        }
        match (answer.trim(), field.check(answer.trim())) {
            ("-", _) if field.optional => return Ok(Value::Null),
            ("", _) if if_blank.is_some() => return Ok("".into()),
            ("" | "-", _) => say("This one is required."),
            (_, Ok(())) => return Ok(answer.into()),
            (_, Err(fault)) => say(fault.to_string()),
        }
    }
}
