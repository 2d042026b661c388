//! The tool `schema`: the database's tables with their columns, keys and comments, in pages that fit the caller.

mod queries;

use mortise_sdk::sql::{self, Statement};
use mortise_sdk::{Error, Result, Tool};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::queries::Queries;

const TABLES_IN_A_PAGE: usize = 100;
/// Longer comments and types are cut, so that any one column fits the smallest budget.
const MAX_TEXT_BYTES: usize = 400;
/// Room for the dialect, the cursor and the note.
const ENDING_BYTES: usize = 200;
/// Room for the key that starts a table's columns or keys, or for a comma.
const LIST_BYTES: usize = 14;

type TableRow = (String, String, Option<String>);
type ColumnRow = (String, String, String, u8, Option<String>);
type KeyRow = (String, String, String, String, Option<String>, Option<String>);

struct Table {
    /// Its name, kind and comment.
    heading: Value,
    /// Its columns and then its keys, each with the name of its list.
    entries: Vec<(&'static str, Value)>,
}

/// Where a page starts: how many tables come before it, and how many entries of its first table.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Cursor {
    tables: usize,
    entries: usize,
}

pub fn tool() -> Tool {
    let description =
        "Gives the database's SQL dialect, and its tables and views with their columns, keys and comments.";
    let properties = json!({
        "name": { "type": "string", "description": "Only the tables whose names contain this." },
        "cursor": { "type": "string", "description": "The `nextCursor` of the page before." },
    });
    let input = json!({ "type": "object", "properties": properties, "additionalProperties": false });
    Tool::new("schema", description, input).read_only().open_world(false)
}

pub fn page(name: &str, cursor: &str, budget: usize) -> Result<Value> {
    let (dialect, start) = (sql::dialect()?, Cursor::parse(cursor)?);
    let queries = match dialect.as_str() {
        "postgresql" => &queries::POSTGRES,
        "mysql" => &queries::MYSQL,
        "sqlite" => &queries::SQLITE,
        other => return Err(Error::unsupported(format!("This driver cannot list the tables of {other}."))),
    };
    let listing = Statement::new(queries.tables).bind(name.trim()).bind(TABLES_IN_A_PAGE + 1).bind(start.tables);
    let found = listing.max_rows(TABLES_IN_A_PAGE as u32).run()?;
    let (has_more, listed) = (found.truncated, found.decode::<TableRow>()?);
    let (tables, stop) = fitted(described(queries, &listed)?, start, budget.saturating_sub(ENDING_BYTES));
    let mut page = json!({ "dialect": dialect, "tables": tables });
    if let Some(next) = stop.or(has_more.then_some(Cursor { tables: start.tables + listed.len(), entries: 0 })) {
        page["nextCursor"] = format!("{}.{}", next.tables, next.entries).into();
        page["note"] = "There is more. Call again with `nextCursor` as `cursor`.".into();
    }
    Ok(page)
}

impl Cursor {
    fn parse(text: &str) -> Result<Self> {
        let parsed = text.split_once('.').and_then(|(tables, entries)| tables.parse().ok().zip(entries.parse().ok()));
        match parsed {
            Some((tables, entries)) if tables < i32::MAX as usize => Ok(Self { tables, entries }),
            _ if text.is_empty() => Ok(Self::default()),
            _ => Err(Error::invalid_arguments("`cursor` must be the `nextCursor` of an earlier page.")),
        }
    }
}

/// Asks for all the tables at once. If that is too much, or a broken view spoils it, it asks for each half.
fn described(queries: &Queries, listed: &[TableRow]) -> Result<Vec<Table>> {
    let names = Value::from_iter(listed.iter().map(|(name, ..)| name.as_str()));
    let found = rows_for(queries.columns, &names).and_then(|columns| Ok((columns, rows_for(queries.keys, &names)?)));
    match (found, listed) {
        (Ok((columns, keys)), _) => Ok(listed.iter().map(|table| table_of(table, &columns, &keys)).collect()),
        (Err(error), [only]) if error.code() == "sql" => {
            let mut table = table_of(only, &[], &[]);
            table.heading["error"] = shortened(error.message()).into();
            Ok(vec![table])
        }
        (Err(error), [_, _, ..]) if error.code() == "sql" => {
            let (first, second) = listed.split_at(listed.len() / 2);
            Ok(described(queries, first)?.into_iter().chain(described(queries, second)?).collect())
        }
        (Err(error), _) => Err(error),
    }
}

