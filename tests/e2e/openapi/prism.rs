//! Calls every operation of the documents in @readme/oas-examples, and has Prism check each request against its document.

use std::collections::BTreeMap;
use std::process::Stdio;

use mortise_tests::{node, root, write};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::home;

const ANYTHING: &str = "anything";

/// A part of each complaint that is no fault of the driver's, and why.
const EXCUSED: [(&str, &str); 12] = [
    ("directCircular was not sent", "its schema requires a value to hold itself"),
    ("IncompatibleAllOf was not sent", "no value fits its schema"),
    ("incompatibleNestedAllOf was not sent", "no value fits its schema"),
    ("delimited style is only applicable to array", "Prism cannot read a delimited object"),
    ("is not a function", "Prism crashes on an object in a path, unless it is exploded and has a prefix"),
    ("/anything/form-data/form body.", "Prism wants percent-encoding inside a multipart body"),
    ("v30-circular-paths PUT /anything header.content.", "Prism cannot read objects in a header's list"),
    ("POST /anything/form-data body.array", "Prism reads only one of the parts that have one name"),
    ("PUT /anything/multipart-formdata body.filename", "the same, for files"),
    ("POST /anything/form-data body.object", "Prism takes a part of JSON for text"),
    ("v30-schema-circular PUT /circular header", "it declares `Authorization`, and this test sends no credentials"),
    ("/owlbot/ask header.accept", "the standard says to pass over a parameter named `Accept`"),
];

/// The documents that have operations, by the name of their plugin.
fn documents() -> BTreeMap<String, std::path::PathBuf> {
    let corpus = root().join("tests/openapi/node_modules/@readme/oas-examples");
    let files = ["2.0", "3.0", "3.1"].into_iter().flat_map(|version| {
        let files = corpus.join(version).join("json").read_dir().unwrap().map(|entry| entry.unwrap().path());
        files.map(move |file| (format!("v{}-{}", version.replace('.', ""), file.file_stem().unwrap().display()), file))
    });
    files.filter(|(name, file)| file.is_file() && !name.ends_with("webhooks")).collect()
}

/// A value that fits a schema, with every optional field down to some depth.
fn sample(root: &Value, schema: &Value, depth: usize) -> Value {
    let mut parts = Vec::from_iter(schema["$ref"].as_str().map(|reference| root.pointer(&reference[1..]).unwrap()));
    parts.extend(schema["allOf"].as_array().into_iter().flatten().chain(schema["anyOf"].get(0)));
    let mut samples = Vec::from_iter(parts.into_iter().map(|part| sample(root, part, depth)));
    let kind = schema["type"].as_array().map_or(&schema["type"], |kinds| &kinds[0]).as_str();
    let bound = |key: &str| schema[key].as_f64();
    let fixed = [&schema["const"], &schema["enum"][0]].into_iter().find(|value| !value.is_null());
    samples.extend(match (kind, schema["format"].as_str()) {
        _ if fixed.is_some() => fixed.cloned(),
        (Some("object"), _) | (None, _) if kind.is_some() || schema.get("properties").is_some() => {
            let is_required =
                |name: &String| schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            let is_wanted = |name: &String| depth < 3 || depth < 12 && is_required(name);
            let fields = schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| is_wanted(name));
            Some(Map::from_iter(fields.map(|(name, field)| (name.clone(), sample(root, field, depth + 1)))).into())
        }
        (Some("array"), _) => Some(
            vec![
                sample(root, &schema["items"], depth + 1);
                bound("minItems").unwrap_or(1.0).max(if depth < 2 { 2.0 } else { 1.0 }) as usize
            ]
            .into(),
        ),
        (Some("integer" | "number"), _) => {
            let least = bound("minimum").or(bound("exclusiveMinimum").map(|bound| bound + 1.0));
            Some(json!(least.or(bound("maximum")).unwrap_or(10.0).ceil() as i64))
        }
        (Some("boolean"), _) => Some(true.into()),
        (Some("null"), _) => Some(Value::Null),
        (_, Some("date")) => Some("2026-01-02".into()),
        (_, Some("date-time")) => Some("2026-01-02T03:04:05Z".into()),
        (_, Some("time")) => Some("03:04:05Z".into()),
        (_, Some("duration")) => Some("P1D".into()),
        (_, Some("ipv4")) => Some("192.0.2.1".into()),
        (_, Some("ipv6")) => Some("2001:db8::1".into()),
        (_, Some("json-pointer")) => Some("/a".into()),
        (_, Some("relative-json-pointer")) => Some("0/a".into()),
        (_, Some("uuid")) => Some("123e4567-e89b-12d3-a456-426614174000".into()),
        (_, Some("uri" | "url")) => Some("https://a.example/b".into()),
        (_, Some("email")) => Some("a@example.com".into()),
        (Some(_), _) => {
            let length = bound("minLength").unwrap_or(0.0).max(4.0).min(bound("maxLength").unwrap_or(f64::MAX));
            Some("a".repeat(length as usize).into())
        }
        (None, _) => None,
    });
    let merge = |all: Value, more: Value| match (all, more) {
        (Value::Object(fields), Value::Object(more)) => fields.into_iter().chain(more).collect(),
        // A part that says nothing of the type gives way to one that does.
        (all, more) if all == ANYTHING => more,
        (all, _) => all,
    };
    samples.into_iter().reduce(merge).unwrap_or(ANYTHING.into())
}

