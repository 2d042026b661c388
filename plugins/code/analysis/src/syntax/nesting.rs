//! Refuses code that would overflow the stack. The parser and the binder recurse, and in WebAssembly an overflow
//! cannot be caught, so depth is estimated from the tokens first.
//!
//! Brackets are not the only way down: `a + b + c`, `a.b().c()`, `else if` and `a ? b : c ? d : e` each add a level
//! per link. So every operator adds to the depth, until its statement or list item ends.

use super::tokens::{Kind, Token, Tokens};

/// How many brackets may be open at once.
pub(super) const MAX_LEVELS: usize = 400;
const BRACKET: usize = 10;
/// An operator that the parser recurses for.
const NESTED: usize = 3;
/// An operator that the parser loops over, so that only the binder recurses.
const CHAINED: usize = 1;

/// The depth added inside one pair of brackets, by the statement that is being read.
#[derive(Default)]
struct Level {
    /// What the enclosing brackets add.
    base: usize,
    operators: usize,
    /// Open `<`, which a comma does not close.
    angles: usize,
    /// Whether the brackets are those of an `if`, `for`, `while` or `with`.
    is_header: bool,
}

impl Level {
    fn depth(&self) -> usize {
        self.base + self.operators + self.angles * NESTED
    }
}

/// The offset at which `text` nests too deeply, if it does.
pub(super) fn too_deep(text: &str, has_jsx: bool) -> Option<usize> {
    let (mut outer, mut level) = (Vec::new(), Level::default());
    let (mut previous, mut after_header, mut tags) = (Token::START, false, 0_usize);
    for token in Tokens::new(text) {
        if !after_header && starts_statement(previous, token) {
            (level.operators, level.angles) = (0, 0);
        }
        after_header = false;
        let follows_name = previous.kind == Kind::Word && previous.start + previous.text.len() == token.start;
        let next = text.as_bytes().get(token.start + 1).copied().unwrap_or_default();
        match (token.kind, token.text) {
            (Kind::Open, _) => {
                let is_header = matches!(previous.text, b"if" | b"for" | b"while" | b"with");
                level.operators += if is_header { NESTED } else { usize::from(is_call(previous, token)) };
                let inner = Level { base: level.depth() + BRACKET, is_header, ..Level::default() };
                outer.push(std::mem::replace(&mut level, inner));
            }
            (Kind::Close, _) => {
                after_header = level.is_header;
                level = outer.pop().unwrap_or_default();
            }
            (Kind::Mark, b",") => level.operators = 0,
            // The text between JSX tags looks like statements, so open tags are counted apart.
            (Kind::Mark, b"<" | b"/") if has_jsx && matches!((token.text[0], next), (b'<', b'/') | (b'/', b'>')) => {
                tags = tags.saturating_sub(1);
                level.operators = 0;
            }
            (Kind::Mark, b"<") => {
                level.angles += 1;
                tags += usize::from(has_jsx && !follows_name && (next.is_ascii_alphabetic() || next == b'>'));
            }
            (Kind::Mark, b">") if previous.text != b"=" => level.angles = level.angles.saturating_sub(1),
            _ => level.operators += weight(previous, token),
        }
        if level.depth() + tags * NESTED > MAX_LEVELS * BRACKET {
            return Some(token.start);
        }
        previous = token;
    }
    None
}

fn starts_statement(previous: Token, token: Token) -> bool {
    if previous.text == b";" {
        return token.text != b"else";
    }
    let may_start =
        token.kind == Kind::Word && !token.is_infix() || token.text.starts_with(b"'") || token.text.starts_with(b"\"");
    let has_ended = previous.text == b"}" || token.starts_line && (previous.is_operand() || previous.text == b">");
    may_start && has_ended || token.text == b"case"
}

fn is_call(previous: Token, bracket: Token) -> bool {
    previous.is_operand() && bracket.text != b"{" && !bracket.text.ends_with(b"${")
}

fn weight(previous: Token, token: Token) -> usize {
    match (token.kind, token.text) {
        // A union of thousands of strings is flat.
        (Kind::Mark, b"|") if previous.kind == Kind::Literal => 0,
        (Kind::Mark, b"=" | b"?" | b":") => NESTED,
        (Kind::Mark, _) if !previous.is_operand() => NESTED,
        (Kind::Mark, _) => CHAINED,
        (Kind::Word, _) if token.is_prefix() => NESTED,
        (Kind::Word, _) if token.is_infix() => CHAINED,
        (Kind::Literal, [b'`', ..]) => CHAINED,
        _ => 0,
    }
}
