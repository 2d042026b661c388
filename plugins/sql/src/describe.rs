//! Turns a file of queries into a manifest.

use std::collections::BTreeSet;

use mortise_sdk::driver::Description;
use mortise_sdk::{Connection, Limits, Permissions, Result, Tool};
use serde::Deserialize;
use serde_json::{Map, json};
use serde_saphyr::Spanned;

use crate::call::{NamedQuery, Plan, Trial};
use crate::document::{Document, Query, invalid, mistake, refuse, word};
use crate::parameter::Binding;
use crate::{schema, statement};

const MAX_TOOLS: usize = 1000;
const DEFAULT_MAX_ROWS: u32 = 1000;
const MOST_ROWS: u32 = 100_000;
/// A connection's test takes one request for each query. With more queries than this, it asks for a higher limit.
const TESTED_WITHIN_DEFAULT_LIMIT: usize = 190;
const TOOLBOX_KINDS: [&str; 5] = ["tool", "tools", "postgres-sql", "mysql-sql", "sqlite-sql"];

/// The grant file's `[options]`, of which this driver has none.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    #[serde(rename = "document_url")]
    _document_url: Option<String>,
}

pub fn describe(file: &[u8], _: Options) -> Result<Description> {
    let document = Document::read(file)?;
    check_names_and_sources(&document)?;
    let max_rows = checked_max_rows(&document.max_rows, DEFAULT_MAX_ROWS)?;
    let (mut description, mut trials) = (Description::new("", document.description.trim()), Vec::new());
    let mut needs_user = false;
    for (name, query) in &document.tools {
        let (tool, plan) = named_tool(name, query, max_rows)?;
        needs_user |= plan.parameters.iter().any(|binding| binding.from_user.is_some());
        let (statement, parameters) = (plan.statement.clone(), plan.parameters.len());
        trials.push(Trial { name: name.value.clone(), statement, parameters, writes: plan.writes });
        description.tool(tool, &Plan::Named(plan))?;
    }
    if document.schema {
        description.tool(schema::tool(), &Plan::Schema)?;
    }
    if document.query {
        description.tool(query_tool(max_rows), &Plan::Query { max_rows })?;
    }
    let (none, writes) = (Permissions::default(), trials.iter().any(|trial| trial.writes));
    let sql = if writes { none.write_sql() } else { none.read_sql() };
    description.permissions(if needs_user { sql.user() } else { sql });
    if trials.len() > TESTED_WITHIN_DEFAULT_LIMIT {
        description.limits(Limits::default().requests(MAX_TOOLS as u32 + 10));
    }
    let test = serde_json::to_value(Plan::Test { trials, has_query: document.query })?;
    description.connection(Connection::default().test_plan(test));
    Ok(description)
}

fn check_names_and_sources(document: &Document) -> Result<()> {
    if document.tools.is_empty() && !document.schema && !document.query {
        return Err(invalid("it has no tools. Add some under `tools`, or `schema: true` and `query: true`"));
    }
    let built_in = [("schema", document.schema), ("query", document.query)];
    let mut taken = BTreeSet::from_iter(built_in.into_iter().filter_map(|(name, is_on)| is_on.then_some(name)));
    let first_source = document.tools.iter().find_map(|(_, query)| Some(&query.source.as_ref()?.value));
    for (index, (name, query)) in document.tools.iter().enumerate() {
        if index == MAX_TOOLS {
            return Err(mistake(name, format!("a file may have {MAX_TOOLS} tools. Split it up")));
        }
        if !is_name(&name.value) {
            return Err(mistake(name, "a tool's name is up to 64 letters, digits, `_` and `-`"));
        }
        if !taken.insert(&name.value) {
            return Err(mistake(name, format!("there is a tool called {} already", name.value)));
        }
        if let Some(source) = query.source.as_ref().filter(|source| Some(&source.value) != first_source) {
            return Err(mistake(source, "a file is for one database. Give this source's tools a file of their own"));
        }
    }
    Ok(())
}

