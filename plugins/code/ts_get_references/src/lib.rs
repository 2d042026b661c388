use code_analysis::{ReferenceQuery, References};
use code_workspace::{analyze, page_request, search_limits};
use mortise_sdk::{Permissions, Result, plugin, tool};

/// Finds every use of a TypeScript or JavaScript symbol in the workspace, in Vue, Svelte, Astro and MDX files too, and
/// who calls the functions that hold them. Use it before you change or remove a function, class, method or type. A
/// symbol is unused only if `possible_references`, `not_searched` and `skipped` are absent too.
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
    /// List only the references in files whose path starts with this, such as `src/api/`.
    path_prefix: Option<String>,
    /// How many references a page may have. As many as fit, unless given.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    /// The `next_cursor` of the page before, if that was `truncated`.
    cursor: Option<String>,
) -> Result<References> {
    let query = ReferenceQuery {
        file_path: &file_path,
        symbol_name: &symbol_name,
        include_test,
        recursive,
        path_prefix: path_prefix.as_deref(),
        limit,
        page: page_request(cursor.as_deref()),
    };
    analyze(|files| code_analysis::references(files, &query))
}

fn recursive_by_default() -> bool {
    true
}

plugin! { tools: [ts_get_references], permissions: Permissions::default().read_workspace(), limits: search_limits() }
