//! Makes one operation's tool and plan.

use std::collections::BTreeSet;

use mortise_sdk::Tool;
use serde_json::{Map, Value, json};

use super::document::{Document, Operation, entries, is_true, items, shortened, text};
use super::parameters::{self, Argument};
use super::schemas::Schemas;
use super::security::Security;
use super::servers::Servers;
use super::{Reason, body, names};
use crate::media;
use crate::plan::{Place, Plan};

const MAX_DESCRIPTION: usize = 2000;

pub fn to_tool<'a>(
    document: Document<'a>,
    operation: &Operation<'a>,
    name: &str,
    (servers, security): (&Servers<'_>, &Security),
    schemas: &mut Schemas<'a>,
) -> Result<(Tool, Plan), Reason> {
    let Operation { method, own, .. } = operation;
    if !own.is_object() || own.get("$ref").is_some() {
        return Err("it is not written out as an object".to_owned());
    }
    if ["TRACE", "CONNECT"].contains(&method.as_str())
        || !method.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-')
    {
        return Err("plugins cannot send this method".to_owned());
    }
    // What follows a `#` only tells two operations on one path apart.
    let path = format!("/{}", operation.path.split('#').next().unwrap_or_default().trim().trim_start_matches('/'));
    let declared = parameters::declared(document, operation)?;
    let (mut body, fields) = body::read(document, operation, &declared, schemas)?.unzip();
    let mut arguments = parameters::arguments(document, &declared, &path, security, schemas)?;
    arguments.extend(fields.into_iter().flatten());
    names::name_arguments(&mut Vec::from_iter(arguments.iter_mut().map(|argument| &mut argument.parameter)));

    let mut input = input_schema(&mut arguments);
    schemas.add_definitions(&mut input)?;
    let mut parameters = Vec::from_iter(arguments.into_iter().map(|argument| argument.parameter));
    if let Some(whole) = body.as_mut().and_then(|body| body.argument.as_mut()) {
        parameters.pop_if(|last| last.place == Place::Body).iter().for_each(|last| last.argument().clone_into(whole));
    }
    let (accept, reply_headers) = replies(document, operation);
    let plan =
        Plan { method: method.clone(), server: servers.of(operation)?, path, parameters, body, accept, reply_headers };
    Ok((annotated(Tool::new(name, &description(operation), input), operation), plan))
}

/// An unknown argument is refused, since a misspelt filter that was dropped could change what a request does.
fn input_schema(arguments: &mut [Argument]) -> Value {
    let required = Vec::from_iter(
        arguments.iter().filter(|argument| argument.required).map(|argument| argument.parameter.argument().to_owned()),
    );
    let properties =
        arguments.iter_mut().map(|argument| (argument.parameter.argument().to_owned(), argument.schema.take()));
    let mut schema = json!({ "type": "object", "additionalProperties": false });
    schema["properties"] = Map::from_iter(properties).into();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

fn description(Operation { method, path, item, own }: &Operation<'_>) -> String {
    let told = |key: &str| [own, item].into_iter().map(|level| text(&level[key])).find(|text| !text.is_empty());
    let (summary, details) = (told("summary"), told("description").map(|details| shortened(details, MAX_DESCRIPTION)));
    let summary = summary.filter(|summary| !details.as_ref().is_some_and(|details| details.starts_with(summary)));
    let deprecated = is_true(&own["deprecated"]).then(|| "Deprecated.".to_owned());
    let parts = [summary.map(|summary| shortened(summary, 500)), deprecated, details, Some(format!("{method} {path}"))];
    Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
}

/// Every write keeps the default hint, that it may destroy something, since a document cannot tell.
fn annotated(tool: Tool, Operation { method, own, .. }: &Operation<'_>) -> Tool {
    let tool =
        items(&own["tags"]).iter().map(text).fold(tool, |tool, tag| tool.label("tag", tag)).label("method", method);
    match method.as_str() {
        "GET" | "HEAD" | "OPTIONS" | "QUERY" => tool.read_only(),
        "PUT" | "DELETE" => tool.idempotent(),
        _ => tool,
    }
}

/// The media type to ask for, and the headers that a success is said to have.
fn replies<'a>(document: Document<'a>, operation: &Operation<'a>) -> (Option<String>, Vec<String>) {
    let successes = entries(&operation.own["responses"]).filter(|(status, _)| status.starts_with('2'));
    let successes = Vec::from_iter(successes.filter_map(|(_, reply)| document.resolve(reply).ok()));
    let produced = items(operation.own.get("produces").unwrap_or(&document.root["produces"])).iter().map(text);
    let types =
        successes.iter().flat_map(|reply| entries(&reply["content"])).map(|(media_type, _)| media_type).chain(produced);
    let accept =
        types.filter(|media_type| media::is_concrete(media_type)).min_by_key(|media_type| !media::is_json(media_type));
    let headers = successes.iter().flat_map(|reply| entries(&reply["headers"])).map(|(name, _)| name.to_lowercase());
    (accept.map(str::to_owned), Vec::from_iter(BTreeSet::from_iter(headers)))
}