fn rows_for<Row: DeserializeOwned>(query: &str, names: &Value) -> Result<Vec<Row>> {
    let found = Statement::new(query).bind(names.clone()).max_rows(u32::MAX).run()?;
    if found.truncated { Err(Error::new("sql", "Its description is too large to read.")) } else { found.decode() }
}

fn table_of((name, kind, comment): &TableRow, columns: &[ColumnRow], keys: &[KeyRow]) -> Table {
    let mut entries = Vec::new();
    for (_, column, kind, is_nullable, comment) in columns.iter().filter(|row| row.0 == *name) {
        let column = json!({ "name": column, "type": shortened(kind), "nullable": *is_nullable == 1 });
        entries.push(("columns", with_comment(column, comment)));
    }
    let own_keys = Vec::from_iter(keys.iter().filter(|row| row.0 == *name));
    for parts in own_keys.chunk_by(|one, next| (&one.1, &one.2) == (&next.1, &next.2)) {
        let mut key = json!({ "kind": parts[0].2, "columns": Vec::from_iter(parts.iter().map(|part| &part.3)) });
        if let Some(table) = &parts[0].4 {
            key["references"] = json!({ "table": table, "columns": Vec::from_iter(parts.iter().map(|part| &part.5)) });
        }
        entries.push(("keys", key));
    }
    Table { heading: with_comment(json!({ "name": name, "kind": kind }), comment), entries }
}

fn with_comment(mut object: Value, comment: &Option<String>) -> Value {
    if let Some(comment) = comment.as_deref().filter(|comment| !comment.is_empty()) {
        object["comment"] = shortened(comment).into();
    }
    object
}

fn shortened(text: &str) -> String {
    match text.len() > MAX_TEXT_BYTES {
        true => format!("{}…", &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]),
        false => text.to_owned(),
    }
}

/// The tables that fit, and where the rest starts. Only a table that is too large for a page of its own is split.
fn fitted(tables: Vec<Table>, start: Cursor, mut room: usize) -> (Vec<Value>, Option<Cursor>) {
    let size = |value: &Value| value.to_string().len() + LIST_BYTES;
    let mut page = Vec::new();
    for (index, Table { mut heading, entries }) in tables.into_iter().enumerate() {
        let skipped = if index == 0 { start.entries } else { 0 };
        let here = |entries| Some(Cursor { tables: start.tables + index, entries });
        if index > 0 && size(&heading) + entries.iter().map(|(_, entry)| size(entry)).sum::<usize>() > room {
            return (page, here(0));
        }
        room = room.saturating_sub(size(&heading));
        for (place, (list, entry)) in entries.into_iter().enumerate().skip(skipped) {
            if place > skipped && size(&entry) > room {
                return (vec![heading], here(place));
            }
            room = room.saturating_sub(size(&entry));
            match &mut heading[list] {
                Value::Array(items) => items.push(entry),
                absent => *absent = json!([entry]),
            }
        }
        page.push(heading);
    }
    (page, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_fit_and_together_hold_every_column_once() {
        let widths = [3, 0, 200, 5, 5, 41, 1];
        let table = |(index, width): (usize, &usize)| Table {
            heading: json!({ "name": index }),
            entries: (0..*width).map(|column| ("columns", json!({ "name": format!("{index}.{column}") }))).collect(),
        };
        for room in (200..3000).step_by(37) {
            let (mut next, mut seen) = (Some(Cursor::default()), Vec::new());
            while let Some(start) = next {
                let page;
                (page, next) = fitted(widths.iter().enumerate().skip(start.tables).map(table).collect(), start, room);
                assert!(json!(page).to_string().len() <= room && next != Some(start));
                seen.extend(page.iter().flat_map(|table| table["columns"].as_array().cloned().unwrap_or_default()));
            }
            let all = widths.iter().enumerate().flat_map(|entry| table(entry).entries).map(|(_, column)| column);
            assert_eq!(seen, Vec::from_iter(all));
        }
    }
}
