//! Hands out rows that had to be read all at once, in pages that fit the host's limit on output.

use std::any::Any;
use std::cell::RefCell;

use mortise_sdk::{Error, Page, Result};

const CHUNK_ROWS: usize = 5000;

thread_local! {
    /// The rows that are still to be handed out. A cursor is an index into this.
    static WAITING: RefCell<Vec<Option<Box<dyn Any>>>> = RefCell::default();
}

/// The chunk at `cursor` of the rows that `read_all` gives. It is called only for the first, which gets its notes.
pub fn in_chunks<Row: 'static>(
    cursor: Option<&str>,
    read_all: impl FnOnce() -> Result<Page<Row>>,
) -> Result<Page<Row>> {
    let mut page = match cursor {
        None => read_all()?,
        Some(cursor) => {
            let rows = WAITING.with_borrow_mut(|waiting| waiting.get_mut(cursor.parse::<usize>().ok()?)?.take());
            let rows = rows.and_then(|rows| rows.downcast().ok());
            Page::new(*rows.ok_or_else(|| Error::restart("The cursor has been used, or is from another call."))?)
        }
    };
    if page.rows.len() > CHUNK_ROWS {
        // Taken from the end, so that the rest need not be copied.
        let chunk = page.rows.split_off(page.rows.len() - CHUNK_ROWS);
        let rest: Vec<Row> = std::mem::replace(&mut page.rows, chunk);
        page.next = Some(WAITING.with_borrow_mut(|waiting| {
            waiting.push(Some(Box::new(rest)));
            (waiting.len() - 1).to_string()
        }));
    }
    Ok(page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_comes_once_and_a_cursor_is_good_once() {
        let read = |cursor: Option<&str>| in_chunks(cursor, || Ok(Page::new(Vec::from_iter(0..10_001))));
        let first = read(None).unwrap();
        let second = read(first.next.as_deref()).unwrap();
        let last = read(second.next.as_deref()).unwrap();
        assert_eq!((read(first.next.as_deref()).unwrap_err().code(), last.next), ("restart", None));
        assert!([last.rows, second.rows, first.rows].concat().into_iter().eq(0..10_001));
    }
}
