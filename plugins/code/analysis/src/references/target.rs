//! What a search is for: the symbol that a caller named, or the function around a reference.

use oxc_ast::AstKind;

use crate::AnalysisError;
use crate::project::{DEFAULT, file_stem};
use crate::syntax::{CONSTRUCT, Module, Node};
use crate::types::Checker;

/// How many similar names the error for an unknown symbol suggests.
const MAX_SUGGESTIONS: usize = 8;

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(crate) enum SearchTarget<'a> {
    /// A variable, function, class or type.
    Entity(Node<'a>),
    /// A member, by its first declaration.
    Member(Node<'a>),
    /// The places that construct or extend a class.
    Constructor(Node<'a>),
}

impl<'a> SearchTarget<'a> {
    /// The targets that a caller's `symbol_name` stands for. A method's name alone may stand for several.
    pub fn named(checker: &Checker<'a>, module: &'a Module<'a>, name: &'a str) -> Result<Vec<Self>, AnalysisError> {
        let mut targets = Vec::new();
        // The dot in `[Symbol.iterator]` is part of a name.
        if let Some(dot) = name[..name.find('[').unwrap_or(name.len())].rfind('.') {
            let (mut path, member) = (name[..dot].split('.'), name[dot + 1..].trim_matches(['"', '\'']));
            let first = path.next().and_then(|first| checker.project.top_level(module, first));
            let owner = path.fold(first, |outer, name| checker.project.export(outer?, name));
            targets.extend(owner.into_iter().flat_map(|owner| Self::members_of(checker, owner, member)));
        } else if let Some(entity) = checker.project.top_level(module, name) {
            targets.push(Self::Entity(entity));
        } else if module.source.framework().is_some() && is_component_name(module, name) {
            targets.push(Self::Entity(checker.project.export(module.root(), DEFAULT).unwrap_or(module.root())));
        } else {
            let members = classes(module).flat_map(Node::members).filter(|it| it.member_name() == Some(name));
            targets.extend(members.filter(|it| it.declared_function().is_some()).map(Self::member));
        }
        if targets.is_empty() { Err(unknown_symbol(module, name)) } else { Ok(targets) }
    }

    fn members_of(checker: &Checker<'a>, owner: Node<'a>, name: &'a str) -> Vec<Self> {
        if name == "constructor" {
            return vec![Self::Constructor(owner)];
        }
        let types = [checker.type_of(owner), checker.as_type(owner)];
        let mut found = Vec::from_iter(types.into_iter().flat_map(|ty| checker.find_member(ty, name).members));
        // A class and its instances may each have a member of this name. If one is a method, the caller means that one.
        if found.iter().any(|(it, _)| it.is_method()) {
            found.retain(|(it, _)| it.is_method());
        }
        // And if one is its own while the other is inherited, the caller means its own.
        let is_own = |it: Node<'a>| it.owner().is_some_and(|it| checker.project.declarations(owner).contains(&it));
        if found.iter().any(|&(it, _)| is_own(it)) {
            found.retain(|&(it, _)| is_own(it));
        }
        found
            .into_iter()
            .map(|(it, _)| if it.member_name().is_some() { Self::member(it) } else { Self::Entity(it) })
            .collect()
    }

    fn member(declaration: Node<'a>) -> Self {
        let is_same =
            |it: &Node| it.member_name() == declaration.member_name() && it.is_static() == declaration.is_static();
        Self::Member(declaration.owner().into_iter().flat_map(Node::members).find(is_same).unwrap_or(declaration))
    }
}

/// The nearest function around a reference that has a name to be called by.
pub(crate) struct EnclosingFunction<'a> {
    pub name: String,
    pub declaration: Node<'a>,
    pub target: SearchTarget<'a>,
}

impl<'a> EnclosingFunction<'a> {
    pub fn of(checker: &Checker<'a>, reference: Node<'a>) -> Option<Self> {
        reference.ancestors().find_map(|node| Self::at(checker, node))
    }

    /// `node` itself, if it is such a function.
    pub fn at(checker: &Checker<'a>, node: Node<'a>) -> Option<Self> {
        let entity = |binding: Node<'a>| checker.project.entity(binding);
        let declared = |declaration: Node<'a>| {
            let binding = declaration.binding()?;
            Some(Self { name: binding.text().into(), declaration, target: SearchTarget::Entity(entity(binding)?) })
        };
        if !node.kind().is_function_like() {
            return None;
        }
        let parent = node.parent_past_casts();
        match parent.kind() {
            AstKind::VariableDeclarator(_) => declared(parent),
            AstKind::MethodDefinition(_) | AstKind::PropertyDefinition(_) | AstKind::ObjectProperty(_) => {
                let (owner, member) = (parent.owner()?, parent.member_name()?);
                let binding = owner.binding().or_else(|| {
                    owner.parent_past_casts().kind().as_variable_declarator().and(owner.parent_past_casts().binding())
                });
                // An object with no name is only passed along, so its methods count as callbacks of the function around
                // it.
                let owner_name = binding.map(Node::text).or(owner.kind().as_class().map(|_| DEFAULT))?;
                let (member, target) = match member {
                    CONSTRUCT => ("constructor", SearchTarget::Constructor(binding.and_then(entity).unwrap_or(owner))),
                    _ => (member, SearchTarget::member(parent)),
                };
                Some(Self { name: format!("{owner_name}.{member}"), declaration: parent, target })
            }
            AstKind::ExportDefaultDeclaration(_) if node.binding().is_none() => {
                Some(Self { name: DEFAULT.into(), declaration: node, target: SearchTarget::Entity(node) })
            }
            _ if node.kind().as_function()?.is_declaration() => declared(node),
            _ => None,
        }
    }
}

/// Whether `name` means the component that a component file is: `default`, or the file's name in any case.
fn is_component_name(module: &Module, name: &str) -> bool {
    let stem = file_stem(module.source.path.to_str().unwrap_or_default());
    name == DEFAULT || stem.replace('-', "").eq_ignore_ascii_case(&name.replace('-', ""))
}

/// The top-level classes, those in variables included.
fn classes<'a>(module: &'a Module<'a>) -> impl Iterator<Item = Node<'a>> {
    let values = module.root().declarations().map(|it| it.initializer().map_or(it, |value| it.unwrapped(value)));
    values.filter(|it| it.kind().as_class().is_some())
}

fn unknown_symbol<'a>(module: &'a Module<'a>, wanted: &str) -> AnalysisError {
    let mut names = Vec::new();
    for declaration in module.root().declarations() {
        names.extend(declaration.bindings().into_iter().map(|binding| binding.text().to_owned()));
        let methods = declaration.members().into_iter().filter(|member| member.is_method());
        names.extend(methods.filter_map(|it| Some(format!("{}.{}", declaration.binding()?.text(), it.member_name()?))));
    }
    let lower = wanted.to_lowercase();
    names.sort();
    names.dedup();
    names.sort_by_cached_key(|name| {
        let name = name.to_lowercase();
        let distance = |name: &str| strsim::osa_distance(name, &lower);
        distance(&name).min(distance(name.rsplit('.').next().unwrap_or_default()))
    });
    names.truncate(MAX_SUGGESTIONS);
    let hint =
        if names.is_empty() { "It declares nothing.".into() } else { format!("Nearest names: {}.", names.join(", ")) };
    let caveat =
        if module.diagnostics.is_empty() { "" } else { " The file has syntax errors, which ts_analyze lists." };
    AnalysisError::new(
        "symbol_not_found",
        format!("{} has no symbol {wanted}. {hint}{caveat}", module.source.path.display()),
    )
}
