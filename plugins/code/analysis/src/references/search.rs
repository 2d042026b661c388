//! Looks at every place that spells a target's name, and keeps those that mean the target.

use std::collections::BTreeSet;
use std::path::Path;
use std::ptr;

use oxc_ast::AstKind;
use rustc_hash::FxHashMap;

use super::entities::EntitySearch;
use super::target::SearchTarget;
use crate::components::Origin;
use crate::project::SkipReason;
use crate::syntax::Node;
use crate::types::{Checker, Type};

/// The nodes that a search found, sorted by file and position. A possible hit has the right name, but what it stands
/// for could not be decided.
#[derive(Default)]
pub(super) struct Hits<'a> {
    pub certain: Vec<Node<'a>>,
    pub possible: Vec<Node<'a>>,
    /// The files that name the target and were not searched, or not to the end.
    pub passed_over: BTreeSet<(SkipReason, &'a Path)>,
}

impl<'a> Hits<'a> {
    pub fn retain(&mut self, keep: impl Fn(&Node<'a>) -> bool) {
        self.certain.retain(&keep);
        self.possible.retain(&keep);
    }
}

pub(super) fn search<'a>(checker: &Checker<'a>, targets: &[SearchTarget<'a>]) -> Hits<'a> {
    let mut hits = Hits::default();
    for &target in targets {
        let mut found = match target {
            SearchTarget::Entity(entity) | SearchTarget::Constructor(entity) => EntitySearch::run(checker, entity),
            SearchTarget::Member(member) => search_member(checker, member),
        };
        found.retain(|node| !matches!(target, SearchTarget::Constructor(_)) || constructs(node));
        hits.certain.extend(found.certain);
        hits.possible.extend(found.possible);
        hits.passed_over.extend(found.passed_over);
    }
    // Paths are slow to compare, so each file is ranked once, and the hits are sorted by that.
    let files = hits.certain.iter().chain(&hits.possible).map(|node| (ptr::from_ref(node.module), node.module));
    let mut files = Vec::from_iter(FxHashMap::from_iter(files).into_values());
    files.sort_unstable_by_key(|module| module.source.path.as_os_str());
    let ranks = FxHashMap::from_iter(files.iter().map(|&module| ptr::from_ref(module)).zip(0_usize..));

    // The named file and the declaring file are searched even if they are tests.
    let paths = files.iter().map(|module| module.source.path.as_path());
    let in_tests = Vec::from_iter(paths.filter(|path| checker.project.is_unwanted_test(path)));
    hits.retain(|node| node.origin() != Origin::Added && !in_tests.contains(&node.module.source.path.as_path()));
    hits.passed_over.extend(in_tests.into_iter().map(|path| (SkipReason::Test, path)));
    hits.possible.extend(hits.certain.extract_if(.., |node| node.origin() == Origin::Guess));

    let place =
        |node: &Node<'a>| (ranks[&ptr::from_ref(node.module)], node.module.source.file_offset(node.span().start));
    for nodes in [&mut hits.certain, &mut hits.possible] {
        nodes.sort_by_cached_key(place);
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

/// Finds the uses of a member, and of the members that share an overridden or implemented one with it.
fn search_member<'a>(checker: &Checker<'a>, member: Node<'a>) -> Hits<'a> {
    let mut hits = Hits::default();
    let (Some(name), Some(owner)) = (member.member_name(), member.owner()) else { return hits };
    let override_chain = checker.override_chain(member);
    let external_supertypes = Vec::from_iter(override_chain.iter().flat_map(|&it| checker.external_supertypes(it)));
    let may_override_external = !external_supertypes.is_empty();
    // The external supertypes that some use shows to have the member, and the uses of other classes' members.
    let (mut overridden_globals, mut other_uses) = (Vec::new(), Vec::new());
    let is_related = |other: Node<'a>| {
        override_chain.contains(&other) || checker.override_chain(other).iter().any(|it| override_chain.contains(it))
    };
    let key = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let spelling = key.and_then(|key| key.rsplit('.').next()).unwrap_or(name);
    let mut scope = checker.project.scope_around(&Vec::from_iter(override_chain.iter().map(|it| it.module)), true);
    let modules =
        if name.starts_with('#') { vec![owner.module] } else { checker.project.modules_with(spelling, &mut scope) };
    for node in modules.into_iter().flat_map(|module| module.occurrences(spelling)) {
        if let Some(receiver) = key.map_or_else(|| receiver(checker, node), |key| indexed_receiver(checker, node, key))
        {
            let found = checker.find_member(receiver, name);
            let mut is_match = found.declarations().any(is_related);
            let mut may_be_global = may_override_external && matches!(receiver, Type::External(_));
            if may_override_external && !member.is_static() {
                let mut globals = checker.globals_with_member(receiver, name);
                globals.retain(|global| external_supertypes.contains(global) && !is_static_access(node, global));
                may_be_global |= !globals.is_empty();
                // In a union with a type that declares the member, the compiler may have narrowed the global away.
                if found.members.is_empty() {
                    is_match |= !globals.is_empty();
                    overridden_globals.extend(globals);
                }
                if !is_match {
                    other_uses.extend(found.declarations().map(|other| (node, receiver, other)));
                }
            }
            // A Vue template reads through a `ref`, so the member may be on the value inside.
            let may_be_unwrapped =
                found.members.is_empty() && node.origin() == Origin::Template && !receiver.is_external();
            if is_match && !receiver.is_partly_unknown() {
                hits.certain.push(node);
            } else if is_match || found.is_open || may_be_unwrapped || may_be_global {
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
    // Two classes with the same external supertype share a member only if that type has it too.
    for (node, receiver, other) in other_uses {
        if !other.is_static() && checker.external_supertypes(other).iter().any(|it| overridden_globals.contains(it)) {
            let list = if receiver.is_partly_unknown() { &mut hits.possible } else { &mut hits.certain };
            list.push(node);
        }
    }
    Hits { passed_over: scope.passed_over, ..hits }
}

/// Whether `name` is read from the global class itself, as in `URL.parse`. Its type is the same as an instance's here.
fn is_static_access(name: Node, global: &str) -> bool {
    name.parent().access().is_some_and(|(object, _)| object.access().map_or(object, |(_, last)| last).text() == global)
}

/// The type of the value whose member `name` reads, in an access or in destructuring.
pub(super) fn receiver<'a>(checker: &Checker<'a>, name: Node<'a>) -> Option<Type<'a>> {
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
