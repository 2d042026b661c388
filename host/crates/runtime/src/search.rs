//! What a caller who searches gets in place of a long list: one tool that finds others, and two that call them.
//!
//! The two are unwrapped before the pipeline starts, so the tool inside is authorized, approved and audited as itself.

use std::sync::LazyLock;

use model::{Code, Failure, JsonText, Principal, Schema, coerce, views};
use serde_json::{Map, Value, json};
use store::Connection;

use crate::catalog::{Listed, SearchIndex, ServedTool};
use crate::{Output, Request, Target, Wrapper, lists};

pub const SEARCH: &str = "search_tools";
const CALL_READ: &str = "call_read_tool";
const CALL_ANY: &str = "call_tool";
const DEFAULT_LIMIT: u64 = 5;
/// The room that is kept in a result for all but the tools.
const NOTE_ROOM: usize = 200;

/// The three entries for `tools/list`, each with its compiled input schema.
static TOOLS: LazyLock<[(Value, Schema); 3]> = LazyLock::new(|| {
    let query = json!({ "type": "string", "maxLength": 1000, "description": "What you want to do, in a few English words, or a tool's name." });
    let limit = json!({ "type": "integer", "minimum": 1, "maximum": 20, "default": DEFAULT_LIMIT });
    let to_call = json!({
        "name": { "type": "string", "description": "The tool's name, as `search_tools` gave it." },
        "arguments": { "type": "object", "additionalProperties": true, "description": "Arguments that fit its `inputSchema`." },
    });
    let tool = |name: &str, description: &str, (properties, required): (&Value, &str), annotations: Value| {
        let input = json!({ "type": "object", "properties": properties, "required": [required], "additionalProperties": false });
        let schema = Schema::compile(&input).expect("the host's own schema is valid");
        (json!({ "name": name, "description": description, "inputSchema": input, "annotations": annotations }), schema)
    };
    [
        tool(
            SEARCH,
            "Finds tools that are not in this list, and gives each one's description, its input schema, and the tool to call it with.",
            (&json!({ "query": query, "limit": limit }), "query"),
            json!({ "readOnlyHint": true, "openWorldHint": false }),
        ),
        tool(
            CALL_READ,
            "Calls a tool that `search_tools` found and that only reads. It refuses any other.",
            (&to_call, "name"),
            json!({ "readOnlyHint": true }),
        ),
        tool(
            CALL_ANY,
            "Calls a tool that `search_tools` found and that may change something. For one that only reads, use `call_read_tool`.",
            (&to_call, "name"),
            json!({ "readOnlyHint": false, "destructiveHint": true }),
        ),
    ]
});

pub fn listings() -> impl Iterator<Item = &'static Value> {
    TOOLS.iter().map(|(listing, _)| listing)
}

pub fn is_own_name(name: &str) -> bool {
    [SEARCH, CALL_READ, CALL_ANY].contains(&name)
}

/// Makes a call of either calling tool a call of the tool that it names. One whose arguments are wrong stays as it is,
/// and is refused by [`checked_arguments`] once it is in the pipeline, where the refusal gets its audit row.
pub fn unwrapped(principal: &Principal, request: Request) -> Request {
    let Some(name) = own_tool(principal, &request).filter(|name| *name != SEARCH) else { return request };
    let Ok(mut given) = checked_arguments(name, &request.arguments) else { return request };
    Request {
        wrapper: Some(if name == CALL_READ { Wrapper::ReadsOnly } else { Wrapper::Any }),
        target: Target::Tool(given["name"].as_str().unwrap_or_default().trim().to_owned()),
        arguments: given.get_mut("arguments").and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default(),
        ..request
    }
}

/// The name of the tool that is called, if it is one of the three.
pub fn own_tool<'a>(principal: &Principal, request: &'a Request) -> Option<&'a str> {
    match &request.target {
        Target::Tool(name) if principal.searches && request.wrapper.is_none() && is_own_name(name) => Some(name),
        _ => None,
    }
}

pub fn checked_arguments(name: &str, arguments: &Map<String, Value>) -> Result<Value, Failure> {
    let (listing, schema) = TOOLS.iter().find(|(listing, _)| listing["name"] == name).expect("one of the three");
    let mut arguments = Value::from(arguments.clone());
    coerce(&listing["inputSchema"], &mut arguments);
    schema.check(&arguments).map_err(|faults| Failure::new(Code::InvalidArguments, faults))?;
    Ok(arguments)
}

fn is_for_model(tool: &Listed<ServedTool>) -> bool {
    views::is_visible_to(&tool.listing["_meta"], "model")
}

