//! The HTML-like part that all four formats share: tags, attributes, scripts and braces. It never fails, because a
//! file may be saved in the middle of an edit.

use std::ops::Range;

use oxc_span::SourceType;

use super::output::{CodeWriter, Piece};
use super::{Framework, PositionMap};
use crate::syntax::closing_brace;

const VOID_ELEMENTS: [&str; 13] =
    ["area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"];
/// How far the end of a `{` is looked for. Without a limit, a file of unclosed braces would take quadratic time.
const MAX_EXPRESSION_BYTES: usize = 64 << 10;
/// Ends a scope that starts with `((parameters) => {` or `list.forEach((parameters) => {`.
pub(super) const END_FUNCTION: &str = "});";

pub(super) struct Scanner<'t> {
    pub framework: Framework,
    pub text: &'t str,
    pub position: usize,
    pub out: CodeWriter<'t>,
    /// The open elements and blocks, each with the code that ends the scopes it started.
    pub open: Vec<(&'t str, String)>,
}

pub(super) struct Tag {
    pub name: Range<usize>,
    pub attributes: Vec<Attribute>,
    is_self_closing: bool,
}

pub(super) struct Attribute {
    /// Empty for `{value}` and `{...spread}`.
    pub name: Range<usize>,
    /// The value without its quotes. Braces are kept.
    pub value: Option<Range<usize>>,
}

impl<'t> Scanner<'t> {
    pub fn new(framework: Framework, text: &'t str, dialect: SourceType) -> Self {
        Self { framework, text, position: 0, out: CodeWriter::new(text, dialect), open: Vec::new() }
    }

    pub fn finish(mut self) -> (String, PositionMap) {
        self.close_from(0);
        self.out.finish()
    }

    pub fn read_astro(&mut self) {
        if let Some(front_matter) = self.front_matter() {
            self.out.script(front_matter);
        }
        self.read_markup();
    }

    /// Reads what stands between two lines of `---` at the start of the file.
    pub fn front_matter(&mut self) -> Option<Range<usize>> {
        let rest = self.text.trim_start().strip_prefix("---")?;
        let start = self.text.len() - rest.len();
        let end = start + rest.find("\n---").or_else(|| rest.find("---"))?;
        self.position = end;
        self.skip_past("---");
        Some(start..end)
    }

    pub fn read_markup(&mut self) {
        while let Some(offset) = self.rest().find(['<', '{']) {
            self.position += offset;
            self.read_tag_or_braces();
        }
    }

    /// Reads what starts with the `<` or the `{` at the current position.
    pub fn read_tag_or_braces(&mut self) {
        match self.rest().as_bytes() {
            [b'<', b'!', b'-', b'-', ..] => _ = self.skip_past("-->"),
            [b'<', b'/', ..] => self.read_closing_tag(),
            [b'<', first, ..] if first.is_ascii_alphabetic() || b"_$".contains(first) || !first.is_ascii() => {
                self.read_element()
            }
            [b'{', b'{', ..] if self.framework == Framework::Vue => self.read_vue_interpolation(),
            [b'{', ..] if self.framework != Framework::Vue => {
                let inner = self.read_braces();
                self.braced(inner);
            }
            _ => self.position += 1,
        }
    }

