//! Finds a type's members, its own and those it inherits.

use oxc_ast::AstKind;

use super::{Checker, Type, TypeEnv};
use crate::syntax::{CALL, INDEX, ITERATOR, Node};

/// The methods that every DOM object which has them inherits from `EventTarget`, as a project's class may.
const EVENT_METHODS: [&str; 3] = ["addEventListener", "removeEventListener", "dispatchEvent"];
/// Properties of the DOM that hold another DOM object. Most others may hold the project's own values, as `detail` does.
const DOM_LINKS: [&str; 8] = [
    "signal",
    "parentNode",
    "parentElement",
    "firstChild",
    "lastChild",
    "nextSibling",
    "previousSibling",
    "ownerDocument",
];

/// The methods that every object inherits from `Object`, as far as `lib.d.ts` lists them.
const OBJECT_METHODS: [&str; 2] = ["toString", "valueOf"];
/// The built-in types, beside errors, that keep those methods as they are. Others, such as `Date`, declare their own.
const PLAIN_OBJECTS: [&str; 11] = [
    "ArrayBuffer",
    "ArrayBufferView",
    "DataView",
    "Map",
    "Promise",
    "RegExp",
    "Set",
    "SharedArrayBuffer",
    "WeakMap",
    "WeakRef",
    "WeakSet",
];

/// The members of one name that a type has.
pub(crate) struct MemberLookup<'a> {
    /// Each declaration, with the type arguments under which it was reached.
    pub members: Vec<(Node<'a>, TypeEnv<'a>)>,
    /// Whether the type may have the member from somewhere that is not known.
    pub is_open: bool,
}

impl Default for MemberLookup<'_> {
    fn default() -> Self {
        Self { members: Vec::new(), is_open: true }
    }
}

impl<'a> MemberLookup<'a> {
    fn closed(members: Vec<(Node<'a>, TypeEnv<'a>)>) -> Self {
        Self { members, is_open: false }
    }

    fn all(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self::closed(Vec::new()), |mut all, part| {
            all.members.extend(part.members);
            Self { is_open: all.is_open || part.is_open, ..all }
        })
    }

    /// The first candidate that has the member. With no candidates, the result is open.
    fn first(candidates: impl IntoIterator<Item = Self>) -> Self {
        let mut is_open = None;
        for found in candidates {
            if !found.members.is_empty() {
                return found;
            }
            is_open = Some(is_open.unwrap_or(false) || found.is_open);
        }
        Self { members: Vec::new(), is_open: is_open.unwrap_or(true) }
    }

    pub fn declarations(&self) -> impl Iterator<Item = Node<'a>> {
        self.members.iter().map(|&(declaration, _)| declaration)
    }
}

