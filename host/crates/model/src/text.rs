//! Makes other people's text safe to show.

use std::borrow::Cow;

/// One line that cannot move a terminal's cursor or reorder what is shown.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| {
        character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        match is_unsafe(character) {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line.into()
}

/// Spells out the characters that a screen does not show and a model still reads, for text that a person approves.
pub fn visible(line: &str) -> String {
    let is_hidden = |character| matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}');
    line.chars()
        .map(|character| if is_hidden(character) { character.escape_unicode().to_string() } else { character.into() })
        .collect()
}

/// At most `bytes` of the text, with a mark where it was cut.
pub fn shortened(text: &str, bytes: usize) -> Cow<'_, str> {
    match text.len() > bytes {
        true => format!("{}…", &text[..text.floor_char_boundary(bytes)]).into(),
        false => text.into(),
    }
}

/// Drops the byte-order mark with which Windows programs start UTF-8, and which most parsers refuse.
pub fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out_and_letters_kept() {
        assert_eq!(printable("é\x1b[2J\r\n\u{9b}\u{202e}"), r"é\u{1b}[2J\r\n\u{9b}\u{202e}");
    }

    #[test]
    fn a_cut_falls_between_characters() {
        assert_eq!((shortened("aéb", 2), shortened("aéb", 4)), ("a…".into(), "aéb".into()));
    }
}
