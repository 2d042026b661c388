//! Follows members to the globals that `lib.d.ts` lacks, such as `MediaStream`, whose own members are not known.

use super::{Checker, Type};
use crate::syntax::Node;

impl<'a> Checker<'a> {
    /// The globals that a member's class extends or implements, directly or through other types. The member may
    /// override one of theirs. Errors are left out: many classes extend one, and it has no methods to override.
    pub fn external_supertypes(&self, member: Node<'a>) -> Vec<&'a str> {
        let supertypes = member.owner().map_or(Vec::new(), |owner| self.all_supertypes(owner));
        let global = |supertype| match supertype {
            Type::External(global) if !global.ends_with("Error") => Some(global),
            _ => None,
        };
        supertypes.into_iter().filter_map(global).collect()
    }

    /// The globals that must have the member `name`, given that code which reads it from a `ty` compiles. There is at
    /// most one for each alternative of a union, and none where the member could come from two places.
    pub fn globals_with_member(&self, ty: Type<'a>, name: &'a str) -> Vec<&'a str> {
        let is_left_to_globals = || {
            let found = self.find_member(ty, name);
            found.members.is_empty() && !found.is_open
        };
        let of_all =
            |types: &[Type<'a>]| Vec::from_iter(types.iter().flat_map(|&it| self.globals_with_member(it, name)));
        let if_only_one = |mut globals: Vec<&'a str>| {
            globals.dedup();
            if globals.len() == 1 { globals } else { Vec::new() }
        };
        self.project.guard.run(|| match ty {
            Type::Union(parts) => of_all(parts),
            Type::Parameter(parameter) => self.globals_with_member(self.constraint(parameter), name),
            _ if !is_left_to_globals() => Vec::new(),
            Type::External(global) => vec![global],
            Type::Instance(owner, arguments) => if_only_one(of_all(&self.bases(owner, arguments))),
            Type::Intersection(parts) => if_only_one(of_all(parts)),
            _ => Vec::new(),
        })
    }
}
