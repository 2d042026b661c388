use mortise_sdk::{Error, Result, plugin, tool};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
struct Greeting {
    text: String,
}

/// Greets someone by name.
#[tool(read_only)]
fn greet(
    /// Who to greet.
    name: String,
    /// Whether to end on an exclamation mark.
    #[serde(default)]
    excited: bool,
) -> Result<Greeting> {
    if name.is_empty() {
        return Err(Error::invalid_arguments("Give a name to greet."));
    }
    Ok(Greeting { text: format!("Hello, {name}{}", if excited { '!' } else { '.' }) })
}

plugin! { tools: [greet] }

#[test]
fn greets_by_name() {
    assert_eq!(greet("Ada".into(), true).unwrap().text, "Hello, Ada!");
}
