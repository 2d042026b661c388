//! The workspace as a tree of names: what exists, and what git tracks or ignores.

#[cfg(test)]
mod tests;
mod tracked;
mod walk;

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::AnalysisError;
pub(crate) use walk::{FileWalk, MAX_ENTRIES, WalkedFile};

/// The largest file that is read. A larger file is generated code, and a syntax tree takes ten times a file's size.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// How many symbolic links one path may pass through. Linux allows as many.
const MAX_LINKS: u32 = 40;

/// Read access to the workspace, and a place to keep its index. Every path is absolute.
///
/// Reading and listing take many paths at once, because each call may be a round trip to the host.
pub trait FileSystem: 'static {
    /// The workspace's folder. The analysis asks for no path outside it.
    fn root(&self) -> &Path;
    /// Each file's bytes, or `FileTooLarge` for one that has more than `limit`.
    fn read(&self, paths: &[&Path], limit: u64) -> Vec<io::Result<Vec<u8>>>;
    /// Each folder's entries, without pipes, sockets and devices.
    fn list(&self, folders: &[&Path]) -> Vec<io::Result<Vec<FolderEntry>>>;
    /// Where a symbolic link points.
    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;
    /// What an earlier call gave to [`Self::save_index`], if it is still there.
    fn load_index(&self) -> Option<Vec<u8>>;
    /// Keeps the index for later calls, if there is room. Without it they are only slower.
    fn save_index(&self, index: &[u8]);
}

/// One name in a folder.
#[derive(Clone, Debug)]
pub struct FolderEntry {
    /// The name, without the folder's path.
    pub name: String,
    /// What it is. A link is not followed.
    pub kind: EntryKind,
    /// A file's size in bytes.
    pub size: u64,
    /// A number that changes whenever a file's contents do. `None` if that cannot be promised.
    pub stamp: Option<u64>,
}

/// What a folder's entry is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
}

/// A folder's entries sorted by name, or the reason why it cannot be listed.
type FolderListing = Result<Rc<[FolderEntry]>, io::ErrorKind>;

/// The workspace's files and folders. Each folder is listed once, and every test for a file's existence reads that
/// listing. Resolving one import makes a dozen such tests, and each would otherwise be a call to the host.
pub(crate) struct FileTree {
    pub files: Box<dyn FileSystem>,
    listings: RefCell<FxHashMap<OsString, FolderListing>>,
    walk: OnceCell<FileWalk>,
}

impl FileTree {
    pub fn new(files: impl FileSystem) -> Self {
        Self { files: Box::new(files), listings: RefCell::default(), walk: OnceCell::new() }
    }

    pub fn root(&self) -> &Path {
        self.files.root()
    }

    /// Every file of the project.
    pub fn walk(&self) -> &FileWalk {
        self.walk.get_or_init(|| FileWalk::new(self))
    }

    /// The real path of the file that a caller named.
    pub fn locate(&self, given: &str) -> Result<PathBuf, AnalysisError> {
        let root = self.root().display();
        let Some(path) = self.real_path(&self.root().join(given.trim())) else {
            let message = format!(
                "{given} leads outside the workspace {root}, or through an absolute link. Name a file inside it."
            );
            return Err(AnalysisError::new("outside_workspace", message));
        };
        match self.kind(&path) {
            Some(EntryKind::File) => Ok(path),
            Some(_) => Err(AnalysisError::new("not_a_file", format!("{given} is a folder. Name a file in it."))),
            None => {
                let message = format!("File not found: {given}. A path is absolute, or relative to {root}.");
                Err(AnalysisError::new("file_not_found", message))
            }
        }
    }

    /// A test for whether a path starts with a caller's `path_prefix`. Without one, every path passes.
    pub fn prefix_filter(&self, prefix: Option<&str>) -> Result<impl Fn(&Path) -> bool + use<>, AnalysisError> {
        let given = prefix.unwrap_or_default().trim();
        let mut start = self.real_path(&self.root().join(given)).unwrap_or_default().to_string_lossy().into_owned();
        start.extend(given.ends_with('/').then_some('/'));
        let passes = move |path: &Path| path.as_os_str().as_encoded_bytes().starts_with(start.as_bytes());
        if given.is_empty() || self.real_path(&self.root().join(given)).is_some() && self.walk().paths().any(&passes) {
            return Ok(passes);
        }
        let message = format!(
            "No file's path starts with {given}. A path is absolute, or relative to {}.",
            self.root().display()
        );
        Err(AnalysisError::new("file_not_found", message))
    }

    /// A file's text, without its byte order mark.
    pub fn text(&self, path: &Path) -> Result<String, AnalysisError> {
        self.texts(&[path]).remove(0)
    }

    /// The text of each file, in one call to the host.
    pub fn texts(&self, paths: &[&Path]) -> Vec<Result<String, AnalysisError>> {
        paths.iter().zip(self.files.read(paths, MAX_FILE_BYTES)).map(|(path, bytes)| decode(path, bytes)).collect()
    }

    /// A JSON file's value. Comments and trailing commas are allowed, as they are in a `tsconfig.json`.
    pub fn json(&self, path: &Path) -> Option<serde_json::Value> {
        let mut text = self.is_file(path).then(|| self.text(path).ok())??;
        json_strip_comments::strip(&mut text).ok()?;
        serde_json::from_str(&text).ok()
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.kind(path) == Some(EntryKind::File)
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.kind(path) == Some(EntryKind::Folder)
    }

