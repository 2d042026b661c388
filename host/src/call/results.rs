//! Checks what a guest returned, and puts it into MCP's form.

use serde_json::{Value, json};

use super::Output;
use super::dispatch::Located;
use crate::catalog::{Listed, Plugin, Tool};
use crate::config::{Failure, JsonText, MAX_RESULT_VALUES, is_wider_than};
use crate::manifest::ResultKind;
use crate::sandbox::Reply;

/// MCP allows no more.
const MAX_COMPLETIONS: usize = 100;

pub fn of_tool(tool: &Listed<Tool>, reply: Reply) -> Result<Output, Failure> {
    let plugin = &tool.plugin;
    let fits = |value: &Value| {
        let faults = tool.item.offer.output.as_ref().and_then(|schema| schema.check(value).err());
        faults
            .map_or(Ok(()), |faults| Err(invalid(plugin, &format!("a result that breaks its output schema: {faults}"))))
    };
    match reply {
        Reply::Value(text) => {
            let value = parse(plugin, &text)?;
            fits(&value)?;
            Ok(match value {
                Value::String(text) if tool.item.offer.output.is_none() => {
                    Output::Content(json!({ "content": [{ "type": "text", "text": text }] }))
                }
                _ => Output::Value(JsonText::checked(text)),
            })
        }
        reply => {
            let result = content(plugin, ResultKind::Tool, reply)?;
            if result["isError"] != true {
                fits(&result["structuredContent"])?;
            }
            Ok(Output::Content(result))
        }
    }
}

pub fn of_prompt(plugin: &Plugin, reply: Reply) -> Result<Output, Failure> {
    Ok(Output::Content(match reply {
        Reply::Value(json) => {
            json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": as_text(plugin, json)?.0 } }] })
        }
        reply => content(plugin, ResultKind::Prompt, reply)?,
    }))
}

pub fn of_resource(resource: &Located, uri: &str, reply: Reply) -> Result<Output, Failure> {
    Ok(Output::Content(match reply {
        Reply::Value(json) => {
            let (text, mime_type) = as_text(&resource.plugin, json)?;
            json!({ "contents": [{ "uri": uri, "mimeType": resource.mime_type.as_deref().unwrap_or(mime_type), "text": text }] })
        }
        reply => content(&resource.plugin, ResultKind::Resource, reply)?,
    }))
}

pub fn of_completion(plugin: &Plugin, reply: Reply) -> Result<Output, Failure> {
    let Reply::Value(json) = reply else { return Err(invalid(plugin, "no list of suggestions")) };
    let all = parse(plugin, &json)?;
    let all = all.as_array().map_or(&[][..], Vec::as_slice);
    let values = &all[..all.len().min(MAX_COMPLETIONS)];
    Ok(Output::Content(
        json!({ "completion": { "values": values, "total": all.len(), "hasMore": values.len() < all.len() } }),
    ))
}

/// Parses JSON that must have one of the published shapes.
pub fn shaped(plugin: &Plugin, kind: ResultKind, json: &str) -> Result<Value, Failure> {
    let value = parse(plugin, json)?;
    kind.check(&value).map_err(|faults| invalid(plugin, &format!("JSON of the wrong shape: {faults}")))?;
    Ok(value)
}

pub fn invalid(plugin: &Plugin, what: &str) -> Failure {
    Failure::new("invalid_result", format!("The plugin {} returned {what}.", plugin.name))
}

fn content(plugin: &Plugin, kind: ResultKind, reply: Reply) -> Result<Value, Failure> {
    match reply {
        Reply::Content(json) => shaped(plugin, kind, &json),
        _ => Err(invalid(plugin, "a question, where none can be asked")),
    }
}

/// A JSON string's text, or else the JSON itself, and its media type.
fn as_text(plugin: &Plugin, json: String) -> Result<(String, &'static str), Failure> {
    Ok(match parse(plugin, &json)? {
        Value::String(text) => (text, "text/plain"),
        _ => (json, "application/json"),
    })
}

fn parse(plugin: &Plugin, json: &str) -> Result<Value, Failure> {
    if is_wider_than(json.as_bytes(), MAX_RESULT_VALUES) {
        return Err(invalid(plugin, &format!("JSON of over {MAX_RESULT_VALUES} values")));
    }
    serde_json::from_str(json).map_err(|cause| invalid(plugin, &format!("JSON that cannot be read: {cause}")))
}
