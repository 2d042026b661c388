use code_analysis::Outline;
use code_paging::{Paged, page_lists};
use code_workspace::{analyze, page_request};
use mortise_sdk::{Permissions, Result, plugin, tool};

/// Lists the top-level symbols of a TypeScript or JavaScript file with their types, constructor parameters and public
/// methods, and its imports and exports. Use it to learn a file's shape without reading all of it.
#[tool(title = "Outline a file", read_only, open_world = false)]
fn ts_analyze(
    /// The file: absolute, or relative to the workspace.
    file_path: String,
    /// The `next_cursor` of the page before, if that was `truncated`.
    cursor: Option<String>,
) -> Result<Paged<Outline>> {
    let (lists, page) = (["diagnostics", "symbols", "imports", "exports"], page_request(cursor.as_deref()));
    analyze(|files| Ok(page_lists(code_analysis::outline(files, &file_path)?, &lists, page)?))
}

plugin! { tools: [ts_analyze], permissions: Permissions::default().read_workspace() }
