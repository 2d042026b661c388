//! Finds the project's files, which are those that git tracks or does not ignore, and notes what that leaves out.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use gix_ignore::glob::{Pattern, pattern::Case, wildmatch::Mode};

use super::tracked::TrackedFiles;
use super::{EntryKind, FileTree, FolderEntry, find_entry};

/// How many of the project's files and folders one search looks at.
pub(crate) const MAX_ENTRIES: usize = 200_000;
/// How many ignored files and folders it looks at besides. Build output can be far larger than the project.
const MAX_IGNORED_ENTRIES: usize = 20_000;
/// How many levels of folders the walk enters. The walk recurses, and real projects are far shallower.
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub(crate) struct FileWalk {
    /// The project's files, sorted by path.
    pub files: Vec<WalkedFile>,
    /// The files that git ignores and does not track, apart from `node_modules`.
    pub ignored: Vec<WalkedFile>,
    /// The links among the project's files. They are not followed, since a target in the workspace is found by itself.
    pub links: Vec<PathBuf>,
    /// One sentence for each folder that the walk could not look into.
    pub closed_folders: Vec<String>,
    ignored_folders: Vec<PathBuf>,
    entries: usize,
}

pub(crate) struct WalkedFile {
    pub path: PathBuf,
    pub size: u64,
    pub stamp: Option<u64>,
}

/// The repository that the walk is in. A workspace without `.git` counts as one that tracks nothing.
struct Repository {
    folder: PathBuf,
    /// The ignore files that apply to the current folder, outermost first.
    rules: Vec<IgnoreFile>,
    tracked: OnceCell<TrackedFiles>,
}

impl FileWalk {
    pub(super) fn new(tree: &FileTree) -> Self {
        let mut walk = Self::default();
        walk.visit(tree, tree.root(), &mut Repository::open(tree, tree.root()), false, 0);
        let mut entries_left = MAX_IGNORED_ENTRIES;
        for folder in std::mem::take(&mut walk.ignored_folders) {
            walk.visit_ignored(tree, folder, &mut entries_left);
        }
        walk
    }

    pub fn is_truncated(&self) -> bool {
        self.entries > MAX_ENTRIES
    }

    pub fn paths(&self) -> impl DoubleEndedIterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    /// Adds what is in `folder`. In a folder that `is_ignored`, only what git tracks belongs to the project.
    fn visit(&mut self, tree: &FileTree, folder: &Path, repository: &mut Repository, is_ignored: bool, depth: usize) {
        let listing = match tree.listing(folder) {
            Ok(listing) if depth <= MAX_DEPTH => listing,
            Ok(_) => return self.close(folder, &format!("is over {MAX_DEPTH} folders deep")),
            Err(cause) => return self.close(folder, &format!("cannot be listed: {cause}")),
        };
        if folder != repository.folder && find_entry(&listing, ".git").is_some() {
            return self.visit(tree, folder, &mut Repository::open(tree, folder), false, depth);
        }
        let inherited = repository.rules.len();
        repository.rules.extend(IgnoreFile::read(tree, folder, ".gitignore"));
        let mut own = Vec::new();
        for entry in listing.iter().filter(|entry| entry.name != ".git") {
            let (path, is_installed) = (folder.join(&entry.name), entry.name == "node_modules");
            let is_ignored = is_ignored || is_installed || repository.ignores(&path, entry.kind);
            if !is_ignored || repository.tracks(tree, &path) {
                own.push((entry, path, is_ignored));
            } else if entry.kind == EntryKind::File {
                self.ignored.push(WalkedFile::new(path, entry));
            } else if entry.kind == EntryKind::Folder && !is_installed {
                self.ignored_folders.push(path);
            }
        }
        let folders = own.iter().filter(|(entry, ..)| entry.kind == EntryKind::Folder);
        tree.list_together(&Vec::from_iter(folders.map(|(_, path, _)| path.as_path())));
        for (entry, path, is_ignored) in own {
            self.entries += 1;
            match entry.kind {
                _ if self.is_truncated() => break,
                EntryKind::File => self.files.push(WalkedFile::new(path, entry)),
                EntryKind::Folder => self.visit(tree, &path, repository, is_ignored, depth + 1),
                EntryKind::Link => self.links.push(path),
            }
        }
        repository.rules.truncate(inherited);
    }

    /// Adds the files under an ignored folder, level by level.
    fn visit_ignored(&mut self, tree: &FileTree, top: PathBuf, entries_left: &mut usize) {
        const FOLDERS_PER_CALL: usize = 64;
        let mut level = vec![top.clone()];
        while !level.is_empty() {
            for folders in std::mem::take(&mut level).chunks(FOLDERS_PER_CALL) {
                if *entries_left == 0 {
                    return self.close(&top, &format!("is ignored by git, and past {MAX_IGNORED_ENTRIES} such files"));
                }
                tree.list_together(&Vec::from_iter(folders.iter().map(PathBuf::as_path)));
                for folder in folders {
                    let listing = tree.listing(folder).unwrap_or_default();
                    *entries_left = entries_left.saturating_sub(listing.len());
                    for entry in listing.iter().filter(|entry| entry.name != "node_modules" && entry.name != ".git") {
                        match entry.kind {
                            EntryKind::File => self.ignored.push(WalkedFile::new(folder.join(&entry.name), entry)),
                            EntryKind::Folder => level.push(folder.join(&entry.name)),
                            EntryKind::Link => {}
                        }
                    }
                }
            }
        }
    }

    fn close(&mut self, folder: &Path, cause: &str) {
        self.closed_folders.push(format!("{} {cause}, so what it holds is not known.", folder.display()));
    }
}

impl WalkedFile {
    fn new(path: PathBuf, entry: &FolderEntry) -> Self {
        Self { path, size: entry.size, stamp: entry.stamp }
    }
}

impl Repository {
    fn open(tree: &FileTree, folder: &Path) -> Self {
        let rules = Vec::from_iter(IgnoreFile::read(tree, folder, ".git/info/exclude"));
        Self { folder: folder.into(), rules, tracked: OnceCell::new() }
    }

    /// Whether a pattern ignores `path`. The innermost ignore file that has a matching pattern decides.
    fn ignores(&self, path: &Path, kind: EntryKind) -> bool {
        self.rules.iter().rev().find_map(|rules| rules.ignores(path, kind)) == Some(true)
    }

    /// Whether git tracks `path`, or a file under it.
    fn tracks(&self, tree: &FileTree, path: &Path) -> bool {
        let tracked = self.tracked.get_or_init(|| TrackedFiles::read(tree, &self.folder));
        path.strip_prefix(&self.folder).ok().and_then(Path::to_str).is_some_and(|inner| tracked.contains(inner))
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
        let inner = path.to_str()?.get(self.folder.as_os_str().len()..)?.trim_start_matches('/');
        let (name_start, is_folder) = (inner.rfind('/').map(|slash| slash + 1), Some(kind == EntryKind::Folder));
        let matches = |pattern: &&Pattern| {
            let mode = Mode::NO_MATCH_SLASH_LITERAL;
            pattern.matches_repo_relative_path(inner.into(), name_start, is_folder, Case::Sensitive, mode)
        };
        self.patterns.iter().rfind(matches).map(|pattern| !pattern.is_negative())
    }
}
