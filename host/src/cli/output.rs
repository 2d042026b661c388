//! Prints. A terminal gets tables and colour, a pipe gets plain text, and neither gets a plugin's control characters.

use model::printable;
use std::io::{self, IsTerminal, Write};

use anstream::{eprintln, stdout};
use anyhow::Result;
use clap::builder::styling::{AnsiColor, Style};
use comfy_table::{ContentArrangement, Table, presets};
use serde_json::Value;

use super::Context;

pub const STRONG: Style = Style::new().bold();
const ALARM: Style = AnsiColor::Red.on_default().bold();

/// A failure that the command has described already.
#[derive(Debug, thiserror::Error)]
#[error("the command failed")]
pub struct Reported;

/// A heading, and the JSON pointer of its value in a row.
pub type Column<'a> = (&'a str, &'a str);

/// Writes data as it stands.
pub fn print(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

pub fn print_json(value: &Value) -> Result<()> {
    print(if is_terminal() { printable_lines(&format!("{value:#}")) } else { value.to_string() })
}

/// Tells the user something that is not data.
pub fn say(text: impl AsRef<str>) {
    eprintln!("{}", printable_lines(text.as_ref()));
}

/// A heading, and its lines indented, for the user. Nothing for no lines.
pub fn say_section(heading: &str, lines: &[String]) {
    if !lines.is_empty() {
        say(format!("\n{heading}\n{}", String::from_iter(lines.iter().map(|line| format!("  {}\n", printable(line))))));
    }
}

pub fn complain(error: &anyhow::Error) {
    eprintln!("{ALARM}error{ALARM:#}: {}", printable_lines(&super::remedies::describe(error)));
}

pub fn is_terminal() -> bool {
    io::stdout().is_terminal()
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn printable_lines(text: &str) -> String {
    Vec::from_iter(text.lines().map(printable)).join("\n")
}

/// A heading, and its lines indented. Nothing for no lines.
pub fn print_section(heading: &str, lines: impl IntoIterator<Item = String>) -> Result<()> {
    let lines: String = lines.into_iter().map(|line| format!("  {}\n", printable(&line))).collect();
    if !lines.is_empty() {
        write!(stdout(), "\n{STRONG}{}{STRONG:#}\n{lines}", printable(heading))?;
    }
    Ok(())
}

impl Context {
    /// Shows rows as a JSON array, or as these columns of them.
    pub fn print_rows(&self, columns: &[Column<'_>], rows: Vec<Value>) -> Result<()> {
        if self.as_json { print_json(&rows.into()) } else { print_table(columns, &rows) }
    }
}

/// In a pipe, a row is a line of fields with tabs between, and there are no headings.
pub fn print_table(columns: &[Column<'_>], rows: &[Value]) -> Result<()> {
    let mut cells = rows.iter().map(|row| {
        Vec::from_iter(columns.iter().map(|(_, pointer)| row.pointer(pointer).map(cell).unwrap_or_default()))
    });
    if !is_terminal() {
        return cells.try_for_each(|cells| print(cells.join("\t")));
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(columns.iter().map(|(heading, _)| printable(heading))).add_rows(cells);
    if let Ok(size @ rustix::termios::Winsize { ws_col: 1.., .. }) = rustix::termios::tcgetwinsize(io::stdout()) {
        table.set_width(size.ws_col);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    let text = table.trim_fmt();
    let (headings, body) = text.split_once('\n').unwrap_or((&text, "(none)"));
    Ok(writeln!(stdout(), "{STRONG}{headings}{STRONG:#}\n{body}")?)
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text).into_owned(),
        Value::Array(items) => Vec::from_iter(items.iter().map(cell)).join(", "),
        Value::Object(fields) => {
            Vec::from_iter(fields.iter().map(|(name, value)| format!("{}={}", printable(name), cell(value)))).join(" ")
        }
        other => other.to_string(),
    }
}
