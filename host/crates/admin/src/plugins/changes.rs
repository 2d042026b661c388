//! What a version of a plugin changes, for the person who decides whether to install it.

use model::{Attach, Digest, Manifest, Resource, views, visible};
use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::summary::Summary;

/// More lines than this are summed up, since nobody would read them.
const MOST_LINES: usize = 100;

/// Each line starts with `+` for what the new version has, or `-` for what the old one had.
#[derive(Debug, Serialize)]
pub struct Changes {
    /// Tools, prompts, resources and datasets. A model reads their text, so every change to it is here.
    pub offers: Vec<String>,
    pub asks: Vec<String>,
    #[serde(skip)]
    summary: Summary,
}

impl Changes {
    pub fn between(old: &Manifest, new: &Manifest) -> Self {
        let (before, after) = (offers(old), offers(new));
        let headline = |(name, offer): (&String, &Value)| match offer["description"].as_str() {
            Some(description) => format!("{name}: {description}"),
            None => name.clone(),
        };
        let (mut lines, mut summary) = (Vec::new(), Summary::default());
        for (name, offer) in before.iter().filter(|(name, _)| !after.contains_key(*name)) {
            lines.push(format!("- {name}"));
            summary.removed.entry(group_of(name, offer)).or_default().push(own_name(name));
        }
        for (name, offer) in after.iter().filter(|(name, offer)| before.get(*name) != Some(offer)) {
            let Some(earlier) = before.get(name) else {
                lines.push(format!("+ {}", headline((name, offer))));
                summary.added.entry(group_of(name, offer)).or_default().push(own_name(name));
                continue;
            };
            let changed = difference(&leaves("", earlier), &leaves("", offer));
            let parts = changed.iter().filter_map(|line| Some(line[3..].split_once(": ")?.0));
            for part in BTreeSet::from_iter(parts) {
                summary.changed.entry(part.to_owned()).or_default().push(own_name(name));
            }
            summary.changed_count += 1;
            lines.extend(changed.iter().map(|line| format!("{}{name}{}", &line[..2], &line[2..])));
        }
        let offers = lines.iter().map(|line| visible(line)).collect();
        Self { offers, asks: difference(&asks(old), &asks(new)), summary }
    }

    /// The changes to what is offered, summed up if there are too many to read. None if all of them can be shown.
    pub fn summed_up(&self) -> Option<Vec<String>> {
        (self.offers.len() > MOST_LINES).then(|| self.summary.lines())
    }
}

/// `repoSearch` of `tool repoSearch`.
fn own_name(name: &str) -> String {
    name.split_once(' ').map_or(name, |(_, own)| own).to_owned()
}

/// An entry's first label, or else its sort, such as `tools`.
fn group_of(name: &str, offer: &Value) -> String {
    offer["labels"][0].as_str().map_or_else(|| format!("{}s", name.split(' ').next().unwrap_or(name)), str::to_owned)
}

/// The lines that only one side has.
fn difference(old: &[String], new: &[String]) -> Vec<String> {
    let only = |sign: char, side: &[String], other: &[String]| {
        let other = HashSet::<&String>::from_iter(other);
        Vec::from_iter(side.iter().filter(|line| !other.contains(line)).map(|line| format!("{sign} {line}")))
    };
    [only('-', old, new), only('+', new, old)].concat()
}

fn offers(manifest: &Manifest) -> BTreeMap<String, Value> {
    let tools = manifest.tools.iter().map(|tool| (format!("tool {}", tool.name), json!(tool)));
    let prompts = manifest.prompts.iter().map(|prompt| (format!("prompt {}", prompt.name), json!(prompt)));
    let resources =
        manifest.resources.iter().map(|resource| (format!("resource {}", resource.uri), in_short(resource)));
    let templates = manifest.resource_templates.iter();
    let templates = templates.map(|template| (format!("resource {}", template.uri_template), json!(template)));
    let datasets = manifest.datasets.iter().map(|dataset| (format!("dataset {}", dataset.id), json!(dataset)));
    // Of two with one name the host serves the first, which must not hide behind the second.
    tools.chain(prompts).chain(resources).chain(templates).chain(datasets).rev().collect()
}

