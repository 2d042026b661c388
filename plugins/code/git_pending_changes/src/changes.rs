//! Which files have changed, and each one's diff.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use mortise_sdk::{Error, Result, context, fs};

use crate::git::{self, Command};
use crate::new_file;

#[derive(Debug, Hash, PartialEq)]
pub struct Change {
    /// The file, relative to the folder that was asked about. For a rename, the old name and then the new.
    pub paths: Vec<String>,
    pub added: u64,
    pub removed: u64,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum ChangeKind {
    /// The file differs from the last commit. One diff holds what is staged and what is not.
    WorkTree,
    /// Only the staged version can be shown: the file was changed back afterwards, or it has a filter.
    Staged,
    /// The file has a filter, and was touched since it was staged.
    Filtered,
    Untracked,
}

impl Change {
    pub fn is_untracked(&self) -> bool {
        self.kind == ChangeKind::Untracked
    }

    fn uncounted(path: &str, kind: ChangeKind) -> Self {
        Self { paths: vec![path.into()], added: 0, removed: 0, kind }
    }
}

pub struct Repository {
    folder: String,
    /// The id of the last commit, or of an empty tree before the first.
    base: String,
}

impl Repository {
    pub fn open(given: &str) -> Result<Self> {
        let folder = context::workspace()?.join(given);
        if !fs::metadata(&folder).is_ok_and(|metadata| metadata.kind == fs::Kind::Directory) {
            return Err(Error::invalid_arguments(format!("{given} is not a folder inside the workspace.")));
        }
        let folder = folder.to_string_lossy().into_owned();
        // This also refuses a repository whose `core.worktree` points elsewhere.
        if Command::IsWorkTree.run(&folder, "", &[])?.trim() != "true" {
            return Err(Error::new("git_failed", format!("{folder} is not in a repository's work tree.")));
        }
        let head = Command::Head.output(&folder, "", &[])?;
        let base = if head.exit_code == 0 { head.stdout } else { Command::EmptyTree.run(&folder, "", &[])? };
        Ok(Self { folder, base: base.trim().into() })
    }

    /// The files with staged changes, then the other changed files, then the untracked ones.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut staged = parse_counts(&self.run(Command::StagedCounts, &[".".into()])?, ChangeKind::Staged);
        let mut changes =
            parse_counts(&self.run(Command::WorkTreeCounts, &git::unfiltered(&[String::new()]))?, ChangeKind::WorkTree);
        let paths_of =
            |changes: &[Change]| HashSet::<String>::from_iter(changes.iter().flat_map(|it| it.paths.clone()));
        let (is_staged, is_shown) = (paths_of(&staged), paths_of(&changes));
        staged.retain(|change| !change.paths.iter().all(|path| is_shown.contains(path)));
        changes.append(&mut staged);
        changes
            .sort_by_cached_key(|it| (!it.paths.iter().any(|path| is_staged.contains(path)), it.paths.last().cloned()));

        let filtered = self.run(Command::IndexEntries, &git::filtered())?;
        let touched = parse_index_entries(&filtered).filter(|&(path, modified, size)| {
            !fs::symlink_metadata(self.path(path))
                .is_ok_and(|it| it.len as u32 == size && is_same_time(it.modified, modified))
        });
        changes.extend(touched.map(|(path, ..)| Change::uncounted(path, ChangeKind::Filtered)));
        let untracked = self.run(Command::Untracked, &[])?;
        changes.extend(untracked.split_terminator('\0').map(|path| Change::uncounted(path, ChangeKind::Untracked)));
        Ok(changes)
    }

    pub fn diff(&self, change: &Change) -> Result<String> {
        let literal = Vec::from_iter(change.paths.iter().map(|path| format!(":(literal){path}")));
        let path = &change.paths[0];
        match change.kind {
            ChangeKind::WorkTree => self.run(Command::WorkTreePatch, &git::unfiltered(&change.paths)),
            ChangeKind::Staged => {
                Ok("# As staged. The file itself may differ.\n".to_owned()
                    + &self.run(Command::StagedPatch, &literal)?)
            }
            ChangeKind::Filtered => Ok(format!(
                "# {} was touched since it was staged. Its diff would take running a git filter, so it is not shown.\n",
                new_file::quoted("", path)
            )),
            ChangeKind::Untracked => Ok(new_file::diff(path, &self.path(path))),
        }
    }

    fn run(&self, command: Command, pathspecs: &[String]) -> Result<String> {
        command.run(&self.folder, &self.base, pathspecs)
    }

    fn path(&self, relative: &str) -> PathBuf {
        PathBuf::from(&self.folder).join(relative)
    }
}

/// Reads the output of `--numstat -z`. A binary file has `-` for its counts, and a rename has its two paths apart.
pub fn parse_counts(output: &str, kind: ChangeKind) -> Vec<Change> {
    let mut fields = output.split_terminator('\0');
    let change = || {
        let mut parts = fields.next()?.splitn(3, '\t');
        let (added, removed) = (parts.next()?.parse().unwrap_or(0), parts.next()?.parse().unwrap_or(0));
        let paths = match parts.next()? {
            "" => vec![fields.next()?.into(), fields.next()?.into()],
            path => vec![path.into()],
        };
        Some(Change { paths, added, removed, kind })
    };
    std::iter::from_fn(change).collect()
}

/// Reads the output of `ls-files -z --debug`: each path, with the modification time and the size that it had when it was
/// staged. Five lines of numbers follow each path.
pub fn parse_index_entries(mut output: &str) -> impl Iterator<Item = (&str, Duration, u32)> {
    std::iter::from_fn(move || {
        let (path, rest) = output.split_once('\0')?;
        let numbers;
        (numbers, output) = rest.split_at(rest.match_indices('\n').nth(4)?.0 + 1);
        let field = |name| numbers.split_once(name)?.1.split_whitespace().next();
        let (seconds, nanoseconds) = field("mtime:")?.split_once(':')?;
        Some((path, Duration::new(seconds.parse().ok()?, nanoseconds.parse().ok()?), field("size:")?.parse().ok()?))
    })
}

/// Some builds of git record whole seconds only.
fn is_same_time(on_disk: Duration, recorded: Duration) -> bool {
    on_disk == recorded || recorded == Duration::from_secs(on_disk.as_secs())
}
