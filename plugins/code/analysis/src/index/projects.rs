//! Which of the workspace's projects import which. A project is a folder with a `tsconfig.json` or a `jsconfig.json`.
//!
//! A file can use a symbol only if imports lead from its project to the symbol's. So in a workspace of many projects, a
//! search need not parse the others, however many of them use the same name for something of their own.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::FileIndex;
use crate::files::{FileTree, join_lexically};
use crate::resolve::{ImportSyntax, Resolver, is_built_in, is_relative};

pub(crate) struct ProjectGraph<'a> {
    /// Each project's number, by its folder. Files in no project belong to number 0.
    numbers: FxHashMap<&'a [u8], usize>,
    /// The project of each of the index's files.
    of_file: Vec<usize>,
    /// Pairs of an importing and an imported project.
    imports: FxHashSet<(usize, usize)>,
    /// The projects with an import that does not resolve, and so may lead anywhere.
    open: FxHashSet<usize>,
}

/// The projects that a search covers.
pub(crate) struct Reach(FxHashSet<usize>);

impl<'a> ProjectGraph<'a> {
    /// Returns `None` if the workspace has one project at most.
    pub fn new(tree: &'a FileTree, index: &FileIndex<'a>, resolver: &Resolver) -> Option<Self> {
        let is_config = |path: &&Path| {
            let path = path.as_os_str().as_encoded_bytes();
            path.ends_with(b"/tsconfig.json") || path.ends_with(b"/jsconfig.json")
        };
        let folders = tree.walk().paths().filter(is_config).filter_map(Path::parent);
        let numbers = FxHashMap::from_iter(folders.map(|folder| folder.as_os_str().as_encoded_bytes()).zip(1..));
        if numbers.len() < 2 {
            return None;
        }
        let mut graph =
            Self { numbers, of_file: Vec::new(), imports: FxHashSet::default(), open: FxHashSet::default() };
        let (mut folder, mut project, mut seen) = (Path::new(""), 0, FxHashSet::default());
        let (mut is_indirect, mut levels_within) = (false, None);
        let with_inner_projects = graph.with_inner_projects();
        for file in &index.files {
            let path = file.path.as_os_str().as_encoded_bytes();
            if path[..memchr::memrchr(b'/', path).unwrap_or(0)] != *folder.as_os_str().as_encoded_bytes() {
                folder = file.path.parent().unwrap_or(file.path);
                let levels;
                (project, levels) = graph.place_of(folder.as_os_str().as_encoded_bytes());
                is_indirect = !tree.walk().links.is_empty() || resolver.has_root_dirs(file.path);
                levels_within = Some(levels).filter(|_| !is_indirect && !with_inner_projects.contains(&project));
                seen.clear();
            }
            graph.of_file.push(project);
            let specifiers = file.summary.specifiers().filter(|_| file.is_source && !file.is_ignored);
            // Most imports are relative, and their text shows where they lead unless links or `rootDirs` exist.
            let may_leave = |it: &&str| levels_within.zip(levels_climbed(it)).is_none_or(|(within, up)| up > within);
            for specifier in specifiers.filter(may_leave).filter(|&it| seen.insert(it) && !is_built_in(it)) {
                let written = is_relative(specifier).then(|| join_lexically(folder, specifier));
                let resolved = || resolver.resolve(file.path, specifier, ImportSyntax::Statement);
                let target = if written.is_some() && !is_indirect { written } else { resolved().or(written) };
                match target {
                    Some(target) if !is_relative(specifier) && tree.is_dependency(&target) => {}
                    Some(target) => _ = graph.imports.insert((project, graph.project_of(&target))),
                    None => _ = graph.open.insert(project),
                }
            }
        }
        Some(graph)
    }

    /// The projects that can name what `files` declare. `with_imported` adds those that they import, directly or not,
    /// since a value can be passed to any of them.
    pub fn reach<'p>(&self, files: impl Iterator<Item = &'p Path>, with_imported: bool) -> Reach {
        // Files in no project may be compiled with any.
        let mut projects = FxHashSet::from_iter(files.map(|file| self.project_of(file)).chain([0]));
        projects.extend(&self.open);
        self.spread(&mut projects, |(importer, imported)| (imported, importer));
        if with_imported {
            self.spread(&mut projects, |edge| edge);
        }
        Reach(projects)
    }

    /// Whether `reach` covers the index's file at `position`.
    pub fn covers(&self, reach: &Reach, position: usize) -> bool {
        reach.0.contains(&self.of_file[position])
    }

    /// Adds every project that edges lead to. `direction` turns an import into an edge's start and end.
    fn spread(&self, projects: &mut FxHashSet<usize>, direction: impl Fn((usize, usize)) -> (usize, usize)) {
        loop {
            let before = projects.len();
            for (start, end) in self.imports.iter().copied().map(&direction) {
                if projects.contains(&start) {
                    projects.insert(end);
                }
            }
            if projects.len() == before {
                return;
            }
        }
    }

    fn project_of(&self, path: &Path) -> usize {
        self.place_of(path.as_os_str().as_encoded_bytes()).0
    }

    /// A path's project, and how many levels the path is below that project's folder.
    fn place_of(&self, path: &[u8]) -> (usize, usize) {
        let mut ends = [path.len()].into_iter().chain(memchr::memrchr_iter(b'/', path)).zip(0..);
        ends.find_map(|(end, levels)| Some((*self.numbers.get(&path[..end])?, levels))).unwrap_or((0, 0))
    }

    /// The projects that have another's folder within their own. Number 0 is always one.
    fn with_inner_projects(&self) -> FxHashSet<usize> {
        let outer = |folder: &&[u8]| self.place_of(&folder[..memchr::memrchr(b'/', folder).unwrap_or(0)]).0;
        self.numbers.keys().map(outer).chain([0]).collect()
    }
}

/// How many folders an import such as `./a` or `../../a` goes up before it goes down. `None` for any other form.
fn levels_climbed(specifier: &str) -> Option<usize> {
    let (mut rest, mut levels) = (specifier.as_bytes(), 0);
    while let [b'.', b'.', b'/', after @ ..] = rest {
        (rest, levels) = (after, levels + 1);
    }
    let is_relative = levels > 0 || matches!(rest, [b'.', b'/', ..]);
    (is_relative && !rest.windows(2).any(|pair| matches!(pair, b".."))).then_some(levels)
}
