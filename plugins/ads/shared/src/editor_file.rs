//! A report's advice as a CSV file that Google Ads Editor imports.

use mortise_sdk::{Error, platform};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// A spreadsheet runs a cell that starts with one of these as a formula.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

// The form of a report's advice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Csv,
}

impl Format {
    /// The Editor finds a campaign by its name alone, so another platform's advice would change its namesake on Google.
    pub fn checked(given: Option<Self>) -> Result<Self, Error> {
        let format = given.unwrap_or_default();
        if format == Self::Csv && !matches!(platform::name().as_deref(), Some("google" | "sample")) {
            return Err(Error::invalid_arguments(
                "A file for Google Ads Editor is only for `google`. Leave out `format`.",
            ));
        }
        Ok(format)
    }
}

// The lines of a file, its heading first. Paging joins those that fit into one text.
#[derive(Debug, JsonSchema)]
#[schemars(with = "String", inline)]
pub struct EditorFile {
    lines: Vec<String>,
    has_marked_cell: bool,
}

impl EditorFile {
    pub fn new(heading: &[&str]) -> Self {
        let mut file = Self { lines: Vec::new(), has_marked_cell: false };
        file.push(heading);
        file
    }

    /// Adds a line. A cell that would be a formula gets an apostrophe before it, and so stays text.
    pub fn push(&mut self, cells: &[&str]) {
        let cell = |text: &&str| {
            let is_formula = text.trim_start().starts_with(FORMULA_STARTS);
            self.has_marked_cell |= is_formula;
            let text = if is_formula { format!("'{text}") } else { (*text).to_owned() };
            // Some spreadsheets also split at a semicolon or a tab.
            if text.contains(['"', ',', ';', '\t', '\r', '\n']) {
                format!("\"{}\"", text.replace('"', "\"\""))
            } else {
                text
            }
        };
        let line = Vec::from_iter(cells.iter().map(cell)).join(",") + "\r\n";
        self.lines.push(line);
    }

    pub fn lines(&self) -> &[String] {
        &self.lines
    }

    /// What its reader must know before importing it.
    pub(crate) fn note(&self) -> Option<String> {
        let note = "A name that starts with = + - or @ has an apostrophe before it in the file, so that no spreadsheet \
                    runs it. Remove that before you import the file, or the Editor takes it for a new campaign.";
        self.has_marked_cell.then(|| note.to_owned())
    }
}

impl Serialize for EditorFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.lines.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cell_stays_one_cell_of_text() {
        for (text, written, is_marked) in [
            ("Search - Brand", "Search - Brand", false),
            ("a,\"b\"\r\nc", "\"a,\"\"b\"\"\r\nc\"", false),
            ("a;=1", "\"a;=1\"", false),
            ("=1+1", "'=1+1", true),
            ("\t@SUM(1,2)", "\"'\t@SUM(1,2)\"", true),
        ] {
            let mut file = EditorFile::new(&["A", "B"]);
            file.push(&[text, "x"]);
            assert_eq!((file.lines.concat(), file.note().is_some()), (format!("A,B\r\n{written},x\r\n"), is_marked));
        }
    }
}
