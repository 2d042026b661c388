//! Follows uses from the entry points. What is reached is an entity, or a file's root once the file is loaded.

use std::collections::BTreeSet;
use std::path::Path;

use oxc_ast::AstKind;
use rustc_hash::FxHashSet;

use super::uses::{declared_entities, loading_code};
use crate::components::{Framework, Origin, vue_names};
use crate::files::{join_lexically, matches_glob};
use crate::index::{FileSummary, WordKey};
use crate::project::{DEFAULT, EXPORT_EQUALS, Project, file_stem, may_name_file};
use crate::resolve::{ImportSyntax, is_built_in, is_relative};
use crate::syntax::{Module, Node};

pub(super) struct Reachability<'p, 'a> {
    project: &'p Project<'a>,
    modules: &'p [&'a Module<'a>],
    pub reached: FxHashSet<Node<'a>>,
    /// The entities that another file uses, or that an entry point exports.
    pub imported: FxHashSet<Node<'a>>,
    /// The files with an import that may be the project's own, and does not resolve.
    pub unresolved_in: BTreeSet<&'a Path>,
    /// The files that count as used with all their exports.
    used_whole: FxHashSet<Node<'a>>,
    pending: Vec<Node<'a>>,
    /// The specifiers that did not resolve, or are in a file that was not parsed.
    unresolved_specifiers: FxHashSet<&'a str>,
    /// The names that were taken from a specifier that did not resolve.
    unresolved_names: FxHashSet<&'a str>,
    auto_imported: FxHashSet<&'a str>,
}

impl<'p, 'a> Reachability<'p, 'a> {
    pub fn new(project: &'p Project<'a>, modules: &'p [&'a Module<'a>]) -> Self {
        let (reached, imported, unresolved_in, used_whole, pending) = Default::default();
        let (unresolved_specifiers, unresolved_names, auto_imported) = Default::default();
        Self {
            project,
            modules,
            reached,
            imported,
            unresolved_in,
            used_whole,
            pending,
            unresolved_specifiers,
            unresolved_names,
            auto_imported,
        }
    }

    pub fn start_from(&mut self, entry_points: impl Iterator<Item = &'a Module<'a>>) {
        entry_points.for_each(|module| self.use_whole(module.root()));
        self.follow_pending();
    }

