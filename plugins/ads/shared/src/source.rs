//! Feeds an adapter's rows to an analysis, and labels what comes out.

use jiff::Timestamp;
use mortise_sdk::{Dataset, Error, Result, context, platform};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::datasets::{Meta, Query};
use crate::{Analysis, Period};

/// Whole days that end yesterday, in the ad account's time zone.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub enum DateRange {
    #[serde(rename = "last_7_days")]
    Week,
    #[serde(rename = "last_30_days")]
    Month,
    #[serde(rename = "last_90_days")]
    Quarter,
}

/// The adapter that a call names, for one date range.
pub struct Source {
    range: DateRange,
    query: Query,
    notes: Vec<String>,
}

// What a report's figures are about.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    #[serde(skip_serializing_if = "Option::is_none")]
    account_name: Option<String>,
    /// All money is in whole units of this currency.
    pub currency: String,
    time_zone: String,
    #[serde(rename = "dates")]
    pub period: Period,
    fetched_at: String,
}

// A report's result.
#[derive(Serialize, JsonSchema)]
pub struct Outcome<Summary, Row> {
    #[serde(flatten)]
    scope: Scope,
    #[serde(flatten)]
    analysis: Analysis<Summary, Row>,
}

impl DateRange {
    pub fn days(self) -> u16 {
        match self {
            Self::Week => 7,
            Self::Month => 30,
            Self::Quarter => 90,
        }
    }
}

impl Source {
    pub fn new(range: DateRange) -> Self {
        Self { range, query: Query { days: range.days() }, notes: Vec::new() }
    }

    /// Also fetches this many days before the range.
    pub fn with_history(mut self, days: u16) -> Self {
        self.query.days += days;
        self
    }

    /// Every row of a dataset that the report can do without. If the account has no such data, a note says why.
    pub fn optional<Row: Dataset + DeserializeOwned>(&mut self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        if !platform::supplies::<Row>() {
            return Ok(rows);
        }
        for page in platform::pages(&self.query) {
            match page {
                Ok(page) => {
                    rows.extend(page.rows);
                    add_new(&mut self.notes, page.notes);
                }
                Err(error) if error.code() == "unsupported" => self.notes.push(error.to_string()),
                Err(error) => return Err(error),
            }
        }
        Ok(rows)
    }

    /// Runs `analyse` over a dataset, with one page in memory at a time. If any page fails, so does the report.
    pub fn analyse<Input: Dataset + DeserializeOwned, Summary, Row>(
        self,
        analyse: impl FnOnce(&Scope, &mut dyn Iterator<Item = Input>) -> Analysis<Summary, Row>,
    ) -> Result<Outcome<Summary, Row>> {
        let Self { range, query, mut notes } = self;
        let mut pages = platform::pages::<Input>(&query);
        let first = pages.next().expect("a dataset has a first page")?;
        let scope = Scope::new(first.meta.clone().into(), range)?;

        let mut failure = None;
        let later = pages.map_while(|page| page.map_err(|error| failure = Some(error)).ok());
        let mut rows = std::iter::once(first).chain(later).flat_map(|page| {
            add_new(&mut notes, page.notes);
            page.rows
        });
        let mut analysis = analyse(&scope, &mut rows);
        drop(rows);
        analysis.notes.splice(..0, notes);
        failure.map_or(Ok(Outcome { scope, analysis }), Err)
    }
}

impl Scope {
    fn new(meta: serde_json::Value, range: DateRange) -> Result<Self> {
        let meta: Meta = serde_json::from_value(meta).map_err(|error| {
            Error::upstream(format!("The adapter's `meta` needs `currency`, `timeZone` and `end`: {error}."))
        })?;
        Ok(Self {
            account_name: meta.account_name,
            currency: meta.currency,
            time_zone: meta.time_zone,
            period: Period::ending(meta.end, range.days()),
            fetched_at: Timestamp::from_second(context::now().as_secs().try_into()?)?.to_string(),
        })
    }
}

fn add_new(notes: &mut Vec<String>, more: Vec<String>) {
    for note in more {
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}
