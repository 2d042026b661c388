//! Cuts a report's lists into pages that fit the caller's result budget.
//!
//! Nothing is kept between calls: a later page makes the report again, and the cursor says where each list goes on.
//! Figures of recent days keep changing, so the cursor does not pin them. It holds a hash of which entries were given,
//! and a page says so if those are no longer the ones that come before it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;

use mortise_sdk::{Error, Result, context};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::MAX_ROWS;

/// The size of a page for a caller with no budget. It is well within the host's limit on a result.
const DEFAULT_BUDGET: usize = 2 << 20;
/// The room for `{"data": ..., "cache": "miss"}`, which goes around a report.
const WRAPPER_BYTES: usize = 24;
/// The lists that every page has whole.
const ON_EVERY_PAGE: [&str; 2] = ["notes", "totals"];
/// The lists that only the budget cuts: a part of a chart or of a file is of little use.
const WHOLE_LISTS: [&str; 2] = ["days", "csv"];
/// The fields that tell one entry of a list from another.
const NAMING_FIELDS: &str =
    "term name date campaign campaignId budgetId adGroup channel assetGroup domain client platform";
const SHIFTED: &str = "The figures changed since the page before, so an entry may be repeated or missing.";

// Which page a caller wants. The comments on the fields are what a model reads.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Paging {
    /// Rows in a page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u16", range(min = 1, max = 1000))]
    pub limit: Option<u16>,
    /// The last page's `nextCursor`, with the same other arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// The rows that an analysis is to make, of all that it could.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub skipped: usize,
    pub most: usize,
}

/// What an analysis knows of the rows outside its [`Window`].
#[derive(Clone, Copy, Debug, Default)]
pub struct OtherRows {
    /// The [`fingerprint`] of those before it.
    pub before: u32,
    pub after: usize,
}

