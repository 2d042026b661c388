//! What the table tests share: a workspace in memory, and the function that checks a table.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::project::{Arena, Project};
use crate::syntax::{Module, Node};
use crate::{AnalysisError, EntryKind, FileSystem, FolderEntry, ReferenceQuery, references};

const ROOT: &str = "/ws";

/// Checks that `answer` turns each input into its expected text, and reports every case that differs.
#[track_caller]
pub fn check_table(answer: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    let failures = cases.iter().filter_map(|&(input, expected)| {
        let actual = answer(input);
        (actual != expected).then(|| format!("   input: {input:?}\nexpected: {expected:?}\n  actual: {actual:?}\n"))
    });
    let failures = Vec::from_iter(failures);
    assert!(failures.is_empty(), "{} of {} cases differ:\n\n{}", failures.len(), cases.len(), failures.join("\n"));
}

/// A workspace at `/ws`, written as one text.
///
/// `[[path]]` starts a file, and `[[path -> target]]` is a symbolic link. Text before the first header is `a.ts`. So
/// `import './b' [[b.ts]] export {}` is two files. Spaces around a file's text are dropped.
pub struct MemoryFiles(BTreeMap<PathBuf, MemoryEntry>);

enum MemoryEntry {
    File(String),
    Link(PathBuf),
}

impl MemoryFiles {
    pub fn new(fixture: &str) -> Self {
        let mut sections = fixture.split("[[");
        let unnamed = sections.next().filter(|text| !text.is_empty()).map(|text| ("a.ts", text));
        let named = sections.map(|section| section.split_once("]]").expect("a header ends in `]]`"));
        let entry = |(header, text): (&str, &str)| match header.split_once(" -> ") {
            Some((path, target)) => (Path::new(ROOT).join(path), MemoryEntry::Link(target.into())),
            None => (Path::new(ROOT).join(header), MemoryEntry::File(text.trim_matches(' ').into())),
        };
        Self(unnamed.into_iter().chain(named).map(entry).collect())
    }

    /// The entry at `path`, with the links among the folders above it followed.
    fn get(&self, path: &Path) -> Option<&MemoryEntry> {
        assert!(path.starts_with(ROOT), "{} is outside the workspace", path.display());
        self.0.get(&self.resolve(path.parent()?).join(path.file_name()?))
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        path.iter().fold(PathBuf::new(), |real, part| match self.0.get(&real.join(part)) {
            Some(MemoryEntry::Link(target)) => self.resolve(&real.join(target)),
            _ if part == ".." => real.parent().unwrap_or(&real).into(),
            _ => real.join(part),
        })
    }
}

impl FileSystem for MemoryFiles {
    fn root(&self) -> &Path {
        Path::new(ROOT)
    }

    fn read(&self, paths: &[&Path], limit: u64) -> Vec<io::Result<Vec<u8>>> {
        let read = |path: &&Path| match self.get(&self.resolve(path)) {
            Some(MemoryEntry::File(text)) if text.len() as u64 > limit => Err(ErrorKind::FileTooLarge.into()),
            Some(MemoryEntry::File(text)) => Ok(text.clone().into()),
            _ => Err(ErrorKind::NotFound.into()),
        };
        paths.iter().map(read).collect()
    }

    fn list(&self, folders: &[&Path]) -> Vec<io::Result<Vec<FolderEntry>>> {
        let list = |folder: PathBuf| {
            let child = |(path, entry): (&PathBuf, &MemoryEntry)| {
                let mut parts = path.strip_prefix(&folder).ok()?.iter();
                let name = parts.next()?.to_str()?.to_owned();
                let (kind, size) = match (parts.next(), entry) {
                    (Some(_), _) => (EntryKind::Folder, 0),
                    (None, MemoryEntry::File(text)) => (EntryKind::File, text.len() as u64),
                    (None, MemoryEntry::Link(_)) => (EntryKind::Link, 0),
                };
                Some(FolderEntry { name, kind, size, stamp: None })
            };
            let mut entries = Vec::from_iter(self.0.iter().filter_map(child));
            entries.dedup_by(|left, right| left.name == right.name);
            Ok(entries)
        };
        folders.iter().map(|folder| list(self.resolve(folder))).collect()
    }

