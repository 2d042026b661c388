//! A tool's result, whatever its shape: rows as a table, and the rest as named values.

use maud::{Markup, html};
use model::shortened;
use serde_json::{Map, Value};

use super::format::{count, plain, visible};

const MAX_ROWS: usize = 200;
const MAX_COLUMNS: usize = 40;
/// How deep values are laid out. Deeper ones are shown as JSON.
const MAX_DEPTH: usize = 3;
/// The most of a heading that each cell repeats, for a phone to show.
const MAX_LABEL: usize = 40;
const MAX_BLOCK: usize = 256 << 10;
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub fn value(value: &Value) -> Markup {
    nested(value, 0)
}

/// Shows the content of an MCP result object.
pub fn content(result: &Value) -> Markup {
    html! {
        @for block in result["content"].as_array().into_iter().flatten().take(MAX_ROWS) {
            @match (block["text"].as_str(), block["mimeType"].as_str(), block["data"].as_str()) {
                (Some(said), ..) => (text(said)),
                (_, Some(kind), Some(data)) if IMAGES.contains(&kind) => {
                    img alt="An image from the tool" src={ "data:" (kind) ";base64," (data) };
                }
                _ => (json(block)),
            }
        }
        @if let Some(structured) = result.get("structuredContent") { (value(structured)) }
    }
}

pub fn json(value: &Value) -> Markup {
    text(&format!("{value:#}"))
}

pub fn text(text: &str) -> Markup {
    html! {
        pre { (visible(&shortened(text, MAX_BLOCK))) }
        (left_out(text.len(), MAX_BLOCK, "bytes"))
    }
}

/// Shows an object on one line.
pub fn pairs(fields: &Map<String, Value>) -> Markup {
    html! {
        @for (name, value) in fields.iter().take(MAX_COLUMNS) { span .pair { i { (plain(name)) } (cell(value)) } " " }
        (left_out(fields.len(), MAX_COLUMNS, "fields"))
    }
}

fn nested(value: &Value, depth: usize) -> Markup {
    match value {
        Value::Array(items) if is_table(value) => table(items),
        Value::Array(items) if !items.is_empty() => html! {
            ul { @for item in items.iter().take(MAX_ROWS) { li { (cell(item)) } } }
            (left_out(items.len(), MAX_ROWS, "items"))
        },
        Value::Object(fields) if depth < MAX_DEPTH => object(fields, depth),
        other => html! { p { (cell(other)) } },
    }
}

/// Shows an object. Fields that hold rows come first, since they are what the caller asked for.
fn object(fields: &Map<String, Value>, depth: usize) -> Markup {
    // An empty list may be one of rows too.
    let may_be_rows = |value: &Value| is_table(value) || value.as_array().is_some_and(Vec::is_empty);
    let holds_rows =
        |value: &Value| is_table(value) || value.as_object().is_some_and(|inner| inner.values().any(may_be_rows));
    let (large, small): (Vec<_>, Vec<_>) = fields.iter().take(MAX_ROWS).partition(|(_, value)| holds_rows(value));
    html! {
        @for (name, value) in large {
            @if value.is_array() { h3 { (plain(name)) } }
            (nested(value, depth + 1))
        }
        dl .facts {
            @for (name, value) in small {
                dt { (plain(name)) }
                dd { @if let Value::Object(inner) = value { (pairs(inner)) } @else { (nested(value, MAX_DEPTH)) } }
            }
        }
        (left_out(fields.len(), MAX_ROWS, "fields"))
    }
}

fn is_table(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty() && items.iter().all(Value::is_object))
}

fn table(all: &[Value]) -> Markup {
    let (rows, mut seen) = (&all[..all.len().min(MAX_ROWS)], std::collections::HashSet::new());
    let names = rows.iter().filter_map(Value::as_object).flat_map(Map::keys).filter(|name| seen.insert(*name));
    let is_numeric = |name: &str| rows.iter().all(|row| row[name].is_number() || row[name].is_null());
    let columns = Vec::from_iter(names.map(|name| (name, is_numeric(name))));
    let shown = &columns[..columns.len().min(MAX_COLUMNS)];
    html! {
        div .scroll .rows tabindex="0" {
            table {
                thead {
                    tr { @for (name, is_numeric) in shown { th .number[*is_numeric] scope="col" { (plain(name)) } } }
                }
                tbody { @for row in rows {
                    tr { @for (name, is_numeric) in shown { td .number[*is_numeric] data-label=(shortened(&plain(name), MAX_LABEL)) { (in_words(&row[*name])) } } }
                } }
            }
        }
        (left_out(all.len(), MAX_ROWS, "rows"))
        (left_out(columns.len(), MAX_COLUMNS, "columns"))
    }
}

fn cell(value: &Value) -> String {
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match value {
        Value::Null => "–".to_owned(),
        Value::Array(items) if items.is_empty() => "–".to_owned(),
        Value::Array(items) => plain(&Vec::from_iter(items.iter().map(as_text)).join(", ")),
        other => plain(&as_text(other)),
    }
}

/// A table's cell, in which an object reads `cost 1, clicks 2`.
fn in_words(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            Vec::from_iter(fields.iter().map(|(name, value)| format!("{} {}", plain(name), in_words(value)))).join(", ")
        }
        Value::Array(items) if is_table(value) => Vec::from_iter(items.iter().map(in_words)).join("; "),
        other => cell(other),
    }
}

fn left_out(total: usize, shown: usize, things: &str) -> Markup {
    html! { @if total > shown { small .alarm { (count((total - shown) as i64)) " more " (things) " are not shown." } } }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_table_has_every_rows_columns_and_says_what_it_leaves_out() {
        let rows =
            Vec::from_iter((0..MAX_ROWS + 5).map(|n| if n == 1 { json!({ "b": "x" }) } else { json!({ "a": n }) }));
        let shown = value(&json!({ "data": { "rows": rows } })).into_string();
        assert_eq!((shown.matches("<th ").count(), shown.matches("<tr>").count()), (2, MAX_ROWS + 1));
        assert!(shown.contains("5 more rows are not shown."));
    }

    #[test]
    fn neither_an_empty_report_nor_a_nested_cell_is_shown_as_json() {
        let row = json!({ "change": { "cost": 0.5, "cpa": null }, "parts": [{ "n": 1 }, { "n": 2 }] });
        for (rows, part) in [
            (json!([]), "<dt>totals"),
            (json!([row]), "cost 0.5, cpa –</td><td class=\"\" data-label=\"parts\">n 1; n 2"),
        ] {
            let shown = value(&json!({ "data": { "totals": { "cost": 1 }, "rows": rows } })).into_string();
            assert!(shown.contains(part) && !shown.contains('{'), "{shown}");
        }
    }

    #[test]
    fn only_plain_images_are_drawn() {
        let is_drawn = |kind| content(&json!({ "content": [{ "mimeType": kind, "data": "" }] })).0.contains("<img");
        assert_eq!(["image/png", "image/svg+xml", "text/html"].map(is_drawn), [true, false, false]);
    }
}
