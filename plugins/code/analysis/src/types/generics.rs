//! Type parameters: binding them, substituting them, and inferring them from arguments.

use oxc_ast::AstKind;

use super::{Checker, Type};
use crate::syntax::{CALL, CONSTRUCT, Node};

/// How far inference looks into nested types. Object types can be recursive.
const MAX_INFERENCE_DEPTH: u32 = 5;

/// What the type parameters in scope stand for.
#[derive(Clone, Copy, Default)]
pub(crate) struct TypeEnv<'a>(Option<&'a TypeEnvLayer<'a>>);

#[derive(Clone, Copy)]
enum TypeEnvLayer<'a> {
    /// One parameter and its type, in front of the other bindings.
    Bind(Node<'a>, Type<'a>, TypeEnv<'a>),
    /// The first environment, with the second substituted into its types. The substitution is put off until a parameter
    /// is looked up.
    Then(TypeEnv<'a>, TypeEnv<'a>),
}

impl PartialEq for TypeEnv<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.map(std::ptr::from_ref) == other.0.map(std::ptr::from_ref)
    }
}

/// Type parameters, each with the type that has been inferred for it so far.
pub(super) struct Inference<'a>(pub Vec<(Node<'a>, Option<Type<'a>>)>);

impl<'a> Inference<'a> {
    pub fn new(parameters: impl IntoIterator<Item = Node<'a>>) -> Self {
        Self(parameters.into_iter().map(|parameter| (parameter, None)).collect())
    }

    /// Starts from the type arguments that were written.
    pub fn written(parameters: impl Iterator<Item = Node<'a>>, arguments: &[Type<'a>]) -> Self {
        Self(parameters.enumerate().map(|(at, parameter)| (parameter, arguments.get(at).copied())).collect())
    }

    pub fn is_complete(&self) -> bool {
        self.0.iter().all(|(_, found)| found.is_some_and(|found| found != Type::Unknown))
    }

    fn slot(&mut self, ty: Type<'a>) -> Option<&mut Option<Type<'a>>> {
        self.0.iter_mut().find(|(parameter, _)| ty == Type::Parameter(*parameter)).map(|(_, found)| found)
    }
}

impl<'a> Checker<'a> {
    pub(super) fn bind(&self, env: TypeEnv<'a>, parameter: Node<'a>, ty: Type<'a>) -> TypeEnv<'a> {
        TypeEnv(Some(self.project.allocator().alloc(TypeEnvLayer::Bind(parameter, ty, env))))
    }

    /// Binds each parameter to what was found for it, or else to its default or its constraint.
    pub(super) fn bind_all(&self, env: TypeEnv<'a>, inference: &Inference<'a>) -> TypeEnv<'a> {
        inference.0.iter().fold(env, |env, &(parameter, found)| {
            let declared = parameter.kind().as_ts_type_parameter();
            let fallback = |constraint| Some(self.annotation(parameter.at(constraint), env));
            let default = || fallback(declared?.default.as_ref()?.node_id());
            let constraint = || fallback(declared?.constraint.as_ref()?.node_id());
            self.bind(env, parameter, found.or_else(default).or_else(constraint).unwrap_or_default())
        })
    }

    /// Binds a declaration's type parameters to written type arguments.
    pub(super) fn bind_arguments(
        &self,
        env: TypeEnv<'a>,
        declaration: Node<'a>,
        arguments: &[Type<'a>],
    ) -> TypeEnv<'a> {
        self.bind_all(env, &Inference::written(declaration.type_parameters(), arguments))
    }

