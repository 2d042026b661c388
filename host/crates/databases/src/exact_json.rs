//! Which JSON comes through a parser unchanged. Most parsers read numbers as 64-bit floats, keep one of two equal keys,
//! and refuse deep nesting.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::de::IgnoredAny;

/// Past this, a 64-bit float no longer tells an integer from the next.
pub const MAX_EXACT_INTEGER: u128 = (1 << 53) - 1;
const MAX_DEPTH: usize = 32;
/// serde_json reads an object with such a key as something else.
const RESERVED_KEY: &str = "$serde_json::private";

/// The JSON without its spaces, if it is valid and no parser would change it.
pub fn compact_if_exact(json: &str) -> Option<String> {
    serde_json::from_str::<IgnoredAny>(json).ok()?;
    let (mut compact, mut rest) = (String::with_capacity(json.len()), json.trim_start());
    // The keys so far of each object or array that is open.
    let mut open: Vec<HashSet<Cow<'_, str>>> = Vec::new();
    while !rest.is_empty() {
        let token = &rest[..token_length(rest.as_bytes())];
        rest = rest[token.len()..].trim_start();
        match token.as_bytes()[0] {
            b'{' | b'[' if open.len() == MAX_DEPTH => return None,
            b'{' | b'[' => open.push(HashSet::new()),
            b'}' | b']' => drop(open.pop()),
            b'-' | b'0'..=b'9' if !is_exact_number(token) => return None,
            b'"' => {
                let text = match token.contains('\\') {
                    true => Cow::Owned(serde_json::from_str::<String>(token).ok()?),
                    false => Cow::Borrowed(&token[1..token.len() - 1]),
                };
                if rest.starts_with(':') && (text.starts_with(RESERVED_KEY) || !open.last_mut()?.insert(text)) {
                    return None;
                }
            }
            _ => {}
        }
        compact += token;
    }
    Some(compact)
}

/// Whether a JSON number has the same value once it has been read as a float and written again.
pub fn is_exact_number(number: &str) -> bool {
    if !number.contains(['.', 'e', 'E']) {
        return number.parse::<i128>().is_ok_and(|integer| integer.unsigned_abs() <= MAX_EXACT_INTEGER);
    }
    // The float is the nearest to the number, so if their digits agree, so do their exponents.
    let digits = |number: &str| {
        let digits = number.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "");
        digits.trim_matches('0').to_owned()
    };
    let float = number.parse().ok().and_then(serde_json::Number::from_f64);
    float.is_some_and(|float| digits(&float.to_string()) == digits(number))
}

/// `json` is valid, and starts with a token.
fn token_length(json: &[u8]) -> usize {
    if json[0] != b'"' {
        return json.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count().max(1);
    }
    let mut at = 1;
    while json[at] != b'"' {
        at += if json[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn json_that_a_parser_would_change_is_not_exact() {
        let deep = format!("{}{}", "[".repeat(33), "]".repeat(33));
        for json in [
            "[9007199254740992]",
            r#"{"a": 0.10000000000000000001}"#,
            "1e400",
            "1e-400",
            r#"{"a": 1, "\u0061": 2}"#,
            r#"["\ud800"]"#,
            r#"{"$serde_json::private::RawValue": "1"}"#,
            deep.as_str(),
            "{",
        ] {
            assert_eq!(compact_if_exact(json), None, "{json}");
        }
        let exact = "{\"a\": {\"a\": [1.50, -9007199254740991, 0.0, 1E3]},\n \"b\" : \"a \\\": \"} ";
        assert_eq!(compact_if_exact(exact).unwrap(), r#"{"a":{"a":[1.50,-9007199254740991,0.0,1E3]},"b":"a \": "}"#);
    }

    #[test]
    fn whatever_a_parser_wrote_is_exact() {
        fn value(random: &mut fastrand::Rng, depth: u8) -> Value {
            let text = |random: &mut fastrand::Rng| String::from_iter((0..3).map(|_| random.char('\0'..'\u{100}')));
            match random.u8(..if depth < 4 { 6 } else { 4 }) {
                0 => json!(random.bool()),
                1 => json!(random.i32(..)),
                2 => json!(random.f64() * 10_f64.powi(random.i32(-30..30))),
                3 => json!(text(random)),
                4 => (0..random.u8(..4)).map(|_| value(random, depth + 1)).collect(),
                _ => (0..random.u8(..4)).map(|_| (text(random), value(random, depth + 1))).collect(),
            }
        }
        let mut random = fastrand::Rng::with_seed(20);
        for _ in 0..2000 {
            let value = value(&mut random, 0);
            assert_eq!(compact_if_exact(&format!("{value:#}")), Some(value.to_string()));
        }
    }
}
