//! The errors and warnings in a command's output.

mod formats;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use mortise_sdk::process::Output;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use formats::Severity;

const MAX_ENTRIES: usize = 200;
const MAX_ENTRY_CHARS: usize = 1_000;
/// How many of each stream's last lines are reported when a command fails in no known format.
const TAIL_LINES: usize = 20;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepFindings {
    /// Never empty when the command failed.
    errors: Vec<String>,
    pub warnings: Vec<String>,
    pub exit_code: i32,
    /// Why the step did not run. It then checked nothing, though `exitCode` is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

impl StepFindings {
    /// The findings of a step that failed before its command started. A package manager would exit with 1 too.
    pub fn not_started(reason: String) -> Self {
        Self { errors: bounded(vec![reason]), warnings: Vec::new(), exit_code: 1, skipped: None }
    }

    pub fn skipped(reason: String) -> Self {
        Self { errors: Vec::new(), warnings: Vec::new(), exit_code: 0, skipped: bounded(vec![reason]).pop() }
    }

    pub fn read(output: &Output) -> Self {
        let streams =
            [&output.stdout, &output.stderr].map(|text| strip_ansi_escapes::strip_str(text.replace('\t', "  ")));
        let (mut errors, mut warnings) = (Vec::new(), Vec::new());
        for (severity, entry) in streams.iter().flat_map(|text| formats::entries(text)) {
            if severity == Severity::Error { &mut errors } else { &mut warnings }.push(entry);
        }
        if output.exit_code != 0 && errors.is_empty() {
            errors.extend(streams.iter().flat_map(|text| tail(text)));
            errors.push(format!("The command exited with code {}.", output.exit_code));
        }
        let mut warnings = bounded(warnings);
        if output.truncated {
            warnings.push("The output was too long, and its middle was not read.".into());
        }
        Self { errors: bounded(errors), warnings, exit_code: output.exit_code, skipped: None }
    }
}

/// The last lines of a stream, without blank lines and stack frames.
fn tail(text: &str) -> impl Iterator<Item = String> {
    let lines = text.lines().rev().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("at "));
    Vec::from_iter(lines.take(TAIL_LINES).map(String::from)).into_iter().rev()
}

/// Drops repeated entries, such as those of Jest's closing summary, and cuts the rest to the limits.
fn bounded(entries: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut distinct = entries.iter().filter(|&entry| seen.insert(entry));
    let cut = |entry: &String| entry.chars().take(MAX_ENTRY_CHARS).collect();
    let mut kept = Vec::from_iter(distinct.by_ref().take(MAX_ENTRIES).map(cut));
    if let more @ 1.. = distinct.count() {
        kept.push(format!("... and {more} more."));
    }
    kept
}
