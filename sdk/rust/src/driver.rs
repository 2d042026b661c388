//! Write a driver: a plugin that makes tools of documents in some format. List it as `plugin! { driver: Driver::new(…) }`.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{Connection, Error, Limits, Output, Permissions, Reply, Result, Tool, manifest::push};

/// A tool's arguments, which already fit its input schema.
pub type Arguments = Map<String, Value>;

type Describe = Box<dyn Fn(&[u8], &str) -> Result<Description>>;
type Call = Box<dyn Fn(&str, &str) -> Result<Reply>>;

/// A driver's two functions.
pub struct Driver {
    pub(crate) describe: Describe,
    pub(crate) call: Call,
}

impl Driver {
    /// `describe` reads a document once, with the `[options]` of its grant file, which are all strings. `call` runs one
    /// tool from the plan that `describe` gave it, so no call reads the document.
    pub fn new<Options, Plan, O>(
        describe: fn(&[u8], Options) -> Result<Description>,
        call: fn(Plan, Arguments) -> Result<O>,
    ) -> Self
    where
        Options: DeserializeOwned + 'static,
        Plan: DeserializeOwned + 'static,
        O: Output + 'static,
    {
        let wrong_options = |error| Error::invalid_arguments(format!("its options are not valid: {error}"));
        Self {
            describe: Box::new(move |document, options| {
                let options = serde_json::from_str::<Value>(options).and_then(serde_json::from_value);
                describe(document, options.map_err(wrong_options)?)
            }),
            call: Box::new(move |plan, arguments| {
                call(serde_json::from_str(plan)?, serde_json::from_str(arguments)?)?.into_reply()
            }),
        }
    }
}

/// What a document offers and asks for: its manifest.
#[derive(Debug, Clone)]
pub struct Description(Value);

impl Description {
    /// A document with no tools yet. `version` and `description` are the document's own, for `mortise plugin list`.
    pub fn new(version: &str, description: &str) -> Self {
        Self(json!({ "version": version, "description": description }))
    }

    /// Adds a tool. A call of it gets `plan` back, so keep that small.
    pub fn tool(&mut self, Tool(mut tool): Tool, plan: &impl Serialize) -> Result<()> {
        tool["plan"] = serde_json::to_value(plan)?;
        push(&mut self.0, "tools", tool);
        Ok(())
    }

    /// Tells the operator of a part of the document that could not become a tool. The rest still serves.
    pub fn withhold(&mut self, name: &str, reason: &str) {
        push(&mut self.0, "withheld", json!({ "name": name, "reason": reason }));
    }

    /// What the document's calls ask for.
    pub fn permissions(&mut self, permissions: Permissions) {
        self.0["permissions"] = permissions.0;
    }

    /// The limits that the document's calls ask for.
    pub fn limits(&mut self, limits: Limits) {
        self.0["limits"] = limits.0;
    }

    /// What a tenant's connection to the document holds.
    pub fn connection(&mut self, connection: Connection) {
        self.0["connection"] = connection.0;
    }

    /// The manifest as the host gets it.
    pub fn into_json(self) -> Value {
        self.0
    }
}

/// Reads a JSON or YAML document, with the SDK's feature `documents`. An error names the line. It takes up to 64 MiB,
/// 128 levels, 5 million YAML values, and a million values that YAML aliases repeat.
#[cfg(feature = "documents")]
pub fn read<T: DeserializeOwned>(document: &[u8]) -> Result<T> {
    const MAX_BYTES: usize = 64 << 20;
    const MAX_VALUES: usize = 5_000_000;
    let invalid = |cause: String| Error::new("invalid_document", cause);
    if document.len() > MAX_BYTES {
        return Err(invalid(format!("it is over {} MiB. Split it up", MAX_BYTES >> 20)));
    }
    let text = str::from_utf8(document).map_err(|error| {
        let line = document[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        invalid(format!("it is not UTF-8 at line {line}. Save it as UTF-8"))
    })?;
    let text = text.trim_start_matches('\u{feff}');
    // JSON is YAML too, but its own parser is many times quicker.
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(|error| invalid(format!("its JSON is not valid: {error}")));
    }
    let options = serde_saphyr::options! {
        // Otherwise `no`, `on` and `y` would turn into booleans.
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| invalid(format!("its YAML is not valid: {error}")))
}
