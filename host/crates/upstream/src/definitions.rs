//! What a server lists, and how that differs from what the operator approved.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use model::{Manifest, Resource, ResourceTemplate, Tool, UriTemplate, repair_name, shortened, views};
use runtime::drift::{Change, Difference};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::field_changes;

/// The fields that reach clients. A server's other fields are neither pinned nor served, so a newer rmcp that knows
/// more of them breaks no pin, and no server can set what only a component's manifest may.
const TOOL_FIELDS: &str = "name title description inputSchema outputSchema annotations icons _meta";
const PROMPT_FIELDS: &str = "name title description arguments icons _meta";
const ARGUMENT_FIELDS: &str = "name title description required";
const RESOURCE_FIELDS: &str = "name uri title description mimeType text icons _meta";
const TEMPLATE_FIELDS: &str = "name uriTemplate title description mimeType icons _meta";
/// How many new tools, or new prompts, are named to the operator.
const MAX_NEW_NAMED: usize = 50;
/// For how many tools, or prompts, the fields that differ are kept. Every host holds them in memory for each tenant.
const MAX_DETAILED: usize = 25;

/// A server's name, version and lists, in MCP's own form.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Definitions {
    pub name: String,
    pub version: String,
    pub tools: Vec<Value>,
    pub prompts: Vec<Value>,
    pub resources: Vec<Value>,
    pub resource_templates: Vec<Value>,
}

impl Definitions {
    /// Drops what is not served, and sorts the lists, since some servers list in another order each time.
    pub(crate) fn normalized(&self) -> Self {
        let list = |entries: &[Value], fields, key: &str| {
            let mut entries = Vec::from_iter(entries.iter().map(|entry| only(entry, fields)));
            entries.sort_by(|left, right| left[key].as_str().cmp(&right[key].as_str()));
            entries
        };
        let mut prompts = list(&self.prompts, PROMPT_FIELDS, "name");
        for argument in prompts.iter_mut().filter_map(|prompt| prompt.get_mut("arguments")?.as_array_mut()).flatten() {
            *argument = only(argument, ARGUMENT_FIELDS);
        }
        Self {
            name: shortened(&self.name, 100).into(),
            version: shortened(&self.version, 40).into(),
            tools: list(&self.tools, TOOL_FIELDS, "name"),
            prompts,
            resources: list(&self.resources, RESOURCE_FIELDS, "uri"),
            resource_templates: list(&self.resource_templates, TEMPLATE_FIELDS, "uriTemplate"),
        }
    }

    /// A manifest with these lists, and the entries that do not have MCP's shape, each with the reason.
    pub(crate) fn offers(&self, verbatim_schemas: bool) -> (Manifest, Vec<(String, String)>) {
        fn fitting<T>(
            entries: Vec<Value>,
            read: impl Fn(Value) -> Result<T>,
            skipped: &mut Vec<(String, String)>,
        ) -> Vec<T> {
            let read = |entry: Value| {
                let name = repair_name(entry["name"].as_str().unwrap_or_default());
                read(entry).map_err(|cause| skipped.push((name, format!("it is left out: {cause:#}")))).ok()
            };
            entries.into_iter().filter_map(read).collect()
        }
        let (Self { name, version, tools, prompts, resources, resource_templates }, mut skipped) =
            (self.normalized(), Vec::new());
        let mut manifest = Manifest {
            name,
            version,
            tools: fitting(tools, |tool| Ok(Tool { verbatim_schemas, ..typed(tool)? }), &mut skipped),
            prompts: fitting(prompts, typed, &mut skipped),
            resources: fitting(resources, resource, &mut skipped),
            resource_templates: fitting(resource_templates, template, &mut skipped),
            ..Manifest::default()
        };
        manifest.ask_for_views();
        (manifest, skipped)
    }

    /// How the tools and prompts differ from those of an approved manifest. Resources come and go as a server works,
    /// and are listed from the approved copy whatever it says.
    pub(crate) fn difference_from(&self, approved: &Manifest) -> Difference {
        let (live, _) = self.offers(approved.tools.iter().any(|tool| tool.verbatim_schemas));
        let (tools, prompts) =
            ([&approved.tools, &live.tools].map(by_name), [&approved.prompts, &live.prompts].map(by_name));
        let mut fields = BTreeMap::new();
        let [tools, prompts] = [("tool", tools), ("prompt", prompts)].map(|(kind, [approved, live])| {
            let changes = changes(&approved, &live);
            let changed = changes.iter().filter(|(_, change)| **change == Change::Changed);
            let new = changes.iter().filter(|(_, change)| **change == Change::New);
            for (name, change) in changed.chain(new).take(MAX_DETAILED) {
                let is_meant = |own: &String| match change {
                    Change::New => !approved.contains_key(own) && repair_name(own) == *name,
                    _ => own == name,
                };
                let [old, new] = [&approved, &live].map(|all| all.iter().find(|(own, _)| is_meant(own)));
                let [old, new] = [old, new].map(|found| found.map_or(&[][..], |(_, entries)| entries));
                fields.insert(format!("{kind} {name}"), field_changes::between(old, new));
            }
            changes
        });
        Difference { tools, prompts, fields }
    }
}

