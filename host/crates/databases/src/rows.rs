//! Writes a result as JSON, row by row, and cuts it at its bounds. What JSON's own types would change is a string.

use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use crate::exact_json::{MAX_EXACT_INTEGER, compact_if_exact};
use crate::statement::Bounds;

/// Room for all that follows the last row.
const ENDING_BYTES: usize = 100;
/// How much of a result is read and dropped after its cut. With more to come, a new session is cheaper.
pub const MAX_DROPPED_BYTES: usize = 1 << 20;

pub struct Rows {
    output: Output,
    rows_left: usize,
    max_bytes: usize,
    is_cut: bool,
}

/// Takes a row's values.
#[derive(Default)]
pub struct Output(pub Vec<u8>);

/// What a write did.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    pub rows: u64,
    /// Only MySQL gives it, since it has no `RETURNING`.
    pub last_insert_id: Option<u64>,
}

impl Rows {
    pub fn new(columns: &[impl Serialize], bounds: &Bounds) -> Self {
        let mut output = Output::default();
        output.raw(r#"{"columns":"#);
        output.plain(columns);
        output.raw(r#","rows":["#);
        Self { output, rows_left: bounds.rows, max_bytes: bounds.bytes.saturating_sub(ENDING_BYTES), is_cut: false }
    }

    /// Adds a row, whose `width` values `write` gives by their index. One that does not fit ends the result.
    pub fn push(
        &mut self,
        width: usize,
        mut write: impl FnMut(usize, &mut Output) -> io::Result<()>,
    ) -> io::Result<()> {
        self.is_cut |= self.rows_left == 0;
        if self.is_cut {
            return Ok(());
        }
        let start = self.output.0.len();
        self.output.raw(if self.output.0.ends_with(b"]") { ",[" } else { "[" });
        for index in 0..width {
            self.output.raw(if index > 0 { "," } else { "" });
            write(index, &mut self.output)?;
            if self.output.0.len() >= self.max_bytes {
                self.output.0.truncate(start);
                self.is_cut = true;
                return Ok(());
            }
        }
        self.output.raw("]");
        self.rows_left -= 1;
        Ok(())
    }

    /// Notes that a row was left out.
    pub fn cut(&mut self) {
        self.is_cut = true;
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    pub fn finish(mut self, changes: Option<Changes>) -> String {
        self.output.raw(r#"],"truncated":"#);
        self.output.plain(&self.is_cut);
        if let Some(Changes { rows, last_insert_id }) = changes {
            self.output.raw(r#","rowsAffected":"#);
            self.output.plain(&rows);
            if let Some(id) = last_insert_id {
                self.output.raw(r#","lastInsertId":"#);
                self.output.integer(id.into());
            }
        }
        self.output.raw("}");
        String::from_utf8(self.output.0).expect("only text was written")
    }
}

impl Output {
    pub fn raw(&mut self, json: &str) {
        self.0.extend_from_slice(json.as_bytes());
    }

    /// Writes what JSON holds as it is, such as text or a boolean.
    pub fn plain(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.0, value).expect("it serializes");
    }

    pub fn null(&mut self) {
        self.raw("null");
    }

    pub fn integer(&mut self, integer: i128) {
        match integer.unsigned_abs() <= MAX_EXACT_INTEGER {
            true => self.plain(&integer),
            false => self.plain(&integer.to_string()),
        }
    }

    pub fn float(&mut self, float: f64) {
        match float {
            f64::INFINITY => self.plain("Infinity"),
            f64::NEG_INFINITY => self.plain("-Infinity"),
            _ if float.is_nan() => self.plain("NaN"),
            _ => self.plain(&float),
        }
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.plain(&BASE64_STANDARD.encode(bytes));
    }

    /// Text that is not UTF-8 is given as bytes, so that nothing of it is lost.
    pub fn text(&mut self, text: &[u8]) {
        match str::from_utf8(text) {
            Ok(text) => self.plain(text),
            Err(_) => self.bytes(text),
        }
    }

    /// Nests a JSON value, or gives its text if a parser would change it. So that a string is always such text, and
    /// null always SQL's, JSON's own strings and null are given as text too.
    pub fn json(&mut self, json: &[u8]) {
        match str::from_utf8(json).ok().and_then(compact_if_exact).filter(|json| !json.starts_with(['"', 'n'])) {
            Some(compact) => self.raw(&compact),
            None => self.text(json),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_result_is_the_first_rows_that_fit_and_says_whether_there_were_more() {
        let mut random = fastrand::Rng::with_seed(20);
        for _ in 0..500 {
            let all = Vec::from_iter((0..random.usize(0..8)).map(|_| ["\"]".repeat(random.usize(0..30))]));
            let (rows, bytes) = (random.usize(0..8), random.usize(130..600));
            let bounds = Bounds { rows, bytes, memory: 0, longest_value: 0, deadline: tokio::time::Instant::now() };
            let mut result = Rows::new(&["a"], &bounds);
            for [text] in &all {
                let write = |_, output: &mut Output| {
                    output.plain(text);
                    Ok(())
                };
                result.push(1, write).unwrap();
            }
            let text = result.finish(Some(Changes { rows: u64::MAX, last_insert_id: Some(u64::MAX) }));
            let value: Value = serde_json::from_str(&text).unwrap();
            let kept = value["rows"].as_array().unwrap().len();
            assert!(text.len() <= bytes && kept <= rows, "{text}");
            assert_eq!((&value["rows"], &value["truncated"]), (&json!(all[..kept]), &json!(kept < all.len())));
            assert!(kept == rows.min(all.len()) || text.len() + all[kept][0].len() * 2 + 20 > bytes, "{text}");
        }
    }
}