/// Fails for a tool that may change something, if it was called through the tool that promises not to. Fails too for a
/// tool that is only for a view: a client keeps those from its model, and cannot see one inside a wrapper.
pub fn check_wrapper(request: &Request, tool: &Listed<ServedTool>) -> Result<(), Failure> {
    if request.wrapper.is_some() && !is_for_model(tool) {
        return Err(Failure::new(Code::InvalidArguments, format!("{} is only for a view to call.", tool.name)));
    }
    if request.wrapper == Some(Wrapper::ReadsOnly) && !tool.item.offer.declared.is_read_only() {
        return Err(Failure::new(
            Code::InvalidArguments,
            format!("{} may change something, so call it with `{CALL_ANY}`.", tool.name),
        ));
    }
    Ok(())
}

/// The best matches among the tools that the caller may use, as many as fit its budget.
pub fn search(
    index: &SearchIndex,
    principal: &Principal,
    connections: &[Connection],
    arguments: &Value,
    budget: Option<u64>,
) -> Output {
    let limit = arguments["limit"].as_f64().map_or(DEFAULT_LIMIT as usize, |limit| limit as usize);
    let found = index.find(arguments["query"].as_str().unwrap_or_default());
    let usable = found.filter(|tool| is_for_model(tool) && lists::sees(principal, &tool.name, &tool.plugin));
    let entries = usable.take(limit).map(|tool| {
        let mut listing = lists::with_accounts(tool, principal, connections).into_owned();
        let call_with = if tool.item.offer.declared.is_read_only() { CALL_READ } else { CALL_ANY };
        json!({ "name": tool.name, "description": listing["description"].take(), "callWith": call_with, "inputSchema": listing["inputSchema"].take() })
    });
    Output::Value(JsonText::checked(within(entries.collect(), budget).to_string()))
}

/// Keeps whole entries while they fit, and of the rest only the names. The best is always whole, or it could never be called.
fn within(mut entries: Vec<Value>, budget: Option<u64>) -> Value {
    let names: usize = entries.iter().map(|entry| entry["name"].to_string().len() + 1).sum();
    let mut room = budget.map_or(usize::MAX, |budget| (budget as usize).saturating_sub(NOTE_ROOM + names));
    let fitting = entries
        .iter()
        .take_while(|entry| room.checked_sub(entry.to_string().len() + 1).map(|left| room = left).is_some());
    let whole = fitting.count().max(1).min(entries.len());
    let more = Vec::from_iter(entries.drain(whole..).map(|mut entry| entry["name"].take()));
    match (entries.is_empty(), more.is_empty()) {
        (true, _) => json!({ "tools": [], "note": "No tool matches. Try other words." }),
        (_, true) => json!({ "tools": entries }),
        _ => {
            json!({ "tools": entries, "more": more, "note": "These did not fit. Search for a name to get its schema." })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::principal;

    #[test]
    fn only_a_searching_callers_well_formed_call_is_unwrapped_and_only_once() {
        for (searches, outer, arguments, inner, wrapper) in [
            (true, CALL_ANY, json!({ "name": "a", "arguments": { "b": 1 } }), r#"a {"b":1}"#, Some(Wrapper::Any)),
            (
                true,
                CALL_READ,
                json!({ "name": "a", "arguments": "{\"b\":1}" }),
                r#"a {"b":1}"#,
                Some(Wrapper::ReadsOnly),
            ),
            (true, CALL_READ, json!({ "name": CALL_ANY, "arguments": null }), "call_tool {}", Some(Wrapper::ReadsOnly)),
            (true, CALL_ANY, json!({ "name": "a", "b": 1 }), r#"call_tool {"name":"a","b":1}"#, None),
            (false, CALL_ANY, json!({ "name": "a" }), r#"call_tool {"name":"a"}"#, None),
        ] {
            let caller = Principal { searches, ..principal(false, None) };
            let request = Request::new(Target::Tool(outer.to_owned()), arguments.as_object().unwrap().clone());
            let request = unwrapped(&caller, unwrapped(&caller, request));
            let Target::Tool(name) = &request.target else { panic!("no tool") };
            assert_eq!((format!("{name} {}", json!(request.arguments)).as_str(), request.wrapper), (inner, wrapper));
        }
    }

    #[test]
    fn matches_past_the_budget_are_only_named() {
        let entries = Vec::from_iter(
            (0..5).map(|number| json!({ "name": format!("t{number}"), "description": "x".repeat(900) })),
        );
        for (budget, whole) in [(None, 5), (Some(3100), 3), (Some(2048), 1), (Some(100), 1)] {
            let result = within(entries.clone(), budget);
            let count = |key: &str| result[key].as_array().map_or(0, Vec::len);
            assert_eq!((count("tools"), count("more")), (whole, 5 - whole), "{budget:?}");
            assert!(budget.is_none_or(|budget| budget < 2048 || result.to_string().len() <= budget as usize));
        }
    }
}
