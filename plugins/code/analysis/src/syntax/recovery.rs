//! Reads what it can of a file with syntax errors.
//!
//! The parser gives up at the first real error. So the file is cut into its top-level declarations, and the broken
//! part of each is overwritten with spaces, which keeps every other offset as it was.

use std::ops::Range;

use oxc_allocator::Allocator;
use oxc_diagnostics::OxcDiagnostic;
use oxc_parser::{ParseOptions, Parser, ParserReturn};
use oxc_span::SourceType;

use super::tokens::{Token, TokenKind, Tokens};

/// How many separate errors one declaration may have before the whole declaration is blanked.
const MAX_REPAIRS: usize = 8;
/// How many bytes the repair attempts on one file may parse in all.
const MAX_REPARSED_BYTES: usize = 32 << 20;

/// The byte offset and the message of a parser's error.
pub(super) type SyntaxError = (usize, String);

pub(super) fn parse<'a>(allocator: &'a Allocator, text: &'a str, dialect: SourceType) -> ParserReturn<'a> {
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    Parser::new(allocator, text, dialect).with_options(options).parse()
}

/// Whether the parser gets through `text`, and `text` is shallow enough to try.
pub(crate) fn parses(allocator: &Allocator, text: &str, dialect: SourceType) -> bool {
    super::nesting::find_too_deep(text, dialect.is_jsx()).is_none() && !parse(allocator, text, dialect).panicked
}

pub(super) fn syntax_error(diagnostic: &OxcDiagnostic) -> SyntaxError {
    let label = diagnostic.labels.iter().find(|label| label.primary()).or(diagnostic.labels.first());
    (label.map_or(0, |label| label.offset() as usize), diagnostic.message.to_string())
}

/// Returns `text` with the parts that cannot be parsed blanked, and the error in each such part.
pub(super) fn repair_file(text: &str, dialect: SourceType) -> (String, Vec<SyntaxError>) {
    let mut repairer = Repairer { dialect, scratch: Allocator::new(), reparsed_bytes: 0 };
    let (mut repaired_text, mut errors) = (String::with_capacity(text.len()), Vec::new());
    for range in declarations(text) {
        let mut part = text[range.clone()].to_owned();
        let mut found = 0;
        while let Some((offset, message)) = repairer.fatal_error(&part) {
            errors.push((range.start + offset, message));
            found += 1;
            match (found < MAX_REPAIRS).then(|| repairer.repair(&part, offset)).flatten() {
                Some(repaired) => part = repaired,
                None => part = blank(&part, 0..part.len()),
            }
        }
        repaired_text += &part;
    }
    (repaired_text, errors)
}

struct Repairer {
    dialect: SourceType,
    scratch: Allocator,
    reparsed_bytes: usize,
}

impl Repairer {
    /// The error that stops the parser, if one does.
    fn fatal_error(&mut self, text: &str) -> Option<SyntaxError> {
        self.scratch.reset();
        self.reparsed_bytes += text.len();
        let parsed = parse(&self.scratch, text, self.dialect);
        let (offset, message) = parsed.diagnostics.errors().last().filter(|_| parsed.panicked).map(syntax_error)?;
        Some((text.floor_char_boundary(offset.min(text.trim_end().len())), message))
    }

    /// The smallest change after which `text` parses, or else parses beyond the error at `offset`.
    fn repair(&mut self, text: &str, offset: usize) -> Option<String> {
        let mut partial = None;
        for (attempt, end) in attempts(text, offset) {
            if self.reparsed_bytes > MAX_REPARSED_BYTES {
                break;
            }
            match self.fatal_error(&attempt) {
                None => return partial.or(Some(attempt)),
                // A later error counts as a separate one only if whole lines of good code lie between the two.
                Some((next, _)) if partial.is_none() && is_separate_error(&attempt, end, next) => {
                    partial = Some(attempt)
                }
                Some(_) => {}
            }
        }
        partial
    }
}

fn is_separate_error(text: &str, end: usize, next: usize) -> bool {
    let is_closing = text[next..].trim_start().starts_with(['}', ')', ']']) || text[next..].trim().is_empty();
    !is_closing && text.get(end..next).is_some_and(|between| between.trim().contains('\n'))
}

