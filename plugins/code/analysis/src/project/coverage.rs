//! The part of an answer that says what the search could not see, so that an empty list is never taken for proof.

use std::collections::BTreeSet;
use std::path::Path;

use code_paging::json_size;
use schemars::JsonSchema;
use serde::Serialize;

use super::Project;
use crate::syntax::Diagnostic;

/// How many skipped files are listed, how many syntax errors, and how many files for each [`SkipReason`].
const MAX_LISTED: usize = 50;

/// Why a search did not look at a file, or could not finish with it.
#[derive(Clone, Copy, Debug, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SkipReason {
    Test,
    UnresolvedImport,
    Unreadable,
    Minified,
    OtherLanguage,
    Ignored,
    UnrelatedProject,
}

impl SkipReason {
    fn advice(self) -> &'static str {
        match self {
            Self::Test => "Tests are searched only with include_test.",
            Self::UnresolvedImport => {
                "These import the name from a module that cannot be found. Its package may not be installed, or the \
                 tsconfig.json that defines its alias may be outside the workspace."
            }
            Self::Unreadable => "These could not be parsed. `skipped` says why.",
            Self::Minified => "Large minified files are not parsed.",
            Self::OtherLanguage => "Files of these types are not parsed. Read them yourself.",
            Self::Ignored => "Git ignores these files and does not track them.",
            Self::UnrelatedProject => {
                "These have a tsconfig.json of their own, and no import connects it to the symbol's."
            }
        }
    }
}

#[derive(JsonSchema, Serialize)]
pub(crate) struct Coverage {
    /// Files that name what was searched for, and whose uses may be missing here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    not_searched: Vec<PassedOver>,
    /// Why some files could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<String>,
    /// Syntax errors. A use in the broken part of a file is missed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<Diagnostic>,
}

#[derive(JsonSchema, Serialize)]
struct PassedOver {
    reason: SkipReason,
    /// How many files.
    count: usize,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    advice: &'static str,
    /// The first of them.
    files: Vec<String>,
}

impl<'a> Project<'a> {
    /// Describes what was left out so far. The lists are cut to fit `max_bytes`, and the counts stay.
    pub fn coverage(&self, passed_over: &BTreeSet<(SkipReason, &'a Path)>, max_bytes: usize) -> Coverage {
        let (omissions, passed_over) = (self.omissions.borrow(), Vec::from_iter(passed_over));
        let with_lists_of = |length: usize| {
            let groups = passed_over.chunk_by(|left, right| left.0 == right.0).map(|group| {
                let (reason, paths) = (group[0].0, group.iter().map(|(_, path)| path.to_string_lossy().into_owned()));
                // Other projects' files are many, and the least likely to matter.
                let listed = if reason == SkipReason::UnrelatedProject { length.min(3) } else { length };
                let advice = if length == 0 { "" } else { reason.advice() };
                PassedOver { reason, count: group.len(), advice, files: paths.take(listed).collect() }
            });
            let mut skipped = Vec::from_iter(omissions.skipped.iter().take(length).cloned());
            let (more, broken) =
                (omissions.skipped.len() - skipped.len(), omissions.diagnostics.len().saturating_sub(length));
            skipped.extend((more > 0).then(|| format!("{more} more files could not be read.")));
            skipped.extend((broken > 0).then(|| format!("{broken} more syntax errors are not listed.")));
            let diagnostics = omissions.diagnostics.iter().take(length).cloned().collect();
            Coverage { not_searched: groups.collect(), skipped, diagnostics }
        };
        let mut attempts = [MAX_LISTED, 20, 12, 6, 3, 1].into_iter().map(with_lists_of);
        attempts.find(|coverage| json_size(coverage) <= max_bytes).unwrap_or_else(|| with_lists_of(0))
    }
}
