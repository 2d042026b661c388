//! Recognizes the formats in which tsc, ESLint, Vitest and Jest write a finding. A line is never a finding just
//! because it holds the word "error", since file names and test titles hold it too.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Lines after a failed test's heading in which its message and its place are looked for.
const MAX_DETAIL_LINES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Error,
    Warning,
}

/// Declares regular expressions that are compiled on first use.
macro_rules! line_patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal;)*) => {$(
        $(#[$doc])*
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
    )*};
}

line_patterns! {
    /// `a.ts(1,2): error TS2322: ...` and its `--pretty` form, after any prefix that a task runner adds.
    TSC = r"^(?:\S.*(?:\):|\d -) |\S+: )?(error|warning) TS\d+: ";
    /// `  1:2  error  ...`, under a line that names the file.
    ESLINT = r"^\s*\d+:\d+\s+((?i:error|warning))\b";
    /// ESLint's one-line formats, and `a.ts:1:2: error: ...` as most other tools write it.
    LOCATED = r"^\S+?(?::\d+:\d+:? (?:.* \[)?|: line \d+, col \d+, )((?i:error|warning))[:/\] ]";
    /// A warning from Node or a bundler. npm's warnings are left out: they are about the machine's set-up, and would
    /// repeat in every step.
    NOTICE = r"^\s*(?:\(node:\d+\) .*Warning: |(?:▲ )?\[?(?i:warn(?:ing)?)\]?[: ]|\(!\) )";
    /// Vitest's heading for a failure. Jest's coloured heading for a file matches too, but an indented line follows it.
    VITEST_FAILURE = r"^ FAIL  \S|^⎯+ (?:Unhandled (?:Rejection|Error)|Uncaught Exception) ⎯";
    /// Vitest's heading for what a test printed, which runs up to the next empty line.
    VITEST_CONSOLE = r"^std(?:out|err) \| ";
    JEST_FILE = r"^ ?(?:FAIL|PASS) +(\S.*?)(?: \([\d.]+ m?s\))?$";
    JEST_FAILURE = r"^  ● (.+)";
    JEST_CONSOLE = r"^\s+console\.\w+$";
    /// A stack frame. The capture is its file, line and column.
    FRAME = r"^\s+(?:❯|at) (?:.*[ (])?([^ (]+:\d+:\d+)\)?$";
}

/// Lists the findings in a command's output, each as one line that includes its location.
pub fn entries(text: &str) -> Vec<(Severity, String)> {
    let lines = Vec::from_iter(text.lines().map(str::trim_end));
    let (mut found, mut file, mut in_console_output) = (Vec::new(), "", false);
    for (index, &line) in lines.iter().enumerate() {
        in_console_output =
            !line.is_empty() && (in_console_output || VITEST_CONSOLE.is_match(line) || JEST_CONSOLE.is_match(line));
        if in_console_output {
            continue;
        }
        let following = &lines[index + 1..lines.len().min(index + MAX_DETAIL_LINES)];
        if let Some(entry) = entry(line, file, following) {
            found.push(entry);
        } else if let Some(tested) = capture(&JEST_FILE, line) {
            file = tested;
        } else if !is_indented(line) {
            file = line;
        }
    }
    found
}

/// The finding that starts at `line`, if any. `file` is the last file name that the output gave.
fn entry(line: &str, file: &str, following: &[&str]) -> Option<(Severity, String)> {
    let severity = |pattern| {
        capture(pattern, line)
            .map(|word| if word.eq_ignore_ascii_case("error") { Severity::Error } else { Severity::Warning })
    };
    if let Some(severity) = severity(&TSC) {
        let reasons = following.iter().take_while(|line| line.starts_with("  ")).map(|line| line.trim());
        Some((severity, Vec::from_iter([line].into_iter().chain(reasons)).join(" ")))
    } else if let Some(severity) = severity(&ESLINT) {
        Some((severity, format!("{file}: {}", Vec::from_iter(line.split_whitespace()).join(" "))))
    } else if let Some(severity) = severity(&LOCATED) {
        Some((severity, line.into()))
    } else if VITEST_FAILURE.is_match(line) && following.first().is_some_and(|next| !is_indented(next)) {
        // Tests that failed in the same way are listed together, above one message.
        let details = following.iter().copied().skip_while(|line| line.starts_with(" FAIL  "));
        let heading = line.trim_matches(['⎯', ' ']).replacen("  ", " ", 1);
        Some((Severity::Error, failure(&heading, details.take_while(|line| !line.starts_with('⎯')))))
    } else if let Some(test) = capture(&JEST_FAILURE, line).filter(|&test| test != "Console") {
        let details = following.iter().copied().take_while(|line| line.is_empty() || line.starts_with("   "));
        Some((Severity::Error, failure(&format!("FAIL {file} > {test}"), details)))
    } else {
        NOTICE.is_match(line).then(|| (Severity::Warning, line.trim().into()))
    }
}

/// Describes a failed test with the first line of its message, the values that Jest compared, and its place.
fn failure<'t>(heading: &str, details: impl Iterator<Item = &'t str>) -> String {
    let mut details = details.filter(|line| !line.is_empty());
    let mut entry = format!("{heading}: {}", details.next().unwrap_or_default().trim());
    for line in details {
        if ["Expected: ", "Received: "].iter().any(|label| line.trim_start().starts_with(label)) {
            entry = format!("{entry}, {}", line.trim());
        } else if let Some(place) = capture(&FRAME, line).filter(|place| !place.contains("node_modules")) {
            return format!("{entry} ({place})");
        }
    }
    entry
}

fn capture<'t>(pattern: &Regex, line: &'t str) -> Option<&'t str> {
    Some(pattern.captures(line)?.get(1)?.as_str())
}

fn is_indented(line: &str) -> bool {
    line.is_empty() || line.starts_with("  ")
}
