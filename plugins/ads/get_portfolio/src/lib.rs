mod account;
mod analysis;

use std::time::Duration;

use mortise_ads::datasets::{CampaignDay, SeparateSpend};
use mortise_ads::{Analysis, Outcome, Paged, Paging, Question, Source, limits, read_datasets, view};
use mortise_sdk::platform::{self, Account};
use mortise_sdk::{Error, Report, Result, plugin, tool};
use schemars::JsonSchema;
use serde::Serialize;

use crate::account::{Sums, sums_by_campaign};
use crate::analysis::{NO_MATCH, Row, Summary, analyse, client_of};

const ACCOUNT_REPORT: &str = "account_sums";
/// Many clients give up on a call after a minute. An account that takes longer is named, and is cached when it answers.
const PATIENCE: Duration = Duration::from_secs(50);
/// Enough for a hundred clients on three platforms.
const DEFAULT_ROWS: u16 = 300;
/// How many clients an error suggests.
const MAX_SUGGESTIONS: usize = 20;

// The same two fields that the host puts around a report of one account.
#[derive(Serialize, JsonSchema)]
struct Portfolio {
    data: Paged<Analysis<Summary, Row>>,
    /// `hit` if every account came from the cache.
    cache: &'static str,
}

fn report() -> Report {
    Report::new(ACCOUNT_REPORT, Duration::from_mins(15)).requires::<CampaignDay>().optional::<SeparateSpend>()
}

/// Start here for "how did all my clients do?". Gives every connected ad account, by client and platform, against the
/// period before. Totals are by currency. Accounts that fail are under `failed`, and in no total.
#[tool(title = "Portfolio", read_only, view = VIEW, listed_output_levels = 2)]
fn get_portfolio(
    #[serde(flatten)] question: Question,
    /// Only the clients whose name holds this.
    client: Option<String>,
    #[serde(flatten)] paging: Paging,
) -> Result<Portfolio> {
    let mut paging = paging;
    paging.limit.get_or_insert(DEFAULT_ROWS);
    let (window, client) = (paging.window()?, client.unwrap_or_default().trim().to_lowercase());
    question.check()?;
    let accounts = chosen(platform::accounts(ACCOUNT_REPORT)?, &client)?;
    let results = platform::run_report(ACCOUNT_REPORT, &question, &accounts, PATIENCE)?;
    let is_cached = results.iter().all(|result| result.as_ref().is_ok_and(|report| report.was_cached));
    let unmatched = results.iter().filter(|result| matches!(result, Err(error) if error.code() == NO_MATCH)).count();
    let on_filter = question.filter()?.map(|filter| {
        format!("Only the campaigns that match {filter:?} are counted. Accounts left out for having none: {unmatched}.")
    });
    let results = results.into_iter().map(|result| result.map(|report| report.data));
    let analysis = analyse(window, accounts.into_iter().zip(results))?.with_note(on_filter);
    let data = paging.cut((&question, client), &analysis, analysis.other_rows())?;
    Ok(Portfolio { data, cache: if is_cached { "hit" } else { "miss" } })
}

/// One account's sums over a period and over the one before.
#[tool(read_only, report = report())]
fn account_sums(#[serde(flatten)] question: Question) -> Result<Outcome<Sums, ()>> {
    let (mut source, campaigns) = Source::open(&question, |days| days, sums_by_campaign)?;
    let separate = source.separate_spend()?;
    let outcome = source.analysed(Default::default(), |coverage| {
        Analysis::new(coverage.window, Sums::new(coverage, campaigns, &separate), [])
    });
    // The adapter has answered by now, so this `not_found` can only be about `campaign`.
    outcome.map_err(|error| if error.code() == "not_found" { Error::new(NO_MATCH, error.message()) } else { error })
}

fn chosen(all: Vec<Account>, client: &str) -> Result<Vec<Account>> {
    if all.is_empty() {
        return Err(Error::new(
            "not_connected",
            "No ad account is connected. Add one: mortise connect TENANT google --name CLIENT",
        ));
    }
    let (chosen, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|account| client_of(account).contains(client));
    if chosen.is_empty() {
        let names = std::collections::BTreeSet::from_iter(others.iter().map(client_of));
        let some = Vec::from_iter(names.into_iter().take(MAX_SUGGESTIONS)).join(", ");
        return Err(Error::not_found(format!("No client matches `client`. Give a part of a name, such as: {some}.")));
    }
    Ok(chosen)
}

view!(portfolio_view);

plugin! {
    tools: [get_portfolio],
    account_reports: [account_sums],
    resources: [portfolio_view],
    permissions: read_datasets().accounts(),
    limits: limits(),
}
