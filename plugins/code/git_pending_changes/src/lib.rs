//! The `git_pending_changes` tool: the difference between a repository's last commit and its files.

mod changes;
mod git;
mod new_file;
#[cfg(test)]
mod tests;

use std::path::Path;

use code_paging::{InvalidCursor, PageRequest, cursor, fitting_lines};
use mortise_sdk::{Content, Error, Limits, Permissions, Result, context, plugin, tool};

use changes::{Change, Repository};

/// How many files one page shows. Each may take a command, and a call may run only so many.
const MAX_FILES_PER_PAGE: usize = 300;
/// Room for the first line of a page.
const NOTICE_BYTES: usize = 330;

/// Shows everything in a git repository that is not committed, as one diff: staged changes, unstaged changes, and
/// untracked files. Use it to review your work, or before you write a commit message. It changes nothing, and runs none
/// of the repository's hooks, filters or diff programs.
#[tool(title = "Show uncommitted changes", read_only, open_world = false)]
fn git_pending_changes(
    /// The repository, or a folder in it for that folder's changes alone. The workspace unless given.
    repo_path: Option<String>,
    /// Only files with these extensions, such as `["ts", "tsx"]`. All files unless given.
    #[serde(default)]
    extensions: Vec<String>,
    /// The cursor in the first line of the page before, if that was truncated.
    cursor: Option<String>,
) -> Result<Content> {
    if let Some(bad) = extensions.iter().find(|it| it.is_empty() || !it.chars().all(|it| it.is_ascii_alphanumeric())) {
        return Err(Error::invalid_arguments(format!(
            "{bad:?} is no extension. Write letters and digits, with no dot."
        )));
    }
    let repository = Repository::open(repo_path.as_deref().unwrap_or_default().trim())?;
    let mut changes = repository.changes()?;
    let has_extension =
        |path: &str| Path::new(path).extension().is_some_and(|own| extensions.iter().any(|it| own == &**it));
    changes.retain(|change| extensions.is_empty() || change.paths.iter().any(|path| has_extension(path)));
    let request = PageRequest { budget: context::result_budget(), cursor: cursor.as_deref() };
    page(&changes, |change| repository.diff(change), request).map(Content::text)
}

/// One page of the diffs. It ends between files if it can. Only the diffs that it shows are made.
fn page(changes: &[Change], diff: impl Fn(&Change) -> Result<String>, request: PageRequest) -> Result<String> {
    let invalid = |_| Error::new(InvalidCursor::CODE, InvalidCursor::MESSAGE);
    let parse = |position: &str| {
        let mut parts = position.splitn(3, ':');
        Some(((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?), parts.next()?.to_owned()))
    };
    // A cursor holds a hash of the part of its file's diff that was shown, since an edit there would shift the rest.
    let hash = |shown: &str| cursor(shown, "");
    let position = request.position(changes).map_err(invalid)?;
    let (start, mut shown_hash) =
        position.map_or(Some(((0, 0), hash(""))), parse).ok_or(InvalidCursor).map_err(invalid)?;
    let (mut text, (mut file, mut offset)) = (String::new(), start);
    let max_bytes = request.max_bytes().saturating_sub(NOTICE_BYTES);
    while let Some(change) = changes.get(file).filter(|_| file - start.0 < MAX_FILES_PER_PAGE) {
        let whole = diff(change)?;
        let parts = whole.split_at_checked(offset).filter(|(shown, _)| hash(shown) == shown_hash);
        let (_, rest) = parts.ok_or(InvalidCursor).map_err(invalid)?;
        if text.len() + rest.len() > max_bytes {
            if text.is_empty() {
                text += fitting_lines(rest, max_bytes);
                offset += text.len();
                shown_hash = hash(&whole[..offset]);
            }
            break;
        }
        text += rest;
        (file, offset, shown_hash) = (file + 1, 0, hash(""));
    }
    let untracked = changes.iter().filter(|change| change.is_untracked()).count();
    let (added, removed) = changes.iter().fold((0, 0), |(added, removed), it| (added + it.added, removed + it.removed));
    let totals =
        format!("{} changed files (+{added} -{removed} lines) and {untracked} untracked.", changes.len() - untracked);
    Ok(match (start, file == changes.len()) {
        ((0, 0), true) if text.is_empty() => "(no pending changes)".into(),
        ((0, 0), true) => text,
        (_, true) => format!("{totals} This is the last page.\n{text}"),
        (_, false) => format!(
            "truncated: {totals} For the rest, call again with cursor \"{}\", or narrow it with repo_path \
             or extensions.\n{text}",
            cursor(changes, format!("{file}:{offset}:{shown_hash}"))
        ),
    })
}

plugin! {
    tools: [git_pending_changes],
    permissions: git::patterns().fold(Permissions::default().read_workspace(), |all, pattern| all.command(&pattern)),
    limits: Limits::default().timeout("2m").requests(400),
}