fn named_tool(name: &Spanned<String>, query: &Query, max_rows: u32) -> Result<(Tool, NamedQuery)> {
    check_toolbox_keys(query)?;
    let lacks = |key: &str| mistake(name, format!("the tool {} has no `{key}`", name.value));
    let description = query.description.as_deref().map(str::trim).filter(|text| !text.is_empty());
    let description = description.ok_or_else(|| lacks("description"))?;
    let text = query.statement.as_ref().ok_or_else(|| lacks("statement"))?;

    let (mut properties, mut required, mut parameters) = (Map::new(), Vec::new(), Vec::new());
    for parameter in query.parameters.iter().flatten() {
        let (binding, schema) = parameter.checked()?;
        if !is_name(&binding.name) {
            return Err(mistake(&parameter.r#type, "a parameter needs a `name` of letters, digits, `_` and `-`"));
        }
        if parameters.iter().any(|earlier: &Binding| earlier.name == binding.name) {
            let cause =
                format!("there is a parameter called {} already. To use one twice, write $1 twice", binding.name);
            return Err(mistake(&parameter.r#type, cause));
        }
        if binding.from_user.is_none() {
            properties.insert(binding.name.clone(), schema);
            required.extend(parameter.is_required().then(|| binding.name.clone()));
        }
        parameters.push(binding);
    }
    if let Some(fault) = statement::fault(&text.value, parameters.len(), query.writes) {
        return Err(mistake(text, format!("in the tool {}, {fault}", name.value)));
    }
    let input =
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
    let max_rows = checked_max_rows(&query.max_rows, max_rows)?;
    let plan = NamedQuery { statement: text.value.clone(), parameters, writes: query.writes, max_rows };
    Ok((annotated(Tool::new(&name.value, description, input), query)?, plan))
}

fn check_toolbox_keys(query: &Query) -> Result<()> {
    let splices =
        "`templateParameters` would put a caller's text into the SQL. Use `parameters`, or a tool for each table";
    refuse(&query.template_parameters, splices)?;
    refuse(&query.auth_required, "`authRequired` is not supported. Take it out, and give each key its own tools")?;
    if let Some(name) = &query.name {
        return Err(mistake(name, "a tool under `tools` is named by its key. Take `name` out"));
    }
    match [&query.kind, &query.r#type].into_iter().flatten().find(|kind| !TOOLBOX_KINDS.contains(&&*word(&kind.value)))
    {
        Some(kind) => Err(mistake(kind, "a tool must be of the type postgres-sql, mysql-sql or sqlite-sql")),
        None => Ok(()),
    }
}

fn annotated(tool: Tool, query: &Query) -> Result<Tool> {
    let none = Default::default();
    let hints = query.annotations.as_ref().unwrap_or(&none);
    if let Some(hint) = hints.read_only_hint.as_ref().filter(|hint| hint.value == query.writes) {
        return Err(mistake(hint, "`readOnlyHint` must be false with `writes: true`, and true without"));
    }
    let tool = tool.open_world(hints.open_world_hint.unwrap_or(false));
    let tool =
        if query.writes { tool.writes().destructive(hints.destructive_hint.unwrap_or(true)) } else { tool.read_only() };
    Ok(if hints.idempotent_hint == Some(true) { tool.idempotent() } else { tool })
}

fn query_tool(max_rows: u32) -> Tool {
    let description = format!(
        "Runs one read-only SQL query, and gives its columns and up to {max_rows} rows. Decimals, times, bytes (as \
         base64) and very large integers come as strings."
    );
    let properties = json!({
        "sql": { "type": "string", "description": "One SELECT statement, in the database's own dialect." },
    });
    let input =
        json!({ "type": "object", "properties": properties, "required": ["sql"], "additionalProperties": false });
    Tool::new("query", &description, input).read_only().open_world(false)
}

fn checked_max_rows(given: &Option<Spanned<u32>>, otherwise: u32) -> Result<u32> {
    match given {
        Some(rows) if !(1..=MOST_ROWS).contains(&rows.value) => {
            Err(mistake(rows, format!("`maxRows` is from 1 to {MOST_ROWS}")))
        }
        Some(rows) => Ok(rows.value),
        None => Ok(otherwise),
    }
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const FILE: &str = "\
tools:
  by_city:
    description: Customers in a city.
    statement: select name from customers where city = $1 limit $2
    parameters:
      - { name: city, type: string, description: Where., allowedValues: [no, St. Louis] }
      - { name: most, type: Integer, default: 10, minValue: 1 }
";

    fn manifest(file: &str) -> Result<Value> {
        describe(file.as_bytes(), Options::default()).map(Description::into_json)
    }

    #[test]
    fn a_query_is_a_read_only_tool_unless_it_says_that_it_writes() {
        let reading = manifest(FILE).unwrap();
        let properties = json!({
            "city": { "type": "string", "enum": ["no", "St. Louis"], "description": "Where." },
            "most": { "type": "integer", "minimum": 1, "default": 10 },
        });
        assert_eq!(reading["tools"][0]["inputSchema"]["properties"], properties);
        assert_eq!(reading["tools"][0]["inputSchema"]["required"], json!(["city"]));
        let writing = manifest(&format!("{FILE}    writes: true")).unwrap();
        for (found, is_read_only, access) in [(reading, true, "read"), (writing, false, "write")] {
            assert_eq!(found["tools"][0]["annotations"]["readOnlyHint"], is_read_only);
            assert_eq!(found["permissions"], json!({ "sql": access }));
        }
    }

    #[test]
    fn every_way_to_write_a_file_gives_the_same_tools() {
        let body = FILE.lines().skip(2).map(|line| format!("{}\n", &line[4..])).collect::<String>();
        let parameters = json!([
            { "name": "city", "type": "string", "description": "Where.", "allowedValues": ["no", "St. Louis"] },
            { "name": "most", "type": "integer", "default": 10, "minValue": 1 },
        ]);
        let statement = "select name from customers where city = $1 limit $2";
        let tool = json!({ "description": "Customers in a city.", "statement": statement, "parameters": parameters });
        for file in [
            format!("\u{feff}{}", FILE.replace('\n', "  \r\n")),
            format!("{FILE}    kind: postgres-sql\n    source: shop"),
            format!("---\nkind: tool\nname: by_city\ntype: mysql-sql\nsource: shop\n{body}---\n"),
            format!("{:#}", json!({ "tools": { "by_city": tool } })).replace("  ", "\t"),
        ] {
            assert_eq!(manifest(&file), manifest(FILE), "{file}");
        }
    }

    #[test]
    fn a_default_must_meet_the_regular_expressions_too() {
        for (keys, is_taken) in [
            (r"allowedValues: ['^\p{Lu}\w+$'], default: Oslo", true),
            (r"allowedValues: ['^\p{Lu}\w+$'], default: oslo", false),
            ("excludedValues: ['^B'], default: Oslo", true),
            ("excludedValues: [sl], default: Oslo", false),
        ] {
            assert_eq!(manifest(&FILE.replace("allowedValues: [no, St. Louis]", keys)).is_ok(), is_taken, "{keys}");
        }
    }

    #[test]
    fn a_mistake_is_refused_with_its_line() {
        for (old, new, line, cause) in [
            ("statement", "statment", 4, "unknown field `statment`"),
            ("    description: Customers in a city.\n", "", 2, "no `description`"),
            ("by_city", "by city", 2, "letters, digits"),
            ("select name", "delete", 4, "writes: true"),
            (" limit $2", "", 4, "takes 1 parameters, and 2"),
            ("Integer", "int", 7, "no type `int`"),
            ("Integer", "array", 7, "needs `items`"),
            ("name: most", "name: city", 7, "called city already"),
            ("default: 10", "default: ten", 7, "`default`"),
            ("default: 10", "default: 0", 7, "`default`"),
            ("minValue: 1", "excludedValues: [10]", 7, "`default`"),
            ("minValue: 1", "minvalue: 1", 7, "unknown field"),
            ("minValue: 1", "allowedValues: [a]", 7, "of its type"),
            ("minValue: 1", "fromUser: id", 7, "required string"),
            ("allowedValues: [no, St. Louis]", "fromUser: email", 6, "id, subject or name"),
            ("minValue: 1", "authServices: [{ name: a, field: sub }]", 7, "authServices"),
            ("    parameters", "    templateParameters: [{ name: a }]\n    parameters", 5, "caller's text"),
            ("    parameters", "    authRequired: [a]\n    parameters", 5, "authRequired"),
            ("    parameters", "    kind: http\n    parameters", 5, "postgres-sql"),
            ("    parameters", "    maxRows: 0\n    parameters", 5, "from 1"),
            ("    parameters", "    annotations: { readOnlyHint: false }\n    parameters", 5, "readOnlyHint"),
            ("    parameters", "    description: Again.\n    parameters", 5, "duplicate"),
            ("tools:", "sources: { a: { password: b } }\ntools:", 1, "mortise connect"),
            ("tools:", "kind: source\n---\ntools:", 1, "mortise connect"),
            ("tools:\n  by_city", "query: true\ntools:\n  query", 3, "called query already"),
            ("Where.,", "\"Where.,", 6, ""),
        ] {
            let error = manifest(&FILE.replace(old, new)).unwrap_err().to_string();
            assert!(error.contains(&format!("line {line}")) && error.contains(cause), "{new}: {error}");
        }
        assert!(manifest("# nothing\n").unwrap_err().message().contains("no tools"));
    }

    #[test]
    fn an_allowed_value_is_a_regular_expression_only_if_it_starts_with_a_caret() {
        let city = |list: &str| {
            manifest(&FILE.replace("no, St. Louis", list)).unwrap()["tools"][0]["inputSchema"]["properties"]["city"]
                .take()
        };
        assert_eq!(city("C++, Sales (EU)")["enum"], json!(["C++", "Sales (EU)"]));
        assert_eq!(city("C++, '^a.'")["pattern"], r"^C\+\+$|(?:^a.)");
    }

    #[test]
    fn aliases_that_multiply_are_refused() {
        let level = |n: usize| format!("&a{} [{}]", n + 1, vec![format!("*a{n}"); 9].join(","));
        let bomb = format!("default: [&a0 x, {}]", Vec::from_iter((0..12).map(level)).join(", "));
        assert_eq!(manifest(&FILE.replace("default: 10", &bomb)).unwrap_err().code(), "invalid_document");
    }
}
