//! The packages of a monorepo. An import of such a package resolves to its sources, whether or not the package is built
//! or installed.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::FileTree;

/// Folders that a build writes, and that mirror `src`.
const OUTPUT_FOLDERS: [&str; 8] = ["dist", "lib", "build", "out", "esm", "cjs", "es", "types"];

pub(super) struct MonorepoPackages(Vec<MonorepoPackage>);

struct MonorepoPackage {
    folder: PathBuf,
    manifest: Value,
}

impl MonorepoPackages {
    pub fn new(tree: &FileTree) -> Self {
        let manifests = tree.walk().files.iter().filter(|path| path.ends_with("package.json"));
        let read = |path: &PathBuf| {
            let manifest = serde_json::from_str(&tree.text(path).ok()?).ok()?;
            Some(MonorepoPackage { folder: path.parent()?.into(), manifest })
        };
        Self(manifests.filter_map(read).collect())
    }

    /// The paths that `specifier` may mean, best first. Of two packages with one name, the one nearer to `importer` is
    /// used.
    pub fn entries(&self, importer: &Path, specifier: &str) -> Vec<PathBuf> {
        let shared =
            |package: &MonorepoPackage| package.folder.iter().zip(importer).take_while(|(a, b)| a == b).count();
        let named = self.0.iter().filter_map(|package| Some((package, package.subpath(specifier)?)));
        let Some((package, subpath)) = named.max_by_key(|(package, _)| shared(package)) else { return Vec::new() };
        let targets = package.targets(subpath);
        let sources = targets.iter().flat_map(|target| sources_of(target));
        sources.chain(targets.iter().cloned()).map(|entry| package.folder.join(entry)).collect()
    }
}

impl MonorepoPackage {
    /// What follows the package's name in `specifier`: nothing, or `/` and more.
    fn subpath<'s>(&self, specifier: &'s str) -> Option<&'s str> {
        let rest = specifier.strip_prefix(self.manifest["name"].as_str()?)?;
        (rest.is_empty() || rest.starts_with('/')).then_some(rest)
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
fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(values) => values.iter().flat_map(strings_in).collect(),
        Value::Object(conditions) => conditions.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// Where the source of a published file may be: `dist/esm/a.js` comes from `src/esm/a`, or else from `src/a`.
fn sources_of(target: &str) -> Vec<String> {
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
