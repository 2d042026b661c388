//! `ts_call_graph`: what a function calls, and what those call, as a tree of text.

mod callees;
#[cfg(test)]
mod tests;

use std::fmt::Write;
use std::rc::Rc;

use code_paging::{PageRequest, page_text};
use rustc_hash::FxHashMap;

use crate::describe::without_overloads;
use crate::project::{Arena, Project};
use crate::references::SearchTarget;
use crate::syntax::{Module, Node};
use crate::types::Checker;
use crate::{AnalysisError, FileSystem};
use callees::{Call, Callee, CalleeFinder};

/// How many lines below the tree may say what could not be read.
const MAX_PROBLEM_LINES: usize = 10;

/// Where the tree starts, and how deep it goes.
pub struct CallGraphQuery<'q> {
    /// The file that declares, imports or exports the entry.
    pub file_path: &'q str,
    /// A function, `Class.method`, or a method's name alone. Without it, each exported function is a root.
    pub entry: Option<&'q str>,
    /// How many levels of calls to show below a root.
    pub max_depth: usize,
    /// Which page to give.
    pub page: PageRequest<'q>,
}

/// Draws the tree of calls below each root.
pub fn call_graph(files: impl FileSystem, query: &CallGraphQuery) -> Result<String, AnalysisError> {
    let arena = Arena::default();
    let checker = Checker::new(Project::new(&arena, files));
    let project = &checker.project;
    let module = project.open(query.file_path)?;
    project.prepare_search(Some(module), false);
    let finder = CalleeFinder(&checker);
    let roots = match query.entry.map(str::trim).filter(|entry| !entry.is_empty()) {
        Some(entry) => {
            let targets = SearchTarget::named(&checker, module, project.allocator().alloc_str(entry))?;
            targets.into_iter().flat_map(|target| finder.of_target(target)).collect()
        }
        None => exported_functions(&finder, module),
    };

    let mut tree = TreeWriter { finder, text: String::new(), ancestors: Vec::new(), functions: FxHashMap::default() };
    for callee in roots {
        tree.text.extend((!tree.text.is_empty()).then_some('\n'));
        tree.write(&Call { callee, is_injected: false }, "", query.max_depth);
    }
    let mut text = if tree.text.is_empty() { "(no calls found)".into() } else { tree.text.trim_end().to_owned() };
    let totals = format!("The tree has {} lines and {} functions.", text.lines().count(), tree.functions.len());
    let omissions = project.omissions.take();
    let errors = omissions.diagnostics.iter().map(|error| format!("A syntax error may hide calls: {error}"));
    let problems = Vec::from_iter(omissions.limit.into_iter().chain(errors).chain(omissions.skipped));
    if !problems.is_empty() {
        let shown = &problems[..problems.len().min(MAX_PROBLEM_LINES)];
        _ = write!(text, "\n\nThe tree may lack calls, for {} reason(s):\n{}", problems.len(), shown.join("\n"));
    }
    Ok(page_text(&text, &totals, query.page)?)
}

/// The functions that a file declares and exports, those in variables too, in the order of the text.
fn exported_functions<'a>(finder: &CalleeFinder<'_, 'a>, module: &'a Module<'a>) -> Vec<Callee<'a>> {
    let (project, root) = (&finder.0.project, module.root());
    let exported = project.own_exports(root);
    let functions = without_overloads(root.declarations()).into_iter();
    let functions = functions.filter(|it| it.declared_function().is_some());
    let entities = functions.map(|it| it.binding().and_then(|binding| project.entity(binding)).unwrap_or(it));
    entities.filter(|entity| exported.contains(entity)).flat_map(|entity| finder.of_entity(entity)).collect()
}

struct TreeWriter<'c, 'a> {
    finder: CalleeFinder<'c, 'a>,
    text: String,
    ancestors: Vec<Node<'a>>,
    /// Each function's calls, and the most levels that were drawn below it.
    functions: FxHashMap<Node<'a>, (Rc<[Call<'a>]>, usize)>,
}

impl<'a> TreeWriter<'_, 'a> {
    /// Ends the current line with `call`, and adds up to `levels` levels below it. `indent` starts each of those lines.
    fn write(&mut self, call: &Call<'a>, indent: &str, levels: usize) {
        let (name, body) = match &call.callee {
            Callee::Function { name, body } => (name, *body),
            Callee::External(name) => return self.text.extend([name, " [external]\n"]),
            Callee::Unresolved(text) => return self.text.extend([text, " [unresolved]\n"]),
        };
        let (calls, drawn) = self.functions.entry(body).or_insert_with(|| (self.finder.calls_in(body).into(), 0));
        let mark = match () {
            () if self.ancestors.contains(&body) => " [circular]",
            () if calls.is_empty() => "",
            () if levels == 0 && *drawn == 0 => " [...]",
            () if levels <= *drawn => " [shown above]",
            () => "",
        };
        let path = self.finder.0.project.tree.relative(&body.module.source.path).display();
        _ = writeln!(self.text, "{path}::{name}{}{mark}", if call.is_injected { " [di]" } else { "" });
        if !mark.is_empty() {
            return;
        }
        *drawn = levels;
        let calls = calls.clone();
        self.ancestors.push(body);
        for (position, call) in calls.iter().enumerate() {
            let (branch, below) =
                if position + 1 == calls.len() { ("└── ", "    ") } else { ("├── ", "│   ") };
            self.text.extend([indent, branch]);
            self.write(call, &format!("{indent}{below}"), levels - 1);
        }
        self.ancestors.pop();
    }
}
