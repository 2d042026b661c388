//! Puts the accounts' sums side by side, and adds up those that have one currency.

use std::collections::{BTreeMap, BTreeSet};

use mortise_ads::adapter::is_warning;
use mortise_ads::{Analysis, Change, Figures, Money, Period, Window, round};
use mortise_sdk::platform::Account;
use mortise_sdk::{Error, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::account::{AccountResult, Sums};

/// The code with which an account's report says that `campaign` matches none of its campaigns. It is not `not_found`,
/// which an adapter gives for an account that is gone.
pub const NO_MATCH: &str = "no_matching_campaign";
/// How many accounts one note names.
const MAX_NAMED: usize = 5;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Of the account that was fetched longest ago.
    fetched_at: Option<String>,
    /// False if an account failed or lacks rows.
    complete: bool,
    /// One for each currency. Never add them.
    totals: Vec<Total>,
    failed: Vec<Failed>,
}

#[derive(Serialize, JsonSchema)]
struct Total {
    currency: String,
    accounts: usize,
    #[serde(flatten)]
    comparison: Comparison,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The connection's name.
    client: String,
    platform: String,
    currency: String,
    #[serde(flatten)]
    comparison: Comparison,
    account_name: Option<String>,
    /// In the account's own time zone.
    dates: Period,
    complete: bool,
    notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Comparison {
    #[serde(flatten)]
    figures: Figures,
    change: Change,
    previous_cost: Money,
    previous_conversions: Option<f64>,
    previous_cpa: Option<f64>,
    /// Spend on campaigns such as GMV Max, which is in none of the other figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    separate_cost: Option<Money>,
}

#[derive(Serialize, JsonSchema)]
struct Failed {
    client: String,
    platform: String,
    error: String,
    message: String,
}

/// A client is the connections that have one name. An adapter that takes no connection is a client of its own.
pub fn client_of(account: &Account) -> &str {
    account.account.as_deref().unwrap_or(&account.platform)
}

pub fn analyse(
    window: Window,
    results: impl IntoIterator<Item = (Account, Result<AccountResult>)>,
) -> Result<Analysis<Summary, Row>> {
    let (mut answered, mut failed) = (BTreeMap::new(), BTreeMap::new());
    for (account, result) in results {
        let name = (client_of(&account).to_owned(), account.platform);
        match result {
            Ok(result) => _ = answered.insert(name, result),
            Err(error) if error.code() == NO_MATCH => {}
            Err(error) => _ = failed.insert(name, error),
        }
    }
    match failed.values().next() {
        _ if !answered.is_empty() => {}
        None => return Err(Error::not_found("No account has a campaign that matches `campaign` on these dates.")),
        Some(first) if failed.values().all(|error| error.code() == "invalid_arguments") => return Err(first.clone()),
        Some(_) => {}
    }

    let mut notes = Vec::from_iter(naming(failed.keys(), "These accounts failed, and are in no total"));
    let warned = answered.iter().filter(|(_, result)| result.notes.iter().any(|note| is_warning(note)));
    notes.extend(naming(warned.map(|(name, _)| name), "These accounts have a warning in their row's notes"));
    notes.extend(take_shared_notes(&mut answered));
    let summary = Summary {
        fetched_at: answered.values().map(|result| &result.fetched_at).min().cloned(),
        complete: failed.is_empty() && answered.values().all(|result| result.complete),
        totals: totals(answered.values()),
        failed: Vec::from_iter(failed.into_iter().map(|((client, platform), error)| Failed {
            client,
            platform,
            error: error.code().to_owned(),
            message: error.message().to_owned(),
        })),
    };
    let mut analysis = Analysis::new(window, summary, answered.into_iter().map(row));
    analysis.notes = notes;
    Ok(analysis)
}

fn row(((client, platform), result): ((String, String), AccountResult)) -> Row {
    let AccountResult { account_name, currency, dates, complete, notes, sums, .. } = result;
    Row {
        client,
        platform,
        currency,
        comparison: Comparison::new(complete, &sums),
        account_name,
        dates,
        complete,
        notes,
    }
}

fn totals<'a>(results: impl Iterator<Item = &'a AccountResult>) -> Vec<Total> {
    let mut by_currency = BTreeMap::<&str, Vec<&AccountResult>>::new();
    results.for_each(|result| by_currency.entry(&result.currency).or_default().push(result));
    let total = |(currency, results): (&str, Vec<&AccountResult>)| {
        let mut sums = Sums::default();
        results.iter().for_each(|result| sums.add(&result.sums));
        let comparison = Comparison::new(results.iter().all(|result| result.complete), &sums);
        Total { currency: currency.to_owned(), accounts: results.len(), comparison }
    };
    by_currency.into_iter().map(total).collect()
}

