//! What the processes that Mortise starts have in common.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// The variables that programs need to find themselves and their caches.
const INHERITED: [&str; 10] =
    ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "LANG", "LC_ALL", "LC_CTYPE", "TZ"];

/// The host's variables that a plugin's command or an upstream's child inherits. Any other is granted by name.
pub fn inherited_variables() -> impl Iterator<Item = (&'static str, OsString)> {
    INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)))
}

/// A command that starts the `mortise` program again.
pub fn own_program() -> std::io::Result<Command> {
    // The link still leads to the running program after an upgrade has replaced its file.
    let link = Path::new("/proc/self/exe");
    let mut command = Command::new(if link.exists() { link.into() } else { std::env::current_exe()? });
    command.arg0("mortise");
    Ok(command)
}
