//! `ts_get_types`: the shape of one class, interface, alias, enum or function.

use oxc_ast::AstKind;
use oxc_ast::ast::{Expression, TSEnumDeclaration};
use schemars::JsonSchema;
use serde::Serialize;

use super::inference::{TypeDescriber, TypeText};
use super::is_false;
use super::outline::DeclarationKind;
use super::signatures::{Method, Parameter, ReturnTypeField, TypeField, without_overloads};
use crate::project::{Arena, Project};
use crate::syntax::{Diagnostic, Node};
use crate::{AnalysisError, FileSystem};

/// The shape of a declaration.
#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    name: String,
    r#type: DeclarationKind,
    /// Where it is declared, which is another file for a name that is imported.
    #[serde(rename = "file_path")]
    file_path: String,
    line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    properties: Option<Vec<Property>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    methods: Option<Vec<Method>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    constructor_params: Vec<Parameter>,
    /// The properties that have a getter.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    accessors: Vec<Property>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<Vec<Parameter>>,
    /// A function's return type, or the text of an alias.
    #[serde(flatten)]
    returns: Option<ReturnTypeField>,
    /// The overloads of a function, as written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overloads: Vec<String>,
    /// Syntax errors. The rest of the answer covers what could be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<Diagnostic>,
}

#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
struct Property {
    name: String,
    #[serde(flatten)]
    r#type: TypeField,
    is_static: bool,
    is_readonly: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    optional: bool,
}

/// Describes what `name` stands for in a file, wherever that is declared. Returns `None` if it is no type or function.
pub fn definition(files: impl FileSystem, file_path: &str, name: &str) -> Result<Option<Definition>, AnalysisError> {
    let arena = Arena::default();
    let project = Project::new(&arena, files);
    let module = project.open(file_path)?;
    let entity = project.top_level(module, project.allocator().alloc_str(name.trim()));
    let declarations = entity.map_or(Vec::new(), |entity| project.declarations(entity));
    let Some((kind, nodes)) = main_declarations(&declarations) else { return Ok(None) };

    let describer = TypeDescriber(&project);
    let main = without_overloads(nodes.iter().copied())[0];
    let members = Vec::from_iter(nodes.iter().flat_map(|node| node.members()));
    let mut definition = Definition {
        name: name.into(),
        r#type: kind,
        file_path: main.module.source.display_path(),
        line: main.line(),
        properties: None,
        methods: None,
        constructor_params: describer.constructor_parameters(main),
        accessors: members.iter().filter(|it| it.is_getter()).filter_map(|&it| property(&describer, it)).collect(),
        parameters: None,
        returns: None,
        overloads: Vec::new(),
        diagnostics: project.omissions.take().diagnostics,
    };
    match (main.kind(), main.callable()) {
        (AstKind::TSTypeAliasDeclaration(it), _) => {
            definition.returns = Some(TypeText::from(main.at(it.type_annotation.node_id()).text()).into());
        }
        (AstKind::TSEnumDeclaration(_), _) => {
            let blocks = nodes.iter().filter_map(|node| node.kind().as_ts_enum_declaration());
            definition.properties = Some(blocks.flat_map(|block| enum_members(main, block)).collect());
        }
        (_, Some(callable)) => {
            definition.parameters = Some(describer.parameters(callable));
            definition.returns = Some(describer.result(callable).into());
            let overloads = nodes.iter().filter(|it| nodes.len() > 1 && it.callable().is_some_and(|it| !it.has_body));
            definition.overloads = overloads.map(|it| it.text().into()).collect();
        }
        _ => {
            let fields = members.iter().filter(|it| !it.is_getter());
            definition.properties = Some(fields.filter_map(|&it| property(&describer, it)).collect());
            definition.methods = Some(describer.methods(members));
        }
    }
    Ok(Some(definition))
}

/// Picks the declarations to describe when one name has several kinds. The order of preference is class, interface,
/// alias, enum, function.
fn main_declarations<'a>(declarations: &[Node<'a>]) -> Option<(DeclarationKind, Vec<Node<'a>>)> {
    let classify = |declaration: &Node<'a>| {
        let written = declaration.annotation().filter(|it| it.callable().is_some());
        let node = written.or(declaration.initializer().map(|it| declaration.unwrapped(it))).unwrap_or(*declaration);
        Some((node.callable().map(|_| DeclarationKind::Function).or(DeclarationKind::of(node))?, node))
    };
    let all = Vec::from_iter(declarations.iter().filter_map(classify));
    let order = [
        DeclarationKind::Class,
        DeclarationKind::Interface,
        DeclarationKind::Type,
        DeclarationKind::Enum,
        DeclarationKind::Function,
    ];
    let kind = order.into_iter().find(|kind| all.iter().any(|(other, _)| other == kind))?;
    Some((kind, all.into_iter().filter(|(other, _)| *other == kind).map(|(_, node)| node).collect()))
}

fn property<'a>(describer: &TypeDescriber<'_, 'a>, member: Node<'a>) -> Option<Property> {
    let (ty, is_readonly, optional) = match member.kind() {
        AstKind::PropertyDefinition(it) => (describer.declared(member), it.readonly, it.optional),
        AstKind::TSPropertySignature(it) => (describer.declared(member), it.readonly, it.optional),
        AstKind::AccessorProperty(_) => (describer.declared(member), false, false),
        _ if member.is_getter() => {
            let has_setter =
                member.owner()?.members().iter().any(|it| it.is_setter() && it.member_name() == member.member_name());
            (describer.result(member.callable()?), !has_setter, false)
        }
        _ => return None,
    };
    Some(Property {
        name: member.member_name()?.into(),
        r#type: ty.into(),
        is_static: member.is_static(),
        is_readonly,
        optional,
    })
}

/// Lists an enum's members. A member's type is its value: as written, or else one more than the member before.
fn enum_members(near: Node, block: &TSEnumDeclaration) -> Vec<Property> {
    let mut next = Some(0.0_f64);
    let members = block.body.members.iter().map(|member| {
        let value = match &member.initializer {
            Some(written) => near.at(written.node_id()).text().into(),
            None => next.map_or("number".into(), |number| number.to_string()),
        };
        next = match &member.initializer {
            Some(Expression::NumericLiteral(number)) => Some(number.value + 1.0),
            _ => value.parse::<f64>().ok().map(|number| number + 1.0),
        };
        let name = member.id.static_name().to_string();
        Property { name, r#type: TypeText::from(value).into(), is_static: true, is_readonly: true, optional: false }
    });
    members.collect()
}
