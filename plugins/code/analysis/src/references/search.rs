//! Looks at every place that spells a target's name, and keeps those that mean the target.

use oxc_ast::AstKind;
use rustc_hash::FxHashSet;

use super::target::SearchTarget;
use crate::project::{DEFAULT, EXPORT_EQUALS, commonjs_export};
use crate::syntax::{Module, Node};
use crate::types::{Checker, Type};

/// The nodes that a search found, sorted by file and position. A possible hit has the right name, but its receiver's
/// type is unknown or it is an object's key.
#[derive(Default)]
pub(super) struct Hits<'a> {
    pub certain: Vec<Node<'a>>,
    pub possible: Vec<Node<'a>>,
}

pub(super) fn search<'a>(checker: &Checker<'a>, targets: &[SearchTarget<'a>]) -> Hits<'a> {
    let mut hits = Hits::default();
    for &target in targets {
        match target {
            SearchTarget::Entity(entity) => hits.certain.extend(EntitySearch::run(checker, entity)),
            SearchTarget::Constructor(class) => {
                hits.certain.extend(EntitySearch::run(checker, class).into_iter().filter(constructs))
            }
            SearchTarget::Member(member) => search_member(checker, member, &mut hits),
        }
    }
    let place = |node: &Node<'a>| (node.module.source.path.as_os_str(), node.span().start);
    for nodes in [&mut hits.certain, &mut hits.possible] {
        nodes.sort_by_key(place);
        nodes.dedup_by_key(|node| place(node));
    }
    hits.possible.retain(|node| hits.certain.binary_search_by_key(&place(node), place).is_err());
    hits
}

/// Whether a class's name is the callee of a `new`, or follows `extends`.
fn constructs(name: &Node) -> bool {
    let callee = name.with_qualifier();
    match callee.parent().kind() {
        AstKind::NewExpression(it) => it.callee.node_id() == callee.id,
        kind => kind.as_class().is_some(),
    }
}

/// Adds the uses of a member, and of the members that share an overridden or implemented one with it.
fn search_member<'a>(checker: &Checker<'a>, member: Node<'a>, hits: &mut Hits<'a>) {
    let (Some(name), Some(owner)) = (member.member_name(), member.owner()) else { return };
    let override_chain = checker.override_chain(member);
    let is_related = |other: Node<'a>| {
        override_chain.contains(&other) || checker.override_chain(other).iter().any(|it| override_chain.contains(it))
    };
    let key = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let spelling = key.and_then(|key| key.rsplit('.').next()).unwrap_or(name);
    let modules = if name.starts_with('#') { vec![owner.module] } else { checker.project.modules_with(spelling) };
    for node in modules.into_iter().flat_map(|module| module.occurrences(spelling)) {
        if let Some(receiver) = key.map_or_else(|| receiver(checker, node), |key| indexed_receiver(checker, node, key))
        {
            let found = checker.find_member(receiver, name);
            let is_match = found.declarations().any(is_related);
            if is_match && !receiver.is_partly_unknown() {
                hits.certain.push(node);
            } else if is_match || found.is_open {
                hits.possible.push(node);
            }
        } else if let Some(property) = node.parent().kind().as_object_property()
            && property.key.node_id() == node.id
            && !property.method
            && node.parent() != member
            && checker.find_member(checker.contextual_type(node.parent().parent()), name).declarations().any(is_related)
        {
            hits.possible.push(node);
        }
    }
}

/// The type of the value whose member `name` reads, in an access or in destructuring.
fn receiver<'a>(checker: &Checker<'a>, name: Node<'a>) -> Option<Type<'a>> {
    let parent = name.parent();
    let assigned = || match parent.parent().parent().kind() {
        AstKind::AssignmentExpression(it) => checker.type_of(name.at(it.right.node_id())),
        _ => Type::Unknown,
    };
    match parent.kind() {
        AstKind::BindingProperty(it) if it.key.node_id() == name.id && name.symbol().is_none() => {
            Some(checker.type_of(parent.parent()))
        }
        AstKind::AssignmentTargetPropertyIdentifier(it) if it.binding.node_id() == name.id => Some(assigned()),
        AstKind::AssignmentTargetPropertyProperty(it) if it.name.node_id() == name.id && !it.computed => {
            Some(assigned())
        }
        AstKind::TSLiteralType(_) => {
            let access = parent.parent().kind().as_ts_indexed_access_type()?;
            Some(checker.written_type(name.at(access.object_type.node_id())))
        }
        // A dotted name in a type goes through namespaces, unless it follows `typeof`.
        AstKind::TSQualifiedName(_) if !name.ancestors().any(|it| it.kind().as_ts_type_query().is_some()) => None,
        _ => parent.access().filter(|&(_, last)| last == name).map(|(object, _)| checker.type_of(object)),
    }
}

/// The type of `value` in `value[key]`, if `name` ends that key.
fn indexed_receiver<'a>(checker: &Checker<'a>, name: Node<'a>, key: &str) -> Option<Type<'a>> {
    let index = name.with_qualifier();
    let access = index.parent().kind().as_computed_member_expression()?;
    (access.expression.node_id() == index.id && index.text() == key)
        .then(|| checker.type_of(name.at(access.object.node_id())))
}

/// Follows an entity through each name that imports and exports give it.
struct EntitySearch<'c, 'a> {
    checker: &'c Checker<'a>,
    entity: Node<'a>,
    /// A name to look for, and the root of the file to look in.
    pending: Vec<(&'a str, Node<'a>)>,
    seen: FxHashSet<(&'a str, Node<'a>)>,
    found: Vec<Node<'a>>,
}

impl<'c, 'a> EntitySearch<'c, 'a> {
    fn run(checker: &'c Checker<'a>, entity: Node<'a>) -> Vec<Node<'a>> {
        let mut search = Self { checker, entity, pending: Vec::new(), seen: FxHashSet::default(), found: Vec::new() };
        let declarations = Vec::from_iter(entity.declaring_identifiers());
        match entity.spelling() {
            Some(name) if is_local(entity) => search.look_in(name, entity.module),
            Some(name) => {
                search.look_in(name, entity.module);
                search.look_everywhere(name);
            }
            None => search.follow_renaming(entity),
        }
        while let Some((name, root)) = search.pending.pop() {
            for node in root.module.occurrences(name) {
                if search.means_entity(node, name) {
                    search.follow_renaming(node);
                    let adds_to_it = node.parent().kind().as_ts_interface_declaration().is_some();
                    search.found.extend(Some(node).filter(|node| !adds_to_it && !declarations.contains(node)));
                }
            }
        }
        search.found
    }

    fn look_in(&mut self, name: &'a str, module: &'a Module<'a>) {
        if self.seen.insert((name, module.root())) {
            self.pending.push((name, module.root()));
        }
    }

    fn look_everywhere(&mut self, name: &'a str) {
        for module in self.checker.project.modules_with(name) {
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
        for importer in self.checker.project.importers(exporter) {
            self.look_in(DEFAULT, importer);
            for binding in importer.root().descendants().filter(|&node| is_import(node)) {
                if let (Some(name), true) =
                    (binding.spelling(), self.checker.project.entity(binding) == Some(self.entity))
                {
                    self.look_in(name, importer);
                }
            }
        }
    }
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
