//! `ts_test_strategist`: which functions of a file need tests, and how many.

mod existing_tests;
mod functions;
#[cfg(test)]
mod tests;

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::project::{Arena, Project};
use crate::syntax::Diagnostic;
use crate::{AnalysisError, FileSystem};
use existing_tests::Framework;
use functions::TestableFunction;

/// A function more complex than this is named in the recommendation.
const HIGH_COMPLEXITY: usize = 10;

/// How to test one file.
#[derive(Default, JsonSchema, Serialize)]
pub struct TestPlan {
    target_file_path: String,
    corresponding_test_file: Option<String>,
    test_file_exists: bool,
    expected_test_file_path: String,
    strategies: Vec<Strategy>,
    overall_recommendation: String,
    /// Why a file could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// Syntax errors. The rest of the answer covers what could be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<Diagnostic>,
}

#[derive(JsonSchema, Serialize)]
struct Strategy {
    function_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    class_name: Option<String>,
    recommended_framework: Framework,
    /// The title of a test that names the function.
    existing_test_function: Option<String>,
    complexity: usize,
    suggested_test_case_count: usize,
    missing_coverage: Vec<MissingCoverage>,
    /// The imported values that the function uses.
    suggested_mocks: Vec<String>,
    is_custom_hook: bool,
    is_component: bool,
}

#[derive(JsonSchema, Serialize)]
struct MissingCoverage {
    r#type: &'static str,
    details: String,
    lineno: usize,
}

/// Plans the tests of a file. A file that cannot be read is reported in the plan's `error`.
pub fn test_plan(files: impl FileSystem, target_file_path: &str, test_file_path: Option<&str>) -> TestPlan {
    let mut plan = TestPlan { target_file_path: target_file_path.into(), ..TestPlan::default() };
    let arena = Arena::default();
    if let Err(error) = plan.fill(&Project::new(&arena, files), test_file_path.filter(|path| !path.trim().is_empty())) {
        plan.error = Some(error.message);
    }
    plan
}

impl TestPlan {
    fn fill(&mut self, project: &Project, named_test_file: Option<&str>) -> Result<(), AnalysisError> {
        let target = project.open(&self.target_file_path)?;
        let path = &target.source.path;
        let display = |path: &Path| path.to_string_lossy().into_owned();
        let test_file =
            named_test_file.map(String::from).or_else(|| existing_tests::find(project, path).as_deref().map(display));
        self.expected_test_file_path = test_file.clone().unwrap_or_else(|| display(&existing_tests::expected(path)));

        let mut titles = Vec::new();
        match test_file.as_deref().map(|file| project.open(file)) {
            None | Some(Err(AnalysisError { code: "file_not_found", .. })) => {}
            Some(opened) => {
                (self.corresponding_test_file, self.test_file_exists) = (test_file, true);
                match opened {
                    Ok(module) => titles = existing_tests::titles(module),
                    Err(error) => self.error = Some(error.message),
                }
            }
        }
        let framework = existing_tests::framework(project.tree, path);
        self.strategies =
            TestableFunction::all(target).iter().map(|it| Strategy::new(it, framework, &titles)).collect();
        self.overall_recommendation = recommend(&self.strategies);
        let read = [Some(target), self.corresponding_test_file.as_ref().and_then(|file| project.open(file).ok())];
        self.diagnostics = read.into_iter().flatten().flat_map(|module| module.diagnostics.clone()).collect();
        Ok(())
    }
}

impl Strategy {
    fn new(function: &TestableFunction, framework: Framework, titles: &[&str]) -> Self {
        let TestableFunction { name, class_name, .. } = *function;
        let after_use = name.strip_prefix("use").and_then(|rest| rest.chars().next());
        let is_custom_hook =
            class_name.is_none() && after_use.is_some_and(|first| first.is_uppercase() || first.is_numeric());
        let is_component = class_name.is_none() && name.starts_with(char::is_uppercase);
        let existing = existing_tests::title_naming(titles, name);
        let missing = MissingCoverage {
            r#type: "missing_test_function",
            details: format!("No test found for {} '{name}'", role(is_custom_hook, is_component)),
            lineno: function.line,
        };
        let counts = function.branch_counts();
        Self {
            function_name: name.into(),
            class_name: class_name.map(Into::into),
            recommended_framework: framework,
            existing_test_function: existing.map(Into::into),
            complexity: 1 + counts.branches + counts.loops + counts.short_circuits + counts.catches,
            suggested_test_case_count: 1 + counts.branches + counts.catches + counts.loops.min(1),
            missing_coverage: Vec::from_iter(existing.is_none().then_some(missing)),
            suggested_mocks: function.imported_values(),
            is_custom_hook,
            is_component,
        }
    }
}

fn role(is_custom_hook: bool, is_component: bool) -> &'static str {
    match (is_custom_hook, is_component) {
        (true, _) => "hook",
        (_, true) => "component",
        _ => "function",
    }
}

fn recommend(strategies: &[Strategy]) -> String {
    let mut sentences = Vec::new();
    for (wanted, label) in [("hook", "custom hook"), ("component", "component"), ("function", "function")] {
        let group = Vec::from_iter(strategies.iter().filter(|it| role(it.is_custom_hook, it.is_component) == wanted));
        let untested = group.iter().filter(|it| it.existing_test_function.is_none()).count();
        if untested > 0 {
            sentences.push(format!("{untested}/{} {label}(s) are missing unit tests.", group.len()));
        }
    }
    let complex = strategies.iter().filter(|it| it.complexity > HIGH_COMPLEXITY).map(|it| it.function_name.as_str());
    let complex = Vec::from_iter(complex);
    if !complex.is_empty() {
        sentences.push(format!("{} function(s) have high complexity: {}.", complex.len(), complex.join(", ")));
    }
    match strategies.iter().filter(|it| !it.suggested_mocks.is_empty()).count() {
        0 => {}
        count => sentences.push(format!("{count} function(s) need mocks for their dependencies.")),
    }
    match (strategies, sentences.as_slice()) {
        ([], _) => "The file has no functions to test.".into(),
        (_, []) => "Every function has a test.".into(),
        _ => sentences.join(" "),
    }
}
