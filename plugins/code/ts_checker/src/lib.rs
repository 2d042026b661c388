//! The `ts_checker` tool: runs a project's four checks, and lists what each found.

mod command;
mod findings;
mod package;
mod step;
#[cfg(test)]
mod tests;

use mortise_sdk::{Limits, Permissions, Result, context, plugin, tool};
use schemars::JsonSchema;
use serde::Serialize;

use findings::StepFindings;
use step::CheckStep;

const STEPS: f64 = 4.0;

#[derive(Serialize, JsonSchema)]
struct CheckReport {
    /// Whether all four commands exited with 0.
    ok: bool,
    lint: StepFindings,
    build: StepFindings,
    typecheck: StepFindings,
    test: StepFindings,
}

/// Runs a project's lint, and then its build, type check and unit tests, and lists the errors and warnings of each.
/// Use it to check your changes. The lint may rewrite files. Commands are split into words; no shell reads them.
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
) -> Result<CheckReport> {
    let lint = command::split("lint_command", lint_command.as_deref(), "npm run lint:fix")?;
    let build = command::split("build_command", build_command.as_deref(), "npm run build")?;
    let typecheck = command::split("typecheck_command", typecheck_command.as_deref(), "npm run typecheck")?;
    let test = command::split("test_command", test_command.as_deref(), "npm run test:unit")?;
    let start = |words: &[String]| CheckStep::start(words, project_root.as_deref().map(str::trim));

    // The lint rewrites files, so the other steps wait for it.
    context::progress(0.0, Some(STEPS), Some("Running lint"));
    let lint = finish(start(&lint)?, 1.0, "Running build, typecheck and test")?;
    let (build, typecheck, test) = (start(&build)?, start(&typecheck)?, start(&test)?);
    let build = finish(build, 2.0, "Waiting for typecheck and test")?;
    let typecheck = finish(typecheck, 3.0, "Waiting for test")?;
    let test = finish(test, STEPS, "Done")?;
    let ok = [&lint, &build, &typecheck, &test].iter().all(|step| step.exit_code == 0);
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
    limits: Limits::default().timeout("10m"),
}
