//! The diff that adds an untracked file. It is made here, because git would pass the file through its filters first.

use std::io::ErrorKind;
use std::path::Path;

use mortise_sdk::fs::{self, Kind};

const MAX_FILE_MIB: u64 = 4;
/// Git takes a file for binary if it has a NUL this near its start.
const BINARY_PROBE_BYTES: usize = 8000;

/// The diff for the file at `path`, under the name `name`. If it cannot be shown, a comment says why.
pub fn diff(name: &str, path: &Path) -> String {
    let listing = path.parent().and_then(|folder| fs::list_folders(&[folder]).pop()?.ok()).unwrap_or_default();
    let entry = listing.into_iter().find(|entry| path.file_name().is_some_and(|name| name == &*entry.name));
    let read = || fs::read_files(&[path], MAX_FILE_MIB << 20).remove(0);
    let (mode, contents) = match entry.map(|entry| (entry.kind, entry.is_executable)) {
        Some((Kind::Directory, _)) => {
            return format!("# {} is another repository, and is untracked.\n", quoted("", name));
        }
        Some((Kind::Symlink, _)) => ("120000", fs::read_link(path).map(|it| it.into_os_string().into_encoded_bytes())),
        Some((_, true)) => ("100755", read()),
        _ => ("100644", read()),
    };
    match contents {
        Ok(contents) => format_diff(name, mode, &contents),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => {
            format!("# {} is untracked, and is not shown since it is over {MAX_FILE_MIB} MiB.\n", quoted("", name))
        }
        Err(error) => format!("# {} is untracked, and cannot be read: {error}.\n", quoted("", name)),
    }
}

pub fn format_diff(name: &str, mode: &str, contents: &[u8]) -> String {
    let (old, new) = (quoted("a/", name), quoted("b/", name));
    let header = format!("diff --git {old} {new}\nnew file mode {mode}\n");
    if contents.is_empty() {
        return header;
    } else if contents.iter().take(BINARY_PROBE_BYTES).any(|&byte| byte == 0) {
        return format!("{header}Binary files /dev/null and {new} differ\n");
    }
    let text = String::from_utf8_lossy(contents);
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let range = if lines.len() == 1 { "1".into() } else { format!("1,{}", lines.len()) };
    // A tab ends a name that has spaces.
    let tab = if name.contains(' ') { "\t" } else { "" };
    let ending = if text.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
    format!("{header}--- /dev/null\n+++ {new}{tab}\n@@ -0,0 +{range} @@\n+{}{ending}", lines.join("+"))
}

/// A name as git writes it: in quotes with C's escapes if it has a quote, a backslash or a control character.
pub fn quoted(prefix: &str, name: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        _ if character.is_ascii_control() => format!("\\{:03o}", character as u8),
        _ => character.into(),
    };
    let escaped = String::from_iter(name.chars().map(escape));
    if escaped == name { format!("{prefix}{name}") } else { format!("\"{prefix}{escaped}\"") }
}
