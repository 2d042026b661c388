//! `mortise doctor`. It makes no home, and sends nothing anywhere but to the database.

mod checks;

use std::io::Write;

use anstream::stdout;
use anyhow::Result;
use clap::Args;
use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;
use serde_json::json;

use super::Context;
use super::output::{Reported, is_terminal, print_json, print_table, printable_lines};

/// Find what is wrong with this set-up, and say how to fix it
#[derive(Args)]
#[command(after_help = "Example:\n  mortise doctor\n\nIt fails for a problem, but not for a warning.")]
pub struct DoctorCommand {}

#[derive(Default)]
struct Findings(Vec<Finding>);

#[derive(Serialize)]
struct Finding {
    level: Severity,
    about: &'static str,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Ok,
    /// It works, though perhaps not as meant.
    Warning,
    /// Something does not work, or is open to other users.
    Problem,
}

impl DoctorCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let mut findings = Findings::default();
        checks::run(context, &mut findings).await;
        let Findings(findings) = findings;
        let rows = Vec::from_iter(findings.iter().map(|finding| json!(finding)));
        let shown = match (context.as_json, is_terminal()) {
            (true, _) => print_json(&rows.into()),
            (false, true) => findings.iter().try_for_each(Finding::show),
            (false, false) => print_table(&[("LEVEL", "/level"), ("ABOUT", "/about"), ("TEXT", "/text")], &rows),
        };
        if findings.iter().any(|finding| finding.level == Severity::Problem) { Err(Reported.into()) } else { shown }
    }
}

impl Findings {
    fn add(&mut self, level: Severity, about: &'static str, text: impl std::fmt::Display) {
        self.0.push(Finding { level, about, text: format!("{text:#}") });
    }

    /// Notes a failure as a problem.
    fn check<T>(&mut self, about: &'static str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.add(Severity::Problem, about, super::remedies::describe(&error))).ok()
    }

    /// Notes that all is well, unless something was found about this.
    fn conclude(&mut self, about: &'static str, text: impl std::fmt::Display) {
        if self.0.iter().all(|finding| finding.about != about) {
            self.add(Severity::Ok, about, text);
        }
    }
}

impl Finding {
    fn show(&self) -> Result<()> {
        let (word, style): (_, Style) = match self.level {
            Severity::Ok => ("ok", AnsiColor::Green.on_default()),
            Severity::Warning => ("warning", AnsiColor::Yellow.on_default().bold()),
            Severity::Problem => ("problem", AnsiColor::Red.on_default().bold()),
        };
        let text = printable_lines(&self.text).replace('\n', &format!("\n{:19}", ""));
        Ok(writeln!(stdout(), "{style}{word:8}{style:#} {:9} {text}", self.about)?)
    }
}
