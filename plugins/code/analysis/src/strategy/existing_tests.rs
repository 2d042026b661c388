//! The tests that a file already has.

use std::path::{Path, PathBuf};

use heck::ToSnakeCase;
use oxc_ast::AstKind;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::files::FileTree;
use crate::syntax::{Module, Node};

#[derive(Clone, Copy, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Framework {
    Vitest,
    Jest,
}

/// Vitest if the nearest `package.json` depends on it, and otherwise Jest.
pub(super) fn framework(tree: &FileTree, target: &Path) -> Framework {
    let text = tree.nearest(target, "package.json").and_then(|path| tree.text(&path).ok());
    let manifest: Value = text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let has_vitest = ["dependencies", "devDependencies"].iter().any(|list| !manifest[list]["vitest"].is_null());
    if has_vitest { Framework::Vitest } else { Framework::Jest }
}

/// The path to suggest for a target that has no test file.
pub(super) fn expected(target: &Path) -> PathBuf {
    target.with_file_name("__tests__").join(test_name(target, "test"))
}

/// Finds the target's test file: beside it, in its `__tests__`, or under a top-level folder of tests.
pub(super) fn find(tree: &FileTree, target: &Path) -> Option<PathBuf> {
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
            let named = tree
                .walk()
                .files
                .iter()
                .rev()
                .filter(|path| path.starts_with(&tests) && names.iter().any(|name| path.ends_with(name)));
            // Of `tests/a/index.test.ts` and `tests/b/index.test.ts`, take the one that mirrors the target's folder.
            named
                .max_by_key(|path| {
                    path.iter().rev().zip(target.iter().rev()).skip(1).take_while(|(a, b)| a == b).count()
                })
                .cloned()
        })
    })
}

fn test_name(target: &Path, infix: &str) -> String {
    let (stem, extension) = (target.file_stem().unwrap_or_default(), target.extension().unwrap_or_default());
    format!("{}.{infix}.{}", stem.display(), extension.display())
}

/// The title of each `describe`, `it` and `test`, with any modifiers, such as `it.skip` or `test.each(rows)`.
pub(super) fn titles<'a>(module: &'a Module<'a>) -> Vec<&'a str> {
    let title = |node: Node<'a>| {
        let title =
            node.at(node.kind().as_call_expression().filter(|_| declares_test(node))?.arguments.first()?.node_id());
        match title.kind() {
            AstKind::StringLiteral(text) => Some(text.value.as_str()),
            AstKind::TemplateLiteral(_) => Some(title.text().trim_matches('`')),
            // As in `describe(parse.name, ...)`.
            _ => title.text().strip_suffix(".name"),
        }
    };
    module.root().descendants().filter_map(title).collect()
}

/// Whether a call is to `describe`, `it` or `test`, past any modifiers.
fn declares_test(mut node: Node) -> bool {
    loop {
        node = match (node.kind(), node.access()) {
            (AstKind::CallExpression(call), _) => node.at(call.callee.node_id()),
            (AstKind::TaggedTemplateExpression(table), _) => node.at(table.tag.node_id()),
            // `it.todo` declares a test that is not written yet, so it does not count.
            (_, Some((object, modifier))) if modifier.text() != "todo" => object,
            _ => return matches!(node.text(), "describe" | "it" | "test"),
        };
    }
}

/// The first title that holds `name`, whole or split into words.
pub(super) fn title_naming<'t>(titles: &[&'t str], name: &str) -> Option<&'t str> {
    let forms = [name.to_lowercase(), name.to_snake_case().replace('_', " ")];
    titles
        .iter()
        .copied()
        .find(|title| forms.iter().any(|form| !form.is_empty() && title.to_lowercase().contains(form)))
}
