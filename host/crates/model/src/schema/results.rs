//! Checks what a plugin hands over in MCP's own shapes, so that a careless one cannot break a client.

use crate::Schema;
use std::sync::LazyLock;

use serde_json::{Value, json};

/// The definitions of `schemas/results.json`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResultKind {
    Tool,
    Prompt,
    Resource,
    Questions,
    Page,
}

impl ResultKind {
    pub fn check(self, result: &Value) -> Result<(), String> {
        static SCHEMAS: LazyLock<[Schema; 5]> = LazyLock::new(|| {
            let file: Value =
                serde_json::from_str(include_str!("../../../../../schemas/results.json")).expect("valid JSON");
            ["tool", "prompt", "resource", "questions", "page"].map(|name| {
                let schema = json!({ "$ref": format!("#/$defs/{name}"), "$defs": file["$defs"] });
                Schema::compile(&schema).expect("a valid schema")
            })
        });
        SCHEMAS[self as usize].check(result)
    }
}
