mod findings;

use mortise_sdk::{Error, Limits, Permissions, Result, context, plugin, process, tool};
use schemars::JsonSchema;
use serde::Serialize;

use findings::Findings;

/// Words that only a shell gives a meaning to. As arguments they would fail in puzzling ways.
const SHELL_OPERATORS: [&str; 8] = ["&&", "||", "|", ";", "&", ">", ">>", "2>&1"];
const STEPS: f64 = 4.0;

#[derive(Serialize, JsonSchema)]
struct Report {
    /// Whether all four commands exited with 0.
    ok: bool,
    lint: Findings,
    build: Findings,
    typecheck: Findings,
    test: Findings,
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
) -> Result<Report> {
    let lint = words("lint_command", lint_command, "npm run lint:fix")?;
    let build = words("build_command", build_command, "npm run build")?;
    let typecheck = words("typecheck_command", typecheck_command, "npm run typecheck")?;
    let test = words("test_command", test_command, "npm run test:unit")?;
    let start = |command: &[String]| process::start(command, project_root.as_deref().map(str::trim));

    // The lint rewrites files, so the others wait for it.
    context::progress(0.0, Some(STEPS), Some("Running lint"));
    let lint = finish(start(&lint)?, 1.0, "Running build, typecheck and test")?;
    let (build, typecheck, test) = (start(&build)?, start(&typecheck)?, start(&test)?);
    let build = finish(build, 2.0, "Waiting for typecheck and test")?;
    let typecheck = finish(typecheck, 3.0, "Waiting for test")?;
    let test = finish(test, STEPS, "Done")?;
    let ok = [&lint, &build, &typecheck, &test].iter().all(|step| step.exit_code == 0);
    Ok(Report { ok, lint, build, typecheck, test })
}

fn words(argument: &str, given: Option<String>, default: &str) -> Result<Vec<String>> {
    let refuse = |cause: &str| Error::invalid_arguments(format!("{argument} {cause}"));
    let command = given.as_deref().map(str::trim).filter(|command| !command.is_empty()).unwrap_or(default);
    let words =
        shlex::split(command).ok_or_else(|| refuse("has a quote that is not closed, or ends in a backslash."))?;
    match words.iter().find(|word| SHELL_OPERATORS.contains(&word.as_str())) {
        Some(operator) => {
            Err(refuse(&format!("holds `{operator}`, but no shell reads it. Put it in a package script.")))
        }
        None => Ok(words),
    }
}

fn finish(child: process::Child, done: f64, next: &str) -> Result<Findings> {
    let output = child.wait()?;
    context::progress(done, Some(STEPS), Some(next));
    Ok(Findings::read(&output))
}

fn package_scripts() -> Permissions {
    ["npm", "pnpm", "yarn", "bun"].iter().fold(Permissions::default().read_workspace(), |permissions, manager| {
        permissions.command(&format!("{manager} run * ...")).command(&format!("{manager} test ..."))
    })
}

plugin! {
    tools: [ts_checker],
    permissions: package_scripts(),
    optional_permissions: Permissions::default().command("...").env("*"),
    limits: Limits::default().timeout("10m"),
}
