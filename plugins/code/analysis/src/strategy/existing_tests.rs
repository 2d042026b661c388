//! The tests that a file already has.

use std::path::{Path, PathBuf};

use heck::ToSnakeCase;
use oxc_ast::AstKind;
use schemars::JsonSchema;
use serde::Serialize;

use crate::files::FileTree;
use crate::project::Project;
use crate::resolve::ImportSyntax;
use crate::syntax::{Module, Node, SourceFile};

/// Names of folders that sort tests by their kind, and say nothing of what is tested.
const TEST_KINDS: [&str; 6] = ["unit", "integration", "e2e", "functional", "spec", "specs"];
/// Modifiers of a test that never runs, or is not written yet.
const NOT_RUN: [&str; 2] = ["skip", "todo"];

#[derive(Clone, Copy, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Framework {
    Vitest,
    Jest,
}

/// Vitest if the nearest `package.json` depends on it, and otherwise Jest.
pub(super) fn framework(tree: &FileTree, target: &Path) -> Framework {
    let manifest = tree.nearest(target, "package.json").and_then(|path| tree.json(&path)).unwrap_or_default();
    let has_vitest = ["dependencies", "devDependencies"].iter().any(|list| !manifest[list]["vitest"].is_null());
    if has_vitest { Framework::Vitest } else { Framework::Jest }
}

/// The path to suggest for a target that has no test file.
pub(super) fn expected(target: &Path) -> PathBuf {
    target.with_file_name("__tests__").join(test_name(target, "test"))
}

/// Finds the target's test file: beside it, in its `__tests__`, or under a top-level folder of tests.
pub(super) fn find(project: &Project, target: &Path) -> Option<PathBuf> {
    let tree = project.tree;
    let (folder, names) = (target.parent()?, ["test", "spec"].map(|infix| test_name(target, infix)));
    let mut nearby = [folder.into(), folder.join("__tests__")]
        .into_iter()
        .flat_map(|folder: PathBuf| names.clone().map(|name| folder.join(name)));
    nearby.find(|path| tree.is_file(path)).or_else(|| {
        // In a monorepo, a package's own tests come before the repository's.
        let above = |marker| Some(tree.nearest(target, marker)?.parent()?.to_owned());
        let roots = [above("package.json"), above(".git").or(Some(tree.root().into()))];
        let mut folders =
            roots.into_iter().flatten().flat_map(|root| ["tests", "test", "__tests__"].map(|name| root.join(name)));
        folders.find_map(|tests| {
            let is_named = |path: &&Path| path.starts_with(&tests) && names.iter().any(|name| path.ends_with(name));
            let named =
                tree.walk().paths().rev().filter(is_named).filter(|test| is_about(project, test, &tests, target));
            named.max_by_key(|test| shared_folders(test, target)).map(PathBuf::from)
        })
    })
}

/// Whether a test under the folder `tests` is about `target`, and not about another file of the same name.
///
/// If it imports any file of that name, that decides. Otherwise its folders must mirror the target's at least as well as
/// any other such file's, and must not name some other part of the project.
fn is_about(project: &Project, test: &Path, tests: &Path, target: &Path) -> bool {
    let is_namesake = |path: &Path| path.file_stem() == target.file_stem() && SourceFile::is_source(path);
    let specifiers = project.module(test).into_iter().flat_map(|module| module.root().descendants());
    let specifiers =
        specifiers.filter(|it| it.parent().kind().as_import_declaration().is_some()).filter_map(Node::spelling);
    let imported = specifiers.filter_map(|it| project.resolver().resolve(test, it, ImportSyntax::Statement));
    let imported = Vec::from_iter(
        imported.filter(|path| is_namesake(path) && !project.tree.is_dependency(path) && !path.starts_with(tests)),
    );
    if !imported.is_empty() {
        return imported.iter().any(|path| path == target);
    }
    let shared = shared_folders(test, target);
    let mut rivals =
        project.tree.walk().paths().filter(|path| is_namesake(path) && *path != target && !path.starts_with(tests));
    let folder = test.parent().filter(|&folder| folder != tests).and_then(Path::file_name);
    let is_general = folder.is_none_or(|folder| TEST_KINDS.iter().any(|kind| folder == *kind));
    let is_index = target.file_stem().is_some_and(|stem| stem == "index");
    let is_top =
        target.parent().is_some_and(|it| it.ends_with("src") || it.ends_with("lib") || Some(it) == tests.parent());
    (shared > 0 || !is_index || is_general && is_top)
        && rivals.all(|rival| {
            shared_folders(test, rival) < shared
                || shared_folders(test, rival) == shared && (shared > 0 || is_general && is_top)
        })
}

