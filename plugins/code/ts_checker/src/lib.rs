//! The `ts_checker` tool: runs a project's four checks, and lists what each found.

mod command;
mod findings;
mod package;
mod step;
#[cfg(test)]
mod tests;

use code_paging::{InvalidCursor, PageRequest, Paged, page_lists};
use mortise_sdk::{Error, Limits, Permissions, Result, context, plugin, serde_json, storage, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use findings::StepFindings;
use step::{CheckStep, StepName, StepPlan};

const STEPS: f64 = 4.0;
/// The report's long fields. Pages give every step's errors before any warning.
const LISTS: [&str; 8] = [
    "typecheck/errors",
    "build/errors",
    "test/errors",
    "lint/errors",
    "typecheck/warnings",
    "build/warnings",
    "test/warnings",
    "lint/warnings",
];

#[derive(Serialize, Deserialize, JsonSchema)]
struct CheckReport {
    /// Whether at least one step ran, and each that ran exited with 0.
    ok: bool,
    lint: StepFindings,
    build: StepFindings,
    typecheck: StepFindings,
    test: StepFindings,
}

/// Runs a project's lint, then its build, then its type check and unit tests, and lists the errors and warnings of each.
/// Use it to check your changes. A step whose default script the project lacks is marked `skipped`. The lint may rewrite
/// files. Commands are split into words; no shell reads them.
#[tool(title = "Check a project")]
fn ts_checker(
    /// The folder to run the commands in: absolute, or relative to the workspace. The workspace unless given.
    project_root: Option<String>,
    /// `npm run lint:fix` unless given.
    lint_command: Option<String>,
    /// `npm run build` unless given.
    build_command: Option<String>,
    /// `npm run typecheck` unless given.
    typecheck_command: Option<String>,
    /// `npm run test:unit` unless given.
    test_command: Option<String>,
    /// The steps not to run.
    #[serde(default)]
    skip: Vec<StepName>,
    /// The `next_cursor` of the page before, if that was `truncated`. The commands are not run again.
    cursor: Option<String>,
) -> Result<Paged<CheckReport>> {
    let request = PageRequest { budget: context::result_budget(), cursor: cursor.as_deref() };
    let project_root = project_root.as_deref().map(str::trim);
    let key = format!("report of {:?}", (context::workspace().ok(), project_root.unwrap_or_default()));
    let invalid_cursor = || Error::new(InvalidCursor::CODE, InvalidCursor::MESSAGE);
    if cursor.as_deref().is_some_and(|cursor| !cursor.trim().is_empty()) {
        let report =
            storage::get(&key)?.and_then(|stored| serde_json::from_slice(&stored).ok()).ok_or_else(invalid_cursor)?;
        return page_lists(report, &LISTS, request).map_err(|_| invalid_cursor());
    }
    let plan = |name, given: &Option<String>| StepPlan::new(name, given.as_deref(), skip.contains(&name));
    let (lint, build) = (plan(StepName::Lint, &lint_command)?, plan(StepName::Build, &build_command)?);
    let (typecheck, test) = (plan(StepName::Typecheck, &typecheck_command)?, plan(StepName::Test, &test_command)?);
    let report = run([lint, build, typecheck, test], project_root)?;

    let whole = serde_json::to_vec(&report)?;
    let mut page = page_lists(report, &LISTS, request).map_err(|_| invalid_cursor())?;
    if page.0.get("next_cursor").is_some() && storage::set(&key, whole).is_err() {
        page.0["truncated"] =
            "The lists are cut to fit. Mend these and run again, or use skip to see one step's alone.".into();
        page.0.as_object_mut().and_then(|fields| fields.shift_remove("next_cursor"));
    }
    Ok(page)
}

fn run([lint, build, typecheck, test]: [StepPlan; 4], project_root: Option<&str>) -> Result<CheckReport> {
    // The lint rewrites the sources, and the build writes what tests and the type check may read. So each goes alone.
    context::progress(0.0, Some(STEPS), Some("Running lint"));
    let lint = finish(lint.start(project_root)?, 1.0, "Running build")?;
    let build = finish(build.start(project_root)?, 2.0, "Running typecheck and test")?;
    let (typecheck, test) = (typecheck.start(project_root)?, test.start(project_root)?);
    let typecheck = finish(typecheck, 3.0, "Waiting for test")?;
    let mut test = finish(test, STEPS, "Done")?;
    if build.exit_code != 0 && test.exit_code == 0 && test.skipped.is_none() {
        test.warnings.push("The build failed, so tests that read its output ran on an older one.".into());
    }
    let steps = [&lint, &build, &typecheck, &test];
    let ok = steps.iter().all(|step| step.exit_code == 0) && steps.iter().any(|step| step.skipped.is_none());
    Ok(CheckReport { ok, lint, build, typecheck, test })
}

/// Waits for a step, then tells the client how many steps are done and what comes next.
fn finish(step: CheckStep, done: f64, next: &str) -> Result<StepFindings> {
    let findings = step.finish()?;
    context::progress(done, Some(STEPS), Some(next));
    Ok(findings)
}

plugin! {
    tools: [ts_checker],
    permissions: command::PATTERNS.into_iter().fold(Permissions::default().read_workspace(), Permissions::command),
    optional_permissions: Permissions::default().command("...").env("*"),
    limits: Limits::default().timeout("10m").storage("16 MiB"),
}
