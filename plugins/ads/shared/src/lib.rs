//! What the ad reports and adapters share. Reports read [`datasets`] through a [`Source`], and adapters supply them
//! with the help of [`adapter`].

pub mod adapter;
mod analysis;
mod campaigns;
mod coverage;
pub mod datasets;
mod editor_file;
pub mod evidence;
mod figures;
mod money;
mod paging;
mod period;
mod question;
mod rows;
mod source;
#[cfg(feature = "testing")]
pub mod testing;
mod view;

pub use analysis::{Analysis, MAX_ROWS};
pub use campaigns::{CampaignGroups, CampaignKey, Selection};
pub use coverage::{Coverage, Dates, ReportingDelay};
pub use editor_file::{EditorFile, Format};
pub use figures::{Change, Figures, Tally, WeightedMean, change, divide, ratio, round};
pub use jiff::civil::Date;
pub use money::{Money, millionths, minor_unit};
use mortise_sdk::{Limits, Permissions};
pub use paging::{Paged, Paging, Window};
pub use period::{Period, shift};
pub use question::Question;
pub use rows::AdRow;
pub use source::{Outcome, Source};
pub use view::view_page;

/// All that a report asks for.
pub fn read_datasets() -> Permissions {
    Permissions::default().datasets("ads/*")
}

/// Room for a large account, whose rows come in hundreds of pages of a few seconds each.
pub fn limits() -> Limits {
    Limits::default().timeout("5m").requests(2000)
}
