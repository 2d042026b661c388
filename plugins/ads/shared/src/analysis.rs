//! What every analysis returns.

use schemars::JsonSchema;
use serde::Serialize;

use crate::EditorFile;
use crate::paging::{OtherRows, Window, fingerprint};

/// The longest list in a page, unless its caller asks for more. Fifty rows take a few thousand tokens of a model's context.
pub const MAX_ROWS: usize = 50;

// A summary over all rows, and one page of the rows. A doc comment here would be in every tool's listing.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Analysis<Summary, Row> {
    /// Read these before acting.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub summary: Summary,
    // In the order of the money at stake, unless the report has no one currency.
    pub rows: Vec<Row>,
    /// Totals count these too.
    pub rows_left_out: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    next_cursor: Option<String>,
    /// The fingerprint of the rows on earlier pages.
    #[serde(skip)]
    earlier_rows: u32,
}

impl<Summary, Row: Serialize> Analysis<Summary, Row> {
    /// Keeps the window's part of `rows`, which are already in order. Those after it are never made.
    pub fn new(
        window: Window,
        summary: Summary,
        rows: impl IntoIterator<Item = Row, IntoIter: ExactSizeIterator>,
    ) -> Self {
        let mut all = rows.into_iter();
        let earlier_rows = fingerprint(all.by_ref().take(window.skipped));
        let rows = Vec::from_iter(all.by_ref().take(window.most));
        Self { notes: Vec::new(), summary, rows, rows_left_out: all.len(), next_cursor: None, earlier_rows }
    }

    pub fn note_if(mut self, applies: bool, note: &str) -> Self {
        if applies {
            self.notes.push(note.to_owned());
        }
        self
    }

    pub fn with_note(mut self, note: Option<String>) -> Self {
        self.notes.extend(note);
        self
    }

    /// An analysis whose summary holds `file`, which takes the place of its rows.
    pub fn of_file(file: EditorFile, summary: impl FnOnce(EditorFile) -> Summary) -> Self {
        let note = file.note();
        Self::new(Window::default(), summary(file), []).with_note(note)
    }

    pub fn other_rows(&self) -> OtherRows {
        OtherRows { before: self.earlier_rows, after: self.rows_left_out }
    }
}
