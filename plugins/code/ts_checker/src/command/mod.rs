//! A step's command: its words, and which of them a package manager would take for itself.
//!
//! A manager's own options can leave the workspace or start any program, as `npm run x --prefix ../other` does. So the
//! plugin asks only for the forms in [`PATTERNS`]. Any other command is left to the host, which runs it only if the
//! operator granted it.

#[cfg(test)]
mod tests;

use mortise_sdk::{Error, Result};

/// The commands that the plugin asks for. In each, the words after the script's name go to the script.
///
/// - npm reads options anywhere before a `--`.
/// - `pnpm run` (since pnpm 7), yarn and `bun run` stop reading at the name. A `--` cannot be required of them,
///   because pnpm and Yarn Berry would pass it on to the script.
/// - `pnpm test` reads options before a `--`, up to pnpm 9.
/// - `bun test` is Bun's test runner, and reads `--cwd` and `--preload` even after a `--`. A name is a file filter.
pub const PATTERNS: [&str; 12] = [
    "npm run <name>",
    "npm run <name> -- ...",
    "npm test",
    "npm test -- ...",
    "pnpm run <name> ...",
    "pnpm test",
    "pnpm test -- ...",
    "yarn run <name> ...",
    "yarn test ...",
    "bun run <name> ...",
    "bun test",
    "bun test <name>",
];

pub const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// Options that Yarn 1 reads anywhere, even after a `--`. A settings file can name a program to run in Yarn's place.
const YARN_SETTINGS_OPTIONS: [&str; 2] = ["--use-yarnrc", "--no-default-rc"];

/// Words that only a shell gives a meaning to. As arguments they would fail in puzzling ways.
const SHELL_OPERATORS: [&str; 8] = ["&&", "||", "|", ";", "&", ">", ">>", "2>&1"];

/// A command that runs a package script, in one of the forms of [`PATTERNS`].
#[derive(Debug, PartialEq)]
pub struct ScriptCall<'w> {
    pub name: &'w str,
    /// The words that the manager appends to the script.
    pub arguments: &'w [&'w str],
}

impl<'w> ScriptCall<'w> {
    /// Returns `None` for any other command. A name here is anything but an option or a path, which is wider than the
    /// host's `<name>`, so that no command that [`PATTERNS`] allows is missed.
    pub fn parse(words: &'w [&'w str]) -> Option<Self> {
        let (name, rest) = match *words {
            [manager, "run", name, ref rest @ ..] if MANAGERS.contains(&manager) && is_script_name(name) => {
                (name, rest)
            }
            ["npm" | "pnpm" | "yarn", "test", ref rest @ ..] => ("test", rest),
            _ => return None,
        };
        match rest {
            ["--", arguments @ ..] => Some(Self { name, arguments }),
            [_, ..] if needs_separator(words) => None,
            arguments => Some(Self { name, arguments }),
        }
    }
}

/// Splits the command in the tool's `argument` into words. A blank or absent command stands for `default`.
pub fn split(argument: &str, given: Option<&str>, default: &str) -> Result<Vec<String>> {
    let refuse = |cause: &str| Error::invalid_arguments(format!("{argument} {cause}"));
    let command = given.map(str::trim).filter(|command| !command.is_empty()).unwrap_or(default);
    let words =
        shlex::split(command).ok_or_else(|| refuse("has a quote that is not closed, or ends in a backslash."))?;
    if let Some(operator) = words.iter().find(|word| SHELL_OPERATORS.contains(&word.as_str())) {
        return Err(refuse(&format!("holds `{operator}`, but no shell reads it. Put it in a package script.")));
    }
    let borrowed = borrow(&words);
    if let (Some(call), ["yarn", ..]) = (ScriptCall::parse(&borrowed), &borrowed[..])
        && let Some(option) = yarn_settings_option(call.arguments)
    {
        return Err(refuse(&format!("holds `{option}`, which Yarn reads itself, even after `--`. Leave it out.")));
    }
    Ok(words)
}

pub fn borrow(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

/// Whether the manager that `command` starts would read any of the `appended` words as its own options.
pub fn manager_would_read(command: &[&str], appended: &[&str]) -> bool {
    match command {
        ["yarn", ..] => yarn_settings_option(appended).is_some(),
        _ => needs_separator(command) && !command.contains(&"--") && appended.first().is_some_and(|&word| word != "--"),
    }
}

/// Says how to write a manager's `run` or `test` so that it fits [`PATTERNS`]. Returns `None` for a command that fits
/// already, and for any other command.
pub fn advice(words: &[&str]) -> Option<String> {
    let rewrite = |start: &[&str], rest: &[&str]| {
        let arguments = rest.iter().filter(|&&word| word != "--");
        let command = Vec::from_iter(start.iter().chain(arguments).map(|word| quote(word))).join(" ");
        format!("To pass arguments to the script, write `{command}`. To run in another folder, set project_root.")
    };
    Some(match *words {
        _ if ScriptCall::parse(words).is_some() => return None,
        ["bun", "test"] => return None,
        ["bun", "test", filter] if is_script_name(filter) => return None,
        ["npm", "run", name, ref rest @ ..] if is_script_name(name) => rewrite(&["npm", "run", name, "--"], rest),
        ["npm", "test", ref rest @ ..] => rewrite(&["npm", "test", "--"], rest),
        [manager @ ("pnpm" | "bun"), "test", ref rest @ ..] => rewrite(&[manager, "run", "test"], rest),
        [manager, "run", ..] if MANAGERS.contains(&manager) => {
            format!("To run a script, put its name right after `{manager} run`, as in `{manager} run build`.")
        }
        _ => return None,
    })
}

/// Whether the manager reads options up to a `--`, wherever they stand.
fn needs_separator(command: &[&str]) -> bool {
    matches!(command, ["npm", ..] | ["pnpm", "test" | "t", ..])
}

fn yarn_settings_option<'w>(words: &[&'w str]) -> Option<&'w str> {
    words.iter().copied().find(|word| YARN_SETTINGS_OPTIONS.contains(word))
}

fn is_script_name(word: &str) -> bool {
    !word.starts_with('-') && !word.contains('/')
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