/// One page of a `T`, with the schema of a `T`.
#[derive(Serialize)]
#[serde(transparent, bound = "")]
pub struct Paged<T>(Value, #[serde(skip)] PhantomData<T>);

/// Where a page starts. As text it is `subject:given:rows=50,days=30`.
#[derive(Default)]
struct Cursor {
    /// A hash of what the report is about.
    subject: u32,
    /// The [`fingerprint`] of the entries on earlier pages.
    given: u32,
    offsets: BTreeMap<String, usize>,
}

/// One of a result's lists, from where this page starts.
struct List {
    name: String,
    offset: usize,
    entries: Vec<Value>,
    /// How many entries come after those.
    more: usize,
    /// How many of them are on the page.
    taken: usize,
}

impl Default for Window {
    fn default() -> Self {
        Self { skipped: 0, most: MAX_ROWS }
    }
}

impl Paging {
    pub fn window(&self) -> Result<Window> {
        let skipped = self.cursor()?.and_then(|cursor| cursor.offsets.get("rows").copied()).unwrap_or(0);
        Ok(Window { skipped, most: self.limit.map_or(MAX_ROWS, usize::from) })
    }

    /// Cuts `result`, whose `rows` are those of [`Paging::window`], and whose other lists are whole. A cursor is good
    /// only for the same `subject`.
    pub fn cut<T: Serialize>(&self, subject: impl Hash, result: &T, rows: OtherRows) -> Result<Paged<T>> {
        let (subject, asked) = (hash(subject), self.cursor()?);
        if asked.as_ref().is_some_and(|cursor| cursor.subject != subject) {
            return Err(invalid_cursor());
        }
        let Value::Object(mut page) = serde_json::to_value(result)? else { unreachable!("a report is an object") };
        let (mut lists, given) = self.take_lists(&mut page, asked.as_ref(), rows);
        if let (true, Some(Value::Array(notes))) = (asked.is_some_and(|it| it.given != given), page.get_mut("notes")) {
            notes.push(SHIFTED.into());
        }
        // A file is a list of lines, whose first is repeated on every page.
        let heading = page.get("csv").and_then(Value::as_str).unwrap_or_default().to_owned();

        // The page is measured with the longest cursor and counts that it could have.
        let mut fullest = page.clone();
        let longest = |list: &List| List {
            name: list.name.clone(),
            entries: Vec::new(),
            more: list.count(),
            offset: list.count(),
            taken: 0,
        };
        close(&mut fullest, subject, 0, &Vec::from_iter(lists.iter().map(longest)));
        let budget = context::result_budget().map_or(DEFAULT_BUDGET, |bytes| bytes.min(DEFAULT_BUDGET as u64) as usize);
        fill(&mut lists, budget.saturating_sub(size(&fullest.into()) + WRAPPER_BYTES));

        let on_page = fingerprint(lists.iter().flat_map(|list| &list.entries[..list.taken]));
        close(&mut page, subject, given.wrapping_add(on_page), &lists);
        for List { name, mut entries, taken, .. } in lists {
            entries.truncate(taken);
            let as_file = || heading.clone() + &String::from_iter(entries.iter().filter_map(Value::as_str));
            page[&name] = if name == "csv" { as_file().into() } else { entries.into() };
        }
        Ok(Paged(page.into(), PhantomData))
    }

    /// Empties the lists of `page`. Gives them, and the fingerprint of the entries before the cursor.
    fn take_lists(&self, page: &mut Map<String, Value>, cursor: Option<&Cursor>, rows: OtherRows) -> (Vec<List>, u32) {
        let (mut lists, mut given) = (Vec::new(), rows.before);
        for (name, value) in page.iter_mut().filter(|(name, _)| !ON_EVERY_PAGE.contains(&name.as_str())) {
            let Some(mut entries) = value.as_array_mut().map(std::mem::take) else { continue };
            let offset = cursor.and_then(|cursor| cursor.offsets.get(name).copied()).unwrap_or(0);
            if name == "csv" && !entries.is_empty() {
                *value = entries.remove(0);
            }
            let mut more = rows.after;
            if name != "rows" {
                given = given.wrapping_add(fingerprint(entries.drain(..offset.min(entries.len()))));
                let most = self.limit.map_or(0, usize::from).max(MAX_ROWS);
                more = if WHOLE_LISTS.contains(&name.as_str()) { 0 } else { entries.len().saturating_sub(most) };
                entries.truncate(entries.len() - more);
            }
            lists.push(List { name: name.clone(), offset, entries, more, taken: 0 });
        }
        (lists, given)
    }

    fn cursor(&self) -> Result<Option<Cursor>> {
        let text = self.cursor.as_deref().map(str::trim).filter(|text| !text.is_empty());
        text.map(|text| Cursor::parse(text).ok_or_else(invalid_cursor)).transpose()
    }
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let [subject, given, offsets] = Vec::from_iter(text.split(':'))[..] else { return None };
        let offset = |pair: &str| {
            let (name, offset) = pair.split_once('=')?;
            // No list is longer, and sums of such numbers cannot overflow.
            Some((name.to_owned(), offset.parse().ok().filter(|offset| *offset <= 1 << 30)?))
        };
        let [subject, given] = [subject, given].map(|digits| u32::from_str_radix(digits, 16).ok());
        Some(Self { subject: subject?, given: given?, offsets: offsets.split(',').map(offset).collect::<Option<_>>()? })
    }
}

impl List {
    fn count(&self) -> usize {
        self.offset + self.entries.len() + self.more
    }

    fn left_out(&self) -> usize {
        self.count() - self.offset - self.taken
    }
}

impl<T: JsonSchema> JsonSchema for Paged<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

/// Takes one entry from each list in turn while there is room. The first is always taken, so that paging comes to an end.
fn fill(lists: &mut [List], mut room: usize) {
    let (mut open, mut is_empty) = (Vec::from_iter(lists), true);
    while !open.is_empty() {
        open.retain_mut(|list| {
            let needed = list.entries.get(list.taken).map(|entry| size(entry) + 1);
            let Some(needed) = needed.filter(|needed| is_empty || *needed <= room) else { return false };
            (room, is_empty) = (room.saturating_sub(needed), false);
            list.taken += 1;
            true
        });
    }
}

/// Adds how much of each list is left out, and the cursor that leads to it.
fn close(page: &mut Map<String, Value>, subject: u32, given: u32, lists: &[List]) {
    for list in lists {
        let field = format!("{}LeftOut", list.name);
        if list.left_out() > 0 || page.contains_key(&field) {
            page.insert(field, list.left_out().into());
        }
    }
    if lists.iter().any(|list| list.left_out() > 0) {
        let offsets = Vec::from_iter(lists.iter().map(|list| format!("{}={}", list.name, list.offset + list.taken)));
        page.insert("nextCursor".to_owned(), format!("{subject:08x}:{given:08x}:{}", offsets.join(",")).into());
    }
}

