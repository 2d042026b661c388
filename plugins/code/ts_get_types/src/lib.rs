use mortise_sdk::{Content, Permissions, Result, plugin, tool};

/// Shows the properties and methods of a class, interface or enum, the text of a type alias, or the parameters and
/// return type of a function. Follows imports and re-exports to the declaration.
#[tool(title = "Show a type", read_only, open_world = false)]
fn ts_get_types(
    /// The file that declares, imports or exports the symbol: absolute, or relative to the workspace.
    file_path: String,
    /// A top-level name.
    symbol_name: String,
) -> Result<Content> {
    let definition = code_workspace::analyze(|files| code_analysis::definition(files, &file_path, &symbol_name))?;
    // An unknown symbol gets plain text, not an error. So the tool returns `Content`, and has no output schema.
    let Some(definition) = definition else {
        return Ok(Content::text(format!("Type definition not found for symbol: {symbol_name}")));
    };
    let definition = serde_json::to_value(definition)?;
    Ok(Content::text(definition.to_string()).structured(definition))
}

plugin! { tools: [ts_get_types], permissions: Permissions::default().read_workspace() }
