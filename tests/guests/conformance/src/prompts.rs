use mortise_sdk::{Block, Completion, Messages, ResourceContents, Result, prompt};

use crate::PNG;
use crate::asking::ask_for;

/// Takes no arguments.
#[prompt]
pub fn test_simple_prompt() -> &'static str {
    "This is a simple prompt for testing."
}

/// Takes two arguments.
#[prompt]
pub fn test_prompt_with_arguments(arg1: String, arg2: String) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

/// Embeds a resource.
#[prompt]
pub fn test_prompt_with_embedded_resource(#[serde(rename = "resourceUri")] uri: String) -> Messages {
    let resource = ResourceContents::text(&uri, "text/plain", "Embedded text.");
    Messages::default().user(Block::resource(resource)).user(Block::text("Summarize this."))
}

/// Holds an image.
#[prompt]
pub fn test_prompt_with_image() -> Messages {
    Messages::default().user(Block::image(PNG, "image/png")).user(Block::text("Describe this."))
}

/// Asks before it is filled in.
#[prompt]
pub fn test_input_required_result_prompt() -> Result<String> {
    Ok(format!("Keep this in mind: {}", ask_for("user_context", "context")?))
}

pub fn complete(request: Completion) -> Result<Vec<String>> {
    Ok(["paris", "park", "rome"].into_iter().filter(|word| word.starts_with(&request.typed)).map(Into::into).collect())
}
