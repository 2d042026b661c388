//! Refuses code that would overflow the stack. The parser and the binder recurse, and in WebAssembly an overflow
//! cannot be caught, so depth is estimated from the tokens first.
//!
//! Brackets are not the only source of depth: `a + b + c`, `a.b().c()`, `else if` and `a ? b : c ? d : e` each add a
//! level per link. So every operator adds to the depth, until its statement or list item ends.

use super::tokens::{Token, TokenKind, Tokens};

/// How many brackets may be open at once.
pub(super) const MAX_LEVELS: usize = 400;
/// The depth that an open bracket adds.
const BRACKET_WEIGHT: usize = 10;
/// The depth added by an operator that the parser recurses for.
const NESTED_WEIGHT: usize = 3;
/// The depth added by an operator that the parser loops over, so that only the binder recurses.
const CHAINED_WEIGHT: usize = 1;

/// The depth added inside one pair of brackets, by the statement that is being read.
#[derive(Default)]
struct BracketLevel {
    /// The depth that the enclosing brackets add.
    base: usize,
    operators: usize,
    /// How many `<` are open. They are counted apart from operators, because a comma does not end type arguments.
    angles: usize,
    /// Whether the brackets are those of an `if`, `for`, `while` or `with`.
    is_header: bool,
}

impl BracketLevel {
    fn depth(&self) -> usize {
        self.base + self.operators + self.angles * NESTED_WEIGHT
    }
}

/// The offset at which `text` nests too deeply, if it does.
pub(super) fn find_too_deep(text: &str, has_jsx: bool) -> Option<usize> {
    let (mut outer, mut level) = (Vec::new(), BracketLevel::default());
    let (mut previous, mut after_header, mut tags) = (Token::START, false, 0_usize);
    for token in Tokens::new(text) {
        if !after_header && starts_statement(previous, token) {
            (level.operators, level.angles) = (0, 0);
        }
        after_header = false;
        let follows_name = previous.kind == TokenKind::Word && previous.start + previous.text.len() == token.start;
        let next = text.as_bytes().get(token.start + 1).copied().unwrap_or_default();
        match (token.kind, token.text) {
            (TokenKind::Open, _) => {
                let is_header = matches!(previous.text, b"if" | b"for" | b"while" | b"with");
                level.operators += if is_header { NESTED_WEIGHT } else { usize::from(is_call(previous, token)) };
                let inner = BracketLevel { base: level.depth() + BRACKET_WEIGHT, is_header, ..BracketLevel::default() };
                outer.push(std::mem::replace(&mut level, inner));
            }
            (TokenKind::Close, _) => {
                after_header = level.is_header;
                level = outer.pop().unwrap_or_default();
            }
            (TokenKind::Punctuation, b",") => level.operators = 0,
            // The text between JSX tags looks like statements, so open tags are counted apart.
            (TokenKind::Punctuation, b"<" | b"/")
                if has_jsx && matches!((token.text[0], next), (b'<', b'/') | (b'/', b'>')) =>
            {
                tags = tags.saturating_sub(1);
                level.operators = 0;
            }
            (TokenKind::Punctuation, b"<") => {
                level.angles += 1;
                tags += usize::from(has_jsx && !follows_name && (next.is_ascii_alphabetic() || next == b'>'));
            }
            (TokenKind::Punctuation, b">") if previous.text != b"=" => level.angles = level.angles.saturating_sub(1),
            _ => level.operators += weight(previous, token),
        }
        if level.depth() + tags * NESTED_WEIGHT > MAX_LEVELS * BRACKET_WEIGHT {
            return Some(token.start);
        }
        previous = token;
    }
    None
}

fn starts_statement(previous: Token, token: Token) -> bool {
    if previous.text == b";" {
        return !matches!(token.text, b"else");
    }
    let may_start = token.kind == TokenKind::Word && !token.is_infix()
        || token.text.starts_with(b"'")
        || token.text.starts_with(b"\"");
    let has_ended = previous.text == b"}" || token.starts_line && (previous.is_operand() || previous.text == b">");
    may_start && has_ended || matches!(token.text, b"case")
}

fn is_call(previous: Token, bracket: Token) -> bool {
    previous.is_operand() && bracket.text != b"{" && !bracket.text.ends_with(b"${")
}

/// The depth that a token other than a bracket adds.
fn weight(previous: Token, token: Token) -> usize {
    match (token.kind, token.text) {
        // A union of thousands of strings is flat.
        (TokenKind::Punctuation, b"|") if previous.kind == TokenKind::Literal => 0,
        (TokenKind::Punctuation, b"=" | b"?" | b":") => NESTED_WEIGHT,
        (TokenKind::Punctuation, _) if !previous.is_operand() => NESTED_WEIGHT,
        (TokenKind::Punctuation, _) => CHAINED_WEIGHT,
        (TokenKind::Word, _) if token.is_prefix() => NESTED_WEIGHT,
        (TokenKind::Word, _) if token.is_infix() => CHAINED_WEIGHT,
        (TokenKind::Literal, [b'`', ..]) => CHAINED_WEIGHT,
        _ => 0,
    }
}
