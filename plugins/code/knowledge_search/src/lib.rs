mod folder;
mod note;
mod query;

use std::cmp::Reverse;

use code_paging::{InvalidCursor, PageRequest, Paged, page_lists};
use mortise_sdk::{Error, Permissions, Result, context, plugin, tool};
use schemars::JsonSchema;
use serde::Serialize;

use folder::KnowledgeFolder;
use note::{KnowledgeNote, NoteMatch};
use query::KeywordQuery;

/// How many matches are listed. More would fill a model's context.
const MAX_RESULTS: usize = 200;

#[derive(Serialize, JsonSchema)]
struct SearchResults {
    query: String,
    /// How many files match.
    total: usize,
    /// The best 200 at most, best first.
    results: Vec<NoteMatch>,
    /// What could not be searched, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<String>,
}

/// Searches the Markdown files under the workspace's `knowledge/` folder: by their `**Keywords:**` line, or by their
/// whole text if they have none. Use it to find earlier decisions and known problems before you start on a task.
#[tool(title = "Search the knowledge base", read_only, open_world = false)]
fn knowledge_search(
    /// Words that must all match. `OR` separates alternatives, as in `session cache OR token`.
    query: String,
    /// Also search `knowledge/draft/`.
    #[serde(default)]
    include_draft: bool,
    /// The `next_cursor` of the page before, if that was `truncated`.
    cursor: Option<String>,
) -> Result<Paged<SearchResults>> {
    let wanted = KeywordQuery::parse(&query)?;
    let mut folder = KnowledgeFolder::new(context::workspace()?.join("knowledge"));
    let mut results = Vec::new();
    for path in folder.markdown_files(|path| include_draft || !path.eq_ignore_ascii_case("draft")) {
        results.extend(folder.read(&path).and_then(|text| KnowledgeNote::new(&path, &text).search(&wanted)));
    }
    results.sort_by_key(|found| Reverse(found.rank));
    let total = results.len();
    results.truncate(MAX_RESULTS);
    let request = PageRequest { budget: context::result_budget(), cursor: cursor.as_deref() };
    page_lists(SearchResults { query, total, results, skipped: folder.skipped }, &["results", "skipped"], request)
        .map_err(|_| Error::new(InvalidCursor::CODE, InvalidCursor::MESSAGE))
}

plugin! { tools: [knowledge_search], permissions: Permissions::default().read_workspace() }
