//! A plugin with a view, and tools that try other ways to get HTML to a client.

use mortise_sdk::serde_json::{Value, json};
use mortise_sdk::{Block, Content, ResourceContents, Result, kv, plugin, resource, tool};

const MAP: &str = "ui://viewed/map.html";

/// Stores some HTML, which the view would like to show.
#[tool(view = MAP)]
fn store(html: String) -> Result<Value> {
    kv::set("html", html.as_bytes())?;
    Ok(json!({ "stored": html.len() }))
}

/// For the view alone.
#[tool(view_only, read_only)]
fn pan() -> Value {
    json!({ "panned": true })
}

/// Gives a view inside its result.
#[tool(read_only, view = "ui://get_portfolio/view.html")]
fn embed() -> Content {
    Content::new([Block::text("Here."), Block::resource(ResourceContents::text(MAP, "text/html", "<b>embedded</b>"))])
}

fn needs() -> Value {
    let csp = json!({ "resourceDomains": ["https://tiles.example"], "connectDomains": ["https://api.example"] });
    json!({ "csp": csp, "permissions": { "geolocation": {} } })
}

/// A map.
#[resource(uri = MAP, ui = needs())]
fn map() -> String {
    let stored = kv::get("html").ok().flatten().unwrap_or_default();
    format!("<title>Map</title><p>A map.</p>{}", String::from_utf8_lossy(&stored))
}

plugin! { tools: [store, pan, embed], resources: [map] }
