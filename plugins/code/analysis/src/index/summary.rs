//! What the index knows of one file. It comes from the text alone, since parsing every file would take far longer.

use std::path::Path;

use heck::ToUpperCamelCase;
use memchr::memmem;

use super::stored::{push_field, split_field};
use crate::components::Framework;
use crate::syntax::{SourceFile, has_module_syntax, outside_comments};

const MAY_DECLARE_GLOBALS: u8 = 1;
const IS_MINIFIED: u8 = 2;
/// A file counts as minified if it is larger than this, and most of it is in lines of [`MINIFIED_LINE_BYTES`] or more.
const MINIFIED_FILE_BYTES: usize = 256 << 10;
const MINIFIED_LINE_BYTES: usize = 400;
/// How many recent words are remembered, so that most repeats are dropped before the sort.
const RECENT_WORDS: usize = 1024;

/// One byte of flags, the import specifiers with a line each, and then the sorted hashes of the file's words. Words
/// that stand only in comments may be left out.
#[derive(Clone, Copy)]
pub(crate) struct FileSummary<'a>(pub &'a [u8]);

/// The hashes under which the words of a name are found.
pub(crate) struct WordKey(Vec<u32>);

impl WordKey {
    pub fn new(name: &str) -> Self {
        let mut hashes = Vec::new();
        hash_words(name, |hash| hashes.push(hash));
        Self(hashes)
    }
}

impl<'a> FileSummary<'a> {
    /// Whether the file holds each word of a name. Two words may share a hash, so a rare yes is wrong. A no never is.
    pub fn may_hold(self, key: &WordKey) -> bool {
        let (hashes, _) = self.parts().1.as_chunks();
        key.0.iter().all(|hash| hashes.binary_search_by_key(hash, |&it| u32::from_le_bytes(it)).is_ok())
    }

    /// The strings that follow `from`, `import` or `require`.
    pub fn specifiers(self) -> impl Iterator<Item = &'a str> {
        str::from_utf8(self.parts().0).unwrap_or_default().split_terminator('\n')
    }

    /// Whether the file is a script, or has a `declare global` or a `declare module`.
    pub fn may_declare_globals(self) -> bool {
        self.has(MAY_DECLARE_GLOBALS)
    }

    pub fn is_minified(self) -> bool {
        self.has(IS_MINIFIED)
    }

    fn has(self, flag: u8) -> bool {
        self.0.first().is_some_and(|flags| flags & flag != 0)
    }

    fn parts(self) -> (&'a [u8], &'a [u8]) {
        self.0.get(1..).and_then(split_field).unwrap_or_default()
    }
}

/// Makes summaries, and keeps its buffer from one file to the next.
#[derive(Default)]
pub(super) struct Summarizer {
    hashes: Vec<u32>,
}

impl Summarizer {
    pub fn summarize(&mut self, path: &Path, text: &str) -> Vec<u8> {
        let framework = Framework::of(path);
        let mut recent = [None; RECENT_WORDS];
        let mut add = |hash: u32| {
            if recent[hash as usize % RECENT_WORDS].replace(hash) != Some(hash) {
                self.hashes.push(hash);
            }
        };
        match SourceFile::dialect(path) {
            Some(dialect) => outside_comments(text, dialect.is_jsx()).for_each(|code| hash_words(code, &mut add)),
            None => hash_words(text, &mut add),
        }
        if framework == Some(Framework::Vue) {
            vue_spellings(text).for_each(|name| hash_words(&name, &mut add));
        }
        self.hashes.sort_unstable();
        self.hashes.dedup();

        let declares = memmem::find_iter(text.as_bytes(), "declare")
            .any(|at| ["module", "global"].iter().any(|word| text[at + 7..].trim_start().starts_with(word)));
        let is_javascript = path.to_str().is_some_and(|path| path.ends_with("js") || path.ends_with("jsx"));
        let is_global = framework.is_none() && (declares || !has_module_syntax(text, is_javascript));
        let mut bytes = vec![(u8::from(is_global) * MAY_DECLARE_GLOBALS) | (u8::from(is_minified(text)) * IS_MINIFIED)];
        push_field(&mut bytes, String::from_iter(specifiers(text).into_iter().flat_map(|it| [it, "\n"])).as_bytes());
        bytes.reserve_exact(self.hashes.len() * 4);
        bytes.extend(self.hashes.drain(..).flat_map(u32::to_le_bytes));
        bytes
    }
}

