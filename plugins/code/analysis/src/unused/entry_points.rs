//! The files that something outside the source loads: a package's users, a script, a page, a tool or a framework.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde_json::Value;

use crate::AnalysisError;
use crate::files::{is_test, join_lexically, matches_glob};
use crate::project::Project;
use crate::resolve::{MonorepoPackage, sources_of, strings_in};
use crate::syntax::{Module, SourceFile};

/// The fields of a `package.json` that name files.
const ENTRY_FIELDS: [&str; 9] = ["main", "module", "source", "browser", "types", "typings", "svelte", "bin", "exports"];
/// Where a program starts by custom. These and the globs below are relative to a package.
const CUSTOMARY: [&str; 6] = ["index.*", "main.*", "cli.*", "src/index.*", "src/main.*", "src/cli.*"];
/// What tools load by name.
const TOOL_FILES: [&str; 8] =
    ["**/*.config.*", "**/*.conf.*", ".*", ".*/**", "**/*.stories.*", "**/*.mdx", "gulpfile.*", "Gruntfile.*"];
/// For a dependency, the files that it loads by their place. Each may be under `src` too.
const FRAMEWORK_FILES: [(&[&str], &[&str]); 8] = [
    (
        &["next"],
        &[
            "pages/**",
            "app/**/page.*",
            "app/**/layout.*",
            "app/**/route.*",
            "app/**/loading.*",
            "app/**/*error.*",
            "app/**/*not-found.*",
            "app/**/template.*",
            "app/**/default.*",
            "app/**/*-image.*",
            "app/**/*icon.*",
            "app/**/sitemap.*",
            "app/robots.*",
            "app/manifest.*",
            "middleware.*",
            "proxy.*",
            "instrumentation*.*",
            "mdx-components.*",
        ],
    ),
    (
        &["nuxt"],
        &[
            "app.vue",
            "error.vue",
            "app/*.vue",
            "**/pages/**",
            "**/layouts/**",
            "**/middleware/**",
            "**/plugins/**",
            "modules/**",
            "server/api/**",
            "server/routes/**",
            "server/tasks/**",
            "app/router.options.*",
        ],
    ),
    (
        &["@sveltejs/kit"],
        &["routes/**/+*", "hooks.*", "params/*", "service-worker.*", "service-worker/index.*", "instrumentation.*"],
    ),
    (&["astro"], &["pages/**", "middleware.*", "middleware/index.*", "actions/index.*", "content/config.*"]),
    (&["@remix-run/dev", "@react-router/dev"], &["app/root.*", "app/entry.*", "app/routes.*", "app/routes/**"]),
    (&["expo", "expo-router"], &["App.*", "app/**"]),
    (&["gatsby"], &["gatsby-*", "pages/**", "templates/**", "api/**"]),
    (&["@docusaurus/core"], &["pages/**", "theme/**", "sidebars.*"]),
];
/// Folders of tests and of what supports them.
const TEST_FOLDERS: [&str; 8] =
    ["test", "tests", "e2e", "cypress", "__mocks__", "__fixtures__", "__test__", "test-utils"];

pub(super) struct EntryPoints<'p, 'a> {
    project: &'p Project<'a>,
    modules: &'p [&'a Module<'a>],
    paths: FxHashSet<PathBuf>,
}

impl<'p, 'a> EntryPoints<'p, 'a> {
    /// The entry points among `modules`, apart from tests. `given` are the caller's own files and globs.
    pub fn find(
        project: &'p Project<'a>,
        modules: &'p [&'a Module<'a>],
        given: &[String],
    ) -> Result<Vec<&'a Module<'a>>, AnalysisError> {
        let (mut found, root) = (Self { project, modules, paths: FxHashSet::default() }, project.tree.root());
        for pattern in given.iter().map(|it| it.trim()) {
            let path = project.tree.real_path(&root.join(pattern)).unwrap_or_default();
            let relative = project.tree.relative(&path).to_string_lossy();
            let matching = found.matching(root, &[&relative, &format!("{relative}/**")]);
            let exact = modules.iter().map(|module| module.source.path.clone()).filter(|it| *it == path);
            let all = Vec::from_iter(matching.into_iter().chain(exact));
            if all.is_empty() {
                let message = format!(
                    "The entry point {pattern} matches no source file. It is a file, a folder or a glob, relative to {}.",
                    root.display()
                );
                return Err(AnalysisError::new("file_not_found", message));
            }
            found.paths.extend(all);
        }
        let unnamed = MonorepoPackage { folder: root.into(), manifest: Value::Null };
        let packages = Vec::from_iter(project.resolver().packages().0.iter().chain([&unnamed]));
        packages.iter().for_each(|package| found.add_package(package));
        found.add_pages();
        let is_entry = |found: &Self, it: &Module| {
            found.paths.contains(&it.source.path) && !is_test_code(project.tree.relative(&it.source.path))
        };
        // With only tools' files for a start, nearly everything would be listed as unused.
        if given.is_empty() && !modules.iter().any(|it| is_entry(&found, it)) {
            let message = "No entry point was found in a package.json, a page or a usual place such as \
                           src/index.ts. Name the files that the program starts from in entry_points.";
            return Err(AnalysisError::new("no_entry_points", message.into()));
        }
        for package in packages {
            found.paths.extend(found.matching(&package.folder, &TOOL_FILES));
        }
        let declares = |it: &'a Module<'a>| it.may_declare_globals() && it.source.dialect.is_typescript_definition();
        Ok(modules.iter().copied().filter(|it| is_entry(&found, it) || declares(it)).collect())
    }

