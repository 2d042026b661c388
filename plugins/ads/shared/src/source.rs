//! Feeds an adapter's rows to an analysis, and labels what comes out.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use jiff::Timestamp;
use jiff::civil::Date;
use mortise_sdk::{Error, Page, Result, context, platform};
use schemars::JsonSchema;
use serde::Serialize;

use crate::adapter::{is_warning, says_incomplete};
use crate::datasets::{Meta, Query, SeparateSpend};
use crate::question::AskedDays;
use crate::rows::Timing;
use crate::{
    AdRow, Analysis, CampaignGroups, CampaignKey, Coverage, Dates, Money, Paged, Paging, Period, Question, Selection,
    Window,
};

/// The most `days` that every adapter must serve. Only one that obeys the query's `end` is asked for more.
const BASIC_DAYS: u16 = 180;

/// The adapter that a call names, for the dates and campaigns that it asks about.
pub struct Source {
    dates: Dates,
    /// The period with the history that the report needs.
    span: Period,
    meta: Meta,
    filter: Option<String>,
    /// Every campaign that a row has named. Kept only where there is a filter to read against them.
    campaigns: BTreeSet<CampaignKey>,
    notes: Vec<String>,
}

// A report's result: what its figures are about, and then the analysis.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outcome<Summary, Row> {
    #[serde(skip_serializing_if = "Option::is_none")]
    account_name: Option<String>,
    /// Money is in whole units of it.
    currency: String,
    time_zone: String,
    dates: Period,
    fetched_at: String,
    /// False if rows are missing: totals are too low, and advice is withheld.
    complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    matched_campaigns: Option<Vec<String>>,
    #[serde(flatten)]
    analysis: Analysis<Summary, Row>,
}

/// The first page of a dataset, and the query that gives its later pages.
struct Opened<Row> {
    query: Query,
    page: Page<Row>,
}

impl Source {
    /// Reads the dataset that a report needs, with one page in memory at a time, and gives what `collect` makes of it.
    /// `history` is given the period's length, and says how many days before the period to read as well.
    pub fn open<Row: AdRow, Collected>(
        question: &Question,
        history: impl Fn(u16) -> u16,
        collect: impl FnOnce(Dates, &mut dyn Iterator<Item = Row>) -> Collected,
    ) -> Result<(Self, Collected)> {
        let (asked, filter) = (question.days()?, question.filter()?);
        // Only the adapter knows the account's date. Days that end yesterday can be asked for without it, and for any
        // others the first page of one day tells it.
        let days = if let AskedDays::Last(days) = asked { days + history(days) } else { 1 };
        let mut opened = Opened::<Row>::fetch(Query { days, end: None })?;
        let yesterday = opened.meta()?.end;
        let period = asked.period(yesterday)?;
        let span = period.extended_back(history(period.days()));
        if span != Period::ending(yesterday, days) {
            opened =
                Opened::covering(span, yesterday)?.ok_or_else(|| Error::invalid_arguments(no_such_dates::<Row>()))?;
        }
        let meta = opened.meta()?;
        if meta.end != opened.query.end.unwrap_or(yesterday) {
            return Err(Error::restart("The account's day changed while the report was being read. Ask again."));
        }

        let dates = Dates { period, yesterday };
        let mut source = Self { dates, span, meta, filter, campaigns: BTreeSet::new(), notes: Vec::new() };
        if asked.is_cut_short(yesterday) {
            source.notes.push(format!("The period ends on {yesterday}, which is the account's last whole day."));
        }
        let collected = source.read(span, opened, |rows| collect(dates, rows))?;
        Ok((source, collected))
    }

    /// Every row of a dataset that the report can do without. If the account has no such data, or the grant does not
    /// cover it, a note says so.
    pub fn optional<Row: AdRow>(&mut self) -> Result<Vec<Row>> {
        self.optional_within(self.span)
    }

    /// The same, for other days than the report's.
    pub fn optional_within<Row: AdRow>(&mut self, span: Period) -> Result<Vec<Row>> {
        if !platform::supplies::<Row>() {
            return Ok(Vec::new());
        }
        let rows = Opened::covering(span, self.dates.yesterday).and_then(|opened| {
            let opened = opened.ok_or_else(|| Error::unsupported(no_such_dates::<Row>()))?;
            self.read(span, opened, |rows| rows.collect())
        });
        rows.or_else(|error| match error.code() {
            "unsupported" | "denied" => {
                self.notes.push(error.to_string());
                Ok(Vec::new())
            }
            _ => Err(error),
        })
    }

    /// The spend that is in no other dataset. A note gives its sum, so that no total is taken for the whole.
    pub fn separate_spend(&mut self) -> Result<Vec<SeparateSpend>> {
        let rows = self.optional::<SeparateSpend>()?;
        let mut kinds = BTreeMap::<&str, Money>::new();
        for row in rows.iter().filter(|row| self.dates.period.contains(row.date)) {
            *kinds.entry(&row.kind).or_default() += Money::from_micros(row.cost_micros);
        }
        for (kind, cost) in kinds.into_iter().filter(|&(_, cost)| cost > Money::ZERO) {
            self.notes.push(format!(
                "The account also spent {:.2} {} on {kind} campaigns. That is not in `totals` or in any advice, since \
                 their results cannot be compared with conversions.",
                cost.units(),
                self.meta.currency,
            ));
        }
        Ok(rows)
    }

    pub fn period(&self) -> Period {
        self.dates.period
    }

