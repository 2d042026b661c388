//! Starts one of the tool's four commands, and collects its findings.

use mortise_sdk::fs::{self, Kind};
use mortise_sdk::{Error, Result, context, process};

use crate::command::{self, ScriptCall};
use crate::findings::StepFindings;
use crate::package::NpmPackage;

pub enum CheckStep {
    Running(process::Child),
    /// The script cannot be run, for this reason. The step fails, and the other steps go on.
    NotStarted(String),
}

impl CheckStep {
    /// Starts a command in `project_root`. A package script is checked first, and starts in its package's folder, so
    /// that the manager reads the very `package.json` that was checked.
    pub fn start(words: &[String], project_root: Option<&str>) -> Result<Self> {
        let borrowed = command::borrow(words);
        let Some(call) = ScriptCall::parse(&borrowed) else {
            return process::start(words, project_root).map(Self::Running).map_err(|it| with_advice(it, &borrowed));
        };
        let (workspace, project_root) = (context::workspace()?, project_root.unwrap_or_default());
        let start = workspace.join(project_root);
        if !fs::metadata(&start).is_ok_and(|metadata| metadata.kind == Kind::Directory) {
            return Err(Error::invalid_arguments(format!(
                "{project_root} is not a folder inside the workspace, or is behind an absolute link."
            )));
        }
        match NpmPackage::find(&workspace, &start).and_then(|package| package.check(&call).map(|()| package.folder)) {
            Ok(folder) => process::start(words, Some(&folder.to_string_lossy())).map(Self::Running),
            Err(reason) => Ok(Self::NotStarted(reason)),
        }
    }

    pub fn finish(self) -> Result<StepFindings> {
        Ok(match self {
            Self::Running(child) => StepFindings::read(&child.wait()?),
            Self::NotStarted(reason) => StepFindings::not_started(reason),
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
