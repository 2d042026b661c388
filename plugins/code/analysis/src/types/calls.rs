//! Calls: picks the overload, infers its type arguments, and gives what it takes and returns.

use oxc_ast::AstKind;
use oxc_ast::ast::{Argument, TSTypeParameterInstantiation};

use super::generics::Inference;
use super::members::own_members;
use super::{Checker, Type, TypeEnv};
use crate::syntax::{CALL, CONSTRUCT, Callable, Node};

#[derive(Clone, Copy)]
pub(super) struct CallSignature<'a> {
    /// The declaration, or `None` for the implicit constructor of a class.
    pub callable: Option<Callable<'a>>,
    pub env: TypeEnv<'a>,
    /// The class, if this signature is its constructor.
    class: Option<Node<'a>>,
}

impl<'a> CallSignature<'a> {
    fn of(node: Node<'a>, env: TypeEnv<'a>) -> Option<Self> {
        Some(Self { callable: Some(node.callable()?), env, class: None })
    }

    pub fn type_parameters(self) -> impl Iterator<Item = Node<'a>> {
        self.class.or(self.callable.map(|it| it.node)).into_iter().flat_map(Node::type_parameters)
    }

    fn accepts(self, count: usize) -> bool {
        self.callable.is_none_or(|Callable { parameters, .. }| {
            let required = parameters.items.iter().filter(|it| !it.optional && it.initializer.is_none()).count();
            required <= count && (count <= parameters.items.len() || parameters.rest.is_some())
        })
    }
}

/// A call or a `new`.
#[derive(Clone, Copy)]
pub(super) struct CallSite<'a> {
    node: Node<'a>,
    pub callee: Node<'a>,
    kind: &'static str,
    type_arguments: Option<&'a TSTypeParameterInstantiation<'a>>,
    pub arguments: &'a [Argument<'a>],
}

impl<'a> CallSite<'a> {
    pub fn new(node: Node<'a>) -> Option<Self> {
        let (callee, kind, type_arguments, arguments) = match node.kind() {
            AstKind::CallExpression(it) => {
                (&it.callee, if it.callee.is_super() { CONSTRUCT } else { CALL }, &it.type_arguments, &it.arguments)
            }
            AstKind::NewExpression(it) => (&it.callee, CONSTRUCT, &it.type_arguments, &it.arguments),
            _ => return None,
        };
        Some(Self {
            node,
            callee: node.at(callee.node_id()),
            kind,
            type_arguments: type_arguments.as_deref(),
            arguments,
        })
    }

    pub fn arguments(self) -> impl Iterator<Item = Node<'a>> {
        self.arguments.iter().map(move |argument| self.node.at(argument.node_id()))
    }
}

