//! A file's text, and positions in it as an editor counts them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use oxc_span::SourceType;

use crate::AnalysisError;
use crate::components::{Framework, Origin, PositionMap};

/// How many characters a snippet may have. Without a limit, a minified file's one line would be quoted whole.
const MAX_SNIPPET: usize = 200;
const EXTENSIONS: [&str; 12] =
    [".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".vue", ".svelte", ".astro", ".mdx"];

pub(crate) struct SourceFile {
    pub path: PathBuf,
    /// The code to parse. For a component file, it is a translation.
    pub text: String,
    pub dialect: SourceType,
    /// A component file's own text, and the way from the code to it.
    component: Option<(String, PositionMap)>,
    line_starts: OnceCell<Vec<usize>>,
}

impl SourceFile {
    pub fn new(path: PathBuf, text: String, dialect: SourceType) -> Self {
        Self { path, text, dialect, component: None, line_starts: OnceCell::new() }
    }

    /// The source for a file that [`Self::is_source`] accepts.
    pub fn of_file(path: &Path, text: String) -> Self {
        let Some(framework) = Framework::of(path) else {
            return Self::new(path.into(), text, Self::dialect(path).unwrap_or_default());
        };
        let (code, dialect, positions) = framework.translate(&text);
        Self { component: Some((text, positions)), ..Self::new(path.into(), code, dialect) }
    }

    /// Whether a file's extension is one that can be parsed.
    pub fn is_source(path: &Path) -> bool {
        let name = path.as_os_str().as_encoded_bytes();
        let extension = &name[memchr::memrchr(b'.', name).unwrap_or(0)..];
        EXTENSIONS.iter().any(|it| it.as_bytes() == extension)
    }

    pub fn unsupported(path: &Path) -> AnalysisError {
        let message = format!("Not a TypeScript file: {}. These are read: {}.", path.display(), EXTENSIONS.join(", "));
        AnalysisError::new("unsupported_file", message)
    }

    pub fn framework(&self) -> Option<Framework> {
        self.component.as_ref().and_then(|_| Framework::of(&self.path))
    }

    /// Which part of the file an offset in the code comes from.
    pub fn origin(&self, offset: u32) -> Origin {
        self.component.as_ref().map_or(Origin::Script, |(_, positions)| positions.locate(offset as usize).1)
    }

    /// The offset in the file as it was saved, for an offset in the code.
    pub fn file_offset(&self, offset: u32) -> usize {
        self.component.as_ref().map_or(offset as usize, |(_, positions)| positions.locate(offset as usize).0)
    }

    fn file_text(&self) -> &str {
        self.component.as_ref().map_or(&self.text, |(text, _)| text)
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
        let offset = self.file_offset(offset);
        self.line_starts().partition_point(|&start| start <= offset)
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
        let text = self.file_text();
        let end = starts.get(line).copied().unwrap_or(text.len());
        let offset = text.floor_char_boundary(self.file_offset(offset));
        (&text[starts[line - 1]..offset], &text[offset..end])
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let text = self.file_text().as_bytes();
            let next_line = |at: usize| match text[at..] {
                [b'\r', b'\n', ..] => None,
                [b'\r' | b'\n', ..] => Some(at + 1),
                // U+2028 and U+2029.
                [0xE2, 0x80, 0xA8 | 0xA9, ..] => Some(at + 3),
                _ => None,
            };
            [0].into_iter().chain(memchr::memchr3_iter(b'\n', b'\r', 0xE2, text).filter_map(next_line)).collect()
        })
    }
}
