//! Names that a framework imports by itself. Nuxt and its like let a file use a function or a component with no
//! `import`, so nothing in the source says which declaration is meant.

use oxc_ast::AstKind;

use super::Project;
use crate::components::Framework;
use crate::syntax::Node;

/// Packages that add imports to every file of a project.
const AUTO_IMPORTERS: [&str; 5] = ["nuxt", "nitropack", "nitro", "unplugin-auto-import", "wxt"];

impl<'a> Project<'a> {
    /// Whether `name` has no declaration of its own, in a file where it may then mean any export of that name.
    pub fn may_be_auto_imported(&self, name: Node<'a>) -> bool {
        if name.kind().as_identifier_reference().is_none() || name.symbol().is_some() {
            return false;
        }
        let source = name.module.source;
        match self.entity(name) {
            // Such a package writes `declare global { const name: typeof import("./file")["name"] }`.
            Some(global) => global.parent().annotation().is_some_and(|written| {
                written.descendants().any(|node| matches!(node.kind(), AstKind::TSImportType(_)))
            }),
            None if matches!(source.framework(), Some(Framework::Vue | Framework::Mdx)) => true,
            None => self.resolver().packages().0.iter().any(|package| {
                source.path.starts_with(&package.folder) && AUTO_IMPORTERS.iter().any(|name| package.depends_on(name))
            }),
        }
    }
}
