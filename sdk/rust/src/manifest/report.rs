use std::time::Duration;

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::push;
use crate::{Dataset, schema};

/// Declares a tool to be a report. The host adds the `platform` and `account` arguments, checks the rows, caches
/// the result and sends it as `{"data": ..., "cache": "hit" | "miss"}`.
#[derive(Debug, Clone)]
#[must_use]
pub struct Report(pub(crate) Value);

impl Report {
    /// A report of this type, whose result stays good for `ttl`.
    pub fn new(report_type: &str, ttl: Duration) -> Self {
        Self(json!({ "type": report_type, "ttlSeconds": ttl.as_secs() }))
    }

    /// An adapter without this dataset cannot serve the report.
    pub fn requires<Row: Dataset + JsonSchema>(mut self) -> Self {
        push(&mut self.0, "requires", vec![need::<Row>()]);
        self
    }

    /// This dataset will do in place of the one last required.
    pub fn or<Row: Dataset + JsonSchema>(mut self) -> Self {
        match self.0["requires"].as_array_mut().and_then(|groups| groups.last_mut()?.as_array_mut()) {
            Some(group) => group.push(need::<Row>()),
            None => return self.requires::<Row>(),
        }
        self
    }

    /// The report reads this dataset where there is one.
    pub fn optional<Row: Dataset + JsonSchema>(mut self) -> Self {
        push(&mut self.0, "optional", need::<Row>());
        self
    }
}

fn need<Row: Dataset + JsonSchema>() -> Value {
    json!({ "dataset": Row::ID, "rowSchema": schema::of_input::<Row>() })
}
