//! `ts_analyze`: what a file declares, imports and exports.

use oxc_ast::AstKind;
use oxc_ast::ast::{ExportSpecifier, ImportDeclarationSpecifier, StringLiteral};
use schemars::JsonSchema;
use serde::Serialize;

use super::inference::{TypeDescriber, TypeText};
use super::is_false;
use super::signatures::{Method, Parameter, TypeField, without_overloads};
use crate::project::{Arena, DEFAULT, EXPORT_EQUALS, Project, commonjs_export};
use crate::syntax::{Diagnostic, Node};
use crate::{AnalysisError, FileSystem};

const ANONYMOUS: &str = "<anonymous>";

/// The top level of a file.
#[derive(JsonSchema, Serialize)]
pub struct Outline {
    file_path: String,
    symbols: Vec<Symbol>,
    imports: Vec<ImportEntry>,
    exports: Vec<ExportEntry>,
    /// Syntax errors. The rest of the answer covers what could be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeclarationKind {
    Class,
    Interface,
    Type,
    Enum,
    Function,
    Variable,
    Namespace,
    Export,
}

impl DeclarationKind {
    pub fn of(declaration: Node) -> Option<Self> {
        Some(match declaration.kind() {
            AstKind::Function(_) => Self::Function,
            AstKind::Class(_) => Self::Class,
            AstKind::VariableDeclarator(_) => Self::Variable,
            AstKind::TSInterfaceDeclaration(_) => Self::Interface,
            AstKind::TSTypeAliasDeclaration(_) => Self::Type,
            AstKind::TSEnumDeclaration(_) => Self::Enum,
            AstKind::TSNamespaceDeclaration(_) | AstKind::TSExternalModuleDeclaration(_) => Self::Namespace,
            _ => return None,
        })
    }
}

#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
struct Symbol {
    name: String,
    kind: DeclarationKind,
    line: usize,
    /// A variable's type, or a function's return type.
    #[serde(flatten)]
    r#type: Option<TypeField>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    constructor_params: Vec<Parameter>,
    /// The public ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    methods: Vec<Method>,
}

#[derive(JsonSchema, Serialize)]
struct ImportEntry {
    source: String,
    /// Named imports as their module names them; a default or namespace import as this file does.
    imported: Vec<String>,
    /// The name given by `import * as name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
}

#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
struct ExportEntry {
    /// `*` for all that `source` exports.
    name: String,
    /// `export` for a name in an export list.
    kind: DeclarationKind,
    /// The name that importers use, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    alias: Option<String>,
    /// The module that a re-export comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    is_default: bool,
}

/// Lists what a file declares, imports and exports, in the order of its text.
pub fn outline(files: impl FileSystem, file_path: &str) -> Result<Outline, AnalysisError> {
    let arena = Arena::default();
    let project = Project::new(&arena, files);
    let module = project.open(file_path)?;
    let declarations = without_overloads(module.root().declarations());
    Ok(Outline {
        file_path: file_path.into(),
        symbols: declarations.iter().flat_map(|&it| symbols(&TypeDescriber(&project), it)).collect(),
        imports: declarations.iter().filter_map(|&it| import(it)).collect(),
        exports: declarations.iter().flat_map(|&it| exports(it)).collect(),
        diagnostics: module.diagnostics.clone(),
    })
}

fn names(declaration: Node<'_>) -> Vec<&str> {
    match declaration.kind() {
        AstKind::TSExternalModuleDeclaration(it) => vec![declaration.at(it.id.node_id()).text()],
        AstKind::Function(_) | AstKind::Class(_) => vec![declaration.binding().map_or(ANONYMOUS, Node::text)],
        _ => declaration.bindings().into_iter().map(Node::text).collect(),
    }
}

