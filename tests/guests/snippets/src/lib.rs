use std::collections::BTreeMap;

use mortise_sdk::driver::{self, Arguments, Description, Driver};
use mortise_sdk::serde_json::json;
use mortise_sdk::{Result, Tool, plugin};

/// Makes a tool of each entry. Its plan is the entry's text.
fn describe(document: &[u8], _options: BTreeMap<String, String>) -> Result<Description> {
    let mut description = Description::new("1", "Snippets of text");
    for (name, text) in driver::read::<BTreeMap<String, String>>(document)? {
        if !text.contains("{name}") {
            description.withhold(&name, "it has no {name} in it");
            continue;
        }
        let input = json!({ "properties": { "name": { "type": "string" } }, "required": ["name"] });
        description.tool(Tool::new(&name, &text, input).read_only(), &text)?;
    }
    Ok(description)
}

fn call(text: String, arguments: Arguments) -> Result<String> {
    Ok(text.replace("{name}", arguments["name"].as_str().unwrap_or_default()))
}

plugin! { driver: Driver::new(describe, call) }
