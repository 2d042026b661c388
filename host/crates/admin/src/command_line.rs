//! How to run `mortise` on one home, from a shell that may be set up for another.

use std::path::{Path, PathBuf};

use home::Home;

/// The variables that give a command another database than the home's own file.
const DATABASE_VARIABLES: [&str; 2] = ["MORTISE_DATABASE_URL", "MORTISE_DATABASE_URL_FILE"];

/// What takes the place of `mortise` in a command for this home, quoted for the shell. It names even the default home,
/// since the reader may be another user, or have `MORTISE_HOME` set.
pub fn prefix(home: &Home) -> String {
    prefix_with(home, &program(), |name| std::env::var_os(name).is_some())
}

/// `is_set` tells of this process's variables, which the reader's shell is likely to have too.
fn prefix_with(home: &Home, program: &Path, is_set: impl Fn(&str) -> bool) -> String {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut words = Vec::new();
    // Only the demo ignores them.
    for name in DATABASE_VARIABLES.into_iter().filter(|name| home.settings.database_url.is_none() && is_set(name)) {
        words.extend(words.is_empty().then(|| "env".to_owned()));
        words.extend(["-u", name].map(str::to_owned));
    }
    words.extend([text(program), "--home".to_owned(), text(&home.root)]);
    if home.plugins != home.root.join("plugins") || is_set("MORTISE_PLUGINS_DIR") {
        words.extend(["--plugins".to_owned(), text(&home.plugins)]);
    }
    // Only a zero byte cannot be quoted, and no path has one.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// `mortise` if `PATH` leads from there to this very program, and otherwise the program's path.
fn program() -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).find_map(|folder| folder.join("mortise").canonicalize().ok());
    std::env::current_exe().ok().filter(|own| own.canonicalize().ok() != found).unwrap_or_else(|| "mortise".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_all_that_another_shell_could_find_elsewhere() {
        for (root, plugins, variable, expected) in [
            ("/a", "/a/plugins", "", "mortise --home /a"),
            ("/a b;c", "/a b;c/plugins", "", "mortise --home '/a b;c'"),
            ("/a", "/shared", "", "mortise --home /a --plugins /shared"),
            ("/a", "/a/plugins", "MORTISE_PLUGINS_DIR", "mortise --home /a --plugins /a/plugins"),
            ("/a", "/a/plugins", "MORTISE_DATABASE_URL", "env -u MORTISE_DATABASE_URL mortise --home /a"),
        ] {
            let home =
                Home { root: root.into(), plugins: plugins.into(), cache: "/c".into(), settings: Default::default() };
            assert_eq!(prefix_with(&home, Path::new("mortise"), |name| name == variable), expected);
        }
    }
}
