//! One view of the many forms that a member and a function take.

use oxc_ast::AstKind;
use oxc_ast::ast::{Expression, FormalParameters, MethodDefinitionKind, PropertyKind, TSMethodSignatureKind};
use oxc_ast::ast::{TSAccessibility, TSThisParameter, TSTypeAnnotation, TSTypeParameterDeclaration};

use super::Node;

// Names for the members that have none: call, construct and index signatures, and the iterator method. No identifier
// can collide with them.
pub(crate) const CALL: &str = "()";
pub(crate) const CONSTRUCT: &str = "new()";
pub(crate) const INDEX: &str = "[]";
pub(crate) const ITERATOR: &str = "[Symbol.iterator]";

/// A function, a method's signature or a function type.
#[derive(Clone, Copy)]
pub(crate) struct Callable<'a> {
    pub node: Node<'a>,
    pub type_parameters: Option<&'a TSTypeParameterDeclaration<'a>>,
    pub this: Option<&'a TSThisParameter<'a>>,
    pub parameters: &'a FormalParameters<'a>,
    pub return_type: Option<&'a TSTypeAnnotation<'a>>,
    pub is_async: bool,
    pub is_generator: bool,
    pub has_body: bool,
}

impl<'a> Callable<'a> {
    /// The expression of each `return` in this function, or `None` for a bare `return`. An arrow function with an
    /// expression for its body has that one result.
    pub fn results(self) -> Vec<Option<Node<'a>>> {
        let node = self.node;
        if let Some(body) = node.kind().as_arrow_function_expression().and_then(|arrow| arrow.get_expression()) {
            return vec![Some(node.at(body.node_id()))];
        }
        let returns = node.descendants().filter_map(|inner| Some((inner, inner.kind().as_return_statement()?)));
        let own = returns.filter(|(inner, _)| inner.enclosing_function() == Some(node));
        own.map(|(_, statement)| statement.argument.as_ref().map(|value| node.at(value.node_id()))).collect()
    }
}

impl<'a> Node<'a> {
    /// This node as a function, if it is any form of one.
    pub fn callable(self) -> Option<Callable<'a>> {
        macro_rules! callable {
            ($it:ident, $this:expr, $return_type:expr) => {
                Callable {
                    node: self,
                    type_parameters: $it.type_parameters.as_deref(),
                    this: $this,
                    parameters: &$it.params,
                    return_type: $return_type,
                    is_async: false,
                    is_generator: false,
                    has_body: false,
                }
            };
        }
        Some(match self.kind() {
            AstKind::Function(it) => Callable {
                is_async: it.r#async,
                is_generator: it.generator,
                has_body: it.body.is_some(),
                ..callable!(it, it.this_param.as_deref(), it.return_type.as_deref())
            },
            AstKind::ArrowFunctionExpression(it) => {
                Callable { is_async: it.r#async, has_body: true, ..callable!(it, None, it.return_type.as_deref()) }
            }
            AstKind::MethodDefinition(method) => return self.at(method.value.node_id()).callable(),
            AstKind::TSMethodSignature(it) => callable!(it, it.this_param.as_deref(), it.return_type.as_deref()),
            AstKind::TSCallSignatureDeclaration(it) => {
                callable!(it, it.this_param.as_deref(), it.return_type.as_deref())
            }
            AstKind::TSConstructSignatureDeclaration(it) => callable!(it, None, it.return_type.as_deref()),
            AstKind::TSFunctionType(it) => callable!(it, it.this_param.as_deref(), Some(&it.return_type)),
            AstKind::TSConstructorType(it) => callable!(it, None, Some(&it.return_type)),
            _ => return None,
        })
    }

    pub fn enclosing_function(self) -> Option<Self> {
        self.ancestors().find(|node| node.kind().is_function_like())
    }