#[tokio::test]
async fn prism_takes_a_request_for_every_operation_of_the_corpus() {
    let (home, documents) = (home().await, documents());
    let faults = home.beside("faults");
    write(&faults, "");
    let mut prism = Command::new(node());
    prism.arg(root().join("tests/openapi/prism.mjs")).arg(json!(documents).to_string()).env("FAULTS", &faults);
    let mut prism = prism.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let urls = BufReader::new(prism.stdout.take().unwrap()).lines().next_line().await.unwrap().expect("Prism starts");
    for (name, url) in serde_json::from_str::<BTreeMap<String, String>>(&urls).unwrap() {
        // Every server that a document names gives way to Prism.
        let mut document: Value = serde_json::from_slice(&std::fs::read(&documents[&name]).unwrap()).unwrap();
        for item in document["paths"].as_object_mut().unwrap().values_mut().filter_map(Value::as_object_mut) {
            item.remove("servers");
            item.values_mut().filter_map(Value::as_object_mut).for_each(|operation| _ = operation.remove("servers"));
        }
        write(home.plugins().join(format!("{name}.openapi.json")), document.to_string());
        home.write_grant(&name, &format!("options = {{ base_url = '{url}', auth = 'none' }}\nallow = {{ http = ['{url}'], addresses = ['127.0.0.1'] }}"));
    }

    let mut stdio = home.stdio(&[]).await;
    let tools = stdio.request("tools/list", json!({})).await["result"]["tools"].as_array().unwrap().clone();
    let mut complaints = Vec::new();
    for tool in &tools {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        let reply = stdio.call(name, sample(schema, schema, 0)).await;
        if reply.is_error() {
            complaints.push(format!("{name} was not sent: {}", reply.text()));
        }
    }
    let plugins = home.json(&["plugin", "list", "--json"]).await;
    let troubled = plugins.as_array().unwrap().iter().filter(|plugin| !plugin["problem"].is_null());
    complaints.extend(troubled.map(|plugin| format!("{} {}", plugin["name"].as_str().unwrap(), plugin["problem"])));
    complaints.extend(std::fs::read_to_string(faults).unwrap().lines().map(str::to_owned));

    let idle = Vec::from_iter(EXCUSED.iter().filter(|(part, _)| !complaints.iter().any(|line| line.contains(part))));
    complaints.retain(|line| !EXCUSED.iter().any(|(part, _)| line.contains(part)));
    assert!(complaints.is_empty() && idle.is_empty(), "{}\nExcused for nothing: {idle:?}", complaints.join("\n"));
    assert!(documents.len() > 50 && tools.len() > 500, "{} documents, {} tools", documents.len(), tools.len());
}
