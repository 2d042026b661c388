//! The little that the host reads of a statement: its first word, and for MySQL its numbered placeholders.
//!
//! The first word keeps out what would act on the session, on files or on the transaction. It is not what keeps a query
//! read-only: each database does that itself.

use model::{Code, Failure};

use crate::error::not_a_query;

const QUERIES: [&str; 4] = ["SELECT", "WITH", "VALUES", "TABLE"];
const WRITES: [&str; 10] =
    ["INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "CALL", "CREATE", "ALTER", "DROP", "TRUNCATE"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dialect {
    Postgres,
    Mysql,
    Sqlite,
}

impl Dialect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgresql",
            Self::Mysql => "mysql",
            Self::Sqlite => "sqlite",
        }
    }
}

pub fn check_kind(text: &str, dialect: Dialect, writes: bool) -> Result<(), Failure> {
    let word = first_word(text, dialect);
    let is_among = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    let must_start =
        |words: &[&str]| Failure::new(Code::Sql, format!("The statement must start with one of {}.", words.join(", ")));
    match (is_among(&QUERIES), is_among(&WRITES), writes) {
        (true, _, _) | (_, true, true) => Ok(()),
        (_, true, false) => Err(not_a_query()),
        (_, _, true) => Err(must_start(&[&WRITES[..], &QUERIES].concat())),
        (_, _, false) => Err(must_start(&QUERIES)),
    }
}

/// The word after any comments and opening brackets. It is empty if anything else comes first.
pub fn first_word(mut text: &str, dialect: Dialect) -> &str {
    loop {
        text = text.trim_start_matches(|next: char| next.is_ascii_whitespace() || next == '(');
        match comment_length(text.as_bytes(), dialect) {
            Some(length) => text = &text[length..],
            None => return &text[..text.bytes().take_while(|byte| is_in_word(*byte)).count()],
        }
    }
}

/// Turns each `$N` into MySQL's `?`, and gives the Ns in order. Those in quotes and comments stay.
pub fn with_question_marks(text: &str, has_backslash_escapes: bool) -> (String, Vec<usize>) {
    let (mut rewritten, mut numbers, mut rest) = (String::new(), Vec::new(), text);
    while let Some(&first) = rest.as_bytes().first() {
        let length = comment_length(rest.as_bytes(), Dialect::Mysql).unwrap_or_else(|| match first {
            b'\'' | b'"' | b'`' => quoted_length(rest.as_bytes(), has_backslash_escapes && first != b'`'),
            _ => rest.bytes().take_while(|byte| is_in_word(*byte)).count().max(1),
        });
        let token;
        (token, rest) = rest.split_at(length);
        let number = placeholder_number(token);
        numbers.extend(number);
        rewritten += number.map_or(token, |_| "?");
    }
    (rewritten, numbers)
}

/// The N of `$N`, which starts at 1.
pub fn placeholder_number(word: &str) -> Option<usize> {
    word.strip_prefix('$')?.parse().ok().filter(|number| *number > 0)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(&byte) || !byte.is_ascii()
}

/// The length of the comment that the text starts with. MySQL runs what is in `/*! */`, so that is no comment.
fn comment_length(text: &[u8], dialect: Dialect) -> Option<usize> {
    let is_line_end = |byte: &u8| *byte == b'\n' || *byte == b'\r' && dialect == Dialect::Postgres;
    let line = || text.iter().position(is_line_end).unwrap_or(text.len());
    match (text, dialect) {
        ([b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..], Dialect::Mysql) => None,
        ([b'-', b'-', next, ..], Dialect::Mysql) if *next > b' ' => None,
        ([b'-', b'-', ..], _) | ([b'#', ..], Dialect::Mysql) => Some(line()),
        ([b'/', b'*', ..], _) => {
            let (mut depth, mut at) = (1, 2);
            while depth > 0 && at < text.len() {
                (depth, at) = match &text[at..] {
                    [b'*', b'/', ..] => (depth - 1, at + 2),
                    [b'/', b'*', ..] if dialect == Dialect::Postgres => (depth + 1, at + 2),
                    _ => (depth, at + 1),
                };
            }
            Some(at)
        }
        _ => None,
    }
}

/// A doubled quote needs no care here, since it reads as the end of one string and the start of the next.
fn quoted_length(text: &[u8], has_backslash_escapes: bool) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != text[0] {
        at += if text[at] == b'\\' && has_backslash_escapes { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

#[cfg(test)]
mod tests {
    use super::Dialect::{Mysql, Postgres, Sqlite};
    use super::*;

    #[test]
    fn a_statement_is_told_by_its_first_word_as_its_own_database_reads_it() {
        for (text, dialect, as_query, as_write) in [
            ("\r\n -- a\n/* b */ (SeLeCt 1)", Postgres, true, true),
            ("# a\nwith a as (select 1) select * from a", Mysql, true, true),
            ("update t set a = 1", Sqlite, false, true),
            ("/* /* */ select */ commit", Postgres, false, false),
            ("/* /* */ select 1", Mysql, true, true),
            ("-- a\rcommit\nselect 1", Postgres, false, false),
            ("-- a\rselect\nset a = 1", Mysql, false, false),
            ("/*!50000 drop table t */ select 1", Mysql, false, false),
            ("/*M! set statement a = 1 for */ select 1", Mysql, false, false),
            ("begin not atomic select 1; end", Mysql, false, false),
            ("do $$ begin end $$", Postgres, false, false),
            ("copy t to stdout", Postgres, false, false),
            ("load data local infile 'a' into table t", Mysql, false, false),
            ("vacuum into 'a'", Sqlite, false, false),
            ("select_all", Sqlite, false, false),
            ("/* select", Sqlite, false, false),
            ("", Sqlite, false, false),
        ] {
            assert_eq!(
                [false, true].map(|writes| check_kind(text, dialect, writes).is_ok()),
                [as_query, as_write],
                "{text}"
            );
        }
    }

    #[test]
    fn only_a_number_that_stands_alone_becomes_a_question_mark() {
        for (text, rewritten, numbers) in [
            ("a=$2 or b in($1,$2)", "a=? or b in(?,?)", &[2, 1, 2][..]),
            (r"'$1' '\'$1' 'a''$1' `$1` a$1 $1a $0 é$1", r"'$1' '\'$1' 'a''$1' `$1` a$1 $1a $0 é$1", &[]),
            ("/* $1' */ -- $1\n1--$1 # $2", "/* $1' */ -- $1\n1--? # $2", &[1]),
        ] {
            assert_eq!(with_question_marks(text, true), (rewritten.to_owned(), numbers.to_vec()));
        }
        assert_eq!(with_question_marks(r"'\', $1", false).0, r"'\', ?");
    }

    #[test]
    fn any_text_is_read_to_its_end_and_kept_if_it_has_no_placeholder() {
        let (mut random, signs) = (fastrand::Rng::with_seed(20), Vec::from_iter("'\"`\\/*-#!$( \né".chars()));
        for _ in 0..5000 {
            let text = String::from_iter((0..random.usize(0..12)).map(|_| random.choice(&signs).unwrap()));
            assert_eq!(with_question_marks(&text, random.bool()), (text.clone(), Vec::new()));
            assert!([Postgres, Mysql, Sqlite].iter().all(|dialect| check_kind(&text, *dialect, true).is_err()));
        }
    }
}
