//! Finds the project's files: everything but `node_modules`, links and what git ignores.

use std::path::{Path, PathBuf};

use gix_ignore::glob::{Pattern, pattern::Case, wildmatch::Mode};

use super::{EntryKind, FileTree};

/// How many files and folders one search looks at, ignored ones included.
pub(crate) const MAX_ENTRIES: usize = 200_000;
/// How many levels of folders the walk enters. The walk recurses, and real projects are far shallower.
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub(crate) struct FileWalk {
    /// The project's files, sorted by path.
    pub files: Vec<PathBuf>,
    entries: usize,
}

impl FileWalk {
    pub(super) fn new(tree: &FileTree) -> Self {
        let mut walk = Self::default();
        let mut rules = Vec::from_iter(IgnoreFile::read(tree, tree.root(), ".git/info/exclude"));
        walk.visit(tree, tree.root(), &mut rules, 0);
        walk
    }

    pub fn is_truncated(&self) -> bool {
        self.entries > MAX_ENTRIES
    }

    fn visit(&mut self, tree: &FileTree, folder: &Path, rules: &mut Vec<IgnoreFile>, depth: usize) {
        let inherited = rules.len();
        rules.extend(IgnoreFile::read(tree, folder, ".gitignore"));
        for (name, &kind) in tree.listing(folder).iter() {
            self.entries += 1;
            if self.is_truncated() {
                break;
            }
            let path = folder.join(name);
            if name == "node_modules" || name == ".git" || is_ignored(rules, &path, kind) {
                continue;
            }
            match kind {
                EntryKind::File => self.files.push(path),
                EntryKind::Folder if depth < MAX_DEPTH => self.visit(tree, &path, rules, depth + 1),
                _ => {}
            }
        }
        rules.truncate(inherited);
    }
}

/// The patterns of one ignore file.
struct IgnoreFile {
    folder: PathBuf,
    patterns: Vec<Pattern>,
}

impl IgnoreFile {
    fn read(tree: &FileTree, folder: &Path, name: &str) -> Option<Self> {
        let text = tree.text(&Some(folder.join(name)).filter(|path| tree.is_file(path))?).ok()?;
        let patterns = gix_ignore::parse(text.as_bytes(), false).map(|(pattern, ..)| pattern).collect();
        Some(Self { folder: folder.into(), patterns })
    }

    /// Whether this file's patterns ignore `path`, or `None` if no pattern matches. The last match decides, as in git.
    fn ignores(&self, path: &Path, kind: EntryKind) -> Option<bool> {
        let inner = path.strip_prefix(&self.folder).ok()?.to_str()?;
        let (name_start, is_folder) = (inner.rfind('/').map(|slash| slash + 1), Some(kind == EntryKind::Folder));
        let matches = |pattern: &&Pattern| {
            let mode = Mode::NO_MATCH_SLASH_LITERAL;
            pattern.matches_repo_relative_path(inner.into(), name_start, is_folder, Case::Sensitive, mode)
        };
        self.patterns.iter().rfind(matches).map(|pattern| !pattern.is_negative())
    }
}

/// Whether git ignores `path`. The innermost ignore file that has a matching pattern decides.
fn is_ignored(rules: &[IgnoreFile], path: &Path, kind: EntryKind) -> bool {
    rules.iter().rev().find_map(|rules| rules.ignores(path, kind)) == Some(true)
}
