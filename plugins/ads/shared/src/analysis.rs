//! What every analysis returns.

use schemars::JsonSchema;
use serde::Serialize;

/// The longest list in a result. Fifty rows take a few thousand tokens of a model's context.
pub const MAX_ROWS: usize = 50;

/// A summary over all rows, and the rows with the most money at stake.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Analysis<Summary, Row> {
    /// What a reader should know before acting on the figures.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub summary: Summary,
    /// Ordered by money at stake, most first.
    pub rows: Vec<Row>,
    /// How many more rows there are. Totals count them too.
    pub rows_left_out: usize,
}

impl<Summary, Row> Analysis<Summary, Row> {
    /// Keeps the first of `rows`, which are already in order.
    pub fn new(summary: Summary, rows: impl IntoIterator<Item = Row, IntoIter: ExactSizeIterator>) -> Self {
        let (rows, rows_left_out) = top(rows);
        Self { notes: Vec::new(), summary, rows, rows_left_out }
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
}

/// The first [`MAX_ROWS`] items, and how many more there are.
pub fn top<T>(items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> (Vec<T>, usize) {
    let items = items.into_iter();
    let left_out = items.len().saturating_sub(MAX_ROWS);
    (items.take(MAX_ROWS).collect(), left_out)
}