    /// Adds what may be in use though no use was seen, and all that it reaches. `unparsed` are the files that were
    /// skipped, of which only the words and the imports are known.
    pub fn add_undecided(&mut self, unparsed: &[FileSummary<'a>]) {
        // An importer gives a default export a name of its own, so only the specifier shows that use.
        self.unresolved_specifiers.extend(unparsed.iter().flat_map(|summary| summary.specifiers()));
        let broken = Vec::from_iter(self.modules.iter().filter(|module| !module.diagnostics.is_empty()));
        let is_unseen = |name: &str| {
            let key = WordKey::new(name);
            unparsed.iter().any(|summary| summary.may_hold(&key)) || broken.iter().any(|it| it.has_lost(name))
        };
        let mut before = 0;
        while std::mem::replace(&mut before, self.reached.len() + 1) <= self.reached.len() {
            for &module in self.modules {
                let (root, path) = (module.root(), &module.source.path);
                if self.unresolved_specifiers.iter().any(|specifier| may_name_file(specifier, path)) {
                    self.reach(root);
                    self.project.export(root, DEFAULT).into_iter().for_each(|entity| self.import(entity));
                }
                for name in self.project.own_export_names(root).into_iter().filter(|&name| name != DEFAULT) {
                    if self.unresolved_names.contains(name) || is_unseen(name) {
                        self.project.export(root, name).into_iter().for_each(|entity| self.import(entity));
                    }
                }
                if !module.diagnostics.is_empty() {
                    let lost = declared_entities(self.project, module)
                        .into_iter()
                        .filter(|(it, _)| module.has_lost(it.text()));
                    lost.for_each(|(entity, _)| self.reach(entity));
                }
            }
            self.follow_pending();
        }
    }

    fn follow_pending(&mut self) {
        while let Some(node) = self.pending.pop() {
            if node == node.module.root() {
                loading_code(node.module).for_each(|code| self.follow_code(code));
                self.follow_comments(node.module);
            } else {
                self.reach(node.module.root());
                self.project.declarations(node).into_iter().for_each(|it| self.follow_code(whole_declaration(it)));
            }
        }
    }

    fn reach(&mut self, node: Node<'a>) {
        let is_own = !self.project.is_library(node) && !self.project.tree.is_dependency(&node.module.source.path);
        if is_own && self.reached.insert(node) {
            self.pending.push(node);
        }
    }

    /// Reaches something that another file uses. A module that is used as a value may have any export read.
    fn import(&mut self, entity: Node<'a>) {
        if entity == entity.module.root() {
            return self.use_whole(entity);
        }
        let top = top_level_of(self.project, entity);
        self.imported.insert(top);
        self.reach(top);
    }

    fn use_whole(&mut self, root: Node<'a>) {
        if self.project.tree.is_dependency(&root.module.source.path) || !self.used_whole.insert(root) {
            return;
        }
        self.reach(root);
        for name in self.project.export_names(root) {
            self.project.export(root, name).into_iter().for_each(|entity| self.import(entity));
        }
        // A script's declarations are global, so a page can use them.
        if root.module.is_script()
            && self.project.own_export_names(root).is_empty()
            && root.module.dynamic_imports().next().is_none()
        {
            declared_entities(self.project, root.module).into_iter().for_each(|(entity, _)| self.reach(entity));
        }
    }

    /// Reaches everything that `code` names.
    fn follow_code(&mut self, code: Node<'a>) {
        for node in [code].into_iter().chain(code.descendants()) {
            match node.kind() {
                AstKind::ImportDeclaration(it) => _ = self.load(node, it.source.value.as_str()),
                AstKind::ExportFromDeclaration(it) => _ = self.load(node, it.source.value.as_str()),
                AstKind::ExportAllDeclaration(it) => _ = self.load(node, it.source.value.as_str()),
                AstKind::TSExternalModuleReference(it) => _ = self.load(node, it.expression.value.as_str()),
                AstKind::TSImportType(_) => self.follow_name(node),
                AstKind::IdentifierReference(_) => self.follow_name(node),
                AstKind::ImportExpression(it) => self.follow_loading(node, node.at(it.source.node_id())),
                AstKind::CallExpression(it)
                    if let Some(argument) = it.arguments.first().map(|it| node.at(it.node_id())) =>
                {
                    match node.at(it.callee.node_id()).text() {
                        "require" => self.follow_loading(node, argument),
                        "import.meta.glob" | "import.meta.globEager" | "Astro.glob" => self.follow_globs(argument),
                        "require.context" => {
                            self.use_matching(node, &format!("{}/**", argument.spelling().unwrap_or(".")))
                        }
                        _ => {}
                    }
                }
                AstKind::StringLiteral(it) => self.follow_path(node, it.value.as_str()),
                _ => {}
            }
        }
    }

    /// Reaches a module's root, or notes that the import does not resolve.
    fn load(&mut self, importer: Node<'a>, specifier: &'a str) -> Option<Node<'a>> {
        let path = &importer.module.source.path;
        let resolved = self.project.resolver().resolve(path, specifier, ImportSyntax::Dynamic);
        if resolved.as_ref().is_some_and(|it| self.project.tree.is_dependency(it)) {
            return None;
        }
        let module = self.project.imported_module(importer, specifier);
        match module {
            Some(module) => self.reach(module.module.root()),
            None if resolved.is_none() && self.may_be_own(importer, specifier) => {
                self.unresolved_in.insert(path);
                self.unresolved_specifiers.insert(specifier);
            }
            None => {}
        }
        module
    }

    /// Whether an import that does not resolve may be of the project's own code, and not of a declared dependency.
    fn may_be_own(&self, importer: Node<'a>, specifier: &str) -> bool {
        let name = crate::resolve::package_name(specifier);
        let mut packages = self.project.resolver().packages().0.iter();
        !is_built_in(specifier)
            && !packages.any(|it| importer.module.source.path.starts_with(&it.folder) && it.depends_on(name))
    }

