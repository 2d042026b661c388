//! Evaluates written types: annotations, aliases, and conditional and mapped types.

use oxc_ast::AstKind;
use oxc_ast::ast::{TSConditionalType, TSMappedType, TSTypeOperatorOperator, TSTypeParameterInstantiation};

use super::generics::Inference;
use super::{Checker, Type, TypeEnv};
use crate::syntax::Node;

impl<'a> Checker<'a> {
    /// A written type, with the type parameters around it left open.
    pub fn written_type(&self, node: Node<'a>) -> Type<'a> {
        self.annotation(node, TypeEnv::default())
    }

    pub(super) fn annotation(&self, node: Node<'a>, env: TypeEnv<'a>) -> Type<'a> {
        self.project.guard.run(|| self.read_annotation(node, env))
    }

    fn read_annotation(&self, node: Node<'a>, env: TypeEnv<'a>) -> Type<'a> {
        let inner = |id| self.annotation(node.at(id), env);
        match node.kind() {
            AstKind::TSStringKeyword(_) | AstKind::TSTemplateLiteralType(_) => Type::String,
            AstKind::TSNumberKeyword(_) => Type::Number,
            AstKind::TSBooleanKeyword(_) | AstKind::TSTypePredicate(_) => Type::Boolean,
            AstKind::TSBigIntKeyword(_) | AstKind::TSSymbolKeyword(_) => Type::External(node.text()),
            AstKind::TSNullKeyword(_) | AstKind::TSUndefinedKeyword(_) => Type::Nothing,
            AstKind::TSVoidKeyword(_) | AstKind::TSNeverKeyword(_) => Type::Nothing,
            AstKind::TSLiteralType(it) => {
                Type::Literal(node.at(it.literal.node_id()).spelling().unwrap_or(node.text()))
            }
            AstKind::TSParenthesizedType(it) => inner(it.type_annotation.node_id()),
            AstKind::TSOptionalType(it) => inner(it.type_annotation.node_id()),
            AstKind::TSNamedTupleMember(it) => inner(it.element_type.node_id()),
            AstKind::TSRestType(it) => self.element(inner(it.type_annotation.node_id()), None),
            AstKind::TSTypeOperator(it) if it.operator == TSTypeOperatorOperator::Readonly => {
                inner(it.type_annotation.node_id())
            }
            AstKind::TSTypeOperator(_) => Type::String,
            AstKind::TSArrayType(it) => self.array(inner(it.element_type.node_id())),
            AstKind::TSTupleType(it) => {
                Type::Tuple(self.alloc_types(it.element_types.iter().map(|it| inner(it.node_id()))))
            }
            AstKind::TSUnionType(it) => self.union(it.types.iter().map(|it| inner(it.node_id()))),
            AstKind::TSIntersectionType(it) => self.intersection(it.types.iter().map(|it| inner(it.node_id()))),
            AstKind::TSTypeLiteral(_) | AstKind::TSFunctionType(_) | AstKind::TSConstructorType(_) => {
                Type::Anonymous(node, env)
            }
            AstKind::TSMappedType(it) => self.mapped(node, it, env),
            AstKind::TSThisType(_) => {
                let is_owner = |it: &Node| matches!(it.kind(), AstKind::Class(_) | AstKind::TSInterfaceDeclaration(_));
                node.ancestors().find(is_owner).map_or(Type::Unknown, |owner| self.parameter(owner, env))
            }
            AstKind::TSInferType(it) => self.parameter(node.at(it.type_parameter.node_id()), env),
            AstKind::TSIndexedAccessType(it) => {
                self.indexed(inner(it.object_type.node_id()), inner(it.index_type.node_id()))
            }
            AstKind::TSConditionalType(it) => self.conditional(node, it, env),
            AstKind::TSTypeQuery(it) => self.substitute(self.type_of(node.at(it.expr_name.node_id())), env),
            AstKind::TSImportType(it) => self.named_type(node, it.type_arguments.as_deref(), env),
            AstKind::TSTypeReference(it) => {
                self.named_type(node.at(it.type_name.node_id()), it.type_arguments.as_deref(), env)
            }
            _ => Type::Unknown,
        }
    }

    fn parameter(&self, declaration: Node<'a>, env: TypeEnv<'a>) -> Type<'a> {
        self.lookup(env, declaration).unwrap_or(Type::Parameter(declaration))
    }

    pub(super) fn type_arguments(
        &self,
        near: Node<'a>,
        list: Option<&TSTypeParameterInstantiation>,
        env: TypeEnv<'a>,
    ) -> &'a [Type<'a>] {
        self.alloc_types(
            list.iter().flat_map(|list| &list.params).map(|it| self.annotation(near.at(it.node_id()), env)),
        )
    }

    /// The type that a name and its type arguments stand for.
    pub(super) fn named_type(
        &self,
        name: Node<'a>,
        arguments: Option<&TSTypeParameterInstantiation>,
        env: TypeEnv<'a>,
    ) -> Type<'a> {
        let Some(entity) = self.project.entity(name) else {
            let is_global = name.kind().as_identifier_reference().is_some();
            return if is_global && arguments.is_none() { Type::External(name.text()) } else { Type::Unknown };
        };
        self.instantiate(entity, self.type_arguments(name, arguments, env), env)
    }

    /// What an entity is when it is used as a type.
    pub fn as_type(&self, entity: Node<'a>) -> Type<'a> {
        self.instantiate(entity, &[], TypeEnv::default())
            .known()
            .unwrap_or_else(|| self.instance_of(self.type_of(entity), &[]))
    }

    fn instantiate(&self, entity: Node<'a>, arguments: &'a [Type<'a>], env: TypeEnv<'a>) -> Type<'a> {
        let as_type = |declaration: Node<'a>| match declaration.kind() {
            AstKind::Class(_) | AstKind::TSInterfaceDeclaration(_) => Some(Type::Instance(entity, arguments)),
            AstKind::TSTypeParameter(_) | AstKind::TSMappedType(_) => Some(self.parameter(declaration, env)),
            AstKind::TSEnumDeclaration(_) | AstKind::TSEnumMember(_) => Some(Type::Number),
            AstKind::TSTypeAliasDeclaration(it) => {
                Some(self.alias(declaration, declaration.at(it.type_annotation.node_id()), arguments))
            }
            _ => None,
        };
        self.project.declarations(entity).into_iter().find_map(as_type).unwrap_or_default()
    }

    /// Expands a type alias. A recursive alias is expanded twice, and is unknown below that.
    fn alias(&self, declaration: Node<'a>, body: Node<'a>, arguments: &[Type<'a>]) -> Type<'a> {
        if let (AstKind::TSIntrinsicKeyword(_), &[argument]) = (body.kind(), arguments) {
            return self.awaited(argument);
        } else if let (Some("InstanceType"), &[class @ Type::External(_)]) =
            (declaration.binding().map(Node::text), arguments)
        {
            return class;
        }
        if self.aliases.borrow().iter().filter(|&&open| open == declaration).count() > 1 {
            return Type::Unknown;
        }
        self.aliases.borrow_mut().push(declaration);
        let ty = self.annotation(body, self.bind_arguments(TypeEnv::default(), declaration, arguments));
        self.aliases.borrow_mut().pop();
        ty
    }

    /// Evaluates `A extends B ? C : D`. A full test of `extends` would take a whole type checker, so only simple cases
    /// are decided, and otherwise the result is the union of both branches.
    fn conditional(&self, node: Node<'a>, it: &TSConditionalType<'a>, env: TypeEnv<'a>) -> Type<'a> {
        let (subject, pattern) = (node.at(it.check_type.node_id()), node.at(it.extends_type.node_id()));
        let infer_parameters =
            pattern.descendants().filter(|parameter| parameter.parent().kind().as_ts_infer_type().is_some());
        let infer_parameters = Vec::from_iter(infer_parameters);
        let (actual, pattern) = (self.annotation(subject, env), self.annotation(pattern, env));
        let distributed = match self.written_type(subject) {
            Type::Parameter(parameter) => Some(parameter),
            _ => None,
        };
        self.map_union(actual, |actual| {
            let env = distributed.map_or(env, |parameter| self.bind(env, parameter, actual));
            let mut inference = Inference::new(infer_parameters.iter().copied());
            self.infer(&mut inference, pattern, actual);
            let when_true = || self.annotation(node.at(it.true_type.node_id()), self.bind_all(env, &inference));
            let when_false = || self.annotation(node.at(it.false_type.node_id()), env);
            let is_matched = inference.0.iter().any(|(_, found)| found.is_some());
            match (actual, pattern) {
                (Type::Unknown | Type::Parameter(_), _) if !infer_parameters.is_empty() => Type::Unknown,
                _ if is_matched || actual == pattern => when_true(),
                (_, Type::Instance(owner, _)) if self.upcast(actual, owner).is_some() => when_true(),
                _ if !infer_parameters.is_empty() || !self.may_be_assignable(actual, pattern) => when_false(),
                _ if self.has_tags_of(actual, pattern) => when_true(),
                _ => self.union([when_true(), when_false()]),
            }
        })
    }

    /// Whether `pattern` is nothing but literals, as `{ kind: "a" }` is, and `actual` has them all.
    fn has_tags_of(&self, actual: Type<'a>, pattern: Type<'a>) -> bool {
        let Type::Anonymous(shape, _) = pattern else { return false };
        let has = |name| {
            let tag = self.property(pattern, name);
            matches!(tag, Type::Literal(_)) && tag == self.property(actual, name)
        };
        let members = shape.members();
        !members.is_empty() && members.iter().all(|member| member.member_name().is_some_and(has))
    }

    /// Evaluates a mapped type. Mapping an array or a tuple gives an array or a tuple. Any other mapping is evaluated
    /// later, one member at a time.
    fn mapped(&self, node: Node<'a>, it: &TSMappedType<'a>, env: TypeEnv<'a>) -> Type<'a> {
        match self.mapped_source(node, it, env) {
            Some(Type::Tuple(elements)) => {
                let key = |index: usize| Type::Literal(self.project.allocator().alloc_str(&index.to_string()));
                Type::Tuple(
                    self.alloc_types((0..elements.len()).map(|index| self.mapped_value(node, it, env, key(index)))),
                )
            }
            Some(Type::Instance(owner, _)) if Some(owner) == self.project.global("Array") => {
                self.array(self.mapped_value(node, it, env, Type::Number))
            }
            _ => Type::Anonymous(node, env),
        }
    }

    /// The `T` of `{ [K in keyof T]: ... }`, also where the keys are a type parameter that extends `keyof T`.
    pub(super) fn mapped_source(&self, node: Node<'a>, it: &TSMappedType<'a>, env: TypeEnv<'a>) -> Option<Type<'a>> {
        let mut keys = node.at(it.constraint.node_id());
        if let Type::Parameter(parameter) = self.written_type(keys) {
            keys = parameter.at(parameter.kind().as_ts_type_parameter()?.constraint.as_ref()?.node_id());
        }
        let keyof = keys.kind().as_ts_type_operator().filter(|_| it.name_type.is_none())?;
        Some(self.annotation(keys.at(keyof.type_annotation.node_id()), env))
    }

    pub(super) fn mapped_value(
        &self,
        node: Node<'a>,
        it: &TSMappedType<'a>,
        env: TypeEnv<'a>,
        key: Type<'a>,
    ) -> Type<'a> {
        let env = self.bind(env, node, key);
        it.type_annotation.as_ref().map_or(Type::Unknown, |value| self.annotation(node.at(value.node_id()), env))
    }
}
