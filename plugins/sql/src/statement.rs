//! The mistakes in a statement that show without a database. A file does not say which dialect it is in, so whatever
//! the dialects read differently is left to `connection test`.

const WRITES: [&str; 10] =
    ["insert", "update", "delete", "replace", "merge", "call", "create", "alter", "drop", "truncate"];

/// What is wrong with a statement that has this many parameters, if anything is.
pub fn fault(text: &str, parameters: usize, writes: bool) -> Option<String> {
    let code = without_quotes_and_comments(text)?.to_ascii_lowercase();
    let is_in_word = |sign: char| sign.is_alphanumeric() || "_$".contains(sign);
    let words = Vec::from_iter(code.split(|sign| !is_in_word(sign)).filter(|word| !word.is_empty()));
    let Some(first) = words.first() else { return Some("its statement is empty".to_owned()) };
    if WRITES.contains(first) && !writes {
        return Some("its statement changes data. If it is meant to, add `writes: true`".to_owned());
    }
    // The body of a trigger or a procedure has statements of its own.
    if *first != "create" && code.trim_end_matches([';', ' ', '\t', '\r', '\n']).contains(';') {
        return Some("a tool has one statement, and this has several".to_owned());
    }
    let numbered = words.iter().filter_map(|word| word.strip_prefix('$')?.parse::<usize>().ok()).max();
    // `?` is an operator in PostgreSQL, and SQLite also has `?1`, `:name` and `@name`.
    let has_other_marks =
        code.contains([':', '@']) || code.split('?').skip(1).any(|rest| rest.starts_with(char::is_numeric));
    let needed = numbered.or((parameters > 0 && !has_other_marks).then(|| code.matches('?').count()))?;
    (needed != parameters).then(|| format!("its statement takes {needed} parameters, and {parameters} are listed"))
}

/// None if the text has a sign that the dialects read differently: a backslash, `#`, a dollar quote or a nested comment.
fn without_quotes_and_comments(mut text: &str) -> Option<String> {
    let mut code = String::new();
    while let Some(next) = text.chars().next() {
        let (opening, closing) = match next {
            '\'' | '"' | '`' => (1, &text[..1]),
            '-' if text.starts_with("--") => (2, "\n"),
            '/' if text.starts_with("/*") => (2, "*/"),
            '#' => return None,
            '$' if !text[1..].starts_with(char::is_numeric) => return None,
            _ => {
                code.push(next);
                text = &text[next.len_utf8()..];
                continue;
            }
        };
        let (inside, rest) = text[opening..].split_once(closing).unwrap_or((&text[opening..], ""));
        if inside.contains('\\') || closing == "*/" && (inside.contains("/*") || inside.contains('!')) {
            return None;
        }
        code.push(' ');
        text = rest;
    }
    Some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_is_refused_only_for_what_is_wrong_in_every_dialect() {
        for (text, parameters, expected) in [
            ("select $1, $2, $1;\n", 2, None),
            ("select ?, '?;' -- ?\n, ? /* $3 */", 2, None),
            ("select data ? 'a' from t", 0, None),
            ("select $$; $2$$, $1", 1, None),
            (r"select '\'; ?', ?", 1, None),
            ("select :a, ?1", 1, None),
            ("select $1, $2", 1, Some("takes 2 parameters, and 1")),
            ("select ?", 2, Some("takes 1 parameters, and 2")),
            ("select '$1'", 1, Some("takes 0 parameters")),
            ("-- a\n DELETE from t", 0, Some("writes: true")),
            ("select 1; commit", 0, Some("several")),
            (" -- a", 0, Some("empty")),
        ] {
            match (fault(text, parameters, false), expected) {
                (Some(found), Some(part)) => assert!(found.contains(part), "{text}: {found}"),
                (found, expected) => assert_eq!(found.as_deref(), expected, "{text}"),
            }
        }
    }
}
