//! Numbers, times and other people's text, as pages show them.

use jiff::Timestamp;
use maud::{Markup, html};
use model::{printable, shortened};

use crate::console::commands::for_this_home;

/// The longest name, description or cell that is shown.
const MAX_TEXT: usize = 4 << 10;

/// Text of a bounded length, with the characters that could hide or reorder any of it spelled out.
pub fn plain(text: &str) -> String {
    visible(&shortened(text, MAX_TEXT))
}

/// As [`plain`], of any length.
pub fn visible(text: &str) -> String {
    let line = |line: &str| Vec::from_iter(line.split('\t').map(printable)).join("\t");
    model::visible(&Vec::from_iter(text.lines().map(line)).join("\n"))
}

/// An error's message as a sentence. One that starts with a name, such as `client_id`, keeps its case. A command
/// in it acts on this home.
pub fn sentence(text: &str) -> String {
    let mut text = plain(&for_this_home(text));
    if ["a ", "it ", "its ", "no ", "that ", "the ", "there "].iter().any(|word| text.starts_with(word)) {
        text[..1].make_ascii_uppercase();
    }
    text
}

pub fn count(number: i64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A share as a percentage. It is never rounded to 0% or 100%, which would claim none or all.
pub fn percent(part: i64, whole: i64) -> String {
    match part {
        _ if whole == 0 => "–".to_owned(),
        0 => "0%".to_owned(),
        _ if part == whole => "100%".to_owned(),
        _ if part * 1000 < whole => "<0.1%".to_owned(),
        _ => format!("{}%", (part as f64 * 1000.0 / whole as f64).round().min(999.0) / 10.0),
    }
}

pub fn latency(microseconds: i64) -> String {
    match microseconds {
        ..1000 => format!("{microseconds} µs"),
        1000..1_000_000 => format!("{} ms", (microseconds / 100) as f64 / 10.0),
        _ => format!("{} s", (microseconds / 100_000) as f64 / 10.0),
    }
}

/// Writes milliseconds since the Unix epoch as a time in UTC.
pub fn clock(milliseconds: i64, pattern: &str) -> String {
    Timestamp::from_millisecond(milliseconds).map(|time| time.strftime(pattern).to_string()).unwrap_or_default()
}

pub fn time(time: Timestamp) -> Markup {
    html! { time datetime=(format!("{time:.0}")) { (time.strftime("%F %T")) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_people_write_them() {
        assert_eq!([0, 999, 1_002_030].map(count), ["0", "999", "1,002,030"]);
        assert_eq!([999, 1000, 12_340, 2_500_000].map(latency), ["999 µs", "1 ms", "12.3 ms", "2.5 s"]);
    }

    #[test]
    fn one_error_in_a_million_still_shows() {
        let shares = [0, 1, 125_000, 999_999, 1_000_000].map(|part| percent(part, 1_000_000));
        assert_eq!(shares, ["0%", "<0.1%", "12.5%", "99.9%", "100%"]);
    }

    #[test]
    fn lines_and_tabs_stay_and_other_controls_are_spelled_out() {
        assert_eq!(plain("a\tb\r\nc\u{202e}\0"), "a\tb\nc\\u{202e}\\u{0}");
        assert_eq!(plain("a\u{200b}\u{e0041}"), "a\\u{200b}\\u{e0041}");
    }
}