/// Whether `name` stands in `text`, and not just as part of a longer word.
pub(crate) fn contains_word(text: &str, name: &str) -> bool {
    let is_edge = |index: usize| !text.as_bytes().get(index).copied().is_some_and(is_word_byte);
    memmem::find_iter(text.as_bytes(), name).any(|at| is_edge(at.wrapping_sub(1)) && is_edge(at + name.len()))
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Gives the FNV-1a hash of each run of ASCII letters, digits and `_`. A name is split in the same way before it is
/// looked up, so a name with other characters is still found.
fn hash_words(text: &str, mut found: impl FnMut(u32)) {
    const START: u32 = 0x811c_9dc5;
    const IS_WORD_BYTE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = (byte as u8).is_ascii_alphanumeric() || byte as u8 == b'_';
            byte += 1;
        }
        table
    };
    let (mut hash, mut is_in_word) = (START, false);
    for &byte in text.as_bytes() {
        if IS_WORD_BYTE[usize::from(byte)] {
            (hash, is_in_word) = ((hash ^ u32::from(byte)).wrapping_mul(0x0100_0193), true);
        } else if is_in_word {
            found(hash);
            (hash, is_in_word) = (START, false);
        }
    }
    if is_in_word {
        found(hash);
    }
}

/// The names that a Vue template may spell differently: `<my-card>` is `MyCard` or `myCard`, and `v-focus` is `vFocus`.
fn vue_spellings(text: &str) -> impl Iterator<Item = String> {
    let starts = text.match_indices('<').map(|(at, _)| at + 1).chain(text.match_indices("v-").map(|(at, _)| at));
    starts.flat_map(|start| {
        let written = text[start..].split(|it: char| !it.is_alphanumeric() && !"-_$".contains(it)).next();
        let pascal = written.unwrap_or_default().to_upper_camel_case();
        let eager = pascal.strip_prefix("Lazy").map(String::from);
        crate::components::vue_names(written.unwrap_or_default()).into_iter().chain(eager)
    })
}

fn is_minified(text: &str) -> bool {
    let long_lines = || text.split('\n').filter(|line| line.len() >= MINIFIED_LINE_BYTES);
    // A long line of data, such as an image in base 64, has few brackets and costs little to parse.
    let is_code = |line: &&str| line.bytes().filter(|byte| b"({[,;".contains(byte)).count() > line.len() / 100;
    text.len() > MINIFIED_FILE_BYTES && long_lines().filter(is_code).map(str::len).sum::<usize>() > text.len() / 2
}

/// The distinct strings that follow `from`, `import` or `require`.
fn specifiers(text: &str) -> Vec<&str> {
    const MAX_SPECIFIER_BYTES: usize = 1024;
    let mut found = Vec::new();
    for keyword in ["from", "import", "require"] {
        for start in memmem::find_iter(text.as_bytes(), keyword) {
            let mut rest = text[start + keyword.len()..].trim_start_matches(|it: char| it == '(' || it.is_whitespace());
            // As in `import(/* webpackChunkName: "a" */ "./a")`.
            while let Some((_, after)) = rest.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) {
                rest = after.trim_start();
            }
            let Some(quoted) = rest.strip_prefix(['"', '\'', '`']) else { continue };
            let specifier = quoted.split(['"', '\'', '`', '\n']).next().unwrap_or_default();
            // The quote after the keyword may be a closing one, as in `"./from";`.
            let is_specifier = specifier.starts_with(|it: char| !it.is_whitespace() && !";,)]}:".contains(it));
            if is_specifier && specifier.len() < MAX_SPECIFIER_BYTES && !is_in_comment_line(text, start) {
                found.push(specifier);
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// Whether `offset` is on a line that starts as a comment's line does, such as an example in documentation.
fn is_in_comment_line(text: &str, offset: usize) -> bool {
    let nearby = &text[text.floor_char_boundary(offset.saturating_sub(MINIFIED_LINE_BYTES))..offset];
    nearby.rfind(['\n', '\r']).map(|end| nearby[end..].trim_start()).is_some_and(|line| {
        line.starts_with("//") || line.starts_with("* ") && !line.starts_with("* as ") && !line.contains("*/")
    })
}