/// How many of the folders just above two files have the same names.
fn shared_folders(left: &Path, right: &Path) -> usize {
    left.iter().rev().zip(right.iter().rev()).skip(1).take_while(|(left, right)| left == right).count()
}

fn test_name(target: &Path, infix: &str) -> String {
    let (stem, extension) = (target.file_stem().unwrap_or_default(), target.extension().unwrap_or_default());
    format!("{}.{infix}.{}", stem.display(), extension.display())
}

/// The title of each `describe`, `it` and `test` that runs, with any modifiers, such as `test.each(rows)`.
pub(super) fn titles<'a>(module: &'a Module<'a>) -> Vec<&'a str> {
    let is_skipped =
        |node: Node| [node].into_iter().chain(node.ancestors()).any(|it| TestCall::of(it).is_some_and(|it| !it.runs));
    // A group whose tests are all skipped tests nothing.
    let is_hollow = |node: Node| {
        let mut inner = node.descendants().filter(|&it| TestCall::of(it).is_some_and(|it| !it.is_group)).peekable();
        inner.peek().is_some() && inner.all(is_skipped)
    };
    let title = |node: Node<'a>| {
        TestCall::of(node).filter(|call| !(is_skipped(node) || call.is_group && is_hollow(node)))?;
        let title = node.at(node.kind().as_call_expression()?.arguments.first()?.node_id());
        match title.kind() {
            AstKind::StringLiteral(text) => Some(text.value.as_str()),
            AstKind::TemplateLiteral(_) => Some(title.text().trim_matches('`')),
            // As in `describe(parse.name, ...)`.
            _ => title.text().strip_suffix(".name"),
        }
    };
    module.root().descendants().filter_map(title).collect()
}

/// A call to `describe`, `it` or `test`, past any modifiers.
struct TestCall {
    is_group: bool,
    runs: bool,
}

impl TestCall {
    fn of(mut node: Node) -> Option<Self> {
        node.kind().as_call_expression()?;
        let mut runs = true;
        loop {
            node = match (node.kind(), node.access()) {
                (AstKind::CallExpression(call), _) => node.at(call.callee.node_id()),
                (AstKind::TaggedTemplateExpression(table), _) => node.at(table.tag.node_id()),
                (_, Some((object, modifier))) => {
                    runs &= !NOT_RUN.contains(&modifier.text());
                    object
                }
                _ => break,
            };
        }
        // Jest also skips `xit`, `xtest` and `xdescribe`.
        let name = node.text().strip_prefix('x').unwrap_or(node.text());
        let call = Self { is_group: name == "describe", runs: runs && name == node.text() };
        matches!(name, "describe" | "it" | "test").then_some(call)
    }
}

/// The first title that holds `name` as a word of its own, or split into its words. The last word may have an ending:
/// "parses dates" does not name `parseDate`, but "can parse dates" does.
pub(super) fn title_naming<'t>(titles: &[&'t str], name: &str) -> Option<&'t str> {
    let words = |text: &str| {
        let words = text.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
        format!(" {} ", Vec::from_iter(words).join(" ").to_lowercase())
    };
    let forms = [words(name), words(&name.to_snake_case())].into_iter().filter(|form| !form.trim().is_empty());
    let forms =
        Vec::from_iter(forms.flat_map(|form| ["", "s", "es"].map(|ending| format!("{}{ending} ", form.trim_end()))));
    titles.iter().copied().find(|title| forms.iter().any(|form| words(title).contains(form)))
}
