use code_analysis::TestPlan;
use code_paging::{Paged, page_lists};
use code_workspace::{analyze, page_request};
use mortise_sdk::{Permissions, Result, plugin, tool};

/// Plans the unit tests of a TypeScript or JavaScript file: which functions have none, how complex each is, how many
/// cases it needs and what to mock. Use it before you write or review a file's tests.
#[tool(title = "Plan tests", read_only, open_world = false)]
fn ts_test_strategist(
    /// The file to test: absolute, or relative to the workspace.
    target_file_path: String,
    /// Its test file. Unless given, it is looked for by name.
    test_file_path: Option<String>,
    /// The `next_cursor` of the page before, if that was `truncated`.
    cursor: Option<String>,
) -> Result<Paged<TestPlan>> {
    analyze(|files| {
        let plan = code_analysis::test_plan(files, &target_file_path, test_file_path.as_deref());
        Ok(page_lists(plan, &["diagnostics", "strategies"], page_request(cursor.as_deref()))?)
    })
}

plugin! { tools: [ts_test_strategist], permissions: Permissions::default().read_workspace() }
