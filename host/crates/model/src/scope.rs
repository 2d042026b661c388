//! Which tools and which accounts a caller may use.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

/// A set of names, as globs. A glob that starts with `!` leaves names out, wherever it stands in the list.
///
/// Only the globs are written out. What a caller's groups add is worked out anew from the settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub struct Scope {
    globs: Arc<[Glob]>,
    /// A name must also be in one of these.
    one_of: Option<Arc<[Scope]>>,
}

#[derive(Debug, Clone, PartialEq)]
struct Glob {
    leaves_out: bool,
    pattern: WildMatch,
}

/// The connections that a caller may use, by name. The default allows all.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct AccountScope {
    /// The key's own limit.
    own: Option<Scope>,
    /// An account must also be allowed by one of these groups, each of which is its tools and its accounts.
    by_group: Option<Arc<[(Scope, Scope)]>>,
}

impl Scope {
    pub fn everything() -> Self {
        vec!["*".to_owned()].into()
    }

    /// Globs as an operator wrote them, where a list of nothing but `!globs` means everything else.
    pub fn typed(globs: &[impl AsRef<str>]) -> Self {
        let globs = Vec::from_iter(globs.iter().map(|glob| glob.as_ref().trim()).filter(|glob| !glob.is_empty()));
        let only_leaves_out = !globs.is_empty() && globs.iter().all(|glob| glob.starts_with('!'));
        Vec::from_iter(only_leaves_out.then_some("*").into_iter().chain(globs).map(str::to_owned)).into()
    }

    /// As [`Self::typed`], for connections' names, which are in lower case.
    pub fn of_accounts(globs: &[impl AsRef<str>]) -> Self {
        Self::typed(&Vec::from_iter(globs.iter().map(|glob| glob.as_ref().to_ascii_lowercase())))
    }

    pub fn allows(&self, name: &str) -> bool {
        let matches =
            |leaves_out| self.globs.iter().any(|glob| glob.leaves_out == leaves_out && glob.pattern.matches(name));
        matches(false)
            && !matches(true)
            && self.one_of.as_ref().is_none_or(|all| all.iter().any(|one| one.allows(name)))
    }

    /// The globs that match none of these names.
    pub fn unmatched(&self, names: &[String]) -> Vec<String> {
        self.globs.iter().filter(|glob| !names.iter().any(|name| glob.pattern.matches(name))).map(Glob::text).collect()
    }

    pub(crate) fn and_one_of(&self, scopes: Option<Arc<[Self]>>) -> Self {
        Self { globs: self.globs.clone(), one_of: scopes }
    }
}

impl Glob {
    fn text(&self) -> String {
        format!("{}{}", if self.leaves_out { "!" } else { "" }, self.pattern.pattern())
    }
}

impl From<Vec<String>> for Scope {
    fn from(globs: Vec<String>) -> Self {
        let glob = |text: &String| match text.trim().strip_prefix('!') {
            Some(rest) => Glob { leaves_out: true, pattern: WildMatch::new(rest.trim()) },
            None => Glob { leaves_out: false, pattern: WildMatch::new(text.trim()) },
        };
        Self { globs: globs.iter().map(glob).collect(), one_of: None }
    }
}

impl From<Scope> for Vec<String> {
    fn from(scope: Scope) -> Self {
        scope.globs.iter().map(Glob::text).collect()
    }
}

impl AccountScope {
    /// Whether the tool, prompt or resource of this listed name may use the connection called `account`.
    pub fn allows(&self, tool: &str, account: &str) -> bool {
        let by_group = |(tools, accounts): &(Scope, Scope)| tools.allows(tool) && accounts.allows(account);
        self.own.as_ref().is_none_or(|own| own.allows(account))
            && self.by_group.as_ref().is_none_or(|groups| groups.iter().any(by_group))
    }

    pub fn is_limited(&self) -> bool {
        *self != Self::default()
    }

    pub(crate) fn and_one_of(self, groups: Option<Arc<[(Scope, Scope)]>>) -> Self {
        Self { by_group: groups, ..self }
    }
}

impl From<Scope> for AccountScope {
    fn from(own: Scope) -> Self {
        let is_everything = matches!(&*own.globs, [only] if !only.leaves_out && only.pattern.pattern_chars() == ['*']);
        Self { own: (!is_everything).then_some(own), by_group: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_match_a_glob_and_none_that_leaves_out() {
        let names = ["get_a", "get_b", "ping"];
        let cases: [(&[&str], [bool; 3]); 7] = [
            (&[], [false; 3]),
            (&[" "], [false; 3]),
            (&["get_*", " ping"], [true; 3]),
            (&["pin"], [false; 3]),
            (&["!get_b", "get_*"], [true, false, false]),
            (&["! get_*"], [false, false, true]),
            (&["get_b", "!get_*"], [false; 3]),
        ];
        for (globs, allowed) in cases {
            let scope = Scope::typed(globs);
            assert_eq!(names.map(|name| scope.allows(name)), allowed, "{globs:?}");
            assert_eq!(Scope::from(Vec::from(scope.clone())), scope);
        }
    }

    #[test]
    fn a_stored_list_that_only_leaves_out_allows_nothing() {
        assert!(!Scope::from(vec!["!a".to_owned()]).allows("b"));
    }

    #[test]
    fn leaving_out_never_adds_a_name() {
        let mut random = fastrand::Rng::with_seed(24);
        let mut word =
            |letters: &[u8]| String::from_iter((0..3).map(|_| char::from(letters[random.usize(..letters.len())])));
        for _ in 0..2000 {
            let (kept, left_out, name) = (word(b"ab*?"), word(b"ab*?"), word(b"ab"));
            let expected = Scope::typed(&[&kept]).allows(&name) && !Scope::typed(&[&left_out]).allows(&name);
            assert_eq!(Scope::typed(&[format!("!{left_out}"), kept]).allows(&name), expected);
        }
    }
}
