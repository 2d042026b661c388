//! Finds the uses of a variable, a function, a class or a type, under every name that imports and exports give it.

use oxc_ast::AstKind;
use rustc_hash::FxHashSet;

use super::search::{Hits, receiver};
use crate::components::{Framework, vue_names};
use crate::project::{DEFAULT, EXPORT_EQUALS, SearchScope, SkipReason, commonjs_export, file_stem, may_name_file};
use crate::resolve::is_built_in;
use crate::syntax::{Module, Node};
use crate::types::Checker;

/// Follows an entity through each name that imports and exports give it.
pub(super) struct EntitySearch<'c, 'a> {
    checker: &'c Checker<'a>,
    entity: Node<'a>,
    /// A name to look for, and the root of the file to look in.
    pending: Vec<(&'a str, Node<'a>)>,
    seen: FxHashSet<(&'a str, Node<'a>)>,
    scope: SearchScope<'a>,
    hits: Hits<'a>,
}

impl<'c, 'a> EntitySearch<'c, 'a> {
    pub fn run(checker: &'c Checker<'a>, entity: Node<'a>) -> Hits<'a> {
        let scope = checker.project.scope_around(&[entity.module], false);
        let (pending, seen, hits) = Default::default();
        let mut search = Self { checker, entity, pending, seen, scope, hits };
        let declarations = Vec::from_iter(entity.declaring_identifiers());
        match entity.spelling() {
            Some(name) if is_local(entity) => search.look_in(name, entity.module),
            Some(name) => {
                search.look_in(name, entity.module);
                search.look_everywhere(name);
            }
            None if entity == entity.module.root() => search.follow_default(entity.module),
            None => search.follow_renaming(entity),
        }
        while let Some((name, root)) = search.pending.pop() {
            let store = (root.module.source.framework() == Some(Framework::Svelte)).then(|| format!("${name}"));
            let stores = store.into_iter().flat_map(|store| root.module.occurrences(&store));
            for node in root.module.occurrences(name).chain(stores) {
                if search.means_entity(node, name) {
                    search.follow_renaming(node);
                    let adds_to_it = node.parent().kind().as_ts_interface_declaration().is_some();
                    search.hits.certain.extend(Some(node).filter(|node| !adds_to_it && !declarations.contains(node)));
                } else if root != entity.module.root() {
                    search.add_if_undecided(node);
                }
            }
        }
        search.hits.passed_over.append(&mut search.scope.passed_over);
        search.hits
    }

    /// Adds a name that is not known to mean the entity, if it is not known to mean anything else either.
    fn add_if_undecided(&mut self, name: Node<'a>) {
        let project = &self.checker.project;
        let is_renamed = |binding: Node<'a>| {
            let import = binding.parent().kind().as_import_specifier();
            import.is_some_and(|it| Some(it.imported.name().as_str()) != name.spelling())
        };
        if project.unresolved_specifier(name).is_some() {
            match project.entity(name) {
                Some(binding) if is_renamed(binding) => {}
                Some(binding) => self.add_unresolved(name, binding),
                None => self.add_unresolved(name, name),
            }
        } else if receiver(self.checker, name).is_some_and(|ty| ty.known().is_none()) {
            let object = name.parent().access().map(|(object, _)| object);
            if object.is_some_and(|it| project.unresolved_specifier(it).is_some())
                || self.loads_unknown_module(name.module)
            {
                self.add_unresolved(name, name);
            }
        } else if project.may_be_auto_imported(name) {
            self.hits.possible.push(name);
        }
    }

    /// Adds `name`, and every use of the `binding` that an import which does not resolve gives it.
    fn add_unresolved(&mut self, name: Node<'a>, binding: Node<'a>) {
        self.scope.passed_over.insert((SkipReason::UnresolvedImport, &name.module.source.path));
        self.hits.possible.push(name);
        if name.kind().as_identifier_reference().is_none() && binding.symbol().is_some() {
            let same = binding.module.occurrences(binding.text()).filter(|it| it.symbol() == binding.symbol());
            self.hits.possible.extend(same);
        }
    }

    /// Whether a file has an `import()` or a `require()` that leads to no known file.
    fn loads_unknown_module(&self, module: &'a Module<'a>) -> bool {
        let project = &self.checker.project;
        module.dynamic_imports().any(|(call, specifier)| {
            let specifier = specifier.kind().as_string_literal().map(|it| it.value.as_str());
            specifier.is_none_or(|it| !is_built_in(it) && project.imported_module(call, it).is_none())
        })
    }

    fn look_in(&mut self, name: &'a str, module: &'a Module<'a>) {
        if self.seen.insert((name, module.root())) {
            self.pending.push((name, module.root()));
        }
    }

