//! Cuts a result into pages that fit the caller's result budget, since clients cut or refuse a longer one.
//!
//! A result that fits is left as it is. Any other starts with its totals, a `truncated` sentence and a cursor. Nothing
//! is kept between calls: the next call makes the whole result again, and the cursor says where to go on. It also holds
//! a hash of that result, so that pages of two different results are never mixed.

mod lists;
mod shrink;
#[cfg(test)]
mod tests;
mod text;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::{fmt, io};

pub use lists::{Paged, page_lists};
use serde::Serialize;
pub use shrink::shrink;
pub use text::{fitting_lines, page_text};

/// The size of a page for a caller with no budget. It is well within the host's limit on a result.
const DEFAULT_BUDGET: usize = 2 << 20;

/// Which page a caller wants, and how large it may be.
#[derive(Clone, Copy, Default)]
pub struct PageRequest<'r> {
    /// How many bytes the caller takes, if it has a limit.
    pub budget: Option<u64>,
    /// The `next_cursor` of the page before. `None` or blank asks for the first page.
    pub cursor: Option<&'r str>,
}

impl<'r> PageRequest<'r> {
    /// How many bytes the page may have.
    pub fn max_bytes(self) -> usize {
        self.budget.map_or(DEFAULT_BUDGET, |budget| budget.min(DEFAULT_BUDGET as u64) as usize)
    }

    /// What follows the hash in the cursor, or `None` for the first page. `subject` must be what [`cursor`] was given.
    pub fn position(self, subject: impl Hash) -> Result<Option<&'r str>, InvalidCursor> {
        let Some(given) = self.cursor.map(str::trim).filter(|it| !it.is_empty()) else { return Ok(None) };
        given.strip_prefix(&cursor(subject, "")).map(Some).ok_or(InvalidCursor)
    }

    fn offset(self, subject: impl Hash) -> Result<usize, InvalidCursor> {
        self.position(subject)?.map_or(Ok(0), |position| position.parse().map_err(|_| InvalidCursor))
    }
}

/// A cursor for `position` that is valid only while `subject` stays the same.
pub fn cursor(subject: impl Hash, position: impl fmt::Display) -> String {
    let mut hasher = DefaultHasher::new();
    subject.hash(&mut hasher);
    format!("{:08x}:{position}", hasher.finish() as u32)
}

/// The error for a cursor that belongs to another result.
#[derive(Debug, PartialEq)]
pub struct InvalidCursor;

impl InvalidCursor {
    /// The error's code.
    pub const CODE: &str = "invalid_cursor";
    /// The cause, and what to do about it.
    pub const MESSAGE: &str =
        "The cursor belongs to a call with other arguments, or the result has changed since. Call again without it.";
}

/// How many bytes a value has as JSON.
pub fn json_size(value: &impl Serialize) -> usize {
    struct ByteCounter(usize);
    impl io::Write for ByteCounter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = ByteCounter(0);
    serde_json::to_writer(&mut counter, value).map_or(0, |()| counter.0)
}
