//! The packages of a monorepo. An import of such a package resolves to its sources, whether or not the package is built
//! or installed.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::files::{FileTree, join_lexically};

/// Folders that a build writes, and that mirror `src`.
const OUTPUT_FOLDERS: [&str; 8] = ["dist", "lib", "build", "out", "esm", "cjs", "es", "types"];

pub(crate) struct MonorepoPackages(pub Vec<MonorepoPackage>);

pub(crate) struct MonorepoPackage {
    pub folder: PathBuf,
    pub manifest: Value,
}

impl MonorepoPackages {
    pub fn new(tree: &FileTree) -> Self {
        let manifests = tree.walk().paths().filter(|path| path.ends_with("package.json") && !tree.is_dependency(path));
        let read = |path: &Path| Some(MonorepoPackage { folder: path.parent()?.into(), manifest: tree.json(path)? });
        Self(manifests.filter_map(read).collect())
    }

    /// The package called `name`. Of two with one name, it is the one nearer to `importer`.
    pub fn named(&self, name: &str, importer: &Path) -> Option<&MonorepoPackage> {
        let shared = |it: &&MonorepoPackage| it.folder.iter().zip(importer).take_while(|(a, b)| a == b).count();
        self.0.iter().filter(|package| package.manifest["name"] == name).max_by_key(shared)
    }
}

impl MonorepoPackage {
    pub fn depends_on(&self, name: &str) -> bool {
        ["dependencies", "devDependencies", "peerDependencies"].iter().any(|list| !self.manifest[list][name].is_null())
    }

    /// The paths that an import of `subpath` may mean, sources first. `subpath` is empty, or starts with `/`.
    pub fn entries(&self, subpath: &str) -> Vec<PathBuf> {
        let targets = self.targets(subpath);
        let sources = targets.iter().flat_map(|target| sources_of(target));
        sources.chain(targets.iter().cloned()).map(|entry| join_lexically(&self.folder, entry)).collect()
    }

    /// The files that the manifest publishes under `subpath`, under any condition.
    fn targets(&self, subpath: &str) -> Vec<String> {
        let (exports, wanted) = (&self.manifest["exports"], format!(".{subpath}"));
        let mut targets = strings_in(&exports[&wanted]);
        for (pattern, target) in exports.as_object().into_iter().flatten() {
            let middle = |(start, end)| wanted.strip_prefix(start)?.strip_suffix(end);
            if let Some(middle) = pattern.split_once('*').and_then(middle) {
                targets.extend(strings_in(target).iter().map(|path| path.replace('*', middle)));
            }
        }
        if !subpath.is_empty() {
            targets.push(wanted);
            return targets;
        }
        if !exports.as_object().is_some_and(|map| map.keys().any(|key| key.starts_with('.'))) {
            targets.extend(strings_in(exports));
        }
        targets.extend(
            ["source", "types", "typings", "module", "main"].iter().flat_map(|key| strings_in(&self.manifest[key])),
        );
        targets.push("index".into());
        targets
    }
}

/// Every string in a manifest field, under any nesting of lists and conditions.
pub(crate) fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(values) => values.iter().flat_map(strings_in).collect(),
        Value::Object(conditions) => conditions.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// Where the source of a published file may be: `dist/esm/a.js` comes from `src/esm/a`, or else from `src/a`.
pub(crate) fn sources_of(target: &str) -> Vec<String> {
    let mut rest = target.trim_start_matches("./");
    let built = [".d.ts", ".d.mts", ".d.cts", ".js", ".mjs", ".cjs"];
    if let Some(stem) = built.iter().find_map(|extension| rest.strip_suffix(extension)) {
        rest = stem;
    } else if Path::new(rest).extension().is_some() {
        return vec![target.into()];
    }
    let mut sources = vec![format!("src/{rest}")];
    while let Some((_, inner)) = rest.split_once('/').filter(|(folder, _)| OUTPUT_FOLDERS.contains(folder)) {
        sources.extend([format!("src/{inner}"), inner.into()]);
        rest = inner;
    }
    sources
}

/// Whether a path within a package looks like a build's output.
pub(super) fn is_built(inner: &Path) -> bool {
    let is_compiled = inner.to_str().is_some_and(|it| it.ends_with("js") || it.contains(".d."));
    is_compiled && OUTPUT_FOLDERS.iter().any(|folder| inner.starts_with(folder))
}