    /// Runs the analysis, and gives the page that was asked for. `variant` is any argument of the report's own.
    pub fn finish<Summary: Serialize, Row: Serialize>(
        self,
        (paging, variant): (&Paging, impl Hash),
        analyse: impl FnOnce(&Coverage) -> Analysis<Summary, Row>,
    ) -> Result<Paged<Outcome<Summary, Row>>> {
        let subject =
            (platform::name(), self.meta.account_name.clone(), self.dates.period, self.filter.clone(), variant);
        let outcome = self.analysed(paging.window()?, analyse)?;
        paging.cut(subject, &outcome, outcome.analysis.other_rows())
    }

    /// Runs the analysis, now that it is known whether all rows arrived and which campaigns there are.
    pub fn analysed<Summary, Row>(
        self,
        window: Window,
        analyse: impl FnOnce(&Coverage) -> Analysis<Summary, Row>,
    ) -> Result<Outcome<Summary, Row>> {
        let Self { dates, meta, filter, campaigns, mut notes, .. } = self;
        notes.sort_by_key(|note| !is_warning(note));
        let complete = !says_incomplete(&notes);
        if !complete {
            notes.push("Totals are too low, so advice that rests on them is withheld. Ask again later.".to_owned());
        }
        let selection = match filter.as_ref().map(|filter| Selection::resolve(filter, &campaigns)) {
            Some(Err(error)) if !complete => return Err(Error::upstream(format!("{} {error}", notes.join(" ")))),
            resolved => resolved.transpose()?.unwrap_or(Selection::All),
        };
        let matched = campaigns.into_iter().filter(|key| !key.name.is_empty() && selection.has(key.parts()));
        let matched_campaigns = filter.map(|_| Vec::from_iter(BTreeSet::from_iter(matched.map(|key| key.name))));

        let groups = CampaignGroups::new(meta.campaign_groups);
        let mut analysis =
            analyse(&Coverage { dates, currency: meta.currency.clone(), complete, selection, groups, window });
        analysis.notes.splice(..0, notes);
        Ok(Outcome {
            account_name: meta.account_name,
            currency: meta.currency,
            time_zone: meta.time_zone,
            dates: dates.period,
            fetched_at: Timestamp::from_second(context::now().as_secs().try_into()?)?.to_string(),
            complete,
            matched_campaigns,
            analysis,
        })
    }

    /// Streams the rows of all the pages, as far as they are within `span`, into `collect`. If any page fails, so does this.
    fn read<Row: AdRow, Collected>(
        &mut self,
        span: Period,
        Opened { query, page }: Opened<Row>,
        collect: impl FnOnce(&mut dyn Iterator<Item = Row>) -> Collected,
    ) -> Result<Collected> {
        let (mut failure, mut cursor) = (None, page.next.clone());
        let later = std::iter::from_fn(|| {
            let page = platform::fetch::<Row>(&query, Some(&cursor.take()?));
            let page = page.map_err(|error| failure = Some(error)).ok()?;
            cursor.clone_from(&page.next);
            Some(page)
        });
        let Self { filter, campaigns, notes, .. } = self;
        let rows = std::iter::once(page).chain(later).flat_map(|page| {
            add_new(notes, page.notes);
            page.rows
        });
        let mut rows = rows
            .filter(|row| row.date().is_none_or(|date| span.contains(date)))
            .inspect(|row| campaigns.extend(filter.is_some().then(|| row.campaign_key())));
        let collected = collect(&mut rows);
        drop(rows);
        failure.map_or(Ok(collected), Err)
    }
}

impl<Row: AdRow> Opened<Row> {
    fn fetch(query: Query) -> Result<Self> {
        Ok(Self { query, page: platform::fetch(&query, None)? })
    }

    /// Opens the dataset for the days of `span`. Gives `None` if the adapter has no way to serve them.
    fn covering(span: Period, yesterday: Date) -> Result<Option<Self>> {
        let days_back = Period { start: span.start, end: yesterday }.days();
        let up_to_yesterday = Query { days: days_back.min(BASIC_DAYS), end: None };
        if Row::TIMING == Timing::Current || (span.end == yesterday && days_back <= BASIC_DAYS) {
            return Self::fetch(up_to_yesterday).map(Some);
        }
        // An adapter need not obey `end`, so its rows count only if it confirms both dates.
        let opened = Self::fetch(Query { days: span.days(), end: Some(span.end) })?;
        if opened.meta().is_ok_and(|meta| (meta.start, meta.end) == (Some(span.start), span.end)) {
            return Ok(Some(opened));
        }
        (Row::TIMING == Timing::Daily && days_back <= BASIC_DAYS).then(|| Self::fetch(up_to_yesterday)).transpose()
    }

    fn meta(&self) -> Result<Meta> {
        serde_json::from_value(self.page.meta.clone().into()).map_err(|error| {
            Error::upstream(format!("The adapter's `meta` needs `currency`, `timeZone` and `end`: {error}."))
        })
    }
}

fn no_such_dates<Row: AdRow>() -> String {
    let ending = if Row::TIMING == Timing::Daily { "" } else { ", and only up to yesterday" };
    format!(
        "The adapter {} gives {} only within the last {BASIC_DAYS} days{ending}. Ask for such a period, for example \
         last_30_days.",
        platform::name().unwrap_or_default(),
        Row::ID,
    )
}

fn add_new(notes: &mut Vec<String>, more: Vec<String>) {
    for note in more {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}
