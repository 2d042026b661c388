//! What pages are made of. Templates escape all text, and no page opts out of that.

pub mod chart;
pub mod data;
mod faults;
pub mod format;
mod frame;
mod parts;
pub mod provider;
mod table;

pub use self::faults::Faults;
pub use self::frame::{Page, PageResult, Problem, Section, page_without_navigation};
pub use self::parts::{
    Tone, address, badge, card, command, copyable, empty, notice, refusal, stream_state, text_field,
};
pub use self::table::table;
