//! From a path as an import writes it to a file: extensions, `moduleSuffixes`, and a folder's entry point.

use std::path::{Path, PathBuf};

use semver::{Version, VersionReq};
use serde_json::Value;

use super::config::Algorithm;
use super::{Lookup, best_match, strings_in};
use crate::files::join_lexically;

/// The compiler version that `typesVersions` and `types@` conditions are matched against.
const COMPILER_VERSION: Version = Version::new(6, 0, 0);

/// For each group of written extensions, the TypeScript and the JavaScript extensions to try in their place.
const EXTENSIONS: [(&[&str], &[&str], &[&str]); 4] = [
    (&[".d.mts", ".mts", ".mjs"], &[".mts", ".d.mts"], &[".mjs"]),
    (&[".d.cts", ".cts", ".cjs"], &[".cts", ".d.cts"], &[".cjs"]),
    (&[".tsx", ".jsx"], &[".tsx", ".ts", ".d.ts"], &[".jsx", ".js"]),
    (&[".d.ts", ".ts", ".js"], &[".ts", ".tsx", ".d.ts"], &[".js", ".jsx"]),
];

/// The files that a lookup accepts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileKinds {
    All,
    TypeScript,
    JavaScript,
}

impl FileKinds {
    pub fn includes(self, other: Self) -> bool {
        self == Self::All || self == other
    }
}

impl Lookup<'_> {
    pub(super) fn file_or_folder(self, path: &Path) -> Option<PathBuf> {
        self.file(path).or_else(|| self.folder_entry(path))
    }

    pub(super) fn file(self, path: &Path) -> Option<PathBuf> {
        let (text, (_, typescript, javascript)) = (path.to_str()?, EXTENSIONS[3]);
        self.file_with_extension(path).or_else(|| self.first_existing(text, typescript, javascript)).or_else(|| {
            // Such as `a.vue` or `a.css`, which the compiler reads only through a declaration file.
            self.kinds.includes(FileKinds::JavaScript).then(|| self.existing(text, ""))?
        })
    }

    /// The file for a path that has an extension. `a.js` leads to `a.ts` first, and `a.css` to `a.d.css.ts`.
    pub(super) fn file_with_extension(self, path: &Path) -> Option<PathBuf> {
        let text = path.to_str()?;
        for (written, typescript, javascript) in EXTENSIONS {
            if let Some(stem) = written.iter().find_map(|extension| text.strip_suffix(extension)) {
                return self.first_existing(stem, typescript, javascript);
            }
        }
        let extension = path.extension()?.to_str()?;
        self.first_existing(&text[..text.len() - extension.len() - 1], &[&format!(".d.{extension}.ts")], &[])
    }

    /// The file that a field of a `package.json` names. A TypeScript file is taken as it is written.
    pub(super) fn named_file(self, path: &Path) -> Option<PathBuf> {
        let is_typescript = path.extension().is_some_and(|it| ["ts", "tsx", "mts", "cts"].iter().any(|ts| it == *ts));
        let as_written =
            is_typescript && self.kinds.includes(FileKinds::TypeScript) && self.resolver.tree.is_file(path);
        as_written.then(|| path.into()).or_else(|| self.file_with_extension(path))
    }

    /// A folder's entry point: what its `package.json` names, or else its `index`.
    pub(super) fn folder_entry(self, folder: &Path) -> Option<PathBuf> {
        if self.algorithm == Algorithm::Classic || !self.resolver.tree.is_folder(folder) {
            return None;
        }
        let load = |path: &Path| self.named_file(path).or_else(|| self.file(path)).or_else(|| self.index(path));
        let named = self.resolver.manifest(folder).and_then(|manifest| {
            let fields =
                if self.kinds == FileKinds::JavaScript { &["main"][..] } else { &["typings", "types", "main"] };
            let entry = fields.iter().find_map(|field| manifest[field].as_str().filter(|path| !path.is_empty()));
            let versioned = for_this_compiler(&manifest, entry.unwrap_or("index").trim_start_matches("./"));
            versioned.iter().map(String::as_str).chain(entry).find_map(|path| load(&join_lexically(folder, path)))
        });
        named.or_else(|| self.index(folder))
    }

    fn index(self, folder: &Path) -> Option<PathBuf> {
        self.file(&folder.join("index"))
    }

    /// The source that the importer's build turns into `output`, going by `outDir`, `declarationDir` and `rootDir`.
    pub(super) fn input_of(self, output: &Path) -> Option<PathBuf> {
        let outputs = ["declarationDir", "outDir"].map(|option| self.config.paths_in(option)).concat();
        let inner = outputs.iter().find_map(|folder| output.strip_prefix(folder).ok())?;
        let guesses = [self.config.folder.clone(), self.config.folder.join("src")];
        let mut roots = self.config.paths_in("rootDir").into_iter().chain(guesses);
        roots.find_map(|root| self.file_with_extension(&root.join(inner)))
    }

    fn first_existing(self, stem: &str, typescript: &[&str], javascript: &[&str]) -> Option<PathBuf> {
        let groups = [(FileKinds::TypeScript, typescript), (FileKinds::JavaScript, javascript)].into_iter();
        let mut extensions = groups.filter(|&(kinds, _)| self.kinds.includes(kinds)).flat_map(|(_, group)| group);
        extensions.find_map(|extension| self.existing(stem, extension))
    }

    fn existing(self, stem: &str, extension: &str) -> Option<PathBuf> {
        let with_suffix = |suffix: &str| {
            Some(PathBuf::from([stem, suffix, extension].concat())).filter(|path| self.resolver.tree.is_file(path))
        };
        let suffixes = self.config.options["moduleSuffixes"].as_array().into_iter().flatten();
        suffixes.filter_map(Value::as_str).chain([""]).find_map(with_suffix)
    }
}

/// The paths that a manifest's `typesVersions` gives in place of `path`.
pub(super) fn for_this_compiler(manifest: &Value, path: &str) -> Vec<String> {
    let ranges = manifest["typesVersions"].as_object().into_iter().flatten();
    let found = ranges.filter(|(range, _)| includes_this_compiler(range)).take(1);
    let matched = found.filter_map(|(_, patterns)| best_match(patterns, path));
    matched.flat_map(|(targets, star)| strings_in(targets).into_iter().map(|it| it.replacen('*', star, 1))).collect()
}

/// Whether a version range in npm's syntax, such as `>=4.2 <5 || 6`, includes [`COMPILER_VERSION`].
pub(super) fn includes_this_compiler(range: &str) -> bool {
    range.split("||").any(|alternative| {
        // Cargo's syntax puts commas between the bounds, and reads a bare version as `^`.
        let mut bounds = Vec::<String>::new();
        for word in alternative.split_whitespace() {
            match bounds.last_mut() {
                Some(operator) if operator.ends_with(['<', '>', '=', '~', '^']) => operator.push_str(word),
                _ if word.starts_with(|first: char| first.is_ascii_digit()) => bounds.push(format!("={word}")),
                _ => bounds.push(word.into()),
            }
        }
        VersionReq::parse(&bounds.join(",")).is_ok_and(|range| range.matches(&COMPILER_VERSION))
    })
}
