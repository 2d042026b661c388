//! Finds comments without parsing, so that a file which names a symbol only in its documentation need not be parsed.
//!
//! To take code for a comment would hide a use. So the scan ends wherever only a parser could tell what follows, as it
//! could at a JSX tag, and the rest of the file counts as code.

use std::ops::Range;

/// The byte ranges of a text that are comments for certain, in order.
pub(super) struct CertainComments<'t> {
    text: &'t [u8],
    position: usize,
    has_jsx: bool,
    /// For each `${` that is open, how many braces are open within it.
    substitutions: Vec<u32>,
}

/// The pieces of `text` between the comments that are certain.
pub(crate) fn outside_comments(text: &str, has_jsx: bool) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let comments = CertainComments::new(text, has_jsx).chain(std::iter::once(text.len()..text.len()));
    comments.map(move |comment| &text[std::mem::replace(&mut start, comment.end)..comment.start])
}

/// The length of the block comment that `text` starts with, if it ends.
pub(super) fn block_comment_length(text: &[u8]) -> Option<usize> {
    // Documentation has a `*` on every line, and far fewer slashes.
    memchr::memchr_iter(b'/', text).find(|&slash| slash > 2 && text[slash - 1] == b'*').map(|slash| slash + 1)
}

impl<'t> CertainComments<'t> {
    pub fn new(text: &'t str, has_jsx: bool) -> Self {
        Self { text: text.as_bytes(), position: 0, has_jsx, substitutions: Vec::new() }
    }

    /// Moves past the next comment. Returns `None` at the end of the text, and where the scan must end.
    fn find_next(&mut self) -> Option<Range<usize>> {
        const MAY_START_SOMETHING: [bool; 256] = {
            let (mut table, starts, mut index) = ([false; 256], b"/'\"`{}<-#", 0);
            while index < starts.len() {
                table[starts[index] as usize] = true;
                index += 1;
            }
            table
        };
        loop {
            let is_start = |&byte: &u8| MAY_START_SOMETHING[usize::from(byte)];
            let start = self.position + self.text[self.position..].iter().position(is_start)?;
            let rest = &self.text[start..];
            self.position = start
                + match rest {
                    [b'/', b'/', ..] => line_length(rest),
                    [b'/', b'*', ..] => block_comment_length(rest)?,
                    [b'<', ..] if self.has_jsx => return None,
                    // A slash may divide or start a pattern. The others start a comment in some files only.
                    [b'/', ..] | [b'<', b'!', b'-', ..] | [b'-', b'-', b'>', ..] | [b'#', b'!', ..] => {
                        self.unclear_line_length(rest)?
                    }
                    [b'"' | b'\'', ..] => string_length(rest)?,
                    [b'`', ..] => self.template_length(rest)?,
                    [b'}', ..] if self.substitutions.last() == Some(&0) => {
                        self.substitutions.pop();
                        self.template_length(rest)?
                    }
                    [brace @ (b'{' | b'}'), ..] if let Some(open) = self.substitutions.last_mut() => {
                        *open = if *brace == b'{' { *open + 1 } else { *open - 1 };
                        1
                    }
                    _ => 1,
                };
            if let [b'/', b'/' | b'*', ..] = rest {
                return Some(start..self.position);
            }
        }
    }

    /// The length of the rest of a line that can be read in several ways, if the next line starts alike in all of them.
    fn unclear_line_length(&self, rest: &[u8]) -> Option<usize> {
        // U+2028 and U+2029 do not end a string, so they do not count here.
        let line = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
        let may_outlast_line = |at: usize| match line[at..] {
            [b'`', ..] | [b'/', b'*', ..] | [b'\\'] => true,
            [b'<', ..] => self.has_jsx,
            [b'{' | b'}', ..] => !self.substitutions.is_empty(),
            _ => false,
        };
        (!(0..line.len()).any(may_outlast_line)).then_some(line.len())
    }

    /// The length of a template's text from its backtick or a `}`, to its end or past its next `${`.
    fn template_length(&mut self, rest: &[u8]) -> Option<usize> {
        let mut index = 1;
        loop {
            match rest.get(index..)? {
                [b'`', ..] => return Some(index + 1),
                [b'$', b'{', ..] => {
                    self.substitutions.push(0);
                    return Some(index + 2);
                }
                [b'\\', ..] => index += 2,
                _ => index += 1,
            }
        }
    }
}

impl Iterator for CertainComments<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        let comment = self.find_next();
        if comment.is_none() {
            self.position = self.text.len();
        }
        comment
    }
}

/// The length of the text up to its first line break. U+2028 and U+2029 are line breaks too.
fn line_length(text: &[u8]) -> usize {
    let is_break = |&at: &usize| matches!(text[at..], [b'\n' | b'\r', ..] | [0xE2, 0x80, 0xA8 | 0xA9, ..]);
    memchr::memchr3_iter(b'\n', b'\r', 0xE2, text).find(is_break).unwrap_or(text.len())
}

/// The length of the string that `rest` starts with, if it ends.
fn string_length(rest: &[u8]) -> Option<usize> {
    let mut index = 1;
    loop {
        match *rest.get(index)? {
            b'\n' | b'\r' => return None,
            b'\\' => index += 2,
            byte if byte == rest[0] => return Some(index + 1),
            _ => index += 1,
        }
    }
}
