use code_analysis::Outline;
use mortise_sdk::{Permissions, Result, plugin, tool};

/// Lists the top-level symbols of a TypeScript or JavaScript file with their types, constructor parameters and public
/// methods, and its imports and exports. Use it to learn a file's shape without reading all of it.
#[tool(title = "Outline a file", read_only, open_world = false)]
fn ts_analyze(
    /// The file: absolute, or relative to the workspace.
    file_path: String,
) -> Result<Outline> {
    code_workspace::analyze(|files| code_analysis::outline(files, &file_path))
}

plugin! { tools: [ts_analyze], permissions: Permissions::default().read_workspace() }