    /// The function that initializes a variable or a property, as in `const f = () => {}`.
    pub fn function_initializer(self) -> Option<Callable<'a>> {
        self.unwrapped(self.initializer()?).callable()
    }

    /// The function that a declaration is, or has as its initial value.
    pub fn declared_function(self) -> Option<Callable<'a>> {
        self.callable().or_else(|| self.function_initializer())
    }

    /// Whether a variable holds a `require(...)`, or a member of one.
    pub fn is_required(self) -> bool {
        self.initializer().is_some_and(|value| {
            let value = self.unwrapped(value);
            let call = value.access().map_or(value, |(object, _)| object).kind().as_call_expression();
            call.is_some_and(|call| call.common_js_require().is_some())
        })
    }

    /// The type written on a variable, a parameter or a property.
    pub fn annotation(self) -> Option<Self> {
        let annotation = match self.kind() {
            AstKind::VariableDeclarator(it) => it.type_annotation.as_deref()?,
            AstKind::FormalParameter(it) => it.type_annotation.as_deref()?,
            AstKind::FormalParameterRest(it) => it.type_annotation.as_deref()?,
            AstKind::PropertyDefinition(it) => it.type_annotation.as_deref()?,
            AstKind::AccessorProperty(it) => it.type_annotation.as_deref()?,
            AstKind::TSPropertySignature(it) => it.type_annotation.as_deref()?,
            AstKind::TSThisParameter(it) => it.type_annotation.as_deref()?,
            AstKind::TSIndexSignature(it) => &it.type_annotation,
            _ => return None,
        };
        Some(self.annotated(annotation))
    }

    /// The initial value of a variable, a parameter or a property.
    pub fn initializer(self) -> Option<&'a Expression<'a>> {
        match self.kind() {
            AstKind::VariableDeclarator(it) => it.init.as_ref(),
            AstKind::FormalParameter(it) => it.initializer.as_deref(),
            AstKind::PropertyDefinition(it) => it.value.as_ref(),
            AstKind::AccessorProperty(it) => it.value.as_ref(),
            AstKind::ObjectProperty(it) => Some(&it.value),
            _ => None,
        }
    }

    /// The type parameters of a class, an interface or an alias.
    pub fn type_parameters(self) -> impl Iterator<Item = Self> {
        let list = match self.kind() {
            AstKind::Class(it) => it.type_parameters.as_deref(),
            AstKind::TSInterfaceDeclaration(it) => it.type_parameters.as_deref(),
            AstKind::TSTypeAliasDeclaration(it) => it.type_parameters.as_deref(),
            _ => self.callable().and_then(|callable| callable.type_parameters),
        };
        list.into_iter().flat_map(|list| &list.params).map(move |parameter| self.at(parameter.node_id()))
    }

    /// The members that a class, an interface, an object or an object type declares itself, including a constructor's
    /// parameter properties.
    pub fn members(self) -> Vec<Self> {
        match self.kind() {
            AstKind::Class(class) => {
                let mut members = Vec::new();
                for member in class.body.body.iter().map(|member| self.at(member.node_id())) {
                    members.push(member);
                    if let Some(method) = member.kind().as_method_definition().filter(|it| it.kind.is_constructor()) {
                        let properties = method.value.params.items.iter().filter(|it| it.has_modifier());
                        members.extend(properties.map(|it| self.at(it.node_id())));
                    }
                }
                members
            }
            AstKind::TSInterfaceDeclaration(it) => it.body.body.iter().map(|it| self.at(it.node_id())).collect(),
            AstKind::TSTypeLiteral(it) => it.members.iter().map(|it| self.at(it.node_id())).collect(),
            AstKind::ObjectExpression(it) => it.properties.iter().map(|it| self.at(it.node_id())).collect(),
            _ => Vec::new(),
        }
    }

    /// The class, interface, object or object type that declares a member.
    pub fn owner(self) -> Option<Self> {
        use AstKind::{Class, ObjectExpression, TSInterfaceDeclaration, TSTypeLiteral};
        self.ancestors().find(|node| {
            matches!(node.kind(), Class(_) | TSInterfaceDeclaration(_) | TSTypeLiteral(_) | ObjectExpression(_))
        })
    }

    /// The nearest code around this node that has a `this` of its own.
    pub fn this_scope(self) -> Option<Self> {
        use AstKind::{AccessorProperty, Function, PropertyDefinition, StaticBlock};
        self.ancestors().find(|node| {
            matches!(node.kind(), Function(_) | PropertyDefinition(_) | AccessorProperty(_) | StaticBlock(_))
        })
    }

    /// The name of a member. A computed key that is no string keeps its brackets, as in `[Symbol.iterator]`.
    pub fn member_name(self) -> Option<&'a str> {
        let (key, is_computed) = match self.kind() {
            AstKind::MethodDefinition(it) if it.kind.is_constructor() => return Some(CONSTRUCT),
            AstKind::TSConstructSignatureDeclaration(_) => return Some(CONSTRUCT),
            AstKind::TSCallSignatureDeclaration(_) => return Some(CALL),
            AstKind::TSIndexSignature(_) => return Some(INDEX),
            AstKind::FormalParameter(it) => return Some(it.pattern.get_identifier_name()?.as_str()),
            AstKind::MethodDefinition(it) => (&it.key, it.computed),
            AstKind::PropertyDefinition(it) => (&it.key, it.computed),
            AstKind::AccessorProperty(it) => (&it.key, it.computed),
            AstKind::ObjectProperty(it) => (&it.key, it.computed),
            AstKind::BindingProperty(it) => (&it.key, it.computed),
            AstKind::TSPropertySignature(it) => (&it.key, it.computed),
            AstKind::TSMethodSignature(it) => (&it.key, it.computed),
            _ => return None,
        };
        let (key, text) = (self.at(key.node_id()), self.module.source.text.as_str());
        if !is_computed || key.kind().as_string_literal().is_some() {
            return Some(key.spelling().unwrap_or(key.text()));
        }
        let (start, end) = (key.span().start as usize, key.span().end as usize);
        text.get(text[..start].rfind('[')?..=end + text[end..].find(']')?)
    }

    /// Whether a member belongs to the class and not to its instances. A constructor belongs to the class.
    pub fn is_static(self) -> bool {
        match self.kind() {
            AstKind::MethodDefinition(it) => it.r#static || it.kind.is_constructor(),
            AstKind::PropertyDefinition(it) => it.r#static,
            AstKind::AccessorProperty(it) => it.r#static,
            AstKind::TSIndexSignature(it) => it.r#static,
            AstKind::StaticBlock(_) => true,
            _ => false,
        }
    }

    /// Whether this is a method. Constructors and accessors are not.
    pub fn is_method(self) -> bool {
        match self.kind() {
            AstKind::MethodDefinition(it) => it.kind.is_method(),
            AstKind::TSMethodSignature(it) => it.kind == TSMethodSignatureKind::Method,
            _ => false,
        }
    }

    pub fn is_getter(self) -> bool {
        match self.kind() {
            AstKind::MethodDefinition(it) => it.kind == MethodDefinitionKind::Get,
            AstKind::TSMethodSignature(it) => it.kind == TSMethodSignatureKind::Get,
            AstKind::ObjectProperty(it) => it.kind == PropertyKind::Get,
            _ => false,
        }
    }

    pub fn is_setter(self) -> bool {
        match self.kind() {
            AstKind::MethodDefinition(it) => it.kind == MethodDefinitionKind::Set,
            AstKind::TSMethodSignature(it) => it.kind == TSMethodSignatureKind::Set,
            AstKind::ObjectProperty(it) => it.kind == PropertyKind::Set,
            _ => false,
        }
    }

    pub fn is_public(self) -> bool {
        self.kind().as_method_definition().is_none_or(|method| {
            !method.key.is_private_identifier() && method.accessibility.is_none_or(|it| it == TSAccessibility::Public)
        })
    }
}
