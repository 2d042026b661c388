//! `mortise connect --browser`.

use std::io::{self, IsTerminal};

use admin::AdminError;
use admin::connections::{Account, BrowserSignIn, Draft};
use anyhow::{Context as _, Result, bail, ensure};
use model::printable;
use runtime::Host;
use runtime::links::ConnectionPlace;
use store::Actor;

use super::ask::{ask_line, confirm, has_terminal};
use super::browser::{BrowserOptions, ask_client, lacks_client, piped_fields};
use super::connect::{ask_fields, in_good_order};
use super::context::unless_stopped;
use super::output::say;

pub struct SigningIn<'a> {
    pub options: &'a BrowserOptions,
    /// The ids of the accounts to connect, or `all`. Without any, the person is asked.
    pub accounts: &'a [String],
    pub is_confirmed: bool,
    pub tests_first: bool,
}

impl SigningIn<'_> {
    pub async fn run(mut self, host: &Host, place: ConnectionPlace) -> Result<()> {
        let (draft, _) = Draft::at(host, &place).await?;
        ensure!(
            draft.has_sign_in(),
            "{} has no way to sign in with a browser. Leave out --browser. To give an API one, add its document again with \
             --option authorize_url=URL --option token_url=URL",
            place.plugin
        );
        let mut given = if io::stdin().is_terminal() {
            ask_fields(&draft, draft.fields_beside_sign_in())?
        } else {
            piped_fields()?
        };
        let callback = self.options.listen().await?;
        let sign_in = loop {
            let request = (callback.redirect_uri.clone(), self.options.scopes());
            let error = match BrowserSignIn::begin(host, place.clone(), given.clone(), request, self.is_confirmed).await
            {
                Ok(sign_in) => break sign_in,
                Err(error) => error,
            };
            match (lacks_client(&error), AdminError::of(&error)) {
                (Some(redirect_uri), _) => given.extend(ask_client(redirect_uri)?),
                (_, Some(AdminError::NotConfirmed(question))) if has_terminal() => {
                    self.is_confirmed = confirm(&format!("Note that {question}. Go ahead?"))?;
                    ensure!(self.is_confirmed, "nothing was stored");
                }
                _ => return Err(error),
            }
        };
        let query = callback.wait(&sign_in.waiting).await?;
        let choice = in_good_order(host, sign_in.finish(host, &query)).await?;
        choice.notes.iter().for_each(|note| say(printable(note)));
        let chosen = unless_stopped(self.choose(&choice.accounts)).await?;
        for name in in_good_order(host, choice.save(host, &Actor::CommandLine, &chosen, self.tests_first)).await? {
            say(format!(
                "Stored the connection {name} of {} to {}.",
                place.user.as_deref().unwrap_or(&place.tenant_name),
                place.plugin
            ));
        }
        Ok(())
    }

    async fn choose(&self, accounts: &[Account]) -> Result<Vec<usize>> {
        if accounts.is_empty() {
            return Ok(Vec::new());
        }
        say("This login sees:");
        for (index, Account { name, id, .. }) in accounts.iter().enumerate() {
            say(printable(&format!("{:>4}  {id}  {name}", index + 1)));
        }
        let ids = Vec::from_iter(accounts.iter().map(|account| account.id.as_str()));
        match self.accounts {
            [] if accounts.len() == 1 => Ok(vec![0]),
            [] if has_terminal() => loop {
                // Signals are caught by now, so the wait for the answer must leave this thread free to see one.
                let answer =
                    tokio::task::spawn_blocking(|| ask_line("Which to connect? Give numbers or ids, or `all`: "));
                match picked(&answer.await??, &ids, true) {
                    Ok(chosen) => break Ok(chosen),
                    Err(fault) => say(printable(&fault.to_string())),
                }
            },
            [] => bail!("nothing was stored. Name the accounts with --account ID, or with --account all"),
            named => picked(&named.join(","), &ids, false).context("nothing was stored"),
        }
    }
}

/// The indexes of the accounts that a text names, by their ids or with `takes_numbers` by their numbers in the list.
fn picked(text: &str, ids: &[&str], takes_numbers: bool) -> Result<Vec<usize>> {
    let words = Vec::from_iter(text.split([',', ' ']).map(str::trim).filter(|word| !word.is_empty()));
    ensure!(!words.is_empty(), "name at least one account");
    if words.iter().any(|word| word.eq_ignore_ascii_case("all")) {
        return Ok((0..ids.len()).collect());
    }
    let find = |word: &str| {
        let number = word.parse::<usize>().ok().filter(|number| takes_numbers && (1..=ids.len()).contains(number));
        let is_it = |id: &&str| id.replace('-', "").eq_ignore_ascii_case(&word.replace('-', ""));
        let index = number.map(|number| number - 1).or_else(|| ids.iter().position(is_it));
        index.with_context(|| format!("{word:?} is none of this login's accounts"))
    };
    words.into_iter().map(find).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_are_picked_by_number_by_id_or_all_together() {
        for (text, takes_numbers, expected) in [
            ("2, 1", true, Some(vec![1, 0])),
            ("123-456 ", false, Some(vec![1])),
            ("ALL", false, Some(vec![0, 1])),
            ("1", false, None),
            ("0", true, None),
            ("1 3", true, None),
            (" ", true, None),
        ] {
            assert_eq!(picked(text, &["777", "123456"], takes_numbers).ok(), expected, "{text}");
        }
    }
}