    fn look_everywhere(&mut self, name: &'a str) {
        for module in self.checker.project.modules_with(name, &mut self.scope) {
            self.look_in(name, module);
        }
    }

    fn means_entity(&self, node: Node<'a>, name: &'a str) -> bool {
        self.checker.project.entity(node.with_qualifier()) == Some(self.entity)
            || !is_local(self.entity)
                && receiver(self.checker, node)
                    .is_some_and(|ty| self.checker.find_member(ty, name).declarations().any(|it| it == self.entity))
    }

    /// If `node` gives the entity another name, looks for that one too.
    fn follow_renaming(&mut self, node: Node<'a>) {
        let parent = node.with_qualifier().parent_past_casts();
        let local = match parent.kind() {
            AstKind::ImportSpecifier(it) => Some(node.at(it.local.node_id())),
            AstKind::BindingProperty(it) => Some(node.at(it.value.node_id())),
            AstKind::TSImportEqualsDeclaration(_) | AstKind::VariableDeclarator(_) => parent.binding(),
            _ => None,
        };
        if let Some(name) =
            local.filter(|&it| self.checker.project.entity(it) == Some(self.entity)).and_then(Node::spelling)
        {
            self.look_in(name, node.module);
        }
        let exported = match parent.kind() {
            AstKind::ExportSpecifier(it) => Some(it.exported.name().as_str()),
            AstKind::ExportDefaultDeclaration(_) => Some(DEFAULT),
            AstKind::TSExportAssignment(_) => Some(EXPORT_EQUALS),
            AstKind::ObjectProperty(_) => commonjs_export(parent.parent().parent()).and(parent.member_name()),
            _ if parent.binding() == Some(node) => {
                parent.parent().kind().as_export_default_declaration().map(|_| DEFAULT)
            }
            _ => commonjs_export(parent).map(|(name, _)| name),
        };
        match exported {
            Some(DEFAULT | EXPORT_EQUALS) => self.follow_default(node.module),
            Some(name) if Some(name) != self.entity.spelling() => self.look_everywhere(name),
            _ => {}
        }
    }

    /// Looks for the entity in each file that imports `exporter`, under the name that the file gives the default
    /// export.
    fn follow_default(&mut self, exporter: &'a Module<'a>) {
        if !self.seen.insert((EXPORT_EQUALS, exporter.root())) {
            return;
        }
        self.look_in(DEFAULT, exporter);
        for importer in self.checker.project.importers(exporter, &mut self.scope) {
            self.look_in(DEFAULT, importer);
            for binding in importer.root().descendants().filter(|&node| is_import(node)) {
                if let (Some(name), true) =
                    (binding.spelling(), self.checker.project.entity(binding) == Some(self.entity))
                {
                    self.look_in(name, importer);
                } else if let Some(specifier) = self.checker.project.unresolved_specifier(binding)
                    && may_name_file(specifier, &exporter.source.path)
                {
                    self.add_unresolved(binding, binding);
                }
            }
            // `lazy(() => import("./Page"))` uses the default export without naming it.
            for (call, specifier) in importer.dynamic_imports().filter(|(call, _)| passes_module_on(*call)) {
                let module = specifier.spelling().and_then(|it| self.checker.project.imported_module(call, it));
                self.hits.possible.extend(Some(specifier).filter(|_| module == Some(exporter.root())));
            }
        }
        // A framework may register a component under its file's name, with no import.
        if exporter.source.framework() == Some(Framework::Vue) {
            let stem = file_stem(exporter.source.path.to_str().unwrap_or_default());
            for name in vue_names(stem) {
                self.look_everywhere(self.checker.project.allocator().alloc_str(&name));
            }
        }
    }
}

/// Whether the module that an `import()` gives is handed to other code, and not read on the spot.
fn passes_module_on(call: Node) -> bool {
    let is_read = |node: Node| {
        node.access().is_some() || matches!(node.kind(), AstKind::AwaitExpression(_) | AstKind::VariableDeclarator(_))
    };
    call.kind().as_import_expression().is_some() && !is_read(call.parent_past_casts())
}

fn is_import(node: Node) -> bool {
    node.kind().as_binding_identifier().is_some()
        && match node.parent().kind() {
            AstKind::ImportDefaultSpecifier(_)
            | AstKind::ImportNamespaceSpecifier(_)
            | AstKind::TSImportEqualsDeclaration(_) => true,
            _ => node.parent().initializer().is_some_and(|value| value.is_require_call()),
        }
}

/// Whether no other file can name an entity, because it is declared inside a function.
fn is_local(entity: Node) -> bool {
    entity.parent().enclosing_function().is_some()
}
