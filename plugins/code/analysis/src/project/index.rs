//! Which files hold which words. Reading a file is far cheaper than parsing it, and few files hold a given name.

use std::cell::{Cell, OnceCell};
use std::path::Path;

use rustc_hash::FxHashMap;

use super::Project;
use crate::files::MAX_ENTRIES;
use crate::syntax::{Module, SourceFile};

/// How many bytes of source one search reads.
const MAX_READ_BYTES: usize = 128 << 20;
/// How many names are looked up by scanning all the text before a table of every word is built. Building the table
/// costs about as much as this many scans.
const SCANS_BEFORE_LISTING: u32 = 16;

#[derive(Default)]
pub(super) struct WordIndex<'a> {
    sources: Vec<&'a SourceFile>,
    /// Positions in `sources`, by word.
    words: OnceCell<FxHashMap<&'a [u8], Vec<u32>>>,
    scans: Cell<u32>,
    /// The files that may declare globals or ambient modules.
    ambient: OnceCell<Vec<&'a SourceFile>>,
    specifiers: OnceCell<Vec<(&'a SourceFile, &'a str)>>,
}

impl<'a> Project<'a> {
    /// Reads the project's source files that `is_wanted`, so that they can be searched. `start` is among them even
    /// if git ignores it.
    pub fn read_all(&self, start: &'a Module<'a>, is_wanted: impl Fn(&Path) -> bool) {
        let (walk, mut index, mut bytes) = (self.tree.walk(), WordIndex::default(), 0);
        if walk.is_truncated() {
            self.reach_limit(format!("{MAX_ENTRIES} files and folders"));
        }
        index.sources.push(start.source);
        let others = walk.files.iter().filter(|path| path.as_os_str() != start.source.path.as_os_str());
        for path in others.filter(|path| SourceFile::dialect(path).is_some() && is_wanted(path)) {
            let Ok(source) = self.source(path) else { continue };
            index.sources.push(source);
            bytes += source.text.len();
            if bytes > MAX_READ_BYTES {
                self.reach_limit(format!("reading {} MiB of source", MAX_READ_BYTES >> 20));
                break;
            }
        }
        self.index.get_or_init(|| index);
    }

    /// The files whose text holds `name`.
    pub fn modules_with(&self, name: &str) -> Vec<&'a Module<'a>> {
        let Some(index) = self.index.get() else { return Vec::new() };
        self.parse_all(index.sources_with(name))
    }

    /// The files that hold `name` and may declare something global.
    pub(super) fn ambient_modules_with(&self, name: &str) -> Vec<&'a Module<'a>> {
        let Some(index) = self.index.get() else { return Vec::new() };
        let ambient = index.ambient.get_or_init(|| {
            let is_script = |text: &str| !["import", "export", "require("].iter().any(|word| text.contains(word));
            let declares = |text: &str| text.contains("declare module") || text.contains("declare global");
            index.sources.iter().copied().filter(|source| is_script(&source.text) || declares(&source.text)).collect()
        });
        self.parse_all(ambient.iter().copied().filter(|source| contains_word(&source.text, name)))
    }

    /// The files that import `module`. A search by name can miss them, because an importer gives a default export a
    /// name of its own.
    pub fn importers(&self, module: &'a Module<'a>) -> Vec<&'a Module<'a>> {
        let Some(index) = self.index.get() else { return Vec::new() };
        let all = index.specifiers.get_or_init(|| {
            index.sources.iter().flat_map(|&source| specifiers(&source.text).map(move |text| (source, text))).collect()
        });
        let path = &module.source.path;
        let stem = path.file_name().and_then(|name| name.to_str()?.split('.').next()).unwrap_or_default();
        let may_lead_here =
            |specifier: &str| stem == "index" || !specifier.starts_with('.') || specifier.contains(stem);
        let importers = all.iter().filter(|(source, specifier)| {
            may_lead_here(specifier) && self.resolver().resolve(&source.path, specifier).as_ref() == Some(path)
        });
        self.parse_all(importers.map(|&(source, _)| source))
    }

    fn parse_all(&self, sources: impl IntoIterator<Item = &'a SourceFile>) -> Vec<&'a Module<'a>> {
        sources.into_iter().filter_map(|source| self.module(&source.path).ok()).collect()
    }
}

impl<'a> WordIndex<'a> {
    fn list_words(&self) -> FxHashMap<&'a [u8], Vec<u32>> {
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for (position, &source) in (0..).zip(&self.sources) {
            for word in words(&source.text) {
                let files = all.entry(word).or_default();
                if files.last() != Some(&position) {
                    files.push(position);
                }
            }
        }
        all
    }

    fn sources_with(&self, name: &str) -> Vec<&'a SourceFile> {
        self.scans.update(|scans| scans + 1);
        let files = match words(name).max_by_key(|word| word.len()) {
            Some(word) if self.scans.get() > SCANS_BEFORE_LISTING => {
                let positions = self.words.get_or_init(|| self.list_words()).get(word);
                positions.into_iter().flatten().map(|&at| self.sources[at as usize]).collect()
            }
            _ => self.sources.clone(),
        };
        files.into_iter().filter(|source| contains_word(&source.text, name)).collect()
    }
}

/// Whether `name` stands in `text`, and not just as part of a longer word.
fn contains_word(text: &str, name: &str) -> bool {
    let is_edge = |index: usize| !text.as_bytes().get(index).is_some_and(is_word_byte);
    memchr::memmem::find_iter(text.as_bytes(), name).any(|at| is_edge(at.wrapping_sub(1)) && is_edge(at + name.len()))
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The runs of ASCII letters, digits and `_`. A name is split in the same way before it is looked up, so a name with
/// other characters is still found.
fn words(text: &str) -> impl Iterator<Item = &[u8]> {
    let runs = text.as_bytes().split(|byte| !is_word_byte(byte));
    runs.filter(|word| word.first().is_some_and(|first| !first.is_ascii_digit()))
}

/// The strings that follow `from`, `import(` or `require(`.
fn specifiers(text: &str) -> impl Iterator<Item = &str> {
    ["from", "import", "require"].into_iter().flat_map(move |keyword| {
        text.match_indices(keyword).filter_map(move |(start, _)| {
            let rest =
                text[start + keyword.len()..].trim_start_matches(|mark: char| mark == '(' || mark.is_whitespace());
            rest.strip_prefix(['"', '\''])?.split(['"', '\'', '\n']).next()
        })
    })
}
