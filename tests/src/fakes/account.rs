//! The made-up ad account that the fakes serve.

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde_json::{Value, json};

pub(super) const CLIENT_ID: &str = "fake-client.apps.example";
pub(super) const CLIENT_SECRET: &str = "Fake-Client-Secret-7f3a";

#[derive(Clone)]
pub struct Account {
    /// Ten digits.
    pub id: String,
    /// The login: Google's refresh token, and the other two's access token.
    pub token: String,
    /// The Google manager account that the login must go through.
    pub manager: Option<String>,
    pub currency: &'static str,
    pub time_zone: &'static str,
    pub campaigns: Vec<Campaign>,
    /// Search terms, with Google's targeting status as their label.
    pub terms: Vec<Item>,
    /// This many more search terms on Google, which cost from 0.01 to 50.00 in turn. Every tenth converts 70 times.
    pub generated_terms: usize,
    /// Google's keywords, with the quality score as their label. On Meta they are ads.
    pub keywords: Vec<Item>,
    /// Google's networks. A label marks the ads that come from the product feed.
    pub channels: Vec<Item>,
    /// With the ad strength as their label, or `DISAPPROVED`.
    pub asset_groups: Vec<Item>,
    /// The GMV Max campaigns of a TikTok shop, with the promotion type as their label.
    pub gmv_max: Vec<Item>,
    /// Whether Google lets this login see competitors.
    pub sees_competitors: bool,
    pub suspended: bool,
}

#[derive(Clone)]
pub struct Campaign {
    pub id: u64,
    pub name: &'static str,
    /// Google's channel type.
    pub kind: &'static str,
    pub deleted: bool,
    /// Whether it aims to be seen, and not at conversions.
    pub for_reach: bool,
    /// In the currency's minor units.
    pub daily_budget: u64,
    /// Whether, on Meta and TikTok, the budget sits on the campaign's one ad set.
    pub budget_on_ad_set: bool,
    /// On TikTok, a budget on the other level too: the campaign's cap, or an ad group's that is ignored.
    pub second_budget: Option<u64>,
    /// How long ago its budget was halved to that.
    pub budget_changed_days_ago: Option<i64>,
    /// How long ago it was paused, as the change history has it. Its delivery says whether it spent since.
    pub paused_days_ago: Option<i64>,
    /// How long ago its schedule ended.
    pub ended_days_ago: Option<i64>,
    /// The indicator of its result on Meta. With `mixed` it has two ad sets, which each get its conversions.
    pub meta_result: &'static str,
    /// Impressions won, lost to budget and lost to rank.
    pub shares: Option<[f64; 3]>,
    /// What it delivered that many days ago; 0 is today.
    pub delivery: fn(u64) -> Option<Day>,
}

/// Something inside a campaign that delivers the same every day.
#[derive(Clone)]
pub struct Item {
    pub campaign: u64,
    pub name: &'static str,
    pub label: Option<&'static str>,
    pub daily: Day,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Day {
    pub cents: u64,
    pub impressions: u64,
    pub clicks: u64,
    pub conversions: u64,
    pub value_cents: u64,
}

/// The cost in cents and the conversions of a generated search term, whatever the dates.
pub(super) fn generated_term(index: usize) -> (u64, u64) {
    (1 + index as u64 % 5000, u64::from(index.is_multiple_of(10)) * 70)
}

impl Account {
    /// An account whose figures are simple enough to work out by hand.
    pub fn new(id: &str) -> Self {
        let campaign = |id, name, kind, daily_budget, delivery| Campaign {
            id,
            name,
            kind,
            deleted: false,
            for_reach: false,
            daily_budget,
            budget_on_ad_set: false,
            second_budget: None,
            budget_changed_days_ago: None,
            paused_days_ago: None,
            ended_days_ago: None,
            meta_result: "actions:offsite_conversion.fb_pixel_purchase",
            shares: None,
            delivery,
        };
        let item = |campaign, name, label, daily| Item { campaign, name, label, daily: Day::new(daily) };
        Self {
            id: id.to_owned(),
            token: format!("Login/{id}+Secret"),
            manager: None,
            currency: "EUR",
            // Far from its midnight, so that no test sees the date change.
            time_zone: if (3..20).contains(&(Timestamp::now().as_second() / 3600 % 24)) {
                "Europe/Berlin"
            } else {
                "Pacific/Auckland"
            },
            campaigns: vec![
                Campaign {
                    shares: Some([0.5, 0.4, 0.1]),
                    // A cent more for each day back, so that a period that is one day off has another total.
                    ..campaign(11, "Brand", "SEARCH", 10_000, |ago| {
                        Some(Day::new([10_000 + ago, 2000, 200, 10, 80_000]))
                    })
                },
                Campaign {
                    shares: Some([0.25, 0.05, 0.7]),
                    budget_on_ad_set: true,
                    ..campaign(12, "Generic", "SEARCH", 20_000, |_| Some(Day::new([20_007, 5000, 250, 4, 30_000])))
                },
                campaign(13, "Prospecting", "DISPLAY", 20_000, |ago| {
                    Some(Day::new([if ago == 3 { 93_010 } else { 3010 }, 10_000, 50, 0, 0]))
                }),
                Campaign {
                    deleted: true,
                    ..campaign(14, "Retired", "SEARCH", 2000, |ago| {
                        (5..=20).contains(&ago).then_some(Day::new([1234, 100, 10, 1, 2000]))
                    })
                },
                campaign(15, "Catalogue", "PERFORMANCE_MAX", 8000, |_| Some(Day::new([6000, 3000, 90, 3, 24_000]))),
            ],
            terms: vec![
                item(11, "acme boots", Some("ADDED"), [5000, 900, 90, 10, 70_000]),
                item(11, "free boots", Some("NONE"), [1001, 100, 10, 0, 0]),
                item(12, "free boots", Some("NONE"), [2502, 300, 30, 0, 0]),
                item(12, "boot repair", Some("EXCLUDED"), [297, 50, 5, 0, 0]),
                item(15, "boot jobs", Some("NONE"), [1200, 200, 20, 0, 0]),
            ],
            generated_terms: 0,
            keywords: vec![
                item(11, "acme boots", Some("9"), [9000, 1500, 150, 9, 70_000]),
                item(12, "cheap boots", Some("3"), [4050, 500, 40, 1, 5000]),
                item(12, "boots nearby", None, [950, 700, 10, 0, 0]),
            ],
            channels: vec![
                item(15, "SEARCH", None, [4500, 1000, 80, 3, 24_000]),
                item(15, "CONTENT", None, [1500, 2000, 10, 0, 0]),
            ],
            asset_groups: vec![
                item(15, "Boots", Some("GOOD"), [4800, 2000, 70, 2, 20_000]),
                item(15, "Socks", Some("POOR"), [1200, 1000, 20, 1, 4000]),
            ],
            gmv_max: Vec::new(),
            sees_competitors: false,
            suspended: false,
        }
    }

