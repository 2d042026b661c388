use code_analysis::CallGraphQuery;
use code_workspace::{analyze, page_request, search_limits};
use mortise_sdk::{Content, Permissions, Result, plugin, tool};

/// Draws the tree of what a TypeScript or JavaScript function calls, across files. Use it to learn what a function
/// depends on, or how a request flows, before you read or change it. For who calls a function, use `ts_get_references`.
#[tool(title = "Show a call graph", read_only, open_world = false)]
fn ts_call_graph(
    /// The file to start in: absolute, or relative to the workspace.
    file_path: String,
    /// A function, `Class.method`, or a method's name alone. Each function that the file exports, unless given.
    entry: Option<String>,
    /// How many levels of calls to show.
    #[serde(default = "default_depth")]
    #[schemars(range(min = 1, max = 10))]
    max_depth: usize,
    /// The cursor in the first line of the page before, if that was truncated.
    cursor: Option<String>,
) -> Result<Content> {
    let page = page_request(cursor.as_deref());
    let query = CallGraphQuery { file_path: &file_path, entry: entry.as_deref(), max_depth, page };
    analyze(|files| code_analysis::call_graph(files, &query)).map(Content::text)
}

fn default_depth() -> usize {
    5
}

plugin! { tools: [ts_call_graph], permissions: Permissions::default().read_workspace(), limits: search_limits() }
