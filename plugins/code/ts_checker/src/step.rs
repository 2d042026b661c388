//! Starts one of the tool's four commands, and collects its findings.

use mortise_sdk::fs::{self, Kind};
use mortise_sdk::{Error, Result, context, process};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::command::{self, ScriptCall};
use crate::findings::StepFindings;
use crate::package::NpmPackage;

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum StepName {
    Lint,
    Build,
    Typecheck,
    Test,
}

/// A step that has not started.
pub struct StepPlan {
    words: Vec<String>,
    /// Whether the caller named no command. A project need not have every default script.
    is_default: bool,
    is_skipped: bool,
}

pub enum CheckStep {
    Running(process::Child),
    /// The script cannot be run, for this reason. The step fails, and the other steps go on.
    NotStarted(String),
    /// The step is left out, for this reason.
    Skipped(String),
}

impl StepPlan {
    pub fn new(name: StepName, given: Option<&str>, is_skipped: bool) -> Result<Self> {
        let (argument, default) = match name {
            StepName::Lint => ("lint_command", "npm run lint:fix"),
            StepName::Build => ("build_command", "npm run build"),
            StepName::Typecheck => ("typecheck_command", "npm run typecheck"),
            StepName::Test => ("test_command", "npm run test:unit"),
        };
        let is_default = given.is_none_or(|command| command.trim().is_empty());
        Ok(Self { words: command::split(argument, given, default)?, is_default, is_skipped })
    }

    /// Starts the command in `project_root`. A package script is checked first, and starts in its package's folder, so
    /// that the manager reads the very `package.json` that was checked.
    pub fn start(&self, project_root: Option<&str>) -> Result<CheckStep> {
        if self.is_skipped {
            return Ok(CheckStep::Skipped("It is named in skip.".into()));
        }
        let (words, borrowed) = (&self.words, command::borrow(&self.words));
        let Some(call) = ScriptCall::parse(&borrowed) else {
            return process::start(words, project_root)
                .map(CheckStep::Running)
                .map_err(|it| with_advice(it, &borrowed));
        };
        let (workspace, project_root) = (context::workspace()?, project_root.unwrap_or_default());
        let start = workspace.join(project_root);
        if !fs::metadata(&start).is_ok_and(|metadata| metadata.kind == Kind::Directory) {
            return Err(Error::invalid_arguments(format!(
                "{project_root} is not a folder inside the workspace, or is behind an absolute link."
            )));
        }
        let package = match NpmPackage::find(&workspace, &start) {
            Ok(package) => package,
            Err(reason) => return Ok(CheckStep::NotStarted(reason)),
        };
        match package.check(&call) {
            Ok(()) => process::start(words, Some(&package.folder.to_string_lossy())).map(CheckStep::Running),
            // A default command has no arguments, so its only fault can be a missing script.
            Err(reason) if self.is_default => Ok(CheckStep::Skipped(reason)),
            Err(reason) => Ok(CheckStep::NotStarted(reason)),
        }
    }
}

impl CheckStep {
    pub fn finish(self) -> Result<StepFindings> {
        Ok(match self {
            Self::Running(child) => StepFindings::read(&child.wait()?),
            Self::NotStarted(reason) => StepFindings::not_started(reason),
            Self::Skipped(reason) => StepFindings::skipped(reason),
        })
    }
}

/// Puts the allowed way to write a command before the host's denial, which only says how to widen the grant.
fn with_advice(error: Error, words: &[&str]) -> Error {
    match command::advice(words) {
        Some(advice) if error.code() == "denied" => Error::new(error.code(), format!("{advice} {error}")),
        _ => error,
    }
}
