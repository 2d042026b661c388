//! A manifest made ready to serve: schemas compiled, and repaired for clients.

use model::{Dataset, Manifest, Name, Schema, outline_schema, repair_schema};
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::listing::without_nulls;

pub struct Offers {
    pub manifest: Arc<Manifest>,
    /// What goes before the names of its tools and prompts, if anything does.
    pub prefix: Option<Name>,
    /// Those that are not withheld.
    pub tools: Vec<Arc<ToolOffer>>,
    pub account_reports: Vec<Arc<ToolOffer>>,
    pub notes: Vec<Note>,
}

pub struct ToolOffer {
    pub declared: model::Tool,
    pub input: Schema,
    pub output: Option<Schema>,
    /// A report's row schemas, by dataset.
    pub rows: HashMap<String, Schema>,
    /// Whether clients repeat any of its arguments in HTTP headers.
    pub has_header_arguments: bool,
    /// Its entry in `tools/list`, before its name and a report's additions.
    pub(super) listing: Value,
}

/// Something that a plugin's author should know.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Note {
    /// The tool, prompt or resource.
    pub about: String,
    pub text: String,
    /// Whether clients do not get it at all.
    pub withheld: bool,
}

impl Note {
    pub(super) fn repair(about: &str, text: impl Into<String>) -> Self {
        Self { about: about.to_owned(), text: text.into(), withheld: false }
    }

    pub(super) fn withheld(about: &str, text: impl Into<String>) -> Self {
        Self { withheld: true, ..Self::repair(about, text) }
    }
}

impl Offers {
    pub fn new(manifest: Manifest) -> Self {
        let mut notes = Vec::from_iter(manifest.withheld.iter().map(|part| Note::withheld(&part.name, &part.reason)));
        let [tools, account_reports] = [&manifest.tools, &manifest.account_reports].map(|declared| {
            let mut offers = Vec::new();
            for tool in declared {
                match ToolOffer::new(tool, &mut notes) {
                    Ok(offer) => offers.push(Arc::new(offer)),
                    Err(cause) => notes.push(Note::withheld(&tool.name, format!("{cause:#}"))),
                }
            }
            offers
        });
        Self { manifest: Arc::new(manifest), prefix: None, tools, account_reports, notes }
    }
}

impl ToolOffer {
    fn new(tool: &model::Tool, notes: &mut Vec<Note>) -> Result<Self> {
        let input = Schema::compile(&tool.input_schema).context("its input schema is not valid")?;
        let output =
            tool.output_schema.as_ref().map(Schema::compile).transpose().context("its output schema is not valid")?;
        let mut advertise = |schema: &Value, drop_nulls| {
            if tool.verbatim_schemas {
                return schema.clone();
            }
            let repaired = repair_schema(schema, drop_nulls);
            notes.extend(repaired.notes.into_iter().map(|text| Note::repair(&tool.name, text)));
            repaired.schema
        };
        let listing = json!({
            "name": tool.name,
            "title": tool.title,
            "description": tool.description,
            "annotations": tool.annotations,
            "icons": tool.icons,
        });
        let mut listing = without_nulls(listing);
        listing["inputSchema"] = object_root(advertise(&tool.input_schema, true), tool.verbatim_schemas)?;
        if let Some(schema) = &tool.output_schema {
            listing["outputSchema"] = Some(advertise(schema, false))
                .filter(Value::is_object)
                .context("its output schema is not an object")?;
            if let Some(levels) = tool.listed_output_levels {
                listing["outputSchema"] = outline_schema(&listing["outputSchema"], levels);
            }
        }
        if let Some(meta) = &tool.meta {
            listing["_meta"] = meta.clone().into();
        }
        let rows = tool.report.as_ref().map(|report| row_schemas(report, &listing["inputSchema"])).transpose()?;
        let has_header_arguments = tool.input_schema.to_string().contains("\"x-mcp-header\"");
        Ok(Self {
            declared: tool.clone(),
            input,
            output,
            rows: rows.unwrap_or_default(),
            has_header_arguments,
            listing,
        })
    }
}

fn object_root(mut schema: Value, is_verbatim: bool) -> Result<Value> {
    let root = schema.as_object_mut().context("its input schema is not an object")?;
    ensure!(root.entry("type").or_insert("object".into()) == "object", "its input schema's type is not `object`");
    if !is_verbatim {
        if let Some(keyword) = ["oneOf", "anyOf", "allOf"].into_iter().find(|keyword| root.contains_key(*keyword)) {
            bail!(
                "its input schema has `{keyword}` at its root, for which some clients drop every tool; move it into a property"
            );
        }
        root.entry("properties").or_insert(json!({}));
    }
    Ok(schema)
}

fn row_schemas(report: &model::Report, input: &Value) -> Result<HashMap<String, Schema>> {
    let first = report.requires.first().and_then(|group| group.first()).context("a report must require a dataset")?;
    let is_one_family = report.needs().all(|need| Dataset::family(&need.dataset) == Dataset::family(&first.dataset));
    ensure!(is_one_family, "a report's datasets must be of one family");
    ensure!(
        input["properties"].get("platform").is_none(),
        "the host adds `platform` to a report, so it cannot declare it"
    );
    let compile = |need: &model::DatasetNeed| {
        let schema =
            Schema::compile(&need.row_schema).with_context(|| format!("its schema for {} is not valid", need.dataset));
        Ok((need.dataset.clone(), schema?))
    };
    report.needs().map(compile).collect()
}
