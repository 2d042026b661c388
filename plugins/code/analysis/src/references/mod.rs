//! `ts_get_references`: who uses a symbol, and who uses them.

mod callers;
mod entities;
mod kind;
mod page;
mod search;
mod target;
#[cfg(test)]
mod tests;

use code_paging::{PageRequest, json_size};
use schemars::JsonSchema;
use serde::Serialize;

use crate::project::{Arena, Coverage, Project};
use crate::syntax::Node;
use crate::types::Checker;
use crate::{AnalysisError, FileSystem};
use callers::{Caller, CallerTree};
use kind::ReferenceKind;
use page::{FileCount, ReferencePage};
use search::search;
pub(crate) use target::{EnclosingFunction, SearchTarget};

/// What to search for.
#[derive(Default)]
pub struct ReferenceQuery<'q> {
    /// The file that declares, imports or exports the symbol.
    pub file_path: &'q str,
    /// A top-level name, `Class.method`, or a method's name alone.
    pub symbol_name: &'q str,
    /// Whether to search test files too.
    pub include_test: bool,
    /// Whether to go on to the users of each function that holds a reference.
    pub recursive: bool,
    /// Keeps only the direct references in files whose path starts with this.
    pub path_prefix: Option<&'q str>,
    /// How many direct references a page may have, possible ones included.
    pub limit: Option<usize>,
    /// Which page to give.
    pub page: PageRequest<'q>,
}

/// Where a symbol is used.
#[derive(JsonSchema, Serialize)]
pub struct References {
    symbol: String,
    /// How many direct references there are, on all pages.
    total: usize,
    /// How many possible references there are besides.
    possible_total: usize,
    /// Says what this answer leaves out, and how to get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<String>,
    /// Pass it as `cursor`, with the same other arguments, for the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    /// The files with the most references. Given when there is a next page.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<FileCount>,
    #[serde(flatten)]
    coverage: Coverage,
    #[serde(flatten)]
    uses: Uses,
}

#[derive(Default, JsonSchema, Serialize)]
struct Uses {
    references: Vec<Reference>,
    /// Places with the right name that could not be decided: the receiver has no known type, the import does not
    /// resolve, or it is an object's key that supplies the member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    possible_references: Vec<Reference>,
}

#[derive(JsonSchema, Serialize)]
struct Reference {
    file_path: String,
    line: usize,
    column: usize,
    kind: ReferenceKind,
    snippet: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<Caller>,
}

/// Finds the references to a symbol in the whole workspace.
pub fn references(files: impl FileSystem, query: &ReferenceQuery) -> Result<References, AnalysisError> {
    let arena = Arena::default();
    let checker = Checker::new(Project::new(&arena, files));
    let project = &checker.project;
    let module = project.open(query.file_path)?;
    project.prepare_search(Some(module), query.include_test);
    let targets = SearchTarget::named(&checker, module, project.allocator().alloc_str(query.symbol_name.trim()))?;
    let mut direct = search(&checker, &targets);
    let is_wanted = project.tree.prefix_filter(query.path_prefix)?;
    let found = direct.certain.len() + direct.possible.len();
    direct.retain(|node| is_wanted(&node.module.source.path));
    let elsewhere = found - direct.certain.len() - direct.possible.len();

    let max_bytes = query.page.max_bytes();
    let mut answer = References {
        symbol: query.symbol_name.into(),
        total: direct.certain.len(),
        possible_total: direct.possible.len(),
        truncated: None,
        next_cursor: None,
        files: Vec::new(),
        coverage: project.coverage(&direct.passed_over, max_bytes / 4),
        uses: Uses::default(),
    };
    let mut page = ReferencePage::new(project.tree, query, &direct, max_bytes.saturating_sub(json_size(&answer)))?;
    answer.uses = std::mem::take(&mut page.uses);
    let mut tree = CallerTree::new(&checker, page.room);
    if query.recursive {
        tree.expand(&mut answer.uses, page.certain, targets);
    }
    let outside = (elsewhere > 0).then(|| format!("{elsewhere} more are outside path_prefix."));
    let sentences = [project.omissions.take().limit, page.notice, outside, tree.notice.map(String::from)];
    answer.truncated = Some(Vec::from_iter(sentences.into_iter().flatten()).join(" ")).filter(|it| !it.is_empty());
    (answer.next_cursor, answer.files) = (page.next_cursor, page.files);
    Ok(answer)
}

impl Reference {
    fn new(node: &Node) -> Self {
        let (source, (line, column)) = (node.module.source, position(node));
        let (kind, snippet) = (ReferenceKind::of(*node), source.snippet(node.span().start));
        Self { file_path: source.display_path(), line, column, kind, snippet, caller: None }
    }
}

/// A reference's line and column. The compiler points inside the quotes of `object["name"]`.
fn position(node: &Node) -> (usize, usize) {
    let offset = node.span().start + u32::from(node.text().starts_with(['"', '\'', '`']));
    (node.module.source.line(offset), node.module.source.column(offset))
}
