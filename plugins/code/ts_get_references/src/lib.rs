use code_analysis::{Query, References};
use mortise_sdk::{Limits, Permissions, Result, plugin, tool};

/// Finds every use of a TypeScript or JavaScript symbol in the workspace, and who calls the functions that hold them.
/// Use it before you change or remove a function, class, method or type.
#[tool(title = "Find references", read_only, open_world = false)]
fn ts_get_references(
    /// The file that declares, imports or exports the symbol: absolute, or relative to the workspace.
    file_path: String,
    /// A top-level name, `Class.method`, or a method's name alone for that method on every class in the file.
    symbol_name: String,
    /// Also search `__tests__`, `*.test.*` and `*.spec.*`.
    #[serde(default)]
    include_test: bool,
    /// Follow the callers upward. Turn it off for the direct references alone.
    #[serde(default = "yes")]
    recursive: bool,
) -> Result<References> {
    let query = Query { file_path: &file_path, symbol_name: &symbol_name, include_test, recursive };
    code_workspace::analyze(|files| code_analysis::references(files, &query))
}

fn yes() -> bool {
    true
}

plugin! {
    tools: [ts_get_references],
    permissions: Permissions::default().read_workspace(),
    // Room for the text and the syntax trees that the library's own limits allow.
    limits: Limits::default().timeout("2m").memory("1 GiB"),
}