/// A hash of which entries these are, whatever their order and their figures.
pub(crate) fn fingerprint(entries: impl IntoIterator<Item = impl Serialize>) -> u32 {
    let of_entry = |entry| {
        let entry = serde_json::to_value(entry).unwrap_or_default();
        hash((entry.as_str(), Vec::from_iter(NAMING_FIELDS.split(' ').map(|field| entry[field].as_str()))))
    };
    entries.into_iter().map(of_entry).fold(0, u32::wrapping_add)
}

fn hash(subject: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    subject.hash(&mut hasher);
    hasher.finish() as u32
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}

fn invalid_cursor() -> Error {
    Error::new("invalid_cursor", "The cursor is not from a call with these arguments and dates. Call again without it.")
}

#[cfg(test)]
mod tests {
    use mortise_sdk::testing::Host;
    use serde_json::json;

    use super::*;

    /// A page of a report with these rows, these days and a file of their names.
    fn page(names: &[String], days: usize, paging: Value) -> Result<Value> {
        let paging: Paging = serde_json::from_value(paging).unwrap();
        let Window { skipped, most } = paging.window()?;
        let all = Vec::from_iter(names.iter().map(|name| json!({ "name": name })));
        let rows = Vec::from_iter(all.iter().skip(skipped).take(most));
        let other = OtherRows {
            before: fingerprint(all.iter().take(skipped)),
            after: all.len().saturating_sub(skipped + rows.len()),
        };
        let (days, lines) = (Vec::from_iter(0..days), [&["Name\n".to_owned()], names].concat());
        let report = json!({ "notes": [], "days": days, "csv": lines, "rows": rows, "rowsLeftOut": 0 });
        Ok(paging.cut("subject", &report, other)?.0)
    }

    fn names(count: usize) -> Vec<String> {
        (0..count).map(|number| format!("{number}\"{}\n", "é".repeat(number % 90))).collect()
    }

    #[test]
    fn the_pages_hold_every_entry_once_and_each_fits_the_budget() {
        let mut random = fastrand::Rng::with_seed(25);
        for _ in 0..40 {
            let (names, days, budget) = (names(random.usize(..300)), random.usize(..400), random.usize(2048..40_000));
            Host::default().result_budget(budget as u64).install();
            let (mut cursor, mut rows, mut all_days, mut file) = (json!(""), Vec::new(), 0, String::new());
            while !cursor.is_null() {
                let page = page(&names, days, json!({ "cursor": cursor, "limit": random.u16(1..200) })).unwrap();
                assert!(json!({ "data": page, "cache": "miss" }).to_string().len() <= budget);
                rows.extend(page["rows"].as_array().unwrap().iter().map(|row| row["name"].clone()));
                all_days += page["days"].as_array().unwrap().len();
                file += page["csv"].as_str().unwrap().strip_prefix("Name\n").unwrap();
                assert_eq!((&page["rowsLeftOut"], &page["notes"]), (&json!(names.len() - rows.len()), &json!([])));
                cursor = page["nextCursor"].clone();
            }
            assert_eq!((json!(rows), all_days, file), (json!(names), days, names.concat()));
        }
    }

    #[test]
    fn a_page_says_so_only_if_other_entries_now_come_before_it() {
        let cursor = page(&names(60), 0, json!({})).unwrap()["nextCursor"].take();
        for (swapped, notes) in [((3, 40), json!([])), ((55, 58), json!([])), ((3, 55), json!([SHIFTED]))] {
            let mut names = names(60);
            names.swap(swapped.0, swapped.1);
            assert_eq!(page(&names, 0, json!({ "cursor": cursor })).unwrap()["notes"], notes, "{swapped:?}");
        }
    }

    #[test]
    fn a_cursor_of_another_report_or_a_made_up_one_is_refused() {
        for cursor in ["50", "0:0:rows=50", "x:0:rows=1", "0:0:rows=99999999999", "0:0:"] {
            assert_eq!(page(&names(60), 0, json!({ "cursor": cursor })).unwrap_err().code(), "invalid_cursor");
        }
    }
}