impl<'a> Checker<'a> {
    pub fn find_member(&self, ty: Type<'a>, name: &'a str) -> MemberLookup<'a> {
        self.find_on(ty, name, ty)
    }

    /// Looks a member up on `ty`. `receiver` is the type that `this` stands for in the member's type.
    fn find_on(&self, ty: Type<'a>, name: &'a str, receiver: Type<'a>) -> MemberLookup<'a> {
        self.project.guard.run(|| match ty {
            Type::Unknown | Type::Nothing => MemberLookup::default(),
            Type::Literal(_) | Type::String | Type::Number | Type::Boolean => MemberLookup::closed(Vec::new()),
            Type::External(_) if EVENT_METHODS.contains(&name) => {
                self.find_member(self.built_in("EventTarget", Type::Unknown), name)
            }
            Type::External(global) if OBJECT_METHODS.contains(&name) && is_plain_object(global) => {
                self.find_on_object(name)
            }
            Type::External(_) => {
                let added = self.project.added_to_globals(name).into_iter();
                MemberLookup::closed(added.map(|member| (member, TypeEnv::default())).collect())
            }
            Type::Parameter(parameter) => self.find_on(self.constraint(parameter), name, receiver),
            Type::Tuple(elements) => self.find_member(self.array(self.union(elements.iter().copied())), name),
            Type::Intersection(parts) => {
                MemberLookup::all(parts.iter().map(|&part| self.find_on(part, name, receiver)))
            }
            Type::Union(parts) => MemberLookup::all(parts.iter().map(|&part| self.find_member(part, name))),
            Type::Instance(owner, arguments) => self.find_on_instance(owner, arguments, name, receiver),
            Type::Value(entity) => self.find_static(entity, name),
            Type::Anonymous(node, env) => self.find_on_shape(node, env, name),
        })
    }

    fn find_on_instance(
        &self,
        owner: Node<'a>,
        arguments: &[Type<'a>],
        name: &'a str,
        receiver: Type<'a>,
    ) -> MemberLookup<'a> {
        let mut members = Vec::new();
        let additions = self.project.augmentations(owner);
        for declaration in self.project.declarations(owner).into_iter().chain(additions) {
            let mut own = Vec::from_iter(own_members(declaration, name).filter(|member| !member.is_static()));
            if own.is_empty() && declaration.module.source.dialect.is_javascript() {
                own.extend(assignments_to_this(declaration, name).take(1));
            }
            if !own.is_empty() {
                let env =
                    self.bind(self.bind_arguments(TypeEnv::default(), declaration, arguments), declaration, receiver);
                members.extend(own.into_iter().map(|member| (member, env)));
            }
        }
        if !members.is_empty() {
            return MemberLookup::closed(members);
        }
        let mut found =
            MemberLookup::first(self.bases(owner, arguments).into_iter().map(|it| self.find_on(it, name, receiver)));
        let is_built_in = self.project.is_library(owner);
        let is_inherited = found.members.is_empty() && OBJECT_METHODS.contains(&name);
        if is_inherited && (!is_built_in || is_plain_object(owner.text())) {
            return self.find_on_object(name);
        } else if is_built_in {
            // `lib.d.ts` lists only some members of a built-in type, but an unlisted one cannot be the project's.
            found.is_open = false;
        }
        found
    }

    fn find_on_object(&self, name: &'a str) -> MemberLookup<'a> {
        self.find_member(self.built_in("Object", Type::Unknown), name)
    }

    fn find_static(&self, entity: Node<'a>, name: &'a str) -> MemberLookup<'a> {
        let declarations = self.project.declarations(entity);
        let own = declarations.iter().flat_map(|&it| own_members(it, name)).filter(|member| member.is_static());
        let own =
            Vec::from_iter(own.chain(self.project.export(entity, name)).map(|member| (member, TypeEnv::default())));
        if !own.is_empty() || declarations.iter().any(|it| it.kind().as_ts_enum_declaration().is_some()) {
            return MemberLookup::closed(own);
        }
        let bases =
            declarations.iter().filter_map(|it| Some(it.at(it.kind().as_class()?.heritage_expression()?.node_id())));
        MemberLookup::first(bases.map(|base| self.find_member(self.type_of(base), name)))
    }

    fn find_on_shape(&self, node: Node<'a>, env: TypeEnv<'a>, name: &'a str) -> MemberLookup<'a> {
        if let Some(mapped) = node.kind().as_ts_mapped_type() {
            return self
                .mapped_source(node, mapped, env)
                .map_or(MemberLookup::closed(Vec::new()), |it| self.find_member(it, name));
        }
        let own = Vec::from_iter(own_members(node, name).map(|member| (member, env)));
        if node.callable().is_some() || own_members(node, INDEX).next().is_some() {
            return MemberLookup::closed(own);
        }
        // A spread replaces the properties that come before it.
        let later = node.members().into_iter().rev().take_while(|it| own.last().is_none_or(|(last, _)| it != last));
        let spreads = later.filter_map(|it| Some(node.at(it.kind().as_spread_element()?.argument.node_id())));
        let spread = spreads.map(|spread| self.find_member(self.substitute(self.type_of(spread), env), name));
        MemberLookup::first(spread.chain((!own.is_empty()).then(|| MemberLookup::closed(own.clone()))))
    }

    /// What a class or interface extends.
    pub(super) fn bases(&self, owner: Node<'a>, arguments: &[Type<'a>]) -> Vec<Type<'a>> {
        let mut bases = Vec::new();
        for node in self.project.declarations(owner) {
            let env = || self.bind_arguments(TypeEnv::default(), node, arguments);
            if let Some(interface) = node.kind().as_ts_interface_declaration() {
                let named =
                    interface.extends.iter().map(|it| (node.at(it.type_name.node_id()), it.type_arguments.as_deref()));
                bases.extend(named.map(|(name, arguments)| self.named_type(name, arguments, env())));
            } else if let Some(heritage) = node.kind().as_class().and_then(|class| class.heritage.as_ref()) {
                let arguments = self.type_arguments(node, heritage.type_arguments.as_deref(), env());
                bases.push(self.instance_of(self.type_of(node.at(heritage.expression.node_id())), arguments));
            }
        }
        bases
    }

    /// What a class or interface extends or implements.
    fn supertypes(&self, owner: Node<'a>, arguments: &[Type<'a>]) -> Vec<Type<'a>> {
        let mut supertypes = self.bases(owner, arguments);
        for node in self.project.declarations(owner) {
            for it in node.kind().as_class().into_iter().flat_map(|class| &class.implements) {
                let env = self.bind_arguments(TypeEnv::default(), node, arguments);
                supertypes.push(self.named_type(node.at(it.expression.node_id()), it.type_arguments.as_deref(), env));
            }
        }
        supertypes
    }

    /// The type arguments with which `ty` is an instance of `target`, if it is one.
    pub(super) fn upcast(&self, ty: Type<'a>, target: Node<'a>) -> Option<&'a [Type<'a>]> {
        self.project.guard.run(|| match ty {
            Type::Instance(owner, arguments) if owner == target => Some(arguments),
            Type::Instance(owner, arguments) => {
                self.supertypes(owner, arguments).into_iter().find_map(|it| self.upcast(it, target))
            }
            Type::Parameter(parameter) => self.upcast(self.constraint(parameter), target),
            Type::Tuple(elements) => self.upcast(self.array(self.union(elements.iter().copied())), target),
            Type::Intersection(parts) => parts.iter().find_map(|&part| self.upcast(part, target)),
            _ => None,
        })
    }

    /// A member, and every member that it overrides or implements. The compiler treats two members as the same symbol
    /// when their lists overlap.
    pub fn override_chain(&self, member: Node<'a>) -> Vec<Node<'a>> {
        let mut override_chain = vec![member];
        let (Some(name), Some(owner), false) = (member.member_name(), member.owner(), member.is_static()) else {
            return override_chain;
        };
        for supertype in self.all_supertypes(owner) {
            override_chain.extend(self.find_member(supertype, name).declarations());
        }
        override_chain
    }

    /// What a class or interface extends or implements, and what those do in turn, nearest first.
    pub(super) fn all_supertypes(&self, declaration: Node<'a>) -> Vec<Type<'a>> {
        let mut all = Vec::new();
        let mut owners = vec![self.entity_of(declaration)];
        let mut visited = 0;
        while let Some(&owner) = owners.get(visited) {
            visited += 1;
            for supertype in self.supertypes(owner, &[]) {
                all.push(supertype);
                if let Type::Instance(next, _) = supertype
                    && !owners.contains(&next)
                {
                    owners.push(next);
                }
            }
        }
        all
    }

    pub(super) fn entity_of(&self, declaration: Node<'a>) -> Node<'a> {
        declaration.binding().and_then(|binding| self.project.entity(binding)).unwrap_or(declaration)
    }

    /// The instance type of a class or interface inside its own body, where its type parameters are unbound.
    pub fn own_instance(&self, declaration: Node<'a>) -> Type<'a> {
        Type::Instance(
            self.entity_of(declaration),
            self.alloc_types(declaration.type_parameters().map(Type::Parameter)),
        )
    }

    /// The type of `value.name`.
    pub(super) fn property(&self, ty: Type<'a>, name: &'a str) -> Type<'a> {
        self.project.guard.run(|| self.map_union(ty, |part| self.property_of_one(part, name)))
    }

    fn property_of_one(&self, ty: Type<'a>, name: &'a str) -> Type<'a> {
        match ty {
            _ if ty.is_primitive() => return Type::External(name),
            Type::External("window") if self.find_member(ty, name).members.is_empty() => {
                return self
                    .project
                    .global(name)
                    .and_then(|it| self.type_of(it).known())
                    .unwrap_or(Type::External(name));
            }
            Type::External(_) if DOM_LINKS.contains(&name) => return Type::External(name),
            Type::Value(_) if name == "prototype" => return self.instance_of(ty, &[]),
            Type::Tuple(_) if name.parse::<usize>().is_ok() => return self.element(ty, name.parse().ok()),
            Type::Anonymous(node, env) => {
                if let Some(mapped) = node.kind().as_ts_mapped_type() {
                    return self.mapped_value(node, mapped, env, Type::Literal(name));
                }
            }
            _ => {}
        }
        let mut members = self.find_member(ty, name).members;
        if members.is_empty() {
            members = self.find_member(ty, INDEX).members;
        }
        self.type_of_members(members)
    }

    fn type_of_members(&self, mut members: Vec<(Node<'a>, TypeEnv<'a>)>) -> Type<'a> {
        if members.iter().any(|(member, _)| member.is_getter()) {
            members.retain(|(member, _)| member.is_getter());
        }
        let mut types = members.iter().map(|&(member, env)| match member.annotation() {
            Some(annotation) => self.annotation(annotation, env),
            None => self.substitute(self.type_of(member), env),
        });
        if members.iter().all(|(member, _)| member.is_method()) {
            self.intersection(types)
        } else {
            types.next().unwrap_or_default()
        }
    }

    /// The type of `value[key]`.
    pub(super) fn indexed(&self, ty: Type<'a>, key: Type<'a>) -> Type<'a> {
        self.map_union(key, |key| match key {
            Type::Literal(name) => self.property(ty, name),
            _ => self.map_union(ty, |part| self.project.guard.run(|| self.value_at_any_key(part, key))),
        })
    }

    fn value_at_any_key(&self, ty: Type<'a>, key: Type<'a>) -> Type<'a> {
        let signatures = self.find_member(ty, INDEX).members;
        let holder = match ty {
            Type::Anonymous(node, env) if let Some(mapped) = node.kind().as_ts_mapped_type() => {
                return self.mapped_value(node, mapped, env, key);
            }
            _ if !signatures.is_empty() => return self.type_of_members(signatures),
            Type::Anonymous(node, _) | Type::Instance(node, _) if key != Type::Unknown => node,
            _ => return Type::Unknown,
        };
        let members = self.project.declarations(holder).into_iter().flat_map(Node::members);
        let values = Vec::from_iter(members.filter_map(Node::member_name).map(|name| self.property(ty, name)));
        if values.is_empty() { Type::Unknown } else { self.union(values) }
    }

    /// The type of an iterable's elements. For a tuple, `position` picks one element.
    pub(super) fn element(&self, ty: Type<'a>, position: Option<usize>) -> Type<'a> {
        self.map_union(ty, |part| match (part, position) {
            (Type::Tuple(elements), Some(position)) => {
                elements.get(position).or(elements.last()).copied().unwrap_or_default()
            }
            (Type::String, _) => part,
            _ => {
                let iterator = self.signatures(self.property(part, ITERATOR), CALL).first().map(|&it| self.result(it));
                let iterable = self.project.global("Iterator").and_then(|it| self.upcast(iterator?, it));
                iterable.and_then(|arguments| arguments.first().copied()).unwrap_or_default()
            }
        })
    }
}

fn is_plain_object(global: &str) -> bool {
    global.ends_with("Error") || PLAIN_OBJECTS.contains(&global)
}

pub(super) fn own_members<'a>(owner: Node<'a>, name: &str) -> impl Iterator<Item = Node<'a>> {
    owner.members().into_iter().filter(move |member| member.member_name() == Some(name))
}

/// Each `this.name = value` in a class, which is how JavaScript declares a property.
pub(super) fn assignments_to_this<'a>(class: Node<'a>, name: &str) -> impl Iterator<Item = Node<'a>> {
    class.module.occurrences(name).filter_map(move |spelling| {
        let (target, assignment) = (spelling.parent(), spelling.parent().parent());
        let AstKind::AssignmentExpression(it) = assignment.kind() else { return None };
        let is_own = it.left.node_id() == target.id && target.access()?.0.kind().as_this_expression().is_some();
        (is_own && assignment.owner() == Some(class)).then_some(assignment)
    })
}