impl<'a> Checker<'a> {
    /// The ways to call or to construct a value. `kind` is [`CALL`] or [`CONSTRUCT`].
    pub(super) fn signatures(&self, ty: Type<'a>, kind: &'static str) -> Vec<CallSignature<'a>> {
        let mut all: Vec<_> = self.project.guard.run(|| match ty {
            Type::Union(parts) | Type::Intersection(parts) => {
                parts.iter().flat_map(|&it| self.signatures(it, kind)).collect()
            }
            Type::Parameter(parameter) => self.signatures(self.constraint(parameter), kind),
            Type::Anonymous(node, env) if node.callable().is_some() => {
                let constructs = node.kind().as_ts_constructor_type().is_some();
                Vec::from_iter(CallSignature::of(node, env).filter(|_| constructs == (kind == CONSTRUCT)))
            }
            Type::Value(entity) => {
                let declarations = self.project.declarations(entity).into_iter();
                match kind {
                    CALL => declarations.filter_map(|it| CallSignature::of(it, TypeEnv::default())).collect(),
                    _ => declarations.flat_map(|it| self.constructors(it)).collect(),
                }
            }
            _ => self
                .find_member(ty, kind)
                .members
                .into_iter()
                .filter_map(|(member, env)| CallSignature::of(member, env))
                .collect(),
        });
        // Callers see a function's overloads, and not its implementation.
        let has_body = |signature: &CallSignature| signature.callable.is_some_and(|it| it.has_body);
        if !all.iter().all(has_body) && !matches!(ty, Type::Union(_)) {
            all.retain(|signature| !has_body(signature));
        }
        all
    }

    fn constructors(&self, node: Node<'a>) -> Vec<CallSignature<'a>> {
        let Some(class) = node.kind().as_class() else { return Vec::new() };
        let mut all =
            Vec::from_iter(own_members(node, CONSTRUCT).filter_map(|it| CallSignature::of(it, TypeEnv::default())));
        if let (true, Some(heritage)) = (all.is_empty(), &class.heritage) {
            let arguments = self.type_arguments(node, heritage.type_arguments.as_deref(), TypeEnv::default());
            let inherited = self.signatures(self.type_of(node.at(heritage.expression.node_id())), CONSTRUCT);
            all.extend(inherited.into_iter().map(|signature| self.with_arguments(signature, arguments)));
        }
        if all.is_empty() {
            all.push(CallSignature { callable: None, env: TypeEnv::default(), class: None });
        }
        all.into_iter().map(|signature| CallSignature { class: Some(node), ..signature }).collect()
    }

    pub(super) fn with_arguments(&self, signature: CallSignature<'a>, arguments: &[Type<'a>]) -> CallSignature<'a> {
        let written = Inference::written(signature.type_parameters(), arguments);
        CallSignature { env: self.bind_all(signature.env, &written), ..signature }
    }

    /// The type of the instance that `new` makes with a constructor.
    pub(super) fn instance_of(&self, constructor: Type<'a>, arguments: &[Type<'a>]) -> Type<'a> {
        self.project.guard.run(|| match constructor {
            Type::External(_) if arguments.is_empty() => constructor,
            Type::Intersection(parts) => self.intersection(parts.iter().map(|&part| self.instance_of(part, arguments))),
            Type::Value(entity)
                if self.project.declarations(entity).iter().any(|it| it.kind().as_class().is_some()) =>
            {
                Type::Instance(entity, self.alloc_types(arguments.iter().copied()))
            }
            _ => {
                let first = self.signatures(constructor, CONSTRUCT).into_iter().next();
                first.map_or(Type::Unknown, |signature| self.result(self.with_arguments(signature, arguments)))
            }
        })
    }

    /// A signature's return type: as written, or else inferred from its body.
    pub(super) fn result(&self, signature: CallSignature<'a>) -> Type<'a> {
        match (signature.class, signature.callable) {
            (Some(class), _) => self.substitute(self.own_instance(class), signature.env),
            (_, Some(Callable { node, return_type: Some(written), .. })) => {
                self.annotation(node.annotated(written), signature.env)
            }
            (_, Some(callable)) => self.substitute(self.body_result(callable), signature.env),
            _ => Type::Unknown,
        }
    }

    pub(super) fn body_result(&self, callable: Callable<'a>) -> Type<'a> {
        self.results.get(&self.project.guard, callable.node, || {
            if !callable.has_body {
                return Type::Unknown;
            } else if callable.is_generator {
                let name = if callable.is_async { "AsyncGenerator" } else { "Generator" };
                return self.built_in(name, self.yielded(callable.node));
            }
            let results = callable.results().into_iter().flatten();
            let value = self.union(results.map(|result| self.with_mixin_base(self.type_of(result))));
            if callable.is_async { self.built_in("Promise", self.awaited(value)) } else { value }
        })
    }

    fn yielded(&self, generator: Node<'a>) -> Type<'a> {
        self.union(generator.descendants().filter_map(|node| {
            let it = node.kind().as_yield_expression().filter(|_| node.enclosing_function() == Some(generator))?;
            let value = self.type_of(node.at(it.argument.as_ref()?.node_id()));
            Some(if it.delegate { self.element(value, None) } else { value })
        }))
    }

    /// Intersects a mixin's class with its base. A mixin is a function that returns a class which extends the
    /// function's argument.
    fn with_mixin_base(&self, ty: Type<'a>) -> Type<'a> {
        let Type::Value(entity) = ty else { return ty };
        let base = |it: Node<'a>| Some(self.type_of(it.at(it.kind().as_class()?.heritage_expression()?.node_id())));
        match self.project.declarations(entity).into_iter().find_map(base) {
            Some(base @ Type::Parameter(_)) => self.intersection([ty, base]),
            _ => ty,
        }
    }

    /// The declared type of the argument at `position`.
    pub(super) fn parameter_at(&self, signature: CallSignature<'a>, position: usize) -> Type<'a> {
        let Some(Callable { node, parameters, .. }) = signature.callable else { return Type::Unknown };
        let written = |id| node.at(id).annotation().map_or(Type::Unknown, |it| self.annotation(it, signature.env));
        match (parameters.items.get(position), &parameters.rest) {
            (Some(parameter), _) => written(parameter.node_id()),
            (None, Some(rest)) => self.element(written(rest.node_id()), Some(position - parameters.items.len())),
            (None, None) => Type::Unknown,
        }
    }

    /// The type that `value is T` or `asserts value is T` promises, and the name of the value.
    pub(super) fn predicate(&self, signature: CallSignature<'a>) -> Option<(&'a str, Type<'a>)> {
        let Callable { node, return_type, .. } = signature.callable?;
        let predicate = node.annotated(return_type?).kind().as_ts_type_predicate()?;
        let ty = self.annotation(node.annotated(predicate.type_annotation.as_ref()?), signature.env);
        Some((node.at(predicate.parameter_name.node_id()).text(), ty))
    }

    /// Pairs the result and each parameter of `pattern` with those of `actual`, for inference.
    pub(super) fn corresponding_signatures(
        &self,
        pattern: CallSignature<'a>,
        actual: CallSignature<'a>,
    ) -> Vec<(Type<'a>, Type<'a>)> {
        let actual = self.with_arguments(actual, &[]);
        let mut pairs = match (self.predicate(pattern), self.predicate(actual)) {
            (Some((_, pattern)), Some((_, actual))) => vec![(pattern, actual)],
            _ => vec![(self.result(pattern), self.result(actual))],
        };
        let count = |signature: CallSignature| signature.callable.map_or(0, |it| it.parameters.items.len());
        let given = self.alloc_types((0..count(actual)).map(|position| self.parameter_at(actual, position)));
        let known = given.iter().enumerate().filter(|(_, ty)| **ty != Type::Unknown);
        match pattern.callable.and_then(|it| it.node.at(it.parameters.rest.as_ref()?.node_id()).annotation()) {
            Some(rest) if count(pattern) == 0 => pairs.push((self.annotation(rest, pattern.env), Type::Tuple(given))),
            _ => pairs.extend(known.map(|(position, &ty)| (self.parameter_at(pattern, position), ty))),
        }
        pairs
    }

    pub(super) fn call_result(&self, call: CallSite<'a>) -> Type<'a> {
        if let Some((function, method)) = call.callee.access()
            && let Some(method @ ("bind" | "call" | "apply")) = method.spelling()
            && let Some(&signature) = self.signatures(self.type_of(function), CALL).first()
        {
            return if method == "bind" {
                self.type_of(function)
            } else {
                self.result(self.with_arguments(signature, &[]))
            };
        }
        self.map_union(self.type_of(call.callee), |callee| match self.resolve_call(call, callee, None) {
            Some(signature) => self.result(signature),
            None if call.kind == CONSTRUCT => {
                self.instance_of(callee, self.type_arguments(call.node, call.type_arguments, TypeEnv::default()))
            }
            None => Type::Unknown,
        })
    }

    /// The overload that a call takes, with its type arguments bound. The argument at `argument_to_type` is left out of
    /// the inference, because its own type depends on the result.
    pub(super) fn resolve_call(
        &self,
        call: CallSite<'a>,
        callee: Type<'a>,
        argument_to_type: Option<usize>,
    ) -> Option<CallSignature<'a>> {
        let is_usable = |&(position, argument): &(usize, Node)| {
            argument_to_type.is_none_or(|argument_to_type| {
                position < argument_to_type || position > argument_to_type && !is_context_sensitive(argument)
            })
        };
        let usable = Vec::from_iter(call.arguments().enumerate().filter(is_usable));
        let signature = self.overload(call, self.signatures(callee, call.kind), &usable)?;
        if call.type_arguments.is_some() {
            return Some(
                self.with_arguments(signature, self.type_arguments(call.node, call.type_arguments, TypeEnv::default())),
            );
        }
        let mut inference = Inference::new(signature.type_parameters());
        // Callbacks go last, because their types may depend on what the other arguments infer.
        let (callbacks, plain): (Vec<_>, Vec<_>) = usable.into_iter().partition(|(_, it)| it.callable().is_some());
        for (position, argument) in plain.into_iter().chain(callbacks) {
            let pattern = self.parameter_at(signature, position);
            if !inference.is_complete() && pattern != Type::Unknown && !pattern.is_external() {
                self.infer(&mut inference, pattern, self.type_of(argument));
            }
        }
        if !inference.is_complete()
            && let Some(expected) = self.contextual_type(call.node).known()
        {
            self.infer(&mut inference, self.result(signature), expected);
        }
        Some(CallSignature { env: self.bind_all(signature.env, &inference), ..signature })
    }

    /// Picks the first overload that the number and the types of the arguments allow.
    fn overload(
        &self,
        call: CallSite<'a>,
        all: Vec<CallSignature<'a>>,
        usable: &[(usize, Node<'a>)],
    ) -> Option<CallSignature<'a>> {
        let is_spread = call.arguments.iter().any(Argument::is_spread);
        let fitting = Vec::from_iter(all.iter().copied().filter(|it| is_spread || it.accepts(call.arguments.len())));
        if fitting.len() < 2 {
            return fitting.first().or(all.last()).copied();
        }
        let actual = |(position, argument): (usize, Node<'a>)| match argument.kind() {
            AstKind::ArrowFunctionExpression(_) | AstKind::Function(_) | AstKind::ObjectExpression(_) => {
                self.type_of(argument)
            }
            _ if usable.contains(&(position, argument)) && !is_context_sensitive(argument) => self.type_of(argument),
            _ => Type::Unknown,
        };
        let actuals = Vec::from_iter(call.arguments().enumerate().map(actual));
        let fits = |signature: &&CallSignature<'a>| {
            actuals
                .iter()
                .enumerate()
                .all(|(position, &actual)| self.may_be_assignable(actual, self.parameter_at(**signature, position)))
        };
        fitting.iter().find(fits).or(fitting.first()).copied()
    }

    /// Whether `actual` may be assignable to `wanted`. Returns false only when it clearly is not.
    pub(super) fn may_be_assignable(&self, actual: Type<'a>, wanted: Type<'a>) -> bool {
        let is_callable = |ty| !self.signatures(ty, CALL).is_empty();
        let is_object = |ty| matches!(ty, Type::Instance(..) | Type::Anonymous(..) | Type::Tuple(_) | Type::Value(_));
        self.project.guard.run(|| match (actual, wanted) {
            (Type::Unknown | Type::Nothing | Type::Parameter(_), _) | (_, Type::Unknown) => true,
            (_, Type::Nothing) => false,
            (_, Type::Parameter(parameter)) => self.may_be_assignable(actual, self.constraint(parameter)),
            (Type::Union(parts), _) => parts.iter().all(|&part| self.may_be_assignable(part, wanted)),
            (_, Type::Union(parts)) => parts.iter().any(|&part| self.may_be_assignable(actual, part)),
            (Type::Literal(a), Type::Literal(b)) => a == b,
            (Type::Literal("true" | "false"), _) if wanted.is_primitive() => wanted == Type::Boolean,
            (Type::Literal(text), _) if wanted.is_primitive() => {
                wanted == if text.parse::<f64>().is_ok() { Type::Number } else { Type::String }
            }
            _ if actual.is_primitive() => actual == wanted || !is_object(wanted) && !wanted.is_primitive(),
            _ if wanted.is_primitive() => !is_object(actual),
            (Type::Instance(owner, _), Type::Instance(target, _))
                if self.is_nominal(owner) && self.is_nominal(target) =>
            {
                self.upcast(actual, target).is_some()
            }
            _ if is_object(actual) && is_object(wanted) => {
                is_callable(actual) == is_callable(wanted) && self.tags_agree(actual, wanted)
            }
            _ => true,
        })
    }

    /// Whether no literal property of `wanted`, as in `{ kind: "a" }`, has another value in `actual`.
    fn tags_agree(&self, actual: Type<'a>, wanted: Type<'a>) -> bool {
        let Type::Anonymous(shape, _) = wanted else { return true };
        shape.members().into_iter().filter_map(Node::member_name).all(|name| {
            match (self.property(wanted, name), self.property(actual, name)) {
                (Type::Literal(a), Type::Literal(b)) => a == b,
                _ => true,
            }
        })
    }

    /// Whether a type is told apart by its name in practice: a class, or a built-in collection.
    fn is_nominal(&self, owner: Node<'a>) -> bool {
        self.project.is_library(owner)
            || self.project.declarations(owner).iter().any(|it| it.kind().as_class().is_some())
    }
}

/// Whether an argument's own type can depend on its contextual type.
fn is_context_sensitive(argument: Node) -> bool {
    use AstKind::{ArrowFunctionExpression, CallExpression, Function, ObjectExpression};
    matches!(argument.kind(), ArrowFunctionExpression(_) | Function(_) | ObjectExpression(_) | CallExpression(_))
}
