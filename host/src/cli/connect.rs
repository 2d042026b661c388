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

/// Give a tenant's credentials for a plugin: asks for each field and tries them, or stores piped JSON
#[derive(Args)]
#[command(after_help = "Examples:
  mortise connect acme google
  mortise connect acme meta < meta.json
  mortise connect agency google --name globex --login-of acme")]
pub struct Connect {
    tenant: Name,
    plugin: Name,
    /// The connection's name, for a tenant with several accounts
    #[arg(long, default_value = "default")]
    name: Name,
    /// Use the login of this other connection
    #[arg(long, value_name = "NAME")]
    login_of: Option<Name>,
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
        if !draft.sharers.is_empty() {
            let names = Vec::from_iter(draft.sharers.iter().map(|name| &**name)).join(", ");
            say(format!("The new login also serves {names}, which shared the old one. --alone prevents that."));
        }
        let is_typed = io::stdin().is_terminal();
        let given = if is_typed { ask_all(&draft)? } else { read_piped()? };
        if is_typed && draft.can_be_tried() {
            say("Trying the connection...");
        }
        host.connect(&Actor::CommandLine, &draft, &given, is_typed).await?;
        say(format!("Stored the connection {} of {} to {}.", draft.name, self.tenant, draft.plugin));
        Ok(())
    }
}

fn read_piped() -> Result<Map<String, Value>> {
    let text = io::read_to_string(io::stdin().take(MAX_INPUT)).context("cannot read stdin as UTF-8 text")?;
    json_object(&text).context("the fields on stdin are not valid")
}

fn ask_all(draft: &Draft) -> Result<Map<String, Value>> {
    let mut given = Map::new();
    for field in draft.fields() {
        say(format!("\n{}", field.description));
        given.insert(field.name.clone(), ask(field, draft.inherited(field))?.into());
    }
    Ok(given)
}

/// Asks until the answer will do.
fn ask(field: &Field, inherited: Option<&String>) -> Result<String> {
    let if_blank = inherited.map(String::as_str).or(field.optional.then_some("optional"));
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
            ("", _) if if_blank.is_none() => say("This one is required."),
            ("", _) | (_, Ok(())) => return Ok(answer),
            (_, Err(fault)) => say(fault.to_string()),
        }
    }
}