    /// `path` relative to the workspace.
    pub fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.root()).unwrap_or(path)
    }

    /// Whether `path` belongs to an installed package.
    pub fn is_dependency(&self, path: &Path) -> bool {
        self.relative(path).iter().any(|part| part == "node_modules")
    }

    /// The closest `name` in a folder above `path`, within the workspace.
    pub fn nearest(&self, path: &Path, name: &str) -> Option<PathBuf> {
        path.ancestors().skip(1).map(|folder| folder.join(name)).find(|candidate| self.kind(candidate).is_some())
    }

    /// The kind of entry at `path`, once links are followed.
    fn kind(&self, path: &Path) -> Option<EntryKind> {
        match self.entry(path)? {
            EntryKind::Link => self.entry(&self.real_path(path)?),
            kind => Some(kind),
        }
    }

    /// The kind of entry at `path`, without following a link at its end. Folders above the workspace count as existing.
    fn entry(&self, path: &Path) -> Option<EntryKind> {
        if path.as_os_str().len() <= self.root().as_os_str().len() + 1 && self.root().starts_with(path) {
            return Some(EntryKind::Folder);
        }
        find_entry(&self.listing(path.parent()?).ok()?, path.file_name()?.to_str()?).map(|entry| entry.kind)
    }

    fn listing(&self, folder: &Path) -> FolderListing {
        if let Some(listing) = self.listings.borrow().get(folder.as_os_str()) {
            return listing.clone();
        }
        if folder.starts_with(self.root()) && self.is_folder(folder) {
            self.list_together(&[folder]);
        }
        self.listings.borrow_mut().entry(folder.into()).or_insert(Err(io::ErrorKind::NotFound)).clone()
    }

    /// Lists those of `folders` that are not listed yet, in one call to the host.
    fn list_together(&self, folders: &[&Path]) {
        let mut listings = self.listings.borrow_mut();
        let new = Vec::from_iter(folders.iter().copied().filter(|it| !listings.contains_key(it.as_os_str())));
        if new.is_empty() {
            return;
        }
        for (&folder, listed) in new.iter().zip(self.files.list(&new)) {
            let sorted = listed.map(|mut entries| {
                entries.sort_unstable_by(|left, right| left.name.cmp(&right.name));
                entries.into()
            });
            listings.insert(folder.into(), sorted.map_err(|error| error.kind()));
        }
    }

    /// `path` without links, `.` and `..`, if that is inside the workspace.
    pub fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.follow(PathBuf::new(), path, &mut 0).filter(|real| real.starts_with(self.root()))
    }

    /// Appends `rest` to `real`, and replaces each link on the way with its target. `links` counts the links passed.
    fn follow(&self, mut real: PathBuf, rest: &Path, links: &mut u32) -> Option<PathBuf> {
        for component in rest.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = real.pop(),
                _ => real.push(component),
            }
            if self.entry(&real) == Some(EntryKind::Link) {
                *links += 1;
                let target = self.files.read_link(&real).ok().filter(|_| *links <= MAX_LINKS)?;
                real.pop();
                real = self.follow(real, &target, links)?;
            }
        }
        Some(real)
    }
}

/// `folder` joined with `relative`, with each `.` and `..` worked out from the text alone.
pub(crate) fn join_lexically(folder: &Path, relative: impl AsRef<Path>) -> PathBuf {
    let mut path = folder.to_owned();
    for component in relative.as_ref().components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = path.pop(),
            _ => path.push(component),
        }
    }
    path
}

/// Whether `text` matches a glob in which `*` stays within a name and `**` crosses folders.
pub(crate) fn matches_glob(pattern: &str, text: &str) -> bool {
    use gix_ignore::glob::wildmatch::Mode;
    gix_ignore::glob::wildmatch(pattern.into(), text.into(), Mode::NO_MATCH_SLASH_LITERAL)
}

/// Whether a path within the workspace is a test's: `*.test.*`, `*.spec.*`, or anything under `__tests__`.
pub(crate) fn is_test(relative: &str) -> bool {
    let name = relative.rsplit('/').next().unwrap_or_default();
    name.contains(".test.") || name.contains(".spec.") || relative.split('/').any(|part| part == "__tests__")
}

fn find_entry<'l>(listing: &'l [FolderEntry], name: &str) -> Option<&'l FolderEntry> {
    listing.binary_search_by(|entry| entry.name.as_str().cmp(name)).ok().map(|position| &listing[position])
}

fn decode(path: &Path, bytes: io::Result<Vec<u8>>) -> Result<String, AnalysisError> {
    let refuse = |code, cause: String| AnalysisError::new(code, format!("{} {cause}", path.display()));
    let bytes = bytes.map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => {
            let cause = format!("is over the limit of {} MiB. Split it, or name its source.", MAX_FILE_BYTES >> 20);
            refuse("file_too_large", cause)
        }
        _ => refuse("unreadable_file", format!("cannot be read: {error}")),
    })?;
    // Nearly every file is UTF-8 with no byte order mark, and is then not copied.
    let text = match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') => text,
        Ok(text) => text['\u{feff}'.len_utf8()..].to_owned(),
        Err(error) => encoding_rs::UTF_8.decode(error.as_bytes()).0.into_owned(),
    };
    // Source code may hold a NUL in a string, so only a first line that has one marks a file as binary.
    if text.contains('\0') && (text.lines().next().is_some_and(|line| line.contains('\0')) || text.contains("\0\0")) {
        return Err(refuse("binary_file", "is a binary file. Name a source file.".into()));
    }
    Ok(text)
}