fn only(entry: &Value, fields: &str) -> Value {
    let present = fields.split(' ').filter_map(|field| Some((field.to_owned(), entry.get(field)?.clone())));
    Map::from_iter(present.filter(|(_, value)| !value.is_null())).into()
}

fn typed<T: DeserializeOwned>(entry: Value) -> Result<T> {
    Ok(serde_json::from_value(entry)?)
}

fn resource(entry: Value) -> Result<Resource> {
    let resource: Resource = typed(entry)?;
    ensure!(resource.text.is_some() || !views::is_view(&resource.uri), "the server gave no text for this view");
    Ok(resource)
}

fn template(mut entry: Value) -> Result<ResourceTemplate> {
    let text = entry["uriTemplate"].take();
    let uri_template = UriTemplate::of_server(text.as_str().context("it has no `uriTemplate`")?)?;
    entry["uriTemplate"] = "".into();
    Ok(ResourceTemplate { uri_template, ..typed(entry)? })
}

/// A name has a list of entries, so that a second entry cannot hide behind a first that is unchanged.
type ByName = BTreeMap<String, Vec<Value>>;

fn by_name<'a, T: Serialize + 'a>(entries: impl IntoIterator<Item = &'a T>) -> ByName {
    let mut named = ByName::new();
    for entry in entries.into_iter().map(|entry| json!(entry)) {
        named.entry(entry["name"].as_str().unwrap_or_default().to_owned()).or_default().push(entry);
    }
    named
}

fn changes(approved: &ByName, live: &ByName) -> BTreeMap<String, Change> {
    let new = live.keys().filter(|name| !approved.contains_key(*name)).take(MAX_NEW_NAMED);
    let mut changes = BTreeMap::from_iter(new.map(|name| (repair_name(name), Change::New)));
    for (name, entries) in approved {
        match live.get(name) {
            None => changes.insert(name.clone(), Change::Gone),
            Some(now) if now != entries => changes.insert(name.clone(), Change::Changed),
            // A new tool's repaired name may be this one.
            Some(_) => changes.remove(name),
        };
    }
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_tools(tools: Value) -> Definitions {
        serde_json::from_value(json!({ "tools": tools })).unwrap()
    }

    #[test]
    fn any_change_to_what_a_model_reads_is_a_difference_and_nothing_else_is() {
        let tool =
            json!({ "name": "a", "description": "Adds.", "inputSchema": { "type": "object", "properties": {} } });
        let with = |key: &str, value: Value| {
            let mut changed = tool.clone();
            changed[key] = value;
            changed
        };
        let (approved, _) = with_tools(json!([tool])).offers(false);
        for (live, expected) in [
            (json!([tool]), json!({})),
            (json!([with("execution", json!({ "taskSupport": "optional" }))]), json!({})),
            (json!([with("title", Value::Null)]), json!({})),
            (json!([with("inputSchema", json!({ "properties": {}, "type": "object" }))]), json!({})),
            (json!([with("description", json!("Adds. "))]), json!({ "a": "changed" })),
            (json!([with("inputSchema", json!({ "type": "object" }))]), json!({ "a": "changed" })),
            (json!([with("outputSchema", json!({}))]), json!({ "a": "changed" })),
            (json!([with("annotations", json!({ "readOnlyHint": true }))]), json!({ "a": "changed" })),
            (json!([with("_meta", json!({ "b": 1 }))]), json!({ "a": "changed" })),
            (json!([tool, with("description", json!("Another."))]), json!({ "a": "changed" })),
            (json!([with("description", json!(7))]), json!({ "a": "gone" })),
            (json!([with("name", json!("b c"))]), json!({ "a": "gone", "b_c": "new" })),
        ] {
            assert_eq!(json!(with_tools(live.clone()).difference_from(&approved).tools), expected, "{live}");
        }
    }

    #[test]
    fn an_entry_of_the_wrong_shape_costs_only_itself_and_none_can_pass_for_a_report() {
        let report = json!({ "type": "a", "ttlSeconds": 1, "requires": [] });
        let tools =
            json!([7, { "name": "a" }, { "name": "b", "inputSchema": {}, "report": report, "verbatimSchemas": true }]);
        let (manifest, skipped) = with_tools(tools).offers(false);
        assert_eq!((manifest.tools.len(), skipped.len()), (1, 2));
        assert!(manifest.tools[0].report.is_none() && !manifest.tools[0].verbatim_schemas);
    }
}
