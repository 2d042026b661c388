//! Builds the code for a component file, and remembers where each piece came from.

use std::ops::Range;

use oxc_allocator::Allocator;
use oxc_span::SourceType;

use crate::syntax::parses;

/// Where a place in the code came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Script,
    Template,
    /// A word in a part of the template that could not be parsed. It may be a use, or only text.
    Guess,
    /// Code that the translation added. It is nowhere in the file.
    Added,
}

/// The copied pieces, in the order of the code.
#[derive(Default)]
pub(crate) struct PositionMap(Vec<CopiedPiece>);

struct CopiedPiece {
    in_code: Range<usize>,
    in_file: Range<usize>,
    origin: Origin,
}

impl PositionMap {
    /// The offset in the file for an offset in the code.
    pub fn locate(&self, offset: usize) -> (usize, Origin) {
        let Some(piece) = self.0[..self.0.partition_point(|it| it.in_code.start <= offset)].last() else {
            return (0, Origin::Added);
        };
        let origin = if piece.in_code.contains(&offset) { piece.origin } else { Origin::Added };
        ((piece.in_file.start + offset - piece.in_code.start).min(piece.in_file.end), origin)
    }
}

/// A piece of a statement to write.
#[derive(Clone)]
pub(super) enum Piece<'p> {
    Added(&'p str),
    Copied(Range<usize>),
    /// A name that the file spells in another way, at this place.
    Respelled(&'p str, Range<usize>),
}

pub(super) struct CodeWriter<'t> {
    text: &'t str,
    dialect: SourceType,
    scripts: Vec<Range<usize>>,
    template: String,
    positions: PositionMap,
    scratch: Allocator,
}

impl<'t> CodeWriter<'t> {
    pub fn new(text: &'t str, dialect: SourceType) -> Self {
        let (scripts, template, positions, scratch) = Default::default();
        Self { text, dialect, scripts, template, positions, scratch }
    }

    /// Adds code to the top level.
    pub fn script(&mut self, range: Range<usize>) {
        self.scripts.push(range);
    }

    /// Adds an expression of the template, or else its words as guesses.
    pub fn expression(&mut self, range: Range<usize>) {
        if !self.try_expression(range.clone()) {
            self.guess(range);
        }
    }

    pub fn try_expression(&mut self, range: Range<usize>) -> bool {
        // Brackets allow an empty expression, a lone comment and a spread.
        self.try_write(&[Piece::Added("["), Piece::Copied(range), Piece::Added("\n];")], "")
    }

    /// Adds the use of a name, which may be dotted. A component's tag counts as a call.
    pub fn name(&mut self, name: &str, range: Range<usize>, is_call: bool) {
        self.try_write(&[Piece::Respelled(name, range), Piece::Added(if is_call { "();" } else { ";" })], "");
    }

    /// Adds the pieces if they parse, followed by `closing`. The caller writes `closing` itself, where the scope ends.
    pub fn try_write(&mut self, pieces: &[Piece], closing: &str) -> bool {
        let code = String::from_iter(pieces.iter().map(|piece| self.text_of(piece)).chain([closing]));
        let is_valid = self.parses(&code);
        if is_valid {
            pieces.iter().for_each(|piece| self.write(piece, Origin::Template));
            self.template.push('\n');
        }
        is_valid
    }

    pub fn parses(&mut self, code: &str) -> bool {
        self.scratch.reset();
        parses(&self.scratch, code, self.dialect)
    }

    pub fn close(&mut self, closing: &str) {
        self.template.extend([closing, "\n"]);
    }

    /// Adds each word in `range` as a possible use: of a member if a dot is before it, and otherwise of a name.
    pub fn guess(&mut self, range: Range<usize>) {
        let is_in_word = |it: char| it.is_alphabetic() || it.is_ascii_digit() || it == '_' || it == '$';
        let mut start = range.start;
        for part in self.text[range].split_inclusive(|it| !is_in_word(it)) {
            let word = part.trim_end_matches(|it| !is_in_word(it));
            let is_member = self.text[..start].ends_with('.') && !self.text[..start].ends_with("..");
            let receiver = if is_member { "null." } else { "" };
            if word.starts_with(|it: char| !it.is_ascii_digit()) && self.parses(&format!("({receiver}{word})")) {
                self.template.extend(["(", receiver]);
                self.write(&Piece::Copied(start..start + word.len()), Origin::Guess);
                self.close(");");
            }
            start += part.len();
        }
    }

    pub fn finish(self) -> (String, PositionMap) {
        let (mut code, mut pieces) = (String::new(), Vec::new());
        for in_file in self.scripts {
            let in_code = code.len()..code.len() + in_file.len();
            code.extend([&self.text[in_file.clone()], "\n;\n"]);
            pieces.push(CopiedPiece { in_code, in_file, origin: Origin::Script });
        }
        // The `export` keeps a syntax error in the last script from taking the template with it.
        code += "export {};\n{\n";
        let moved =
            |it: CopiedPiece| CopiedPiece { in_code: it.in_code.start + code.len()..it.in_code.end + code.len(), ..it };
        pieces.extend(self.positions.0.into_iter().map(moved));
        (code + &self.template + "}\n", PositionMap(pieces))
    }

    fn write(&mut self, piece: &Piece, origin: Origin) {
        let start = self.template.len();
        self.template += self.text_of(piece);
        if let Piece::Copied(in_file) | Piece::Respelled(_, in_file) = piece {
            self.positions.0.push(CopiedPiece {
                in_code: start..self.template.len(),
                in_file: in_file.clone(),
                origin,
            });
        }
    }

    fn text_of<'p>(&self, piece: &Piece<'p>) -> &'p str
    where
        't: 'p,
    {
        match piece {
            Piece::Added(text) | Piece::Respelled(text, _) => text,
            Piece::Copied(range) => &self.text[range.clone()],
        }
    }
}
