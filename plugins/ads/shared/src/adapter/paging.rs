//! Follows a platform's cursors, but not for ever.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use mortise_sdk::{Error, Page, Result};
use serde::{Deserialize, Serialize};

/// Per listing: three million rows on Google, 300,000 on TikTok and 150,000 on Meta.
const MAX_PAGES: usize = 300;

/// How far a dataset has been read. As JSON, this is the cursor that a report holds.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    listing: usize,
    cursor: Option<String>,
    /// Digests of the listing's cursors so far.
    seen: Vec<u64>,
}

pub fn one_page<Listing, Row>(
    cursor: Option<String>,
    listings: &[Listing],
    read: impl FnOnce(&Listing, Option<&str>) -> Result<Page<Row>>,
) -> Result<Page<Row>> {
    let foreign = || Error::invalid_arguments("The cursor is not one that this dataset gave.");
    let mut position =
        cursor.map_or(Ok(Position::default()), |cursor| serde_json::from_str(&cursor)).map_err(|_| foreign())?;
    let mut page = read(listings.get(position.listing).ok_or_else(foreign)?, position.cursor.as_deref())?;
    if !position.advance(&mut page) {
        position = Position { listing: position.listing + 1, ..Position::default() };
    }
    page.next = (position.listing < listings.len()).then(|| serde_json::to_string(&position)).transpose()?;
    Ok(page)
}

/// A whole listing as one page, for rows that must be joined with others.
pub fn every_page<Row>(read: impl Fn(Option<&str>) -> Result<Page<Row>>) -> Result<Page<Row>> {
    let (mut all, mut position) = (Page::new(Vec::new()), Position::default());
    loop {
        let mut page = read(position.cursor.as_deref())?;
        let more = position.advance(&mut page);
        all.rows.append(&mut page.rows);
        all.notes.append(&mut page.notes);
        if !more {
            return Ok(all);
        }
    }
}

/// The same page with each row converted, or dropped where `convert` gives nothing.
pub fn map_rows<From, To>(page: Page<From>, convert: impl FnMut(From) -> Option<To>) -> Page<To> {
    let mut converted = Page::new(page.rows.into_iter().filter_map(convert).collect());
    (converted.next, converted.meta, converted.notes) = (page.next, page.meta, page.notes);
    converted
}

impl Position {
    /// Moves past `page`, and says whether its listing goes on.
    fn advance<Row>(&mut self, page: &mut Page<Row>) -> bool {
        let Some(cursor) = page.next.take().filter(|cursor| !cursor.is_empty()) else { return false };
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&cursor);
        if self.seen.contains(&digest) {
            // A page that ends where an earlier one did would count its money twice.
            page.rows.clear();
            page.notes.push("Incomplete: the platform repeated a page cursor, so later rows are missing.".into());
            return false;
        }
        self.seen.push(digest);
        self.cursor = Some(cursor);
        if self.seen.len() >= MAX_PAGES {
            page.notes.push(format!("Incomplete: reading stopped after {MAX_PAGES} pages. Ask for a shorter period."));
        }
        self.seen.len() < MAX_PAGES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A platform whose page `n` holds the row `n`, and is followed by the page `next(n)`.
    fn platform(next: impl Fn(usize) -> Option<usize>) -> impl Fn(Option<&str>) -> Result<Page<usize>> {
        move |cursor| {
            let number = cursor.map_or(0, |cursor| cursor.parse().unwrap());
            let mut page = Page::new(vec![number]);
            page.next = next(number).map(|next| next.to_string());
            Ok(page)
        }
    }

    #[test]
    fn listings_are_read_in_turn_and_may_use_the_same_cursors() {
        let (mut rows, mut cursor) = (Vec::new(), None);
        loop {
            let read = |&last: &usize, cursor: Option<&str>| platform(|page| (page < last).then_some(page + 1))(cursor);
            let page = one_page(cursor, &[2, 0, 1], read).unwrap();
            assert!(page.notes.is_empty());
            rows.extend(page.rows);
            let Some(next) = page.next else { break };
            cursor = Some(next);
        }
        assert_eq!(rows, [0, 1, 2, 0, 0, 1]);
    }

    #[test]
    fn a_cycle_of_cursors_ends_with_a_note_and_no_row_twice() {
        let all = every_page(platform(|page| Some((page + 1) % 3))).unwrap();
        assert_eq!(all.rows, [0, 1, 2]);
        assert!(all.notes[0].contains("repeated"));
    }

    #[test]
    fn only_a_listing_past_the_page_limit_is_cut() {
        for (pages, notes) in [(MAX_PAGES, 0), (MAX_PAGES + 1, 1)] {
            let all = every_page(platform(|page| Some(page + 1).filter(|&next| next < pages))).unwrap();
            assert_eq!((all.rows.len(), all.notes.len()), (MAX_PAGES, notes));
        }
    }

    #[test]
    fn a_foreign_cursor_is_refused() {
        for cursor in ["abc", r#"{"listing":1,"seen":[]}"#] {
            let page = one_page(Some(cursor.into()), &[()], |(), cursor| platform(|_| None)(cursor));
            assert_eq!(page.unwrap_err().code(), "invalid_arguments");
        }
    }
}
