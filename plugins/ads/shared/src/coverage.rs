//! What an analysis knows about its rows: their dates, whether all arrived, and which campaigns were asked for.

use jiff::civil::Date;

use crate::{CampaignGroups, Period, Selection, Window};

/// The period of a report, and where it lies from today.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dates {
    pub period: Period,
    pub yesterday: Date,
}

#[derive(Clone, Debug)]
pub struct Coverage {
    pub dates: Dates,
    pub currency: String,
    /// False if rows are missing. No finding may then rest on a sum, or on the absence of a row.
    pub complete: bool,
    /// The campaigns to show. The others still serve as their yardstick.
    pub selection: Selection,
    pub groups: CampaignGroups,
    /// The rows to make for this page.
    pub window: Window,
}

/// An assumption about how late conversions are reported. Platforms credit one to the day of its click.
#[derive(Clone, Copy, Debug)]
pub struct ReportingDelay {
    /// The share of yesterday's conversions that is still to come.
    missing_yesterday: f64,
    /// What each further day multiplies that share by.
    daily_decay: f64,
}

impl Dates {
    pub fn ends_yesterday(self) -> bool {
        self.period.end == self.yesterday
    }

    /// The share of a day's conversions that has been reported by now.
    pub fn reported_share(self, date: Date, delay: ReportingDelay) -> f64 {
        1.0 - delay.missing_yesterday * delay.daily_decay.powi((self.yesterday - date).get_days().max(0))
    }
}

impl ReportingDelay {
    /// Half a day's conversions are missing in all. What is worth watching must hold under this.
    pub const USUAL: Self = Self { missing_yesterday: 0.2, daily_decay: 0.6 };
    /// A day and a third's are missing. A clear finding must hold under this too.
    pub const LONG: Self = Self { missing_yesterday: 0.4, daily_decay: 0.7 };
}

impl Coverage {
    /// What to tell the reader about the groups that these campaigns were compared in, if anything.
    pub fn note_on_groups<'a>(&self, campaigns: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<String> {
        if self.groups.is_empty() {
            return Some(
                "The connection names no campaign groups, so brand campaigns are compared with those that find new \
                 customers, and will look better. Set campaign_groups with `mortise connect`, for example to \"brand\"."
                    .to_owned(),
            );
        }
        let used = Vec::from_iter(campaigns.into_iter().filter_map(|campaign| self.groups.of(campaign)));
        let unused = Vec::from_iter(self.groups.names().filter(|group| !used.contains(group)));
        (!unused.is_empty())
            .then(|| format!("No campaign here is in the groups {unused:?}. Check the connection's campaign_groups."))
    }
}