/// The repairs to try, smallest first, each with the offset at which its change ends: close the last block; drop the
/// block before the error, the error's line or the one before it; empty each block around the error; keep
/// only the declaration's head.
fn attempts(text: &str, offset: usize) -> impl Iterator<Item = (String, usize)> {
    let lines = lines(text);
    let error_line = lines.iter().rposition(|line| line.range.start <= offset).unwrap_or(0);
    let mut cuts: Vec<Range<usize>> = Vec::new();
    cuts.extend(lines.iter().take(error_line + 1).skip(1).rev().take(2).map(|line| line.range.clone()));
    // The parser may notice an unclosed bracket only at the next member. The broken member is then the block before.
    if let Some(error) = lines.get(error_line)
        && let Some(head) = lines[..error_line].iter().rev().skip(1).find(|line| line.indent <= error.indent)
        && head.indent == error.indent
        && text[lines[error_line - 1].range.clone()].trim().starts_with('}')
    {
        cuts.insert(0, head.range.start..error.range.start);
    }
    let mut indent = usize::MAX;
    for (index, head) in lines.iter().enumerate().take(error_line + 1).rev() {
        if head.indent < indent {
            indent = head.indent;
            let block = lines[index + 1..].iter().take_while(|line| line.indent > head.indent);
            if let Some(last) = block.last() {
                cuts.push(head.range.end..last.range.end);
                let closing = lines.iter().find(|line| line.range.start >= last.range.end);
                cuts.extend(closing.filter(|_| index > 0).map(|line| head.range.start..line.range.end));
            }
        }
    }
    let last = text.len().saturating_sub(1);
    let heads = text[..offset].match_indices('{').take(3).map(move |(brace, _)| brace + 1..last + 1);
    let closings = text.ends_with(char::is_whitespace).then_some(last..last + 1).into_iter();
    let close = move |range: Range<usize>| {
        let blanked = blank(text, range.clone());
        Some((format!("{}}}", blanked.get(..last).filter(|_| !range.is_empty())?), text.len()))
    };
    let cuts = cuts.into_iter().map(|range| (blank(text, range.clone()), range.end));
    closings
        .filter(|range| text.is_char_boundary(range.start))
        .filter_map(close)
        .chain(cuts)
        .chain(heads.filter_map(close))
}

struct IndentedLine {
    range: Range<usize>,
    indent: usize,
}

/// The lines that are not blank.
fn lines(text: &str) -> Vec<IndentedLine> {
    let mut start = 0;
    let line = |line: &str| {
        let range = start..start + line.len();
        start = range.end;
        (!line.trim().is_empty()).then(|| IndentedLine { range, indent: line.len() - line.trim_start().len() })
    };
    text.split_inclusive('\n').filter_map(line).collect()
}

/// `text` with the bytes in `range` replaced by spaces. Line breaks stay, so offsets and line numbers do not move.
fn blank(text: &str, range: Range<usize>) -> String {
    let spaces = text[range.clone()].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
    text[..range.start].chars().chain(spaces).chain(text[range.end..].chars()).collect()
}

/// Cuts `text` before each keyword that starts a top-level declaration. Brackets cannot be trusted in broken code,
/// so a keyword that is indented like the file's first one counts wherever it is.
fn declarations(text: &str) -> Vec<Range<usize>> {
    let (mut starts, mut previous, mut depth) = (vec![0], Token::START, 0_usize);
    let (mut margin, mut is_decorated) = (None, false);
    for token in Tokens::new(text) {
        let is_keyword =
            matches!(token.text, b"import" | b"export" | b"const" | b"let" | b"var" | b"function" | b"async")
                || matches!(
                    token.text,
                    b"class" | b"abstract" | b"interface" | b"type" | b"enum" | b"namespace" | b"declare"
                );
        let indent = || text.as_bytes()[..token.start].iter().rev().take_while(|&&byte| byte != b'\n').count();
        let is_at_margin = token.starts_line && *margin.get_or_insert_with(indent) >= indent();
        let follows_statement = depth == 0 && matches!(previous.text, b";" | b"}");
        if (is_keyword || token.text == b"@") && (is_at_margin || follows_statement) {
            if !is_decorated {
                starts.push(token.start);
            }
            (is_decorated, depth) = (!is_keyword, 0);
        }
        depth = (depth + usize::from(token.kind == TokenKind::Open))
            .saturating_sub(usize::from(token.kind == TokenKind::Close));
        previous = token;
    }
    starts.push(text.len());
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
