//! A rough tokenizer for text that cannot be given to the parser yet. It never recurses and never fails.
//!
//! Every file is tokenized before it is parsed. In WebAssembly a call costs more than a token does, hence the inlining.

use super::comments::block_comment_length;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenKind {
    /// A name, a keyword or a number.
    Word,
    /// A string, a regular expression, or the end of a template.
    Literal,
    /// `(`, `[`, `{`, or a template up to `${`.
    Open,
    Close,
    /// Any other single character.
    Punctuation,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'t> {
    pub kind: TokenKind,
    pub text: &'t [u8],
    pub start: usize,
    pub starts_line: bool,
}

impl Token<'_> {
    /// A stand-in for what comes before the first token.
    pub const START: Self = Self { kind: TokenKind::Punctuation, text: b";", start: 0, starts_line: true };

    /// Whether an expression may end with this token.
    #[inline(always)]
    pub fn is_operand(&self) -> bool {
        match self.kind {
            TokenKind::Word => !self.is_prefix() && !self.is_infix(),
            TokenKind::Literal | TokenKind::Close => true,
            TokenKind::Open | TokenKind::Punctuation => false,
        }
    }

    /// Whether this is a keyword that an operand follows.
    #[inline(always)]
    pub fn is_prefix(&self) -> bool {
        matches!(self.text, b"new" | b"typeof" | b"void" | b"delete" | b"await" | b"yield" | b"keyof" | b"readonly")
            || matches!(self.text, b"return" | b"case" | b"do")
    }

    /// Whether this is a keyword that continues the expression or statement before it.
    #[inline(always)]
    pub fn is_infix(&self) -> bool {
        matches!(self.text, b"else" | b"in" | b"instanceof" | b"as" | b"satisfies" | b"extends")
    }
}

pub(super) struct Tokens<'t> {
    text: &'t [u8],
    position: usize,
    previous: Token<'t>,
    /// For each open brace, whether it is a template's `${`.
    braces: Vec<bool>,
    /// Whether the last token closed a `${`, so that the template's text goes on.
    in_template: bool,
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text: text.as_bytes(), position: 0, previous: Token::START, braces: Vec::new(), in_template: false }
    }

    /// Skips spaces and comments, and says whether a line ended among them.
    #[inline(always)]
    fn skip_blanks(&mut self) -> bool {
        let mut line_ended = self.position == 0;
        loop {
            self.position += self.text[self.position..].iter().take_while(|&&byte| byte == b' ').count();
            let rest = &self.text[self.position..];
            self.position += match rest {
                [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                [b'/', b'*', ..] => block_comment_length(rest).unwrap_or(rest.len()),
                [b'\n' | b'\r', ..] => {
                    line_ended = true;
                    1
                }
                [b'\t', ..] => 1,
                _ => return line_ended,
            };
        }
    }

    /// Reads the rest of a template, up to its end or its next `${`.
    fn template(&mut self, rest: &[u8], from: usize) -> (TokenKind, usize) {
        let mut index = from;
        loop {
            match rest.get(index..).unwrap_or_default() {
                [] => return (TokenKind::Literal, rest.len()),
                [b'`', ..] => return (TokenKind::Literal, index + 1),
                [b'$', b'{', ..] => {
                    self.braces.push(true);
                    return (TokenKind::Open, index + 2);
                }
                [b'\\', ..] => index += 2,
                _ => index += 1,
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, rest: &[u8]) -> Option<(TokenKind, usize)> {
        let literal = || quoted_length(rest).map_or((TokenKind::Punctuation, 1), |length| (TokenKind::Literal, length));
        Some(match *rest.first()? {
            b'`' => self.template(rest, 1),
            b'"' | b'\'' => literal(),
            // `</` and `/>` belong to JSX.
            b'/' if !self.previous.is_operand() && self.previous.text != b"<" && !rest.starts_with(b"/>") => literal(),
            b'(' | b'[' => (TokenKind::Open, 1),
            b')' | b']' => (TokenKind::Close, 1),
            b'{' => {
                self.braces.push(false);
                (TokenKind::Open, 1)
            }
            b'}' => {
                self.in_template = self.braces.pop() == Some(true);
                (TokenKind::Close, 1)
            }
            byte if is_word(byte) => (TokenKind::Word, rest.iter().take_while(|&&byte| is_word(byte)).count()),
            _ => (TokenKind::Punctuation, 1),
        })
    }
}

impl<'t> Iterator for Tokens<'t> {
    type Item = Token<'t>;

    #[inline(always)]
    fn next(&mut self) -> Option<Token<'t>> {
        let in_template = std::mem::take(&mut self.in_template);
        let starts_line = !in_template && self.skip_blanks();
        let (start, rest) = (self.position, &self.text[self.position..]);
        let (kind, length) = if in_template { self.template(rest, 0) } else { self.read(rest)? };
        self.position += length;
        self.previous = Token { kind, text: &rest[..length], start, starts_line };
        Some(self.previous)
    }
}

/// The offset of the `}` that closes the `{` with which `text` starts.
pub(crate) fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    let closes = |token: &Token| {
        depth += i32::from(token.kind == TokenKind::Open && token.text.ends_with(b"{")) - i32::from(token.text == b"}");
        depth == 0
    };
    Tokens::new(text).find(closes).map(|token| token.start)
}

/// Whether a file has a top-level `import` or `export`. In JavaScript, `require(` and `exports` count too. Most modules
/// show it in their first token.
pub(crate) fn has_module_syntax(text: &str, is_javascript: bool) -> bool {
    let (mut depth, mut previous) = (0, Token::START);
    Tokens::new(text).any(|token| {
        let before = std::mem::replace(&mut previous, token);
        depth += i32::from(token.kind == TokenKind::Open) - i32::from(token.kind == TokenKind::Close);
        let is_called = || text[token.start + token.text.len()..].trim_start().starts_with('(');
        match token.text {
            b"import" | b"export" => depth == 0 && before.text != b"." && !is_called(),
            b"require" => is_javascript && is_called(),
            b"exports" => is_javascript,
            _ => false,
        }
    })
}

fn is_word(byte: u8) -> bool {
    const IS_WORD_BYTE: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0_u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
            byte += 1;
        }
        table
    };
    IS_WORD_BYTE[usize::from(byte)]
}

/// The length of the string or regular expression that `rest` starts with, if it ends on its line.
fn quoted_length(rest: &[u8]) -> Option<usize> {
    let (quote, mut index, mut in_class) = (rest[0], 1, false);
    loop {
        match *rest.get(index)? {
            b'\n' => return None,
            b'\\' => index += 1,
            b'[' => in_class = quote == b'/',
            b']' => in_class = false,
            byte if byte == quote && !in_class => return Some(index + 1),
            _ => {}
        }
        index += 1;
    }
}
