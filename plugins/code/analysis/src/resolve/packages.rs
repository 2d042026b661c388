//! Imports by a package's name: `node_modules`, and the `exports` and `imports` of a `package.json`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::config::Algorithm;
use super::files::{FileKinds, for_this_compiler, includes_this_compiler};
use super::{Lookup, best_match};
use crate::files::join_lexically;

impl Lookup<'_> {
    pub(super) fn installed_package(self, specifier: &str) -> Option<PathBuf> {
        let (name, subpath) = split_name(specifier);
        let types = format!("@types/{}", name.trim_start_matches('@').replace('/', "__"));
        self.typescript_first(|lookup| {
            let folders = self.folder.ancestors().map(|folder| folder.join("node_modules"));
            folders.filter(|folder| self.resolver.tree.is_folder(folder)).find_map(|folder| {
                let typed = || (lookup.kinds == FileKinds::TypeScript).then(|| folder.join(&types));
                lookup.package_entry(&folder.join(name), subpath).or_else(|| lookup.package_entry(&typed()?, subpath))
            })
        })
    }

    /// The file that the package in `folder` gives for `subpath`, which is empty or starts with `/`.
    pub(super) fn package_entry(self, folder: &Path, subpath: &str) -> Option<PathBuf> {
        let manifest = self.resolver.manifest(folder).unwrap_or_default();
        if self.reads("resolvePackageJsonExports") && !manifest["exports"].is_null() {
            return self.export(folder, &manifest["exports"], subpath);
        }
        let Some(inner) = subpath.strip_prefix('/') else { return self.file_or_folder(folder) };
        let versioned = for_this_compiler(&manifest, inner);
        versioned
            .iter()
            .map(String::as_str)
            .chain([inner])
            .find_map(|it| self.file_or_folder(&join_lexically(folder, it)))
    }

    /// Resolves an import of the importer's own package by its name.
    pub(super) fn own_package(self, specifier: &str) -> Option<PathBuf> {
        let (folder, manifest) = self.resolver.package_around(self.folder)?;
        let (name, subpath) = split_name(specifier);
        let is_own = self.algorithm != Algorithm::Node10 && manifest["name"] == name;
        is_own.then(|| self.export(folder, &manifest["exports"], subpath))?
    }

    /// Resolves a specifier that starts with `#`.
    pub(super) fn subpath_import(self, specifier: &str) -> Option<PathBuf> {
        let (folder, manifest) = self.resolver.package_around(self.folder)?;
        let (target, star) = best_match(&manifest["imports"], specifier)?;
        self.reads("resolvePackageJsonImports").then(|| self.target(folder, target, star))?
    }

    /// Whether an option that the newer algorithms turn on by default is on.
    fn reads(self, option: &str) -> bool {
        match self.algorithm {
            Algorithm::Classic | Algorithm::Node10 => false,
            Algorithm::Node16 => true,
            Algorithm::Bundler => self.config.options[option] != false,
        }
    }

    fn export(self, folder: &Path, exports: &Value, subpath: &str) -> Option<PathBuf> {
        let has_subpaths = exports.as_object().is_some_and(|map| map.keys().any(|key| key.starts_with('.')));
        let wanted = format!(".{subpath}");
        let (target, star) =
            if has_subpaths { best_match(exports, &wanted)? } else { subpath.is_empty().then_some((exports, ""))? };
        self.target(folder, target, star)
    }

    /// The first file that exists among a target's alternatives and matching conditions.
    fn target(self, folder: &Path, target: &Value, star: &str) -> Option<PathBuf> {
        match target {
            Value::String(path) if path.starts_with("./") => {
                let path = join_lexically(folder, path.replace('*', star));
                let is_component = || crate::components::Framework::of(&path).is_some();
                let input = (!self.resolver.tree.is_dependency(&path)).then(|| self.input_of(&path)).flatten();
                input.or_else(|| self.named_file(&path)).or_else(|| is_component().then(|| self.file(&path))?)
            }
            Value::String(package) => Lookup { folder, ..self }.installed_package(&package.replace('*', star)),
            Value::Array(targets) => targets.iter().find_map(|target| self.target(folder, target, star)),
            Value::Object(conditions) => {
                let mut matching = conditions.iter().filter(|(condition, _)| self.has_condition(condition));
                matching.find_map(|(_, target)| self.target(folder, target, star))
            }
            _ => None,
        }
    }

    fn has_condition(self, condition: &str) -> bool {
        let custom = self.config.options["customConditions"].as_array();
        custom.is_some_and(|all| all.iter().any(|it| it == condition))
            || match condition {
                "default" | "types" => true,
                "import" => !self.is_require,
                "require" => self.is_require,
                "node" => self.algorithm == Algorithm::Node16,
                _ => condition.strip_prefix("types@").is_some_and(includes_this_compiler),
            }
    }
}

/// Splits `@scope/name/a/b` into `@scope/name` and `/a/b`.
pub(super) fn split_name(specifier: &str) -> (&str, &str) {
    let slash = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    specifier.split_at(slash.map_or(specifier.len(), |(position, _)| position))
}
