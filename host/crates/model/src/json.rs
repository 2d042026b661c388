//! JSON that is kept as text, and bounds on how much of it is parsed.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

/// The values that a request may hold. Parsed, each takes 72 bytes, though as text it may take two.
pub const MAX_REQUEST_VALUES: usize = 100_000;
/// The same for what a plugin returns.
pub const MAX_RESULT_VALUES: usize = 1_000_000;

/// JSON that is known to parse, kept as its text. Clones share it.
#[derive(Debug, Clone)]
pub struct JsonText(Arc<Forms>);

#[derive(Debug)]
struct Forms {
    text: String,
    quoted: OnceLock<String>,
}

impl JsonText {
    /// The caller has parsed `text`, or the parts that it is made of.
    pub fn checked(text: String) -> Self {
        Self(Arc::new(Forms { text, quoted: OnceLock::new() }))
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The text as a JSON string.
    pub fn quoted(&self) -> &str {
        self.0.quoted.get_or_init(|| serde_json::to_string(self.text()).expect("text serializes"))
    }

    pub fn parse(&self) -> serde_json::Result<Value> {
        serde_json::from_str(self.text())
    }
}

/// Whether JSON text holds over about `most` values, found without parsing it.
pub fn is_wider_than(json: &[u8], most: usize) -> bool {
    json.len() > most && separators(json).nth(most).is_some()
}

/// About how much memory the values of JSON text take once it is parsed, less that of its strings. None if it holds over
/// about `most` values.
pub fn parsed_size(json: &[u8], most: usize) -> Option<usize> {
    // A list grows by doubling, and each list and object starts with room for four values.
    let cost = |separator| if separator == b',' { 112 } else { 288 };
    separators(json).enumerate().try_fold(0, |size, (index, separator)| (index < most).then(|| size + cost(separator)))
}

/// The commas and opening brackets outside strings, of which there is about one for each value.
fn separators(json: &[u8]) -> impl Iterator<Item = u8> {
    let (mut in_string, mut is_escaped) = (false, false);
    json.iter().copied().filter(move |byte| {
        in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !in_string && matches!(byte, b',' | b'[' | b'{')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_count_and_what_strings_hold_does_not() {
        let mut random = fastrand::Rng::with_seed(8);
        for count in 1..200 {
            let mut text =
                || String::from_iter((0..random.usize(0..8)).map(|_| random.choice(*b"\\\",[{a").unwrap() as char));
            let json = serde_json::to_vec(&Vec::from_iter((0..count).map(|_| text()))).unwrap();
            assert!(is_wider_than(&json, count - 1) && !is_wider_than(&json, count));
            assert_eq!([count - 1, count].map(|most| parsed_size(&json, most)), [None, Some(176 + 112 * count)]);
        }
    }
}
