use code_analysis::{UnusedCode, UnusedQuery};
use code_paging::{Paged, page_lists};
use code_workspace::{analyze, page_request, search_limits};
use mortise_sdk::{Permissions, Result, plugin, tool};

/// Lists the exports, functions and other top-level declarations that nothing reaches from the project's entry points,
/// and apart from them those that only tests reach. Use it to find dead code in one call. Check `entry_points` in the
/// result before you delete: a file that is loaded in a way that the tool does not know looks unused.
#[tool(title = "Find unused code", read_only, open_world = false)]
fn ts_find_unused(
    /// More files, folders or globs that are entry points, beside those of `package.json`, pages and frameworks.
    #[serde(default)]
    entry_points: Vec<String>,
    /// List only what is declared in files whose path starts with this. Uses are still looked for everywhere.
    path_prefix: Option<String>,
    /// The `next_cursor` of the page before, if that was `truncated`.
    cursor: Option<String>,
) -> Result<Paged<UnusedCode>> {
    let page = page_request(cursor.as_deref());
    let query = UnusedQuery { entry_points: &entry_points, path_prefix: path_prefix.as_deref(), page };
    analyze(|files| Ok(page_lists(code_analysis::unused_code(files, &query)?, &UnusedCode::LISTS, page)?))
}

plugin! { tools: [ts_find_unused], permissions: Permissions::default().read_workspace(), limits: search_limits() }
