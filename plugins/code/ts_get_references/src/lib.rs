use code_analysis::{ReferenceQuery, References};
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
    #[serde(default = "recursive_by_default")]
    recursive: bool,
) -> Result<References> {
    let query = ReferenceQuery { file_path: &file_path, symbol_name: &symbol_name, include_test, recursive };
    code_workspace::analyze(|files| code_analysis::references(files, &query))
}

fn recursive_by_default() -> bool {
    true
}

plugin! {
    tools: [ts_get_references],
    permissions: Permissions::default().read_workspace(),
    // The memory must hold as much text and as many syntax trees as the analysis library's own limits allow.
    limits: Limits::default().timeout("2m").memory("1 GiB"),
}
