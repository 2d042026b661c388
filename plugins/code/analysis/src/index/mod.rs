//! Which files hold which words and imports. Few files hold a given name, and only those are read and parsed.
//!
//! The index is kept between calls, one summary for each file. Every call still lists every folder, and a summary is
//! used only if the file's stamp is the one that it was made from. So an answer is never stale.

mod projects;
mod stored;
mod summary;
#[cfg(test)]
mod tests;

use std::path::Path;

use crate::AnalysisError;
use crate::files::{FileTree, WalkedFile};
use crate::syntax::SourceFile;
pub(crate) use projects::{ProjectGraph, Reach};
pub(crate) use summary::{FileSummary, WordKey, contains_word};

/// How many bytes of source are read in one call to the host, and held at once.
const BATCH_BYTES: u64 = 8 << 20;
/// The index is saved once the changed files come to this fraction of its size. Until then, reading them costs less.
const SAVE_FRACTION: usize = 32;
/// Files that can use a TypeScript symbol, in languages that are not read.
const OTHER_LANGUAGES: [&str; 14] =
    ["civet", "coffee", "ejs", "gjs", "gts", "hbs", "htm", "html", "imba", "liquid", "marko", "njk", "pug", "riot"];

pub(crate) struct FileIndex<'a> {
    pub files: Vec<IndexedFile<'a>>,
    /// The project's source files that cannot be read. Any of them may hold any name.
    pub unreadable: Vec<(&'a Path, AnalysisError)>,
}

pub(crate) struct IndexedFile<'a> {
    pub path: &'a Path,
    pub summary: FileSummary<'a>,
    pub is_ignored: bool,
    /// False for one of the [`OTHER_LANGUAGES`].
    pub is_source: bool,
}

impl<'a> FileIndex<'a> {
    /// Indexes the workspace. `keep` makes bytes live as long as the index.
    pub fn new(tree: &'a FileTree, keep: impl Fn(Vec<u8>) -> &'a [u8]) -> Self {
        let (walk, mut index) = (tree.walk(), Self { files: Vec::new(), unreadable: Vec::new() });
        let all = walk.files.iter().map(|file| (file, false)).chain(walk.ignored.iter().map(|file| (file, true)));
        let wanted =
            Vec::from_iter(all.filter(|(file, _)| SourceFile::is_source(&file.path) || is_other_language(&file.path)));
        let stored = stored::parse(keep(tree.files.load_index().unwrap_or_default()));
        let current = |file: &WalkedFile| {
            let &(stamp, summary) = stored.get(file.path.as_os_str().as_encoded_bytes())?;
            (file.stamp == Some(stamp)).then_some(summary)
        };
        let known = Vec::from_iter(wanted.iter().map(|(file, _)| current(file)));
        let changed = wanted.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|((file, _), _)| *file);
        let mut fresh = summarize(tree, &Vec::from_iter(changed)).into_iter();

        let (mut records, mut new_bytes) = (Vec::new(), 0);
        for ((file, is_ignored), known) in wanted.into_iter().zip(known) {
            let made = || fresh.next().expect("each changed file was summarized").map(|it| FileSummary(keep(it)));
            match known.map_or_else(made, Ok) {
                Ok(summary) => {
                    new_bytes += if known.is_none() && file.stamp.is_some() { file.size } else { 0 };
                    records.extend(file.stamp.map(|stamp| (file.path.as_path(), stamp, summary)));
                    index.files.push(IndexedFile {
                        path: &file.path,
                        summary,
                        is_ignored,
                        is_source: SourceFile::is_source(&file.path),
                    });
                }
                Err(error) => index.unreadable.push((&file.path, error)),
            }
        }
        let total_bytes: usize = records.iter().map(|(.., summary)| summary.0.len()).sum();
        if new_bytes > (total_bytes / SAVE_FRACTION) as u64 {
            tree.files.save_index(&stored::write(&records));
        }
        index
    }
}

fn summarize(tree: &FileTree, mut files: &[&WalkedFile]) -> Vec<Result<Vec<u8>, AnalysisError>> {
    let (mut summaries, mut summarizer) = (Vec::new(), summary::Summarizer::default());
    while !files.is_empty() {
        let mut bytes = 0;
        let fitting = files.iter().take_while(|file| {
            bytes += file.size;
            bytes <= BATCH_BYTES
        });
        let batch;
        (batch, files) = files.split_at(fitting.count().max(1));
        let paths = Vec::from_iter(batch.iter().map(|file| file.path.as_path()));
        for (path, text) in paths.iter().zip(tree.texts(&paths)) {
            summaries.push(text.map(|text| summarizer.summarize(path, &text)));
        }
    }
    summaries
}

fn is_other_language(path: &Path) -> bool {
    path.extension().is_some_and(|extension| OTHER_LANGUAGES.iter().any(|it| extension == *it))
}