fn symbols<'a>(describer: &TypeDescriber<'_, 'a>, declaration: Node<'a>) -> Vec<Symbol> {
    let Some(kind) = DeclarationKind::of(declaration) else { return Vec::new() };
    let is_destructured = kind == DeclarationKind::Variable && declaration.binding().is_none();
    let bindings = declaration.bindings();
    let symbol = |(position, name): (usize, &str)| {
        let ty = match kind {
            DeclarationKind::Variable if is_destructured => Some(TypeText::default()),
            DeclarationKind::Variable => Some(describer.declared(declaration)),
            _ => declaration.callable().map(|callable| describer.result(callable)),
        };
        let (constructor_params, methods) = match kind {
            DeclarationKind::Class => (
                describer.constructor_parameters(declaration),
                describer.methods(declaration.members().into_iter().filter(|member| member.is_public())),
            ),
            _ => Default::default(),
        };
        Symbol {
            name: name.into(),
            kind,
            line: if is_destructured { bindings[position] } else { declaration }.line(),
            r#type: ty.map(TypeField::from),
            constructor_params,
            methods,
        }
    };
    names(declaration).into_iter().enumerate().map(symbol).collect()
}

fn import(node: Node) -> Option<ImportEntry> {
    let required = |source: &StringLiteral| {
        Some(ImportEntry {
            source: source.value.to_string(),
            imported: names(node).into_iter().map(Into::into).collect(),
            namespace: None,
        })
    };
    match node.kind() {
        AstKind::ImportDeclaration(it) => {
            let (mut imported, mut default, mut namespace) = (Vec::new(), None, None);
            for specifier in it.specifiers.iter().flatten() {
                match specifier {
                    ImportDeclarationSpecifier::ImportSpecifier(it) => imported.push(it.imported.name().to_string()),
                    ImportDeclarationSpecifier::ImportDefaultSpecifier(it) => default = Some(it.local.name.to_string()),
                    ImportDeclarationSpecifier::ImportNamespaceSpecifier(it) => {
                        namespace = Some(it.local.name.to_string())
                    }
                }
            }
            imported.extend(default.into_iter().chain(namespace.clone()));
            Some(ImportEntry { source: it.source.value.to_string(), imported, namespace })
        }
        AstKind::TSImportEqualsDeclaration(it) => {
            required(&node.at(it.module_reference.node_id()).kind().as_ts_external_module_reference()?.expression)
        }
        _ => required(node.unwrapped(node.initializer()?).kind().as_call_expression()?.common_js_require()?),
    }
}

fn exports(node: Node) -> Vec<ExportEntry> {
    let named = |name: &str| ExportEntry {
        name: name.into(),
        kind: DeclarationKind::Export,
        alias: None,
        source: None,
        is_default: false,
    };
    let default = |value: Node| ExportEntry {
        is_default: true,
        ..named(value.kind().identifier_name().map_or(DEFAULT, |it| it.as_str()))
    };
    let listed = |it: &ExportSpecifier, source: Option<&StringLiteral>| ExportEntry {
        alias: (it.exported.name() != it.local.name()).then(|| it.exported.name().to_string()),
        source: source.map(|source| source.value.to_string()),
        is_default: it.exported.name() == DEFAULT,
        ..named(&it.local.name())
    };
    let is_default = node.parent().kind().as_export_default_declaration().is_some();
    match (node.kind(), DeclarationKind::of(node)) {
        (AstKind::ExportNamedDeclaration(it), _) => it.specifiers.iter().map(|one| listed(one, None)).collect(),
        (AstKind::ExportFromDeclaration(it), _) => {
            it.specifiers.iter().map(|one| listed(one, Some(&it.source))).collect()
        }
        (AstKind::ExportAllDeclaration(it), _) => {
            let name = it.exported.as_ref().map_or("*", |name| name.name().as_str());
            vec![ExportEntry { source: Some(it.source.value.to_string()), ..named(name) }]
        }
        (AstKind::TSExportAssignment(it), _) => vec![default(node.unwrapped(&it.expression))],
        (AstKind::ExpressionStatement(it), _) => match commonjs_export(node.unwrapped(&it.expression)) {
            Some((EXPORT_EQUALS, value)) if node.unwrapped(value).kind().as_object_expression().is_some() => {
                node.unwrapped(value).members().into_iter().filter_map(Node::member_name).map(named).collect()
            }
            Some((EXPORT_EQUALS, value)) => vec![default(node.unwrapped(value))],
            other => Vec::from_iter(other.map(|(name, _)| named(name))),
        },
        (_, Some(kind)) if node.export_statement().is_some() => {
            names(node).into_iter().map(|name| ExportEntry { kind, is_default, ..named(name) }).collect()
        }
        _ => Vec::from_iter(is_default.then(|| default(node))),
    }
}
