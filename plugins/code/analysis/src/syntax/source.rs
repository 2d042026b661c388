//! A file's text, and positions in it as an editor counts them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use oxc_span::SourceType;

use crate::AnalysisError;
use crate::files::FileTree;

/// How many characters a snippet may have. Without a limit, a minified file's one line would be quoted whole.
const MAX_SNIPPET: usize = 200;

pub(crate) struct SourceFile {
    pub path: PathBuf,
    pub text: String,
    pub dialect: SourceType,
    line_starts: OnceCell<Vec<usize>>,
}

impl SourceFile {
    pub fn new(path: PathBuf, text: String, dialect: SourceType) -> Self {
        Self { path, text, dialect, line_starts: OnceCell::new() }
    }

    pub fn read(tree: &FileTree, path: &Path) -> Result<Self, AnalysisError> {
        let Some(dialect) = Self::dialect(path) else {
            let message = format!(
                "Not a TypeScript file: {}. These are read: .ts, .tsx, .mts, .cts, .js, .jsx, .mjs and .cjs.",
                path.display()
            );
            return Err(AnalysisError::new("unsupported_file", message));
        };
        Ok(Self::new(path.into(), tree.text(path)?, dialect))
    }

    /// The language that a file's extension stands for, or `None` if it is no TypeScript or JavaScript file.
    pub fn dialect(path: &Path) -> Option<SourceType> {
        let dialect = SourceType::from_path(path).ok()?;
        // Many projects keep JSX in `.js` files.
        Some(if dialect.is_javascript() { dialect.with_jsx(true) } else { dialect })
    }

    pub fn display_path(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    /// The line of a byte offset, from 1.
    pub fn line(&self, offset: u32) -> usize {
        self.line_starts().partition_point(|&start| start <= offset as usize)
    }

    /// The column of a byte offset, from 1, in UTF-16 units.
    pub fn column(&self, offset: u32) -> usize {
        let (before, _) = self.around(offset);
        // Counting UTF-16 units is slow on the one long line of a minified file, so ASCII text skips it.
        1 + if before.is_ascii() { before.len() } else { before.encode_utf16().count() }
    }

    /// The line that holds `offset`, or the part of a long one around it.
    pub fn snippet(&self, offset: u32) -> String {
        let (before, after) = self.around(offset);
        let (before, after) = (before.trim_start(), after.trim_end());
        let following = after.chars().take(MAX_SNIPPET / 2).count();
        let start = before.char_indices().rev().nth(MAX_SNIPPET - following - 1).map_or(0, |(index, _)| index);
        before[start..].chars().chain(after.chars()).take(MAX_SNIPPET).collect()
    }

    /// A line's text before `offset`, and from there on.
    fn around(&self, offset: u32) -> (&str, &str) {
        let (starts, line) = (self.line_starts(), self.line(offset));
        let end = starts.get(line).copied().unwrap_or(self.text.len());
        let offset = self.text.floor_char_boundary(offset as usize);
        (&self.text[starts[line - 1]..offset], &self.text[offset..end])
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let breaks = self.text.match_indices(['\n', '\r', '\u{2028}', '\u{2029}']);
            let breaks = breaks.filter(|&(index, _)| !self.text[index..].starts_with("\r\n"));
            [0].into_iter().chain(breaks.map(|(index, mark)| index + mark.len())).collect()
        })
    }
}
