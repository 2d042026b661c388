//! The `insights` edge: what was delivered, at the level of campaigns, ad sets or ads.
//!
//! Meta refuses a report that is too much work. It is then asked for smaller pages, then for fewer days at a time, and
//! last as a background job.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use mortise_ads::adapter::{Number, every_page, map_rows};
use mortise_ads::datasets::Metrics;
use mortise_ads::{Date, Period, shift};
use mortise_sdk::http::Request;
use mortise_sdk::{Error, Page, Result};
use serde::Deserialize;
use serde_json::json;

use crate::api::Api;
use crate::errors::TOO_MUCH_DATA;
use crate::jobs;
use crate::results::{Counts, Outcome};

pub const WHAT_COUNTS: &str = "On Meta, clicks are link clicks. Conversions are each campaign's own result, or its \
                               purchases and leads if it aims at clicks, views or reach.";

const METRICS: &str =
    "spend,impressions,inline_link_clicks,results,actions,action_values,conversions,conversion_values";
/// Unless asked, Meta leaves out what archived and deleted campaigns and ad sets spent.
const CAMPAIGN_STATUSES: [&str; 6] = ["ACTIVE", "PAUSED", "ARCHIVED", "DELETED", "IN_PROCESS", "WITH_ISSUES"];

thread_local! {
    /// The most days that are asked for at once. Halved for the rest of the report each time that is too much.
    static WINDOW_DAYS: Cell<u16> = const { Cell::new(u16::MAX) };
    /// Set for the rest of the report once even one day is too much to be answered at once.
    static NEEDS_JOBS: Cell<bool> = const { Cell::new(false) };
}

/// What to ask for.
#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub level: &'a str,
    pub fields: &'a str,
    pub rows: Rows,
    /// Only these campaigns, or all if it is empty.
    pub campaign_ids: &'a [&'a str],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    Daily,
    /// Sums, of which an object has several if the dates had to be split.
    PartialSums,
    /// One for each object. Rankings cannot be added up, so their dates are never split.
    WholePeriod,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Insight {
    pub date_start: Option<Date>,
    pub campaign_id: String,
    pub campaign_name: String,
    pub objective: Option<String>,
    pub adset_id: String,
    pub ad_name: String,
    pub quality_ranking: String,
    pub engagement_rate_ranking: String,
    pub conversion_rate_ranking: String,
    spend: Number,
    impressions: Number,
    inline_link_clicks: Number,
    #[serde(flatten)]
    counts: Counts,
    /// Worked out from the counts, or from those of the ad sets.
    #[serde(skip)]
    pub outcome: Outcome,
}

impl Report<'_> {
    /// Every row of the period. Each page is converted as it arrives, since an insight is much larger than a row.
    pub fn read<Row>(self, api: &Api, period: Period, convert: &dyn Fn(Insight) -> Option<Row>) -> Result<Page<Row>> {
        let (mut all, mut start) = (Page::new(Vec::new()), period.start);
        while start <= period.end {
            let can_split = self.rows != Rows::WholePeriod;
            let most_days = if can_split { WINDOW_DAYS.get() } else { u16::MAX };
            let window = Period { start, end: shift(start, i32::from(most_days) - 1).min(period.end) };
            // A cursor belongs to its dates, so a window that fails on a later page is read again from its start.
            match self.read_window(api, window, convert) {
                Ok(mut page) => {
                    all.rows.append(&mut page.rows);
                    all.notes.append(&mut page.notes);
                    start = shift(window.end, 1);
                }
                Err(error) if error.code() != TOO_MUCH_DATA => return Err(error),
                Err(_) if can_split && window.days() > 1 => WINDOW_DAYS.set(window.days().div_ceil(2)),
                Err(_) if !NEEDS_JOBS.replace(true) => WINDOW_DAYS.set(u16::MAX),
                Err(error) => {
                    let advice =
                        if can_split { "for one day. Try again later" } else { "too. Ask for a shorter period" };
                    return Err(Error::upstream(format!("{error} It failed as a background job {advice}.")));
                }
            }
        }
        Ok(all)
    }

    fn read_window<Row>(
        self,
        api: &Api,
        window: Period,
        convert: &dyn Fn(Insight) -> Option<Row>,
    ) -> Result<Page<Row>> {
        let request = self.request(api, window);
        let request = if NEEDS_JOBS.get() { jobs::run(api, &request)? } else { request };
        every_page(|after| {
            let mut page = api.page::<Insight>(&request, after)?;
            page.rows.iter_mut().for_each(|row| row.outcome = row.counts.outcome());
            if self.level == "campaign" {
                self.count_mixed_by_ad_set(api, window, &mut page)?;
            }
            Ok(map_rows(page, convert))
        })
    }

    /// Gives each campaign whose ad sets aim at different results the sum of theirs.
    fn count_mixed_by_ad_set(self, api: &Api, window: Period, page: &mut Page<Insight>) -> Result<()> {
        let mixed = page.rows.iter().filter(|row| row.counts.is_mixed());
        let ids = Vec::from_iter(BTreeSet::from_iter(mixed.map(|row| row.campaign_id.as_str())));
        let key = |row: &Insight| (row.campaign_id.clone(), row.date_start.filter(|_| self.rows == Rows::Daily));
        let mut sums = BTreeMap::<_, Outcome>::new();
        // A few at a time, since their ids go into the URL.
        for campaign_ids in ids.chunks(50) {
            let report = Report { level: "adset", fields: "campaign_id", campaign_ids, rows: self.rows };
            let ad_sets = report.read(api, window, &|row| Some((key(&row), row.outcome)))?;
            page.notes.extend(ad_sets.notes);
            for (key, outcome) in ad_sets.rows {
                let sum = sums.remove(&key).unwrap_or_default().plus(outcome);
                sums.insert(key, sum);
            }
        }
        for row in page.rows.iter_mut().filter(|row| row.counts.is_mixed()) {
            row.outcome = sums.remove(&key(row)).unwrap_or_else(|| row.counts.outcome());
        }
        Ok(())
    }

    fn request(self, api: &Api, period: Period) -> Request {
        let one_of = |field: &str, values: &[&str]| json!({ "field": field, "operator": "IN", "value": values });
        let mut filters = vec![one_of("campaign.effective_status", &CAMPAIGN_STATUSES)];
        if !self.campaign_ids.is_empty() {
            filters.push(one_of("adset.effective_status", &[&CAMPAIGN_STATUSES[..], &["CAMPAIGN_PAUSED"]].concat()));
            filters.push(one_of("campaign.id", self.campaign_ids));
        }
        let request = (api.request("/insights", &format!("{},{METRICS}", self.fields)))
            .query("level", self.level)
            .query("time_range", json!({ "since": period.start, "until": period.end }).to_string())
            .query("filtering", json!(filters).to_string());
        if self.rows == Rows::Daily { request.query("time_increment", "1") } else { request }
    }
}

impl Insight {
    pub fn metrics(&self) -> Metrics {
        Metrics {
            cost_micros: self.spend.micros().unwrap_or(0),
            impressions: self.impressions.count(),
            clicks: self.inline_link_clicks.count(),
            conversions: self.outcome.conversions,
            conversions_unknown: false,
            conversion_value_micros: self.outcome.value_micros,
        }
    }
}
