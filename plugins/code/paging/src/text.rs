//! Pages of plain text.

use crate::{InvalidCursor, PageRequest, cursor};

/// Room for the first line of a page, apart from the totals.
const NOTICE_BYTES: usize = 160;

/// A page of `text`. Unless all of it fits, the first line gives `totals` and says how to go on.
pub fn page_text(text: &str, totals: &str, request: PageRequest) -> Result<String, InvalidCursor> {
    let start = request.offset(text)?;
    if start == 0 && text.len() <= request.max_bytes() {
        return Ok(text.into());
    }
    let room = request.max_bytes().saturating_sub(totals.len() + NOTICE_BYTES);
    let page = fitting_lines(text.get(start..).ok_or(InvalidCursor)?, room);
    let end = start + page.len();
    Ok(if end == text.len() {
        format!("{totals} This is the last page.\n{page}")
    } else {
        format!("truncated: {totals} For the rest, call again with cursor \"{}\".\n{page}", cursor(text, end))
    })
}

/// The whole lines at the start of `text` that fit in `max_bytes`. If not even one does, it is as much of that one as
/// fits, and at least a character.
pub fn fitting_lines(text: &str, max_bytes: usize) -> &str {
    let fitting = &text[..text.floor_char_boundary(max_bytes).max(text.ceil_char_boundary(1))];
    if fitting.len() == text.len() { text } else { fitting.rfind('\n').map_or(fitting, |end| &text[..=end]) }
}
