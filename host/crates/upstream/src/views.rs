//! Copies a server's views into its definitions, so that the pin covers their HTML and the host serves it by itself.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use model::views::is_view;
use serde_json::{Value, json};

use crate::Definitions;
use crate::client::Client;
use crate::fault::Fault;

/// Bounds on all of a server's views together, since its file holds them.
const MAX_VIEWS: usize = 100;
const MAX_HTML_BYTES: usize = 12 << 20;

/// Gives each view that is listed, or that a tool names, its HTML as `text`. One that cannot be read gets none.
pub async fn copy_views(client: &Client, found: &mut Definitions) -> Result<(), Fault> {
    let (listed, others): (Vec<_>, Vec<_>) =
        found.resources.drain(..).partition(|resource| resource["uri"].as_str().is_some_and(is_view));
    found.resources = others;
    // Any other resource is read from the server, whatever its entry says.
    found.resources.iter_mut().filter_map(Value::as_object_mut).for_each(|entry| _ = entry.shift_remove("text"));

    let mut bytes = 0;
    for uri in uris_of(&listed, &found.tools) {
        let read = client.request("resources/read", json!({ "uri": uri })).await?.unwrap_or_default();
        let contents = &read["contents"][0];
        let html = html_of(contents).filter(|html| bytes + html.len() <= MAX_HTML_BYTES);
        bytes += html.as_ref().map_or(0, String::len);
        let entry = listed.iter().find(|view| view["uri"] == uri).cloned();
        let mut entry = entry.unwrap_or_else(|| json!({ "name": uri, "uri": uri }));
        entry["text"] = html.into();
        // What a view says of itself when it is read outranks its entry in the list.
        if contents["_meta"]["ui"].is_object() {
            entry["_meta"] = contents["_meta"].clone();
        }
        found.resources.push(entry);
    }
    Ok(())
}

fn uris_of<'a>(listed: &'a [Value], tools: &'a [Value]) -> Vec<&'a str> {
    let links = tools.iter().flat_map(|tool| [&tool["_meta"]["ui"]["resourceUri"], &tool["_meta"]["ui/resourceUri"]]);
    let uris = listed.iter().map(|view| &view["uri"]).chain(links).filter_map(Value::as_str);
    BTreeSet::from_iter(uris.filter(|uri| is_view(uri))).into_iter().take(MAX_VIEWS).collect()
}

fn html_of(contents: &Value) -> Option<String> {
    let decoded = || String::from_utf8(BASE64_STANDARD.decode(contents["blob"].as_str()?).ok()?).ok();
    contents["text"].as_str().map(str::to_owned).or_else(decoded)
}