    /// The fields that `mortise connect` needs for this account.
    pub fn connection(&self, platform: &str) -> Value {
        match platform {
            "google" => {
                let mut fields = json!({
                    "customer_id": self.id,
                    "client_id": CLIENT_ID,
                    "client_secret": CLIENT_SECRET,
                    "refresh_token": self.token,
                });
                if let Some(manager) = &self.manager {
                    fields["login_customer_id"] = json!(manager);
                }
                fields
            }
            "meta" => json!({"ad_account_id": self.id, "access_token": self.token}),
            "tiktok" => json!({"advertiser_id": self.id, "access_token": self.token}),
            other => panic!("there is no fake of {other}"),
        }
    }

    /// The date that many days before today, in the account's zone.
    pub fn days_ago(&self, days: i64) -> Date {
        Timestamp::now().in_tz(self.time_zone).expect("a known time zone").date() - days.days()
    }

    /// A minute before the end of the day that many days ago. In UTC that may be another date.
    pub(super) fn late_on(&self, days_ago: i64) -> ZonedDateTime {
        self.days_ago(days_ago).at(23, 59, 0, 0).in_tz(self.time_zone).expect("a known time zone")
    }

    pub(super) fn campaign(&self, id: u64) -> &Campaign {
        self.campaigns.iter().find(|campaign| campaign.id == id).expect("an item's campaign")
    }

    /// What was delivered from `start` to `end`: day by day, or as one sum dated `start`. No delivery, no row.
    pub(super) fn report(&self, span: Span, delivery: impl Fn(u64) -> Option<Day>) -> Vec<(Date, Day)> {
        let today = self.days_ago(0);
        let dates = span.start.series(1.day()).take_while(|&date| date <= span.end);
        let days = dates.filter_map(|date| Some((date, delivery((today - date).get_days().try_into().ok()?)?)));
        if span.daily {
            return days.collect();
        }
        days.map(|(_, day)| day).reduce(Day::plus).map(|sum| (span.start, sum)).into_iter().collect()
    }
}

/// The dates that a request asks for.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: Date,
    pub end: Date,
    pub daily: bool,
}

impl Span {
    pub fn parse(start: Option<&str>, end: Option<&str>, daily: bool) -> Option<Self> {
        Some(Self { start: start?.parse().ok()?, end: end?.parse().ok()?, daily }).filter(|span| span.start <= span.end)
    }

    pub fn days(self) -> i32 {
        (self.end - self.start).get_days() + 1
    }
}

impl Day {
    pub const fn new([cents, impressions, clicks, conversions, value_cents]: [u64; 5]) -> Self {
        Self { cents, impressions, clicks, conversions, value_cents }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            cents: self.cents + other.cents,
            impressions: self.impressions + other.impressions,
            clicks: self.clicks + other.clicks,
            conversions: self.conversions + other.conversions,
            value_cents: self.value_cents + other.value_cents,
        }
    }
}

pub(super) fn decimal(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}
