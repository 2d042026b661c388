//! The shape of a file of queries. It also takes the tools of Google's MCP Toolbox, in both of that program's layouts.

use std::fmt;

use mortise_sdk::{Error, Result};
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use crate::parameter::Parameter;

const MAX_BYTES: usize = 4 << 20;
const NO_SOURCES: &str = "a file of queries holds no source or password. Take this out, and run `mortise connect`";

/// A key of MCP Toolbox's that is refused with its reason.
pub type Refused = Option<Spanned<IgnoredAny>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Document {
    pub description: String,
    pub schema: bool,
    pub query: bool,
    pub max_rows: Option<Spanned<u32>>,
    #[serde(deserialize_with = "named_queries")]
    pub tools: Vec<(Spanned<String>, Query)>,
    sources: Refused,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    pub description: Option<String>,
    pub statement: Option<Spanned<String>>,
    pub parameters: Option<Vec<Parameter>>,
    #[serde(default)]
    pub writes: bool,
    pub max_rows: Option<Spanned<u32>>,
    pub annotations: Option<Annotations>,
    // The rest are only for MCP Toolbox's files.
    pub name: Option<Spanned<String>>,
    pub kind: Option<Spanned<String>>,
    pub r#type: Option<Spanned<String>>,
    pub source: Option<Spanned<String>>,
    pub template_parameters: Refused,
    pub auth_required: Refused,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Annotations {
    pub read_only_hint: Option<Spanned<bool>>,
    pub destructive_hint: Option<bool>,
    pub idempotent_hint: Option<bool>,
    pub open_world_hint: Option<bool>,
}

/// Tells the two layouts apart. In Toolbox's newer one, each tool is a YAML document of its own, with `kind: tool`.
#[derive(Deserialize)]
struct Part {
    kind: Option<Spanned<String>>,
}

impl Document {
    /// JSON is read as the YAML that it also is, so that each value has its line.
    pub fn read(file: &[u8]) -> Result<Self> {
        if file.len() > MAX_BYTES {
            return Err(invalid(format!("it is over {} MiB. Split it up", MAX_BYTES >> 20)));
        }
        let text = str::from_utf8(file).map_err(|error| {
            let line = file[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            invalid(format!("line {line} is not UTF-8. Save the file as UTF-8"))
        })?;
        let text = text.trim_start_matches('\u{feff}');
        let kinds = Vec::from_iter(parts::<Part>(text)?.into_iter().filter_map(|part| part.kind));
        if let Some(kind) = kinds.iter().find(|kind| !["tool", "tools"].contains(&&*word(&kind.value))) {
            let is_source = word(&kind.value).starts_with("source");
            return Err(mistake(kind, if is_source { NO_SOURCES } else { "only parts of `kind: tool` can be used" }));
        }
        if let Some(first) = kinds.first() {
            let named = |mut query: Query| match query.name.take() {
                Some(name) => Ok((name, query)),
                None => Err(mistake(query.kind.as_ref().unwrap_or(first), "this tool has no `name`")),
            };
            return Ok(Self { tools: parts(text)?.into_iter().map(named).collect::<Result<_>>()?, ..Self::default() });
        }
        let mut documents = parts::<Self>(text)?;
        if documents.len() > 1 {
            return Err(invalid("it has several parts. Take out each `---`, and put all tools under one `tools`"));
        }
        let document = documents.pop().unwrap_or_default();
        refuse(&document.sources, NO_SOURCES).map(|()| document)
    }
}

/// A fixed word as it is compared.
pub fn word(text: &str) -> String {
    text.trim().to_ascii_lowercase()
}

pub fn invalid(cause: impl Into<String>) -> Error {
    Error::new("invalid_document", cause)
}

pub fn mistake<T>(place: &Spanned<T>, cause: impl fmt::Display) -> Error {
    invalid(format!("line {}: {cause}", place.referenced.line()))
}

pub fn refuse(key: &Refused, reason: &str) -> Result<()> {
    key.as_ref().map_or(Ok(()), |key| Err(mistake(key, reason)))
}

fn parts<T: DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    // Without strict booleans, an allowed value such as `no` or `on` would turn into one.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| invalid(error.to_string()))
}

/// Keeps the order of the tools, and the line of each name.
fn named_queries<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(Spanned<String>, Query)>, D::Error> {
    struct Entries;

    impl<'de> Visitor<'de> for Entries {
        type Value = Vec<(Spanned<String>, Query)>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("tools by their names")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    deserializer.deserialize_map(Entries)
}
