//! `ts_find_unused`: the top-level declarations that nothing reaches from the project's entry points.
//!
//! A caller may delete what is listed. So whatever cannot be decided counts as used.

mod entry_points;
mod reachability;
#[cfg(test)]
mod tests;
mod uses;

use std::path::Path;

use code_paging::PageRequest;
use schemars::JsonSchema;
use serde::Serialize;

use crate::describe::DeclarationKind;
use crate::project::{Arena, Coverage, DEFAULT, Project, SearchScope, SkipReason};
use crate::syntax::{Module, Node};
use crate::types::Checker;
use crate::{AnalysisError, FileSystem};
use entry_points::{EntryPoints, is_test_code};
use reachability::Reachability;
use uses::declared_entities;

/// Where to start, and what to list.
#[derive(Default)]
pub struct UnusedQuery<'q> {
    /// Files or globs that are entry points, beside those that are found.
    pub entry_points: &'q [String],
    /// Lists only what is declared in files whose path starts with this.
    pub path_prefix: Option<&'q str>,
    /// The size of a page. The caller cuts the lists itself.
    pub page: PageRequest<'q>,
}

/// The code that nothing uses.
#[derive(JsonSchema, Serialize)]
pub struct UnusedCode {
    /// How many declarations are in `unused`, on all pages.
    total: usize,
    /// How many are in `only_tests`.
    only_tests_total: usize,
    #[serde(flatten)]
    coverage: Coverage,
    /// Nothing reaches these, not even a test.
    unused: Vec<UnusedDeclaration>,
    /// Only tests reach these.
    only_tests: Vec<UnusedDeclaration>,
    /// Nothing imports these files. Their declarations are in `unused` too.
    unused_files: Vec<String>,
    /// These are in use, but only within their own file, so they need no `export`.
    unused_exports: Vec<UnusedDeclaration>,
    /// No use of these was found, but a file that was not searched, or an import that does not resolve, has their name.
    possibly_used: Vec<UnusedDeclaration>,
    /// The files that the search started from, apart from tests.
    entry_points: Vec<String>,
}

impl UnusedCode {
    /// The fields that can be long, in the order in which pages give them.
    pub const LISTS: [&str; 6] =
        ["unused", "only_tests", "unused_files", "unused_exports", "possibly_used", "entry_points"];
}

#[derive(JsonSchema, Serialize)]
struct UnusedDeclaration {
    name: String,
    kind: DeclarationKind,
    file_path: String,
    line: usize,
    exported: bool,
}

/// Finds what the entry points do not reach.
#[expect(clippy::mutable_key_type, reason = "a node is hashed by its address and its id")]
pub fn unused_code(files: impl FileSystem, query: &UnusedQuery) -> Result<UnusedCode, AnalysisError> {
    let arena = Arena::default();
    let checker = Checker::new(Project::new(&arena, files));
    let project = &checker.project;
    let is_wanted = project.tree.prefix_filter(query.path_prefix)?;
    project.prepare_search(None, true);
    let mut scope = SearchScope::default();
    let mut modules = project.all_modules(&mut scope);
    if let Some(limit) = project.omissions.borrow_mut().limit.take() {
        // Unread files could use anything, so a partial answer would list code that is in use.
        return Err(AnalysisError::new("project_too_large", limit));
    }
    modules.retain(|module| !project.tree.is_dependency(&module.source.path));
    let is_test = |module: &Module| is_test_code(project.tree.relative(&module.source.path));
    let entry_points = EntryPoints::find(project, &modules, query.entry_points)?;

    let mut reach = Reachability::new(project, &modules);
    reach.start_from(entry_points.iter().copied());
    let by_product = reach.reached.clone();
    reach.start_from(modules.iter().copied().filter(|module| is_test(module)));
    let by_tests = reach.reached.clone();
    // Ignored files are counted, but keep nothing alive. Most are build output, which repeats every name of the source.
    let reasons = [SkipReason::Unreadable, SkipReason::Minified, SkipReason::OtherLanguage];
    reach.add_undecided(&project.passed_over_summaries(&scope, &reasons));

    scope.passed_over.retain(|(reason, _)| reasons.contains(reason) || *reason == SkipReason::Ignored);
    scope.passed_over.extend(reach.unresolved_in.iter().map(|&path| (SkipReason::UnresolvedImport, path)));
    let display = |path: &Path| path.to_string_lossy().into_owned();
    let mut found = UnusedCode {
        total: 0,
        only_tests_total: 0,
        coverage: project.coverage(&scope.passed_over, query.page.max_bytes() / 5),
        unused: Vec::new(),
        only_tests: Vec::new(),
        unused_files: Vec::new(),
        unused_exports: Vec::new(),
        possibly_used: Vec::new(),
        entry_points: entry_points.iter().map(|module| display(&module.source.path)).collect(),
    };
    for &module in modules.iter().filter(|module| !is_test(module) && is_wanted(&module.source.path)) {
        let root = module.root();
        found.unused_files.extend((!reach.reached.contains(&root)).then(|| display(&module.source.path)));
        let exports = project.own_exports(root);
        for (entity, declaration) in declared_entities(project, module) {
            let exported = exports.contains(&entity);
            let list = match () {
                () if by_product.contains(&entity) && exported && !reach.imported.contains(&entity) => {
                    &mut found.unused_exports
                }
                () if by_product.contains(&entity) => continue,
                () if by_tests.contains(&entity) => &mut found.only_tests,
                () if reach.reached.contains(&entity) => &mut found.possibly_used,
                () => &mut found.unused,
            };
            list.push(UnusedDeclaration::new(entity, declaration, exported));
        }
    }
    (found.total, found.only_tests_total) = (found.unused.len(), found.only_tests.len());
    Ok(found)
}

impl UnusedDeclaration {
    fn new(entity: Node, declaration: Node, exported: bool) -> Self {
        let is_function = declaration.declared_function().is_some();
        let kind = if is_function { Some(DeclarationKind::Function) } else { DeclarationKind::of(declaration) };
        let name = entity.kind().as_binding_identifier().map(|it| it.name.as_str()).or(uses::commonjs_name(entity));
        Self {
            name: name.unwrap_or(DEFAULT).into(),
            kind: kind.unwrap_or(DeclarationKind::Variable),
            file_path: entity.module.source.display_path(),
            line: declaration.line(),
            exported,
        }
    }
}
