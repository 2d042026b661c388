//! What a name stands for, past every import and re-export.
//!
//! An *entity* is such a thing, as one node: the first identifier that declares it, the root of a module, or the
//! expression of an export that has no name.

use oxc_ast::AstKind;
use oxc_ast::ast::Expression;

use super::{DEFAULT, EXPORT_EQUALS, Project};
use crate::components::Framework;
use crate::resolve::{ImportSyntax, is_built_in};
use crate::syntax::{Module, Node, SourceFile};

impl<'a> Project<'a> {
    /// The entity that an identifier or a dotted name stands for.
    pub fn entity(&self, node: Node<'a>) -> Option<Node<'a>> {
        self.entities.get(&self.guard, node, || self.find_entity(node))
    }

    /// Where an entity is declared. Overloads and merged declarations have several places.
    pub fn declarations(&self, entity: Node<'a>) -> Vec<Node<'a>> {
        match entity.kind() {
            AstKind::BindingIdentifier(_) => entity.declaring_identifiers().map(Node::parent).collect(),
            _ => vec![entity],
        }
    }

    /// The entity that `name` stands for at the top of a file, or that the file exports as `name`.
    pub fn top_level(&self, module: &'a Module<'a>, name: &'a str) -> Option<Node<'a>> {
        match module.occurrences(name).find(|node| is_top_level_binding(*node)) {
            Some(binding) => self.entity(binding),
            None => self.export(module.root(), name),
        }
    }

    pub fn global(&self, name: &'a str) -> Option<Node<'a>> {
        self.globals.get(&self.guard, name, || {
            let in_library = self.library().and_then(|library| self.export(library.root(), name));
            in_library.or_else(|| self.ambient_modules_with(name).into_iter().find_map(|it| self.global_in(it, name)))
        })
    }

    /// The members of this name that `declare global` adds to an interface, such as `Window` or `Node`.
    pub fn added_to_globals(&self, name: &str) -> Vec<Node<'a>> {
        let is_added = |member: &Node| {
            let interface = member.owner().filter(|owner| owner.kind().as_ts_interface_declaration().is_some());
            member.member_name() == Some(name)
                && interface.is_some_and(|it| it.parent().parent().kind().as_ts_global_declaration().is_some())
        };
        let occurrences = self.ambient_modules_with(name).into_iter().flat_map(|module| module.occurrences(name));
        occurrences.map(Node::parent).filter(is_added).collect()
    }

    /// The interfaces in `declare module` blocks that add to another file's class or interface.
    pub fn augmentations(&self, owner: Node<'a>) -> Vec<Node<'a>> {
        let Some(name) = owner.spelling().filter(|_| self.is_augmented(owner)) else { return Vec::new() };
        let adding =
            self.augmenting_interfaces(name).into_iter().filter(|&binding| self.entity(binding) == Some(owner));
        adding.map(Node::parent).collect()
    }

    fn is_augmented(&self, owner: Node<'a>) -> bool {
        self.augmented
            .get(&self.guard, owner, || owner.spelling().is_some_and(|it| !self.augmenting_interfaces(it).is_empty()))
    }

    fn augmenting_interfaces(&self, name: &str) -> Vec<Node<'a>> {
        let occurrences = self.ambient_modules_with(name).into_iter().flat_map(|module| module.occurrences(name));
        occurrences
            .filter(|&it| it.parent().binding() == Some(it) && augmented_specifier(it.parent()).is_some())
            .collect()
    }

    fn global_in(&self, module: &'a Module<'a>, name: &'a str) -> Option<Node<'a>> {
        let root = module.root();
        let mut blocks = root.declarations().filter(|node| node.kind().as_ts_global_declaration().is_some());
        let in_script = || module.is_script().then(|| self.top_level(module, name)).flatten();
        blocks.find_map(|block| self.export(block, name)).or_else(in_script)
    }

    /// The module that `specifier` names, when imported from the file of `importer`.
    pub fn imported_module(&self, importer: Node<'a>, specifier: &'a str) -> Option<Node<'a>> {
        let ambient = || {
            let is_named = |node: &Node| {
                node.kind().as_ts_external_module_declaration().is_some_and(|it| it.id.value == specifier)
            };
            // In a file that is a module itself, `declare module` only adds to another module.
            let scripts =
                self.ambient_modules_with(specifier).into_iter().filter(|it| it.is_script()).map(Module::root);
            scripts.flat_map(Node::declarations).find(is_named)
        };
        if !specifier.starts_with('.')
            && let Some(block) = self.ambient_modules.get(&self.guard, specifier, ambient)
        {
            return Some(block);
        }
        let syntax = match importer.kind() {
            AstKind::ImportExpression(_) => ImportSyntax::Dynamic,
            AstKind::CallExpression(_) | AstKind::TSExternalModuleReference(_) => ImportSyntax::Require,
            _ => ImportSyntax::Statement,
        };
        let path = self.resolver().resolve(&importer.module.source.path, specifier, syntax)?;
        Some(self.module(&path).ok()?.root())
    }

    /// The specifier of the import, `require` or re-export behind a name, if that name's declaration cannot be found.
    pub fn unresolved_specifier(&self, name: Node<'a>) -> Option<&'a str> {
        let entity = self.entity(name).unwrap_or(name);
        let holder = match entity.parent().kind() {
            AstKind::BindingProperty(_) => entity.parent().parent().parent(),
            _ => entity.parent(),
        };
        let specifier = match (holder.kind(), holder.parent().kind()) {
            (_, AstKind::ImportDeclaration(it)) => &it.source,
            (_, AstKind::ExportFromDeclaration(it)) => &it.source,
            (AstKind::TSImportType(it), _) => &it.source,
            (AstKind::TSImportEqualsDeclaration(it), _) => {
                &holder.at(it.module_reference.node_id()).kind().as_ts_external_module_reference()?.expression
            }
            _ => {
                let value = holder.unwrapped(holder.initializer()?);
                let call = value.access().map_or(value, |(object, _)| object);
                call.kind().as_call_expression()?.common_js_require().filter(|_| self.entity(call).is_none())?
            }
        };
        // An installed package or a style sheet may lack the name too, but cannot have one of the project's.
        let (specifier, importer) = (specifier.value.as_str(), &entity.module.source.path);
        let resolved = self.resolver().resolve(importer, specifier, ImportSyntax::Statement);
        let is_foreign = resolved.is_some_and(|path| self.tree.is_dependency(&path) || !SourceFile::is_source(&path));
        (!is_foreign && !is_built_in(specifier)).then_some(specifier)
    }

    /// In Svelte, `$count` reads the store `count`.
    fn svelte_store(&self, reference: Node<'a>) -> Option<Node<'a>> {
        let name = reference.spelling()?.strip_prefix('$')?;
        (reference.module.source.framework() == Some(Framework::Svelte))
            .then(|| self.top_level(reference.module, name))?
    }

    /// The entity that `require(specifier)` returns.
    fn required(&self, importer: Node<'a>, specifier: &'a str) -> Option<Node<'a>> {
        let module = self.imported_module(importer, specifier)?;
        Some(self.export(module, EXPORT_EQUALS).unwrap_or(module))
    }

    fn find_entity(&self, node: Node<'a>) -> Option<Node<'a>> {
        if let Some((object, name)) = node.access() {
            return self.export(self.entity(object)?, name.spelling()?);
        }
        match node.kind() {
            AstKind::BindingIdentifier(_) | AstKind::IdentifierReference(_) => {
                match node.declaring_identifiers().next() {
                    // A name imported from a package that is not installed stands for itself.
                    Some(first) => match self.aliased(first).unwrap_or(first) {
                        entity if is_type_name(node) && self.is_value_only(entity) => self.global(node.spelling()?),
                        entity => Some(entity),
                    },
                    None => {
                        let nearby = self.in_merged_namespace(node).or_else(|| self.svelte_store(node));
                        nearby.or_else(|| self.global(node.spelling()?))
                    }
                }
            }
            AstKind::IdentifierName(_) | AstKind::StringLiteral(_) => self.named_in_other_module(node),
            AstKind::CallExpression(call) => self.required(node, call.common_js_require()?.value.as_str()),
            AstKind::TSExternalModuleReference(module) => self.required(node, module.expression.value.as_str()),
            AstKind::TSImportType(import) => match &import.qualifier {
                Some(name) => self.entity(node.at(name.node_id())),
                None => self.required(node, import.source.value.as_str()),
            },
            AstKind::ParenthesizedExpression(inner) => self.entity(node.at(inner.expression.node_id())),
            _ => None,
        }
    }

    /// Whether an entity declares no type. A global type of the same name then stays visible, as `Iterable` does beside
    /// a `namespace Iterable`.
    fn is_value_only(&self, entity: Node<'a>) -> bool {
        use AstKind::{Function, TSNamespaceDeclaration, VariableDeclarator};
        let is_value =
            |node: &Node| matches!(node.kind(), Function(_) | TSNamespaceDeclaration(_) | VariableDeclarator(_));
        self.declarations(entity).iter().all(is_value)
    }

    /// Looks a name up in the other blocks of the namespaces around it. A namespace or a module may be written in
    /// several blocks, and each block sees what the others export.
    fn in_merged_namespace(&self, reference: Node<'a>) -> Option<Node<'a>> {
        let whole = |block: Node<'a>| match block.kind() {
            AstKind::TSNamespaceDeclaration(_) => self.entity(block.binding()?),
            AstKind::TSExternalModuleDeclaration(it) => self.imported_module(block, it.id.value.as_str()),
            _ => None,
        };
        reference.ancestors().find_map(|block| self.export(whole(block)?, reference.spelling()?))
    }

    /// The entity that an `import` or a `require` binds to `binding`.
    fn aliased(&self, binding: Node<'a>) -> Option<Node<'a>> {
        let parent = binding.parent();
        let required = |value: &Expression| value.is_require_call().then(|| self.entity(parent.unwrapped(value)))?;
        match parent.kind() {
            AstKind::ImportSpecifier(import) => {
                self.export(self.source_module(parent)?, import.imported.name().as_str())
            }
            AstKind::ImportDefaultSpecifier(_) => {
                let module = self.source_module(parent)?;
                Some(self.export(module, DEFAULT).unwrap_or(module))
            }
            AstKind::ImportNamespaceSpecifier(_) => {
                let module = self.source_module(parent)?;
                Some(self.export(module, EXPORT_EQUALS).unwrap_or(module))
            }
            AstKind::TSImportEqualsDeclaration(import) => self.entity(parent.at(import.module_reference.node_id())),
            AstKind::VariableDeclarator(variable) => match variable.init.as_ref()? {
                Expression::StaticMemberExpression(it) => self.export(required(&it.object)?, it.property.name.as_str()),
                value => required(value),
            },
            AstKind::TSInterfaceDeclaration(_) => {
                self.export(self.imported_module(parent, augmented_specifier(parent)?)?, binding.spelling()?)
            }
            AstKind::BindingProperty(_) => {
                self.export(required(parent.parent().parent().initializer()?)?, parent.member_name()?)
            }
            _ => None,
        }
    }

    /// What a name in an import, an export list or an `import("...")` type stands for.
    fn named_in_other_module(&self, name: Node<'a>) -> Option<Node<'a>> {
        let parent = name.parent();
        match parent.kind() {
            AstKind::ImportSpecifier(import) => self.entity(name.at(import.local.node_id())),
            AstKind::ExportSpecifier(export) => match self.source_module(parent) {
                Some(module) if export.local.name() == DEFAULT => Some(self.export(module, DEFAULT).unwrap_or(module)),
                Some(module) => self.export(module, export.local.name().as_str()),
                None => {
                    Some(name.at(export.local.node_id())).filter(|&local| local != name).and_then(|it| self.entity(it))
                }
            },
            AstKind::ExportAllDeclaration(export) if export.source.node_id() != name.id => self.source_module(name),
            AstKind::TSImportType(import) if import.source.node_id() != name.id => {
                self.export(self.source_module(name)?, name.spelling()?)
            }
            AstKind::TSImportTypeQualifiedName(it) if it.left.node_id() == name.id => {
                self.export(self.source_module(name)?, name.spelling()?)
            }
            _ => None,
        }
    }

    /// The module named by the import or export that `node` is part of.
    fn source_module(&self, node: Node<'a>) -> Option<Node<'a>> {
        let source = node.ancestors().find_map(|ancestor| match ancestor.kind() {
            AstKind::ImportDeclaration(it) => Some(&it.source),
            AstKind::ExportFromDeclaration(it) => Some(&it.source),
            AstKind::ExportAllDeclaration(it) => Some(&it.source),
            AstKind::TSImportType(it) => Some(&it.source),
            _ => None,
        });
        self.imported_module(node, source?.value.as_str())
    }
}

/// The module that an interface adds to, if it stands in a `declare module` block of a file that is a module itself.
fn augmented_specifier<'a>(interface: Node<'a>) -> Option<&'a str> {
    interface.kind().as_ts_interface_declaration()?;
    let block = interface.export_statement().unwrap_or(interface).parent().parent();
    let specifier = block.kind().as_ts_external_module_declaration()?.id.value.as_str();
    (!interface.module.is_script()).then_some(specifier)
}

fn is_type_name(node: Node) -> bool {
    use AstKind::{TSClassImplements, TSInterfaceHeritage, TSTypeReference};
    matches!(node.parent().kind(), TSTypeReference(_) | TSClassImplements(_) | TSInterfaceHeritage(_))
}

fn is_top_level_binding(node: Node) -> bool {
    let scoping = node.module.semantic.scoping();
    node.kind().as_binding_identifier().is_some()
        && node.symbol().is_some_and(|symbol| scoping.symbol_scope_id(symbol) == scoping.root_scope_id())
}