    /// Reaches what an identifier or an `import("...")` type stands for. Of `namespace.member`, it is only the member.
    fn follow_name(&mut self, mut name: Node<'a>) {
        let project = self.project;
        if project.may_be_auto_imported(name) {
            self.follow_auto_import(name.text());
        }
        let Some(mut entity) = project.entity(name).or_else(|| name.declaring_identifiers().next()) else { return };
        if project.unresolved_specifier(name).is_some_and(|specifier| self.may_be_own(name, specifier)) {
            let imported = entity.parent().kind().as_import_specifier().map(|it| it.imported.name().as_str());
            let member = name.parent().access().and_then(|(_, member)| member.spelling());
            self.unresolved_names.extend(imported.or(entity.parent().member_name()).into_iter().chain(member));
        }
        while entity == entity.module.root()
            && name.parent().access().is_some_and(|(object, _)| object == name)
            && let Some(member) = project.entity(name.parent())
        {
            (name, entity) = (name.parent(), member);
        }
        let top = top_level_of(project, entity);
        if top.module.root() != name.module.root() {
            self.import(top);
        } else if top != top.module.root() && is_top_level(top) {
            self.reach(top);
        }
        // A local value can share its name with an imported type, and the other way round.
        let same_name = name.declaring_identifiers().next().filter(|&it| it != entity && is_top_level(it));
        same_name.into_iter().for_each(|binding| self.reach(binding));
    }

    fn follow_auto_import(&mut self, name: &'a str) {
        if !self.auto_imported.insert(name) {
            return;
        }
        for &module in self.modules {
            let stem = file_stem(module.source.path.to_str().unwrap_or_default());
            // Nuxt puts the names of a component's folders in front of its own.
            let is_component = module.source.framework() == Some(Framework::Vue);
            if vue_names(stem).iter().any(|it| name == it || is_component && name.ends_with(it.as_str())) {
                self.import(self.project.export(module.root(), DEFAULT).unwrap_or(module.root()));
            }
            if self.project.own_export_names(module.root()).contains(&name) {
                self.project.export(module.root(), name).into_iter().for_each(|entity| self.import(entity));
            }
        }
    }

    /// Follows an `import()` or a `require()`.
    fn follow_loading(&mut self, call: Node<'a>, argument: Node<'a>) {
        let specifier = match argument.kind() {
            AstKind::StringLiteral(it) => it.value.as_str(),
            AstKind::TemplateLiteral(it) if it.expressions.is_empty() => it.quasis[0].value.raw.as_str(),
            // A computed path may be any file under its fixed start.
            _ => {
                let written = argument.text().trim_start_matches(['`', '"', '\'']);
                let start = written.split(['`', '"', '\'', '$']).next().filter(|it| it.starts_with('.'));
                return start.into_iter().for_each(|start| {
                    self.use_matching(call, &format!("{start}*"));
                    self.use_matching(call, &format!("{start}*/**"));
                });
            }
        };
        let Some(module) = self.load(call, specifier) else { return };
        let value = if call.parent().kind().as_await_expression().is_some() { call.parent() } else { call };
        let (holder, is_module) =
            (value.parent_past_casts(), value != call || call.kind().as_call_expression().is_some());
        let names = match (holder.kind(), holder.access()) {
            // The variable of a `require` is followed where it is used, as an import is.
            (AstKind::VariableDeclarator(_), _) if call.kind().as_call_expression().is_some() => Some(Vec::new()),
            (AstKind::ExpressionStatement(_), _) if call.origin() == Origin::Script => Some(Vec::new()),
            (AstKind::VariableDeclarator(it), _) if is_module => {
                let pattern = holder.at(it.id.node_id()).kind().as_object_pattern().filter(|it| it.rest.is_none());
                pattern.and_then(|it| it.properties.iter().map(|it| holder.at(it.node_id()).member_name()).collect())
            }
            (_, Some((_, name))) if is_module => name.spelling().map(|name| vec![name]),
            _ => None,
        };
        let Some(names) =
            names.filter(|_| self.project.export(module, EXPORT_EQUALS).is_none() || holder.binding().is_some())
        else {
            return self.import(module);
        };
        for name in names {
            self.import(self.project.export(module, name).unwrap_or(module));
        }
    }

    fn follow_globs(&mut self, patterns: Node<'a>) {
        for pattern in [patterns].into_iter().chain(patterns.descendants()).filter_map(Node::spelling) {
            let (start, rest) = pattern.split_once('{').unwrap_or((pattern, "}"));
            let (alternatives, end) = rest.split_once('}').unwrap_or_default();
            alternatives.split(',').for_each(|it| self.use_matching(patterns, &format!("{start}{it}{end}")));
        }
    }

    /// Uses every file that a glob matches. One that is not relative may start anywhere, as a root or an alias does.
    fn use_matching(&mut self, near: Node<'a>, pattern: &str) {
        let folder = near.module.source.path.parent().unwrap_or(self.project.tree.root());
        let pattern = match pattern.split_once('/') {
            Some(("." | "..", _)) => join_lexically(folder, pattern),
            other => self.project.tree.root().join("**").join(other.map_or(pattern, |(_, rest)| rest)),
        };
        let pattern = self.project.tree.relative(&pattern).to_string_lossy();
        for module in self.modules {
            if matches_glob(&pattern, &self.project.tree.relative(&module.source.path).to_string_lossy()) {
                self.use_whole(module.root());
            }
        }
    }

