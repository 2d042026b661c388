//! The files of the knowledge base. A file that cannot be read is listed as skipped, and never fails a search.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use mortise_sdk::fs::{self, Kind};

const MAX_FILE_MIB: u64 = 4;
const MAX_SKIPPED: usize = 50;

pub struct KnowledgeFolder {
    root: PathBuf,
    pub skipped: Vec<String>,
}

impl KnowledgeFolder {
    pub fn new(root: PathBuf) -> Self {
        Self { root, skipped: Vec::new() }
    }

    /// The relative paths of the Markdown files, sorted. `enters` says which subfolders to search. A link to a folder
    /// is not followed, since it may lead in a circle.
    pub fn markdown_files(&mut self, enters: impl Fn(&str) -> bool) -> Vec<String> {
        let (mut files, mut prefixes) = (Vec::new(), vec![String::new()]);
        while let Some(prefix) = prefixes.pop() {
            let entries = fs::read_dir(self.root.join(prefix.trim_end_matches('/')));
            for entry in self.or_skip(&prefix, entries).into_iter().flatten() {
                let path = format!("{prefix}{}", entry.name);
                match entry.kind {
                    Kind::Directory if enters(&path) => prefixes.push(path + "/"),
                    Kind::File | Kind::Symlink if path.to_lowercase().ends_with(".md") => files.push(path),
                    _ => {}
                }
            }
        }
        files.sort();
        files
    }

    pub fn read(&mut self, path: &str) -> Option<String> {
        let file = self.root.join(path);
        let bytes = fs::metadata(&file).and_then(|metadata| match metadata.kind {
            Kind::File if metadata.len <= MAX_FILE_MIB << 20 => fs::read(&file),
            Kind::File => Err(io::Error::other(format!("it is over the limit of {MAX_FILE_MIB} MiB"))),
            _ => Err(io::Error::other("it is not a regular file")),
        });
        Some(encoding_rs::UTF_8.decode(&self.or_skip(path, bytes)?).0.into_owned())
    }

    /// Returns the value of a read. If the read failed, records `path` and the cause as skipped.
    fn or_skip<T>(&mut self, path: &str, outcome: io::Result<T>) -> Option<T> {
        if let (Err(error), ..MAX_SKIPPED) = (&outcome, self.skipped.len()) {
            let cause = match error.kind() {
                ErrorKind::NotFound => "it does not exist".into(),
                ErrorKind::PermissionDenied => {
                    "it is unreadable, or a link that is absolute or leaves the workspace".into()
                }
                _ => error.to_string(),
            };
            self.skipped.push(format!("knowledge/{path}: {cause}"));
        }
        outcome.ok()
    }
}