    pub fn rest(&self) -> &'t str {
        &self.text[self.position..]
    }

    pub fn slice(&self, range: &Range<usize>) -> &'t str {
        &self.text[range.clone()]
    }

    /// The range of `part`, which must be a slice of the file's text.
    pub fn range_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    /// Moves past the next `end`, or to the end of the file. Returns the range before `end`.
    pub fn skip_past(&mut self, end: &str) -> Range<usize> {
        let skipped = self.position..self.position + self.rest().find(end).unwrap_or(self.rest().len());
        self.position = self.text.len().min(skipped.end + end.len());
        skipped
    }

    fn take_while(&mut self, is_part: impl Fn(char) -> bool) -> Range<usize> {
        let start = self.position;
        self.position += self.rest().find(|it| !is_part(it)).unwrap_or(self.rest().len());
        start..self.position
    }

    /// Moves past the braces that start at the current position, and returns what is in them.
    fn read_braces(&mut self) -> Range<usize> {
        let rest = &self.rest()[..self.rest().floor_char_boundary(MAX_EXPRESSION_BYTES)];
        let mut depth = 0;
        let by_count = rest.bytes().position(|byte| {
            depth += i32::from(byte == b'{') - i32::from(byte == b'}');
            depth == 0
        });
        // Tokens know of braces in strings. But they misread `{/if}` and text within JSX, where counting is right.
        let by_tokens = if rest.starts_with("{/") && !rest.starts_with("{/*") && !rest.starts_with("{//") {
            None
        } else {
            closing_brace(rest)
        };
        let counting_parses =
            |out: &mut CodeWriter| by_count.is_some_and(|end| out.parses(&format!("[{}]", &rest[1..end])));
        let end =
            if by_tokens != by_count && counting_parses(&mut self.out) { by_count } else { by_tokens.or(by_count) };
        let inner = self.position + 1..self.position + end.unwrap_or(rest.len());
        self.position = inner.end + usize::from(end.is_some());
        inner
    }

    fn braced(&mut self, inner: Range<usize>) {
        if self.framework == Framework::Svelte { self.svelte_braces(inner) } else { self.out.expression(inner) }
    }

    fn read_closing_tag(&mut self) {
        self.position += "</".len();
        let name = self.take_while(|it| !it.is_whitespace() && !"<>".contains(it));
        self.tag_name(name.clone());
        self.close(self.slice(&name));
    }

    fn read_element(&mut self) {
        let tag = self.read_tag();
        let name = self.slice(&tag.name);
        let is_top_level = self.open.is_empty();
        let is_other_block = self.framework == Framework::Vue && is_top_level && name != "template";
        if !tag.is_self_closing && (name == "script" || name == "style" || is_other_block) {
            let body = self.skip_past(&format!("</{name}"));
            match name {
                "script" => self.script(&tag, body),
                "style" if self.framework == Framework::Vue => self.vue_style(body),
                _ => {}
            }
            if is_other_block {
                return;
            }
            return self.attributes(&tag);
        }
        self.open.push((name, String::new()));
        self.tag_name(tag.name.clone());
        if self.framework == Framework::Vue {
            self.vue_element(&tag)
        } else {
            self.attributes(&tag)
        }
        if name == "script" {
            self.script(&tag, self.position..self.position);
        }
        if tag.is_self_closing || VOID_ELEMENTS.contains(&name) {
            self.close(name);
        }
    }

    fn read_tag(&mut self) -> Tag {
        let has_braces = self.framework != Framework::Vue;
        let is_in_name = |it: char| !(it.is_whitespace() || "=></".contains(it) || has_braces && it == '{');
        self.position += "<".len();
        let mut tag = Tag { name: self.take_while(is_in_name), attributes: Vec::new(), is_self_closing: false };
        loop {
            let between = self.take_while(|it| it.is_whitespace() || it == '/' || it == '=');
            if self.rest().is_empty() || self.rest().starts_with(['>', '<']) {
                self.position += usize::from(self.rest().starts_with('>'));
                tag.is_self_closing = self.slice(&between).ends_with('/');
                return tag;
            }
            let name = self.take_while(is_in_name);
            let has_value = name.is_empty() || self.rest().trim_start().starts_with('=');
            let value = has_value.then(|| self.read_value(has_braces));
            tag.attributes.push(Attribute { name, value });
        }
    }

    fn read_value(&mut self, has_braces: bool) -> Range<usize> {
        self.take_while(|it| it.is_whitespace() || it == '=');
        let start = self.position;
        match self.rest().chars().next() {
            Some('{') if has_braces => _ = self.read_braces(),
            Some('`') if self.framework == Framework::Astro => {
                self.position += 1;
                self.skip_past("`");
            }
            Some(quote @ ('"' | '\'')) => {
                // In Svelte, braces within the quotes hold code, which may have quotes of its own.
                let is_svelte = self.framework == Framework::Svelte;
                self.position += 1;
                loop {
                    let end = self.take_while(|it| it != quote && !(is_svelte && it == '{')).end;
                    if !self.rest().starts_with('{') {
                        self.position = self.text.len().min(end + 1);
                        return start + 1..end;
                    }
                    self.read_braces();
                }
            }
            _ => _ = self.take_while(|it| !it.is_whitespace() && it != '>'),
        }
        start..self.position
    }

    /// Adds the uses in the attributes of a Svelte, Astro or MDX tag.
    fn attributes(&mut self, tag: &Tag) {
        let after_tag = self.position;
        for value in tag
            .attributes
            .iter()
            .filter(|it| !self.text[it.name.clone()].starts_with("let:"))
            .filter_map(|it| it.value.clone())
        {
            let is_quoted = self.text[..value.start].ends_with(['"', '\'']);
            if !is_quoted && self.slice(&value).starts_with('`') {
                self.out.expression(value);
                continue;
            }
            self.position = value.start;
            while (!is_quoted || self.framework == Framework::Svelte)
                && let Some(offset) = self.text.get(self.position..value.end).and_then(|rest| rest.find('{'))
            {
                self.position += offset;
                let inner = self.read_braces();
                self.braced(inner);
            }
        }
        self.position = after_tag;
        if self.framework == Framework::Svelte {
            self.svelte_directives(tag);
        }
    }

    pub fn attribute(&self, tag: &Tag, name: &str) -> Option<Range<usize>> {
        tag.attributes.iter().find(|it| self.slice(&it.name) == name)?.value.clone()
    }

    fn script(&mut self, tag: &Tag, body: Range<usize>) {
        let kind = self.attribute(tag, "type").map_or("module", |it| self.slice(&it));
        if kind != "module" && !kind.ends_with("script") {
            return;
        }
        if let Some(source) = self.attribute(tag, "src").filter(|it| self.slice(it).starts_with('.')) {
            self.out.try_write(&[Piece::Added("import(\""), Piece::Copied(source), Piece::Added("\");")], "");
        }
        if let Some(parameters) = self.attribute(tag, "generic").or_else(|| self.attribute(tag, "generics")) {
            self.out.try_write(&[Piece::Added("(function <"), Piece::Copied(parameters), Piece::Added(">() {});")], "");
        }
        let is_the_components = matches!(self.framework, Framework::Vue | Framework::Svelte) && self.open.is_empty();
        // Any other script is a module of its own, so it gets a scope of its own.
        let own_scope = [Piece::Added("{"), Piece::Copied(body.clone()), Piece::Added("\n}")];
        if is_the_components {
            self.out.script(body);
        } else if !self.out.try_write(&own_scope, "") {
            self.out.guess(body);
        }
    }

    /// Adds the use of a component, if the tag names one.
    fn tag_name(&mut self, range: Range<usize>) {
        let name = self.slice(&range);
        if self.framework == Framework::Vue {
            self.vue_tag_name(range);
        } else if name.contains('.') || name.starts_with(char::is_uppercase) {
            self.out.name(name, range, true);
        }
    }

    /// Starts a scope that ends with the innermost open element or block. If the pieces do not parse, their words are
    /// added as guesses instead.
    pub fn start_scope(&mut self, pieces: &[Piece], closing: &str) {
        if !self.open.is_empty() && self.out.try_write(pieces, closing) {
            return self.open.last_mut().into_iter().for_each(|(_, closings)| closings.insert_str(0, closing));
        }
        for piece in pieces {
            if let Piece::Copied(range) = piece {
                self.out.guess(range.clone());
            }
        }
    }

    /// Starts a scope in which `parameters`, a list of patterns, hide the names outside.
    pub fn start_parameters(&mut self, parameters: Range<usize>) {
        self.start_scope(&[Piece::Added("(("), Piece::Copied(parameters), Piece::Added(") => {")], END_FUNCTION);
    }

    /// Starts the scope of a loop. It is written as a callback, so that the item gets its type from the list.
    pub fn start_loop(&mut self, list: &str, parameters: &str) {
        let [list, parameters] = [list, parameters].map(|part| Piece::Copied(self.range_of(part)));
        let pieces = [Piece::Added("("), list, Piece::Added(").forEach(("), parameters, Piece::Added(") => {")];
        self.start_scope(&pieces, END_FUNCTION);
    }

    /// Ends the innermost element or block of this name, and any that were left open in it.
    pub fn close(&mut self, name: &str) {
        if let Some(level) = self.open.iter().rposition(|&(open, _)| open == name) {
            self.close_from(level);
        }
    }

    fn close_from(&mut self, level: usize) {
        for (_, closings) in self.open.split_off(level).iter().rev().filter(|(_, closings)| !closings.is_empty()) {
            self.out.close(closings);
        }
    }
}
