//! The package whose script a command names, and the checks on it that no command pattern can make.
//!
//! Left alone, a manager does more than run the project's scripts. It looks for `package.json` above the workspace.
//! For a name that is no script, npm runs its built-in `env`, Yarn an installed binary, and Bun a file or any program
//! on the `PATH`.

#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mortise_sdk::fs::{self, Kind};
use mortise_sdk::serde_json::{self, Value};

use crate::command::{self, MANAGERS, ScriptCall};

const MAX_MANIFEST_BYTES: u64 = 4 << 20;
/// How many scripts may pass one call's arguments on to each other. Scripts can call each other in a circle.
const MAX_NESTED_SCRIPTS: usize = 16;

/// A folder with a `package.json`. Each method's error is a message for the caller.
pub struct NpmPackage {
    pub folder: PathBuf,
    manifest: Value,
}

impl NpmPackage {
    /// Reads the nearest `package.json` in or above `start`, within the workspace.
    pub fn find(workspace: &Path, start: &Path) -> Result<Self, String> {
        Self::find_with(workspace, start, |file| match fs::metadata(file)?.kind {
            Kind::File => fs::read_up_to(file, MAX_MANIFEST_BYTES),
            _ => Err(io::Error::other("it is not a regular file")),
        })
    }

    fn find_with(workspace: &Path, start: &Path, read: impl Fn(&Path) -> io::Result<Vec<u8>>) -> Result<Self, String> {
        for folder in start.ancestors().take_while(|folder| folder.starts_with(workspace)) {
            let file = folder.join("package.json");
            match read(&file) {
                Ok(bytes) => {
                    let manifest = serde_json::from_slice(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes))
                        .map_err(|error| format!("{} is not valid JSON: {error}.", file.display()))?;
                    return Ok(Self { folder: folder.into(), manifest });
                }
                // Taking the last part off `a/..` would lead down to `a`, not up.
                Err(error) if error.kind() == ErrorKind::NotFound && folder.ends_with("..") => break,
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(format!("{} cannot be read: {error}.", file.display())),
            }
        }
        Err(format!(
            "There is no package.json in {}, or above it in the workspace. Set project_root to the project's folder.",
            start.display()
        ))
    }

    /// Checks that the script exists, and that its arguments will reach neither a manager nor the shell as a command.
    pub fn check(&self, call: &ScriptCall) -> Result<(), String> {
        if self.script(call.name).is_none() {
            let names = self.manifest["scripts"].as_object().into_iter().flat_map(|scripts| scripts.keys());
            let names = Vec::from_iter(names.map(String::as_str).filter(|name| self.script(name).is_some()));
            let names = if names.is_empty() { "no scripts".into() } else { names.join(", ") };
            return Err(format!("Missing script: \"{}\". The package.json has {names}.", call.name));
        }
        self.check_arguments(call, MAX_NESTED_SCRIPTS)
    }

    /// A manager appends the arguments to the script's text. So with `"test": "npm run unit"`, the command
    /// `npm test -- --prefix ../other` would give that option to the inner npm.
    fn check_arguments(&self, call: &ScriptCall, levels_left: usize) -> Result<(), String> {
        let Some(script) = self.script(call.name).filter(|_| !call.arguments.is_empty()) else { return Ok(()) };
        let refuse = |cause: &str| Err(format!("The script \"{}\" cannot take these arguments: {cause}", call.name));
        let last = last_command(script);
        let last = command::borrow(&last);
        if last.is_empty() {
            return refuse("the shell would run them as a command.");
        }
        let Some(start) = last.iter().position(|word| MANAGERS.contains(word)) else { return Ok(()) };
        let inner = &last[start..];
        if command::manager_would_read(inner, call.arguments) {
            let (written, manager) = (inner.join(" "), inner[0]);
            return refuse(&format!("it ends in `{written}`, so {manager} would read them. Name the inner script."));
        }
        match ScriptCall::parse(&[inner, call.arguments].concat()) {
            Some(_) if levels_left == 0 => refuse("too many scripts pass them on."),
            Some(inner) => self.check_arguments(&inner, levels_left - 1),
            None => Ok(()),
        }
    }

    /// A script's text. Managers treat an empty script, and one that is no string, as absent.
    fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str().filter(|script| !script.is_empty())
    }
}

/// The words of a script's last command. An operator inside quotes is taken for a real one, so a piece of a quoted
/// word may be returned.
fn last_command(script: &str) -> Vec<String> {
    let script = script.replace(">&", ">");
    let last = script.rsplit(['&', '|', ';', '\n']).next().unwrap_or_default();
    shlex::split(last).unwrap_or_else(|| last.split_whitespace().map(String::from).collect())
}
