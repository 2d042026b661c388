//! What pages are made of. Templates escape all text, and nothing here or in a page opts out of that.

pub mod chart;
pub mod data;
pub mod format;
mod frame;
mod parts;
pub mod provider;

pub use self::frame::{Page, PageResult, Problem, Section, page_without_navigation};
pub use self::parts::{Tone, address, badge, card, command, empty, notice, refusal, stream_state, table, text_field};