/// Takes out of the rows each note that several accounts have, such as how a platform counts, to be said once.
fn take_shared_notes(answered: &mut BTreeMap<(String, String), AccountResult>) -> BTreeSet<String> {
    let mut seen = BTreeSet::new();
    let notes = answered.values().flat_map(|result| &result.notes);
    // A note that starts with "The account" is about one account, even if another's has the same words.
    let general = notes.filter(|note| !is_warning(note) && !note.starts_with("The account"));
    let shared = BTreeSet::from_iter(general.filter(|note| !seen.insert(*note)).cloned());
    answered.values_mut().for_each(|result| result.notes.retain(|note| !shared.contains(note)));
    shared
}

fn naming<'a>(accounts: impl Iterator<Item = &'a (String, String)>, what: &str) -> Option<String> {
    let names = Vec::from_iter(accounts.map(|(client, platform)| format!("{client} on {platform}")));
    let (named, others) = names.split_at(names.len().min(MAX_NAMED));
    let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    (!names.is_empty()).then(|| format!("{what}: {}{more}.", named.join(", ")))
}

impl Comparison {
    fn new(complete: bool, Sums { now, before, separate_cost }: &Sums) -> Self {
        Self {
            figures: now.figures(),
            change: Change::between(complete, now, before),
            previous_cost: before.cost,
            previous_conversions: before.figures().conversions,
            previous_cpa: before.cpa().map(round),
            separate_cost: Some(*separate_cost).filter(|cost| *cost > Money::ZERO),
        }
    }
}

#[cfg(test)]
mod tests {
    use mortise_ads::testing::{coverage, money, spent};
    use mortise_sdk::serde_json::{from_value, json};

    use super::*;

    fn account(client: &str, result: Result<AccountResult>) -> (Account, Result<AccountResult>) {
        (from_value(json!({ "platform": "google", "account": client })).unwrap(), result)
    }

    fn answer(currency: &str, [now, before]: [f64; 2], notes: &[&str]) -> Result<AccountResult> {
        Ok(AccountResult {
            account_name: None,
            currency: currency.to_owned(),
            dates: coverage(7).dates.period,
            fetched_at: String::new(),
            complete: !notes.iter().any(|note| note.starts_with("Incomplete")),
            notes: notes.iter().map(|note| (*note).to_owned()).collect(),
            sums: Sums { now: spent(now, 1.0).into(), before: spent(before, 1.0).into(), ..Sums::default() },
        })
    }

    #[test]
    fn only_one_currency_is_added_up_and_missing_rows_withhold_its_change() {
        let accounts = [
            account("a", answer("EUR", [0.1, 0.1], &["Clicks are link clicks."])),
            account("b", answer("JPY", [500.0, 100.0], &["Incomplete: cut.", "Clicks are link clicks."])),
            account("c", answer("EUR", [0.2, 0.1], &[])),
            account("d", Err(Error::reconnect("The token is dead."))),
        ];
        let Analysis { summary, notes, rows, .. } = analyse(Window::default(), accounts).unwrap();
        let totals =
            summary.totals.iter().map(|it| (&*it.currency, it.comparison.figures.cost, it.comparison.change.cost));
        assert_eq!(Vec::from_iter(totals), [("EUR", money(0.3), Some(0.5)), ("JPY", money(500.0), None)]);
        assert!(notes[0].ends_with("d on google.") && notes[1].ends_with("b on google."), "{notes:?}");
        assert_eq!((notes.len(), rows[0].notes.len(), rows[1].notes.len(), summary.complete), (3, 0, 1, false));
    }

    #[test]
    fn a_fault_in_the_question_is_one_error_and_any_other_is_listed() {
        for (error, expected) in [
            (Error::invalid_arguments("Too long."), Some("invalid_arguments")),
            (Error::new(NO_MATCH, "No campaign."), Some("not_found")),
            (Error::not_found("No such account."), None),
            (Error::upstream("Down."), None),
        ] {
            let accounts = ["a", "b"].map(|client| account(client, Err(error.clone())));
            let result = analyse(Window::default(), accounts);
            assert_eq!(result.as_ref().err().map(Error::code), expected);
        }
    }
}