    fn load_index(&self) -> Option<Vec<u8>> {
        None
    }

    fn save_index(&self, _index: &[u8]) {}

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        match self.get(path) {
            Some(MemoryEntry::Link(target)) => Ok(target.clone()),
            _ => Err(ErrorKind::InvalidInput.into()),
        }
    }
}

/// The path of a fixture's first file, which is the one that a test asks about.
pub fn first_file(fixture: &str) -> &str {
    fixture.strip_prefix("[[").and_then(|rest| rest.split("]]").next()).unwrap_or("a.ts")
}

/// Gives `answer` a fixture's project, ready to be searched, and the project's first file.
pub fn with_project(fixture: &str, answer: impl for<'a> FnOnce(Project<'a>, &'a Module<'a>) -> String) -> String {
    let arena = Arena::default();
    let project = Project::new(&arena, MemoryFiles::new(fixture));
    let module = project.open(first_file(fixture)).unwrap();
    assert!(module.diagnostics.is_empty(), "{fixture}: {:?}", module.diagnostics);
    project.prepare_search(Some(module), true);
    answer(project, module)
}

/// Searches a fixture for a symbol of its first file. An input is `SYMBOL in FIXTURE`.
pub fn search_fixture(input: &str, include_test: bool, recursive: bool) -> Result<Value, AnalysisError> {
    let (symbol_name, fixture) = input.split_once(" in ").unwrap();
    let query =
        ReferenceQuery { file_path: first_file(fixture), symbol_name, include_test, recursive, ..Default::default() };
    references(MemoryFiles::new(fixture), &query).map(to_json)
}

/// Checks that a search finds exactly the marked places. `^` stands before a reference, and `~` before a possible one.
#[track_caller]
pub fn check_marks(cases: &[&str]) {
    let mark = |marked: &str| {
        let mut input = marked.replace(['^', '~'], "");
        let found = search_fixture(&input, false, false).unwrap();
        let offset = |reference: &Value| {
            let header = format!("[[{}]] ", relative(text(&reference["file_path"])));
            let start = input.find(&header).map_or(input.find(" in ").unwrap() + 4, |at| at + header.len());
            let [line, column] = ["line", "column"].map(|field| reference[field].as_u64().unwrap() as usize - 1);
            let start = start + input[start..].split_inclusive('\n').take(line).map(str::len).sum::<usize>();
            start + String::from_utf16_lossy(&Vec::from_iter(input[start..].encode_utf16().take(column))).len()
        };
        let mut marks = Vec::new();
        for (field, mark) in [("references", '^'), ("possible_references", '~')] {
            marks.extend(found[field].as_array().into_iter().flatten().map(|it| (offset(it), mark)));
        }
        marks.sort();
        marks.into_iter().rev().for_each(|(offset, mark)| input.insert(offset, mark));
        input + &list(&found["diagnostics"], |it| text(&it["message"]))
    };
    check_table(mark, &Vec::from_iter(cases.iter().map(|&case| (case, case))));
}

/// The argument of the file's `probe(...)` call, which marks the expression that a test asks about.
pub fn probed<'a>(module: &'a Module<'a>) -> Node<'a> {
    let call = module.occurrences("probe").next().expect("the fixture calls `probe`").parent();
    call.at(call.kind().as_call_expression().unwrap().arguments[0].node_id())
}

/// A path relative to the workspace.
pub fn relative(path: impl AsRef<Path>) -> String {
    path.as_ref().strip_prefix(ROOT).unwrap_or(path.as_ref()).display().to_string()
}

/// A tool's result, as its caller gets it.
pub fn to_json(result: impl Serialize) -> Value {
    serde_json::to_value(result).unwrap()
}

/// A string's text, or another JSON value as written.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Describes each item of a JSON list, and joins the descriptions with commas. An absent list is empty.
pub fn list(items: &Value, describe: impl Fn(&Value) -> String) -> String {
    Vec::from_iter(items.as_array().into_iter().flatten().map(describe)).join(", ")
}
