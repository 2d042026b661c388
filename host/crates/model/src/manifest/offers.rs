//! The entries of a manifest's lists. Where MCP has the same field, it has the same name and meaning.

use crate::UriTemplate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

type Object = Map<String, Value>;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tool {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    /// A JSON Schema of an object.
    pub input_schema: Value,
    pub output_schema: Option<Value>,
    /// List only this many levels of the output schema's fields. Results are still checked against all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed_output_levels: Option<u8>,
    pub annotations: Option<Annotations>,
    pub icons: Option<Vec<Icon>>,
    #[serde(rename = "_meta")]
    pub meta: Option<Object>,
    /// Send the schemas as written, without the host's repairs.
    #[serde(default)]
    pub verbatim_schemas: bool,
    pub report: Option<Report>,
    /// What else a grant file can choose the tool by, each with a `:` in it, such as `tag:billing` or `method:GET`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// For a document's tool: what its driver's `call` gets in place of the tool's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Value>,
}

/// A part of a document that could not become a tool.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Withheld {
    pub name: String,
    pub reason: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Annotations {
    pub title: Option<String>,
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
    pub idempotent_hint: Option<bool>,
    pub open_world_hint: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Icon {
    pub src: String,
    pub mime_type: Option<String>,
    pub sizes: Option<Vec<String>>,
    pub theme: Option<Theme>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    Light,
    Dark,
}

/// Makes a tool a cached report over an adapter's datasets.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Report {
    #[serde(rename = "type")]
    pub report_type: String,
    pub ttl_seconds: u32,
    /// An adapter must supply one dataset of each inner list.
    pub requires: Vec<Vec<DatasetNeed>>,
    #[serde(default)]
    pub optional: Vec<DatasetNeed>,
}

impl Tool {
    /// Whether its author says that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.annotations.as_ref().is_some_and(|annotations| annotations.read_only_hint == Some(true))
    }
}

impl Report {
    pub fn needs(&self) -> impl Iterator<Item = &DatasetNeed> {
        self.requires.iter().flatten().chain(&self.optional)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DatasetNeed {
    pub dataset: String,
    /// A JSON Schema that the host checks each row against.
    pub row_schema: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dataset {
    /// `family/name@version`, such as `ads/campaign-days@1`.
    pub id: String,
}

impl Dataset {
    pub fn family(id: &str) -> &str {
        id.split_once('/').map_or(id, |(family, _)| family)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    #[serde(default)]
    pub arguments: Vec<PromptArgument>,
    pub icons: Option<Vec<Icon>>,
    #[serde(rename = "_meta")]
    pub meta: Option<Object>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PromptArgument {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    #[serde(default)]
    pub required: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Resource {
    pub name: String,
    pub uri: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub mime_type: Option<String>,
    /// What it holds, if that never changes. The host then serves it without running the plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    pub icons: Option<Vec<Icon>>,
    #[serde(rename = "_meta")]
    pub meta: Option<Object>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ResourceTemplate {
    pub name: String,
    /// `{name}` stands for one segment, and `{+name}` for several.
    #[schemars(with = "String")]
    pub uri_template: UriTemplate,
    pub title: Option<String>,
    pub description: Option<String>,
    pub mime_type: Option<String>,
    pub icons: Option<Vec<Icon>>,
    #[serde(rename = "_meta")]
    pub meta: Option<Object>,
}