    pub(super) fn lookup(&self, env: TypeEnv<'a>, parameter: Node<'a>) -> Option<Type<'a>> {
        let mut layer = env.0?;
        loop {
            match *layer {
                TypeEnvLayer::Bind(bound, ty, _) if bound == parameter => return Some(ty),
                TypeEnvLayer::Bind(.., rest) => layer = rest.0?,
                TypeEnvLayer::Then(first, second) => match self.project.guard.run(|| self.lookup(first, parameter)) {
                    Some(ty) => return Some(self.substitute(ty, second)),
                    None => layer = second.0?,
                },
            }
        }
    }

    /// `ty` with its type parameters replaced.
    pub(super) fn substitute(&self, ty: Type<'a>, env: TypeEnv<'a>) -> Type<'a> {
        if env.0.is_none() {
            return ty;
        }
        let all = |types: &'a [Type<'a>]| types.iter().map(move |&ty| self.substitute(ty, env));
        self.project.guard.run(|| match ty {
            Type::Parameter(parameter) => self.lookup(env, parameter).unwrap_or(ty),
            Type::Instance(owner, arguments) => Type::Instance(owner, self.alloc_types(all(arguments))),
            Type::Anonymous(node, TypeEnv(None)) => Type::Anonymous(node, env),
            Type::Anonymous(node, inner) => {
                Type::Anonymous(node, TypeEnv(Some(self.project.allocator().alloc(TypeEnvLayer::Then(inner, env)))))
            }
            Type::Tuple(elements) => Type::Tuple(self.alloc_types(all(elements))),
            Type::Union(parts) => self.union(all(parts)),
            Type::Intersection(parts) => self.intersection(all(parts)),
            _ => ty,
        })
    }

    /// The `extends` bound of a type parameter. For a `this` type, it is the class or interface.
    pub(super) fn constraint(&self, parameter: Node<'a>) -> Type<'a> {
        match parameter.kind() {
            AstKind::TSTypeParameter(declared) => {
                declared.constraint.as_ref().map_or(Type::Unknown, |it| self.written_type(parameter.at(it.node_id())))
            }
            AstKind::Class(_) | AstKind::TSInterfaceDeclaration(_) => self.own_instance(parameter),
            _ => Type::Unknown,
        }
    }

    /// Infers the type parameters in `pattern` from the same places in `actual`. The first type found for a parameter
    /// is kept.
    pub(super) fn infer(&self, inference: &mut Inference<'a>, pattern: Type<'a>, actual: Type<'a>) {
        self.infer_within(inference, pattern, actual, MAX_INFERENCE_DEPTH);
    }

    fn infer_within(&self, inference: &mut Inference<'a>, pattern: Type<'a>, actual: Type<'a>, depth: u32) {
        if let Some(slot) = inference.slot(pattern) {
            if slot.is_none_or(|found| found == Type::Unknown) && actual != Type::Nothing {
                *slot = Some(actual);
            }
            return;
        }
        if depth == 0 || inference.is_complete() {
            return;
        }
        let pairs = self.project.guard.run(|| self.corresponding(inference, pattern, actual));
        let depth = depth - u32::from(!matches!(pattern, Type::Union(_)) && !matches!(actual, Type::Union(_)));
        for (pattern, actual) in pairs {
            self.infer_within(inference, pattern, actual, depth);
        }
    }

    /// The parts of `pattern`, each with the part of `actual` in its place.
    fn corresponding(
        &self,
        inference: &mut Inference<'a>,
        pattern: Type<'a>,
        actual: Type<'a>,
    ) -> Vec<(Type<'a>, Type<'a>)> {
        match (pattern, actual) {
            (Type::Union(parts) | Type::Intersection(parts), _) => {
                // Bare parameters go last, so that an array matches the `T[]` of `T | T[]`.
                let (bare, nested): (Vec<_>, Vec<_>) = parts.iter().partition(|&&part| inference.slot(part).is_some());
                nested.into_iter().chain(bare).map(|part| (part, actual)).collect()
            }
            (_, Type::Union(parts)) => parts.iter().map(|&part| (pattern, part)).collect(),
            (Type::Instance(owner, patterns), _) => {
                let unknowns = vec![Type::Unknown; if actual == Type::Unknown { patterns.len() } else { 0 }];
                match self.upcast(actual, owner) {
                    Some(arguments) => patterns.iter().copied().zip(arguments.iter().copied()).collect(),
                    None if self.project.is_library(owner) => patterns.iter().copied().zip(unknowns).collect(),
                    None if patterns.is_empty() => Vec::new(),
                    None => self.corresponding_members(&self.project.declarations(owner), pattern, actual),
                }
            }
            (Type::Tuple(patterns), _) => patterns
                .iter()
                .enumerate()
                .map(|(index, &pattern)| (pattern, self.element(actual, Some(index))))
                .collect(),
            (Type::Anonymous(node, _), _) => self.corresponding_members(&[node], pattern, actual),
            _ => Vec::new(),
        }
    }

    fn corresponding_members(
        &self,
        declarations: &[Node<'a>],
        pattern: Type<'a>,
        actual: Type<'a>,
    ) -> Vec<(Type<'a>, Type<'a>)> {
        let mut pairs = Vec::new();
        for kind in [CALL, CONSTRUCT] {
            let Some(&expected) = self.signatures(pattern, kind).last() else { continue };
            if let Some(&given) = self.signatures(actual, kind).last() {
                pairs.extend(self.corresponding_signatures(expected, given));
            }
        }
        // A class has too many members to compare, and is nearly always matched by name.
        let shapes = declarations.iter().filter(|node| node.kind().as_class().is_none());
        for name in shapes.flat_map(|node| node.members()).filter_map(Node::member_name).filter(|&it| it != CALL) {
            if !self.find_member(actual, name).members.is_empty() {
                pairs.push((self.property(pattern, name), self.property(actual, name)));
            }
        }
        pairs
    }
}