    fn add_package(&mut self, package: &MonorepoPackage) {
        let MonorepoPackage { folder, manifest } = package;
        let named = ENTRY_FIELDS.iter().flat_map(|field| strings_in(&manifest[field]));
        let scripts = strings_in(&manifest["scripts"]);
        let words =
            scripts.iter().flat_map(|script| script.split(|it: char| it.is_whitespace() || "\"'=;&".contains(it)));
        let in_scripts =
            words.filter(|word| !word.contains('*') && (word.contains('/') || SourceFile::is_source(Path::new(word))));
        for target in named.chain(in_scripts.map(String::from)) {
            let candidates = sources_of(&target).into_iter().chain([target.clone()]);
            for candidate in candidates.map(|it| it.trim_start_matches("./").to_owned()) {
                match candidate.split_once('*') {
                    // In `exports`, a star crosses folders.
                    Some((start, end)) => {
                        let globs = ["*", "*/**/*"]
                            .map(|star| ["", ".*"].map(|extension| format!("{start}{star}{end}{extension}")));
                        self.paths
                            .extend(self.matching(folder, &Vec::from_iter(globs.iter().flatten().map(String::as_str))));
                    }
                    None => self.add_file(&folder.join("package.json"), &join_lexically(folder, candidate)),
                }
            }
        }
        let frameworks = FRAMEWORK_FILES.iter().filter(|(names, _)| names.iter().any(|name| package.depends_on(name)));
        for (_, globs) in frameworks {
            self.paths.extend([self.matching(folder, globs), self.matching(&folder.join("src"), globs)].concat());
        }
        self.paths.extend(self.matching(folder, &CUSTOMARY));
    }

    /// Adds the files that HTML pages load, with `<script src>` or with an `import` in a script.
    fn add_pages(&mut self) {
        let tree = self.project.tree;
        let pages = Vec::from_iter(tree.walk().paths().filter(|path| path.extension() == Some(OsStr::new("html"))));
        for page in pages {
            let (text, folder) = (tree.text(page).unwrap_or_default(), page.parent().unwrap_or(page));
            let package = tree.nearest(page, "package.json").and_then(|it| Some(it.parent()?.to_owned()));
            for written in text.split(['"', '\'', '?']).filter(|it| SourceFile::is_source(Path::new(it))) {
                for base in [Some(folder), package.as_deref()].into_iter().flatten() {
                    self.add_file(page, &join_lexically(base, written.trim_start_matches('/')));
                }
            }
        }
    }

    fn add_file(&mut self, named_in: &Path, path: &Path) {
        self.paths.extend(self.project.resolver().source_at(named_in, path));
    }

    fn matching(&self, folder: &Path, globs: &[&str]) -> Vec<PathBuf> {
        let prefix = format!("{}/", folder.to_string_lossy().trim_end_matches('/'));
        let matches = |path: &&PathBuf| {
            let inner = path.to_str().and_then(|path| path.strip_prefix(&prefix));
            inner.is_some_and(|inner| globs.iter().any(|glob| matches_glob(glob, inner)))
        };
        self.modules.iter().map(|module| &module.source.path).filter(matches).cloned().collect()
    }
}

/// Whether a path within the workspace is a test, or is there for tests.
pub(super) fn is_test_code(relative: &Path) -> bool {
    let text = relative.to_string_lossy();
    let is_in_folder =
        relative.parent().is_some_and(|it| it.iter().any(|part| TEST_FOLDERS.iter().any(|name| part == *name)));
    is_test(&text)
        || is_in_folder
        || [".test-d.", ".bench.", ".cy.", "setupTests."].iter().any(|mark| text.contains(mark))
}
