//! Shows a report on a terminal: what it is about, then each of its lists as a table of the columns that fit.

use model::printable;
use std::io::{self, Write};

use anstream::stdout;
use anyhow::Result;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width, presets};
use serde_json::Value;

use super::output::{STRONG, cell, print_section};

const GAP: u16 = 2;
/// A longer cell wraps, unless it takes under a quarter of the screen.
const WIDEST_CELL: u16 = 28;

pub fn show(tool: &str, report: &Value) -> Result<()> {
    let size = rustix::termios::tcgetwinsize(io::stdout()).ok();
    let width = size.map(|size| size.ws_col).filter(|&width| width > 0).unwrap_or(80);
    let data = report["data"].as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    let (mut lists, facts): (Vec<_>, Vec<_>) = data.partition(|(_, value)| value.is_array() || has_lines(value));

    let mut about = Table::new();
    about.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    let facts = facts.into_iter().chain([("cache", &report["cache"])]);
    about.add_rows(facts.map(|(name, value)| [printable(name).into_owned(), cell(value)]));
    about.set_constraints([ColumnConstraint::ContentWidth]);
    about.column_iter_mut().for_each(|column| _ = column.set_padding((GAP, 0)));
    print_under(tool, &about.trim_fmt())?;

    // Notes come first, then the rows, then any other tables.
    lists.sort_by_key(|&(name, list)| (name == "rows" || list[0].is_object(), name != "rows"));
    for (name, list) in lists {
        if let Some(text) = list.as_str() {
            print_section(name, text.lines().map(|line| printable(line).into_owned()))?;
            continue;
        }
        match list.as_array().map_or(&[][..], Vec::as_slice) {
            [] if name == "rows" => print_section(name, ["(none)".to_owned()])?,
            rows @ [Value::Object(_), ..] => print_under(name, &table(rows, width))?,
            lines => print_section(name, lines.iter().map(cell))?,
        }
    }
    Ok(())
}

fn has_lines(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains('\n'))
}

fn print_under(heading: &str, body: &str) -> Result<()> {
    Ok(write!(stdout(), "\n{STRONG}{}{STRONG:#}\n{body}\n", printable(heading))?)
}

/// Columns come in the first row's order. One that is too wide gives its place to later ones.
fn table(rows: &[Value], width: u16) -> String {
    let mut columns = Vec::from_iter(
        rows[0]
            .as_object()
            .into_iter()
            .flat_map(|row| row.keys())
            .map(|name| (name, Vec::from_iter(rows.iter().map(|row| &row[name])))),
    );
    columns.retain(|(_, values)| values.iter().any(|value| !cell(value).is_empty()));
    let cells = Vec::from_iter(columns.iter().map(|(_, values)| aligned(values)));

    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(columns.iter().map(|(name, _)| printable(name)));
    table.add_rows((0..rows.len()).map(|index| Vec::from_iter(cells.iter().map(|cells| &cells[index]))));
    let (mut room, mut left_out, widths) = (width, Vec::new(), table.column_max_content_widths());
    for ((column, (name, values)), widest) in table.column_iter_mut().zip(&columns).zip(widths) {
        let needed = widest.min(WIDEST_CELL.max(width / 4)) + GAP;
        let is_nested = values.iter().any(|value| value.is_object() || value[0].is_object());
        if is_nested || needed > room {
            column.set_constraint(ColumnConstraint::Hidden);
            left_out.push(printable(name));
            continue;
        }
        room -= needed;
        column.set_padding((GAP, 0)).set_constraint(ColumnConstraint::Absolute(Width::Fixed(needed)));
        if values.iter().any(|value| value.is_number()) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let more =
        if left_out.is_empty() { String::new() } else { format!("\n  --json also has: {}", left_out.join(", ")) };
    table.trim_fmt() + &more
}

/// A column's cells, whose numbers all have the decimals that the longest needs, and none or at least two.
fn aligned(values: &[&Value]) -> Vec<String> {
    let decimals = |number: f64| number.to_string().split_once('.').map_or(0, |(_, digits)| digits.len().clamp(2, 6));
    let decimals = values.iter().filter_map(|value| value.as_f64()).map(decimals).max().unwrap_or(0);
    let text = |value: &&Value| match value.as_f64() {
        Some(number) if value.is_f64() => format!("{number:.decimals$}"),
        _ => cell(value),
    };
    values.iter().map(text).collect()
}