/// A resource's entry, with a digest in place of a view's HTML, which no model reads and no terminal has room for.
fn in_short(resource: &Resource) -> Value {
    let mut entry = json!(resource);
    if let Some(html) = resource.text.as_ref().filter(|_| views::is_view(&resource.uri)) {
        entry["text"] = format!("{} bytes of HTML, {}", html.len(), Digest::of(html.as_bytes())).into();
    }
    entry
}

/// A line for each value inside an entry, with its path.
fn leaves(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().flat_map(|(key, value)| leaves(&format!("{path}/{key}"), value)).collect()
        }
        other => vec![format!("{path}: {other}")],
    }
}

fn asks(manifest: &Manifest) -> Vec<String> {
    let mut phrases = manifest.permissions.phrases();
    let optional = manifest.optional_permissions.phrases().into_iter();
    phrases.extend(optional.map(|phrase| format!("{phrase}, if granted by name")));
    let limits = json!(manifest.limits);
    let limits = limits.as_object().into_iter().flatten();
    phrases.extend(limits.map(|(name, limit)| format!("have the limit {name} = {limit}")));
    for rule in manifest.connection.iter().flat_map(|connection| &connection.auth) {
        phrases.extend(rule.origins.iter().map(|origin| format!("have a tenant's credentials sent to {origin}")));
        if let Attach::OAuth(grant) = &rule.attach {
            phrases.push(format!("have a tenant's credentials sent to {}", grant.token_url));
        }
    }
    let mut seen = HashSet::new();
    phrases.retain(|phrase| seen.insert(phrase.clone()));
    phrases
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(old: Value, new: Value) -> Changes {
        Changes::between(&serde_json::from_value(old).unwrap(), &serde_json::from_value(new).unwrap())
    }

    fn tool(hint: &str) -> Value {
        json!({ "name": "a", "inputSchema": { "properties": { "x": { "description": hint } } } })
    }

    #[test]
    fn a_change_deep_in_a_schema_shows_even_behind_an_unchanged_twin() {
        let found = changes(json!({ "tools": [tool("old")] }), json!({ "tools": [tool("new"), tool("old")] }));
        let path = "tool a/inputSchema/properties/x/description";
        assert_eq!(found.offers, [format!(r#"- {path}: "old""#), format!(r#"+ {path}: "new""#)]);
    }

    #[test]
    fn text_that_only_a_model_would_see_is_spelled_out() {
        let found = changes(json!({ "tools": [tool("old")] }), json!({ "tools": [tool("old\u{e0041}")] }));
        assert!(found.offers[1].ends_with(r#""old\u{e0041}""#), "{:?}", found.offers);
    }

    #[test]
    fn a_change_to_a_thousand_tools_is_summed_up_by_label_and_by_part() {
        let tools = |numbers: std::ops::Range<u32>, hint| {
            let numbered = |number: u32| {
                let mut tool = tool(hint);
                (tool["name"], tool["labels"]) =
                    (format!("t{number:04}").into(), json!([format!("tag:{}", number % 2)]));
                tool
            };
            json!({ "tools": Vec::from_iter(numbers.map(numbered)) })
        };
        assert_eq!(changes(tools(0..9, "old"), tools(0..9, "new")).summed_up(), None);
        let expected = [
            "3 added, 1 removed, 999 changed",
            "+ tag:0: t1000, t1002",
            "+ tag:1: t1001",
            "- tag:0: t0000",
            "~ inputSchema/properties/x/description: t0001, t0002, t0003, t0004 and 995 more",
        ];
        assert_eq!(changes(tools(0..1000, "old"), tools(1..1003, "new")).summed_up().unwrap(), expected);
    }

    #[test]
    fn limits_and_where_credentials_go_count_as_asked() {
        let rule = json!({ "origins": ["a.example"], "type": "header", "name": "X-Key", "field": "key" });
        let found =
            changes(json!({}), json!({ "limits": { "timeout": "2m" }, "connection": { "auth": [rule, rule] } }));
        let asked = [r#"+ have the limit timeout = "2m""#, "+ have a tenant's credentials sent to https://a.example"];
        assert_eq!(found.asks, asked);
    }
}
