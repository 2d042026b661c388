/// The values that a request may hold. Parsed, each takes 72 bytes, though as text it may take two.
pub const MAX_REQUEST_VALUES: usize = 100_000;
/// The same for what a plugin returns.
pub const MAX_RESULT_VALUES: usize = 1_000_000;

/// Whether JSON text holds over about `most` values, found without parsing it.
pub fn is_wider_than(json: &[u8], most: usize) -> bool {
    if json.len() <= most {
        return false;
    }
    let (mut in_string, mut is_escaped) = (false, false);
    let mut separators = json.iter().filter(|byte| {
        in_string ^= **byte == b'"' && !is_escaped;
        is_escaped = **byte == b'\\' && !is_escaped;
        !in_string && b",[{".contains(byte)
    });
    separators.nth(most).is_some()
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
        }
    }
}
