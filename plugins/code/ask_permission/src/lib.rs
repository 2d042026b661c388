use mortise_sdk::{Content, Permissions, Result, ask, plugin, tool};
use serde_json::{Map, Value, json};

/// Asks the person at this machine whether a tool may run. Use it only as Claude Code's `--permission-prompt-tool`;
/// to ask the user a question of your own, use `ask_choice`.
#[tool(title = "Ask for permission", read_only, open_world = false)]
fn ask_permission(
    /// The tool that wants to run.
    tool_name: String,
    /// Its arguments.
    input: Map<String, Value>,
    /// The client's id for that call.
    tool_use_id: Option<String>,
) -> Result<Content> {
    let mut request = json!({ "tool_name": tool_name, "input": input });
    if let Some(id) = tool_use_id {
        request["tool_use_id"] = id.into();
    }
    // Claude Code wants exactly one text block, and rejects `structuredContent`.
    Ok(Content::text(serde_json::to_string(&ask::approval_with_request("permission", request)?)?))
}

plugin! { tools: [ask_permission], permissions: Permissions::default().approval() }
