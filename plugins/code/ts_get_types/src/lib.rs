use code_paging::page_lists;
use code_workspace::{analyze, page_request};
use mortise_sdk::{Content, Permissions, Result, plugin, tool};

/// The fields of a definition that can be long.
const LISTS: [&str; 6] = ["diagnostics", "parameters", "overloads", "properties", "accessors", "methods"];

/// Shows the properties and methods of a class, interface or enum, the text of a type alias, or the parameters and
/// return type of a function. Follows imports and re-exports to the declaration. Use it before you call or implement
/// something whose exact shape you have not seen.
#[tool(title = "Show a type", read_only, open_world = false)]
fn ts_get_types(
    /// The file that declares, imports or exports the symbol: absolute, or relative to the workspace.
    file_path: String,
    /// A top-level name.
    symbol_name: String,
    /// The `next_cursor` of the page before, if that was `truncated`.
    cursor: Option<String>,
) -> Result<Content> {
    let page = analyze(|files| {
        let definition = code_analysis::definition(files, &file_path, &symbol_name)?;
        Ok(definition.map(|it| page_lists(it, &LISTS, page_request(cursor.as_deref()))).transpose()?)
    })?;
    // An unknown symbol gets plain text, not an error. So the tool returns `Content`, and has no output schema.
    Ok(match page {
        Some(page) => Content::text(page.0.to_string()).structured(page.0),
        None => Content::text(format!("Type definition not found for symbol: {symbol_name}")),
    })
}

plugin! { tools: [ts_get_types], permissions: Permissions::default().read_workspace() }