    /// Uses a file that a string names, as in `new Worker(new URL("./worker.ts", import.meta.url))` or a tool's settings.
    fn follow_path(&mut self, string: Node<'a>, text: &str) {
        use AstKind::{ExportAllDeclaration, ExportFromDeclaration, ImportDeclaration, ImportExpression};
        let parent = string.parent();
        let is_import = matches!(
            parent.kind(),
            ImportDeclaration(_) | ExportFromDeclaration(_) | ExportAllDeclaration(_) | ImportExpression(_)
        ) || parent.kind().as_call_expression().is_some_and(|call| call.common_js_require().is_some())
            || parent.ancestors().take(2).chain([parent]).any(|it| {
                it.kind().as_ts_import_type().is_some() || it.kind().as_ts_import_equals_declaration().is_some()
            });
        let callee = parent.kind().as_call_expression().map(|it| parent.at(it.callee.node_id()).text());
        let is_mock = matches!(callee, Some("vi.mock" | "vi.doMock" | "jest.mock" | "jest.doMock"));
        let looks_like_file = text.starts_with('.') && is_relative(text) && text.len() > 3
            || crate::syntax::SourceFile::is_source(Path::new(text));
        let importer = &string.module.source.path;
        if let (true, Some(folder)) = (looks_like_file && !is_import && !is_mock, importer.parent())
            && let Some(path) =
                self.project.resolver().source_at(importer, &join_lexically(folder, text.trim_start_matches('/')))
            && let Some(module) = self.modules.iter().find(|module| module.source.path.as_os_str() == path.as_os_str())
        {
            self.use_whole(module.root());
        }
    }

    /// In JavaScript, types are imported and used in comments.
    fn follow_comments(&mut self, module: &'a Module<'a>) {
        let comments =
            module.semantic.comments().iter().filter(|it| it.is_jsdoc() && module.source.dialect.is_javascript());
        for comment in comments.map(|it| it.span.source_text(&module.source.text)) {
            let is_import =
                |text: &&str| text.ends_with("import(") || text.ends_with("from ") && comment.contains("@import");
            let parts = Vec::from_iter(comment.split(['"', '\'']));
            for pair in parts.windows(2).filter(|pair| is_import(&pair[0])) {
                self.load(module.root(), pair[1]).into_iter().for_each(|imported| self.import(imported));
            }
            let types = comment.split('{').skip(1).filter_map(|rest| rest.split('}').next());
            for name in types.flat_map(|text| text.split(|it: char| !it.is_alphanumeric() && it != '_' && it != '$')) {
                self.project.top_level(module, name).into_iter().for_each(|entity| self.import(entity));
            }
        }
    }
}

/// Whether an entity is declared outside every function and block, where other declarations can use it.
fn is_top_level(entity: Node) -> bool {
    let scoping = entity.module.semantic.scoping();
    entity.symbol().is_none_or(|symbol| scoping.symbol_scope_id(symbol) == scoping.root_scope_id())
}

/// The top-level namespace that holds an entity, or else the entity. A namespace is used or unused as a whole.
fn top_level_of<'a>(project: &Project<'a>, entity: Node<'a>) -> Node<'a> {
    let outermost = entity.ancestors().filter(|it| it.kind().as_ts_namespace_declaration().is_some()).last();
    let unnamed = || {
        entity
            .ancestors()
            .find(|it| it.parent().kind().as_export_default_declaration().is_some() && it.binding().is_none())
    };
    outermost.and_then(Node::binding).and_then(|binding| project.entity(binding)).or_else(unnamed).unwrap_or(entity)
}

/// For a name in a pattern, the variable that holds the pattern. Any other declaration is returned as it is.
fn whole_declaration(declaration: Node) -> Node {
    use AstKind::{ArrayPattern, AssignmentPattern, BindingProperty, BindingRestElement, ObjectPattern};
    let is_pattern = |it: &Node| {
        matches!(
            it.kind(),
            BindingProperty(_) | ObjectPattern(_) | ArrayPattern(_) | AssignmentPattern(_) | BindingRestElement(_)
        )
    };
    [declaration].into_iter().chain(declaration.ancestors()).find(|it| !is_pattern(it)).unwrap_or(declaration)
}
