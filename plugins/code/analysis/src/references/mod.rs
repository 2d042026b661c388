//! `ts_get_references`: who uses a symbol, and who uses them.

mod search;
mod target;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::path::Path;

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use crate::project::{Arena, Project};
use crate::syntax::{Diagnostic, Node};
use crate::types::Checker;
use crate::{AnalysisError, FileSystem};
use search::{Hits, search};
use target::{EnclosingFunction, SearchTarget};

/// How many direct references are listed. As many possible references are listed besides.
const MAX_DIRECT: usize = 5_000;
/// How many references are listed under all callers together.
const MAX_INDIRECT: usize = 1_000;
/// How many levels of callers are listed. Each takes three levels of JSON, and JSON parsers stop near 128.
const MAX_LEVELS: usize = 25;
/// How many skipped files are listed, and how many syntax errors.
const MAX_LISTED_PROBLEMS: usize = 50;

/// What to search for.
pub struct ReferenceQuery<'q> {
    /// The file that declares, imports or exports the symbol.
    pub file_path: &'q str,
    /// A top-level name, `Class.method`, or a method's name alone.
    pub symbol_name: &'q str,
    /// Whether to search test files too.
    pub include_test: bool,
    /// Whether to go on to the users of each function that holds a reference.
    pub recursive: bool,
}

/// Where a symbol is used.
#[derive(JsonSchema, Serialize)]
pub struct References {
    symbol: String,
    #[serde(flatten)]
    uses: Uses,
    /// Says which limit cut the answer short.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<String>,
    /// Why some files were not searched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<String>,
    /// Syntax errors. A reference in the broken part of a file is missed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<Diagnostic>,
}

#[derive(Default, JsonSchema, Serialize)]
struct Uses {
    references: Vec<Reference>,
    /// Places with the same member name whose receiver could not be typed, and object keys that supply the member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    possible_references: Vec<Reference>,
}

#[derive(JsonSchema, Serialize)]
struct Reference {
    file_path: String,
    line: usize,
    column: usize,
    snippet: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<Caller>,
}

/// The function that holds a reference.
#[derive(JsonSchema, Serialize)]
struct Caller {
    symbol_name: String,
    file_path: String,
    line: usize,
    #[serde(flatten)]
    uses: Uses,
    /// Why `references` is empty, if not for lack of callers.
    #[serde(skip_serializing_if = "Option::is_none")]
    not_expanded: Option<NotExpanded>,
}

#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
enum NotExpanded {
    ShownElsewhere,
    OverLimit,
}

/// Finds the references to a symbol in the whole workspace.
pub fn references(files: impl FileSystem, query: &ReferenceQuery) -> Result<References, AnalysisError> {
    let arena = Arena::default();
    let checker = Checker::new(Project::new(&arena, files))?;
    let project = &checker.project;
    let module = project.open(query.file_path)?;
    let is_wanted =
        |path: &Path| query.include_test || !is_test(path.strip_prefix(project.tree.root()).unwrap_or(path));
    project.read_all(module, is_wanted);
    let targets = SearchTarget::named(&checker, module, project.allocator().alloc_str(query.symbol_name.trim()))?;

    let mut tree = CallTree { checker: &checker, is_wanted: &is_wanted, truncated: None };
    let mut uses = Uses::default();
    let mut direct = tree.hits(&targets);
    if direct.certain.len().max(direct.possible.len()) > MAX_DIRECT {
        let total = direct.certain.len() + direct.possible.len();
        tree.truncated = Some(format!("There are {total} matches. Each list stops at {MAX_DIRECT}."));
        direct.certain.truncate(MAX_DIRECT);
        direct.possible.truncate(MAX_DIRECT);
    }
    uses.fill(&direct);
    if query.recursive {
        tree.expand(&mut uses, direct, targets);
    }

    let omissions = project.omissions.take();
    Ok(References {
        symbol: query.symbol_name.into(),
        uses,
        truncated: omissions.limit.or(tree.truncated),
        skipped: omissions.skipped.into_iter().take(MAX_LISTED_PROBLEMS).map(|error| error.message).collect(),
        diagnostics: omissions.diagnostics.into_iter().take(MAX_LISTED_PROBLEMS).collect(),
    })
}

/// Builds the tree of callers above the direct references.
struct CallTree<'c, 'a> {
    checker: &'c Checker<'a>,
    is_wanted: &'c dyn Fn(&Path) -> bool,
    truncated: Option<String>,
}

impl<'a> CallTree<'_, 'a> {
    fn hits(&self, targets: &[SearchTarget<'a>]) -> Hits<'a> {
        let mut hits = search(self.checker, targets);
        hits.certain.retain(|node| (self.is_wanted)(&node.module.source.path));
        hits.possible.retain(|node| (self.is_wanted)(&node.module.source.path));
        hits
    }

    /// Adds each reference's caller, and the references to that caller. The search is breadth first, so that a limit
    /// drops the farthest callers.
    fn expand(&mut self, root: &mut Uses, direct: Hits<'a>, targets: Vec<SearchTarget<'a>>) {
        #[expect(clippy::mutable_key_type, reason = "a node is hashed by its address and its id")]
        let mut expanded = FxHashSet::from_iter(targets);
        let mut queue = VecDeque::from([(root, direct, 1)]);
        let mut listed = 0;
        while let Some((uses, hits, level)) = queue.pop_front() {
            for (reference, node) in uses.references.iter_mut().zip(hits.certain) {
                let Some(EnclosingFunction { name, declaration, target }) = EnclosingFunction::of(self.checker, node)
                else {
                    continue;
                };
                let caller = reference.caller.insert(Caller::new(name, declaration));
                if expanded.contains(&target) {
                    caller.not_expanded = Some(NotExpanded::ShownElsewhere);
                    continue;
                }
                let hits = (listed <= MAX_INDIRECT && level <= MAX_LEVELS).then(|| self.hits(&[target]));
                listed += hits.as_ref().map_or(0, |hits| hits.certain.len() + hits.possible.len());
                match hits.filter(|_| listed <= MAX_INDIRECT) {
                    Some(hits) => {
                        expanded.insert(target);
                        caller.uses.fill(&hits);
                        queue.push_back((&mut caller.uses, hits, level + 1));
                    }
                    None => {
                        caller.not_expanded = Some(NotExpanded::OverLimit);
                        self.truncated.get_or_insert_with(|| {
                            format!(
                                "The tree of callers stops at {MAX_INDIRECT} references or {MAX_LEVELS} levels. \
                             Search for a caller marked over_limit to see more."
                            )
                        });
                    }
                }
            }
        }
    }
}

impl Uses {
    fn fill(&mut self, hits: &Hits) {
        self.references = hits.certain.iter().map(Reference::new).collect();
        self.possible_references = hits.possible.iter().map(Reference::new).collect();
    }
}

impl Reference {
    fn new(node: &Node) -> Self {
        // The compiler points inside the quotes of `object["name"]`.
        let offset = node.span().start + u32::from(node.kind().as_string_literal().is_some());
        let source = node.module.source;
        let (line, column) = (source.line(offset), source.column(offset));
        Self { file_path: source.display_path(), line, column, snippet: source.snippet(offset), caller: None }
    }
}

impl Caller {
    fn new(symbol_name: String, declaration: Node) -> Self {
        let file_path = declaration.module.source.display_path();
        Self { symbol_name, file_path, line: declaration.line(), uses: Uses::default(), not_expanded: None }
    }
}

fn is_test(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains(".test.") || name.contains(".spec.") || path.iter().any(|part| part == "__tests__")
}
