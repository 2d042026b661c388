//! Svelte's template syntax: blocks such as `{#each}`, tags such as `{@const}`, and directives such as `use:`.

use std::ops::Range;

use super::markup::{Scanner, Tag};
use super::output::Piece;

/// The name on the stack of open elements for any block. No element can have it.
const BLOCK: &str = "{}";

impl Scanner<'_> {
    /// Adds what stands between a pair of braces.
    pub(super) fn svelte_braces(&mut self, inner: Range<usize>) {
        let text = self.slice(&inner).trim();
        let (keyword, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
        let copied = Piece::Copied(self.range_of(rest));
        if matches!(keyword, "/if" | "/each" | "/await" | "/key" | "/snippet") || keyword.starts_with(':') {
            self.close(BLOCK);
        }
        if keyword.starts_with(['#', ':']) {
            self.open.push((BLOCK, String::new()));
        }
        match keyword {
            "/if" | "/each" | "/await" | "/key" | "/snippet" => {}
            "#each" => match split_at_word(rest, "as") {
                Some((list, variables)) => {
                    let (variables, key) = split_key(variables);
                    self.start_loop(list, variables);
                    self.out.expression(self.range_of(key));
                }
                None => self.out.expression(self.range_of(rest)),
            },
            "#await" => {
                let split = split_at_word(rest, "then").or_else(|| split_at_word(rest, "catch"));
                let (promise, result) = split.unwrap_or((rest, &rest[..0]));
                self.out.expression(self.range_of(promise));
                self.start_parameters(self.range_of(result));
            }
            ":then" | ":catch" => self.start_parameters(self.range_of(rest)),
            ":else" => self.out.expression(self.range_of(rest.trim_start().strip_prefix("if").unwrap_or(rest))),
            "#snippet" => self.start_scope(&[Piece::Added("function "), copied, Piece::Added("{")], "}"),
            "@const" => {
                if !self.out.try_write(&[Piece::Added("const "), copied, Piece::Added(";")], "") {
                    self.out.guess(self.range_of(rest));
                }
            }
            _ if keyword.starts_with(['#', '@']) => self.out.expression(self.range_of(rest)),
            _ => self.out.expression(inner),
        }
        // A `{@const}` is visible in its block, but not in the block's own condition.
        if keyword.starts_with(['#', ':']) {
            self.start_scope(&[Piece::Added("{")], "}");
        }
    }

    pub(super) fn svelte_directives(&mut self, tag: &Tag) {
        for attribute in &tag.attributes {
            let Some((directive, rest)) = self.slice(&attribute.name).split_once(':') else { continue };
            let name = rest.split('|').next().unwrap_or(rest);
            match (directive, &attribute.value) {
                ("use" | "transition" | "in" | "out" | "animate", _) => self.out.name(name, self.range_of(name), true),
                ("bind" | "class" | "style", None) if !name.contains('-') => {
                    self.out.name(name, self.range_of(name), false)
                }
                ("let", None) => self.start_parameters(self.range_of(name)),
                ("let", Some(value)) => {
                    let pattern = self.slice(value).strip_prefix('{').and_then(|it| it.strip_suffix('}'));
                    self.start_parameters(self.range_of(pattern.unwrap_or(name)));
                }
                _ => {}
            }
        }
    }
}

/// Splits `text` around the last `word` that has a space before it, and a space or nothing after it.
fn split_at_word<'t>(text: &'t str, word: &str) -> Option<(&'t str, &'t str)> {
    let mut splits = text.rmatch_indices(word).map(|(at, _)| (&text[..at], &text[at + word.len()..]));
    splits.find(|(before, after)| {
        before.ends_with(char::is_whitespace) && after.chars().next().is_none_or(char::is_whitespace)
    })
}

/// Splits `item, index (item.id)` into the variables and the key, which may be empty.
fn split_key(text: &str) -> (&str, &str) {
    let mut depth = 0;
    let start = text.bytes().position(|byte| {
        depth += i32::from(b"{[".contains(&byte)) - i32::from(b"}]".contains(&byte));
        depth == 0 && byte == b'('
    });
    text.split_at(start.unwrap_or(text.len()))
}
