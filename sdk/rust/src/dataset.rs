use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A row type that adapters supply and reports read.
pub trait Dataset {
    /// `family/name@version`, such as `ads/campaign-days@1`.
    const ID: &'static str;
}

/// Some rows of a dataset. Start from [`Page::new`], and set the other fields as needed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page<Row> {
    /// The rows.
    pub rows: Vec<Row>,
    /// The cursor of the next page. None on the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Facts about all the rows, such as their currency. A cached report ends no later than `validUntil`, an RFC 3339 time.
    #[serde(default)]
    pub meta: Map<String, Value>,
    /// What the report's reader should know, such as that rows were cut.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl<Row> Page<Row> {
    /// A last page, with no facts or notes.
    pub fn new(rows: Vec<Row>) -> Self {
        Self { rows, next: None, meta: Map::new(), notes: Vec::new() }
    }
}
