//! Checks what a plugin returned, and puts it into MCP's form.

use model::{Code, Failure, JsonText, MAX_RESULT_VALUES, ResultKind, is_wider_than, shortened, views};
use serde_json::{Value, json};

use super::job::{Job, JobKind};
use crate::catalog::{Listed, LocatedResource, Plugin, ServedTool};
use crate::{LARGE, Output, Reply, off_serving_threads};

/// MCP allows no more.
const MAX_COMPLETIONS: usize = 100;

/// A tool's text is taken out of `reply`, but only once it has passed, so a check that is cut short can be run again.
pub fn check(job: &Job, reply: &mut Reply) -> Result<Output, Failure> {
    let plugin = &job.part.plugin;
    match &job.kind {
        JobKind::Tool(tool) => of_tool(tool, reply),
        JobKind::Report(report) => of_tool(&report.tool, reply),
        JobKind::Prompt => of_prompt(plugin, reply.clone()),
        JobKind::Resource { resource, uri } => of_resource(resource, uri, reply.clone()),
        JobKind::Completion => of_completion(plugin, reply.clone()),
        JobKind::ConnectionTest { lists_accounts: true, .. } => match reply {
            Reply::Value(page) => {
                shaped(plugin, ResultKind::Page, page).map(|_| Output::Value(JsonText::checked(std::mem::take(page))))
            }
            _ => Err(invalid(plugin, "no page")),
        },
        JobKind::ConnectionTest { .. } => of_connection_test(plugin, reply.clone()),
    }
}

pub fn of_tool(tool: &Listed<ServedTool>, reply: &mut Reply) -> Result<Output, Failure> {
    let plugin = &tool.plugin;
    let fits = |value: &Value| {
        let faults = tool.item.offer.output.as_ref().and_then(|schema| schema.check(value).err());
        faults
            .map_or(Ok(()), |faults| Err(invalid(plugin, &format!("a result that breaks its output schema: {faults}"))))
    };
    match reply {
        Reply::Value(text) => {
            let value = parse(plugin, text)?;
            fits(&value)?;
            Ok(match value {
                Value::String(text) if tool.item.offer.output.is_none() => {
                    Output::Content(json!({ "content": [{ "type": "text", "text": text }] }))
                }
                _ => Output::Value(JsonText::checked(std::mem::take(text))),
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

fn of_prompt(plugin: &Plugin, reply: Reply) -> Result<Output, Failure> {
    Ok(Output::Content(match reply {
        Reply::Value(json) => {
            json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": as_text(plugin, json)?.0 } }] })
        }
        reply => content(plugin, ResultKind::Prompt, &reply)?,
    }))
}

fn of_resource(resource: &LocatedResource, uri: &str, reply: Reply) -> Result<Output, Failure> {
    Ok(Output::Content(match reply {
        Reply::Value(json) => {
            let (text, mime_type) = as_text(&resource.plugin, json)?;
            json!({ "contents": [{ "uri": uri, "mimeType": resource.mime_type.as_deref().unwrap_or(mime_type), "text": text }] })
        }
        reply => content(&resource.plugin, ResultKind::Resource, &reply)?,
    }))
}

fn of_completion(plugin: &Plugin, reply: Reply) -> Result<Output, Failure> {
    // An upstream server answers in MCP's own form, and may know of more suggestions than it gives.
    let given = match reply {
        Reply::Value(json) => Some(json!({ "values": parse(plugin, &json)? })),
        Reply::Content(json) => parse(plugin, &json)?.get("completion").cloned(),
        Reply::NeedsInput { .. } => None,
    };
    let given = given.ok_or_else(|| invalid(plugin, "no list of suggestions"))?;
    let all = given["values"].as_array().map_or(&[][..], Vec::as_slice);
    let values = &all[..all.len().min(MAX_COMPLETIONS)];
    let total = given["total"].as_u64().unwrap_or_default().max(all.len() as u64);
    let has_more = (values.len() as u64) < total || given["hasMore"] == true;
    Ok(Output::Content(json!({ "completion": { "values": values, "total": total, "hasMore": has_more } })))
}

/// A test's result is dropped, unless it says that the test failed.
fn of_connection_test(plugin: &Plugin, reply: Reply) -> Result<Output, Failure> {
    let result = match reply {
        Reply::Content(json) => parse(plugin, &json)?,
        _ => Value::Null,
    };
    if result["isError"] != true {
        return Ok(Output::Content(json!({})));
    }
    let text = result["content"][0]["text"].as_str().unwrap_or("The test's tool answered with an error.");
    Err(Failure::new(Code::ToolError, shortened(text, 2000)))
}

/// Parses JSON that must have one of the published shapes.
pub fn shaped(plugin: &Plugin, kind: ResultKind, json: &str) -> Result<Value, Failure> {
    off_serving_threads(json.len() > LARGE, || {
        let value = parse(plugin, json)?;
        kind.check(&value).map_err(|faults| invalid(plugin, &format!("JSON of the wrong shape: {faults}")))?;
        Ok(value)
    })
}

pub fn invalid(plugin: &Plugin, what: &str) -> Failure {
    Failure::new(Code::InvalidResult, format!("The plugin {} returned {what}.", plugin.name))
}

fn content(plugin: &Plugin, kind: ResultKind, reply: &Reply) -> Result<Value, Failure> {
    match reply {
        Reply::Content(json) => {
            let mut result = shaped(plugin, kind, json)?;
            views::remove_from_result(&mut result);
            Ok(result)
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::plugin;

    #[test]
    fn a_reply_is_put_into_mcps_form_or_refused() {
        let plugin = plugin(&json!({}), "");
        let (value, content) =
            (|json: &str| Reply::Value(json.to_owned()), |json: &str| Reply::Content(json.to_owned()));
        type Check = fn(&Plugin, Reply) -> Result<Output, Failure>;
        let cases: [(Check, Reply, Result<&str, Code>); 8] = [
            (of_prompt, value(r#""Hi""#), Ok(r#""text":"Hi""#)),
            (of_prompt, value("{"), Err(Code::InvalidResult)),
            (of_prompt, content(r#"{"messages":1}"#), Err(Code::InvalidResult)),
            (of_completion, value(&json!(vec!["a"; 101]).to_string()), Ok(r#""total":101,"hasMore":true"#)),
            (of_completion, content("{}"), Err(Code::InvalidResult)),
            (of_connection_test, value("1"), Ok("{}")),
            (of_connection_test, content(r#"{"content":[]}"#), Ok("{}")),
            (of_connection_test, content(r#"{"content":[],"isError":true}"#), Err(Code::ToolError)),
        ];
        for (check, reply, expected) in cases {
            match (check(&plugin, reply.clone()), expected) {
                (Ok(Output::Content(result)), Ok(part)) => assert!(result.to_string().contains(part), "{result}"),
                (other, expected) => assert_eq!(other.err().map(|failure| failure.code), expected.err(), "{reply:?}"),
            }
        }
    }
}
