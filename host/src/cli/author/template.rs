//! A new project: a template, and a copy of the SDK and the WIT, which the binary carries.

use model::Name;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use include_dir::{Dir, DirEntry, File, include_dir};

use super::language::Language;

const PLACEHOLDER: &str = "my-plugin";

static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../wit");
static RUST_TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/rust/template");
static RUST_SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/rust/src");
static RUST_MACROS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/rust/macros");
static RUST_PACKAGE: Dir =
    Dir::new("", &[DirEntry::File(File::new("Cargo.toml", include_bytes!("../../../../sdk/rust/Cargo.toml")))]);
static PYTHON_TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/python/template");
static PYTHON_SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/python/mortise");
static JS_TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/js/template");
static JS_SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/js/src");
static JS_BUILD: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/js/build");
static C_TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/c/template");
static C_SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/c/src");

#[derive(Clone, Copy, ValueEnum)]
pub enum ProjectKind {
    /// A tool that greets
    Tool,
    /// A tool that calls an API with a token
    Api,
    /// An ad platform's adapter
    Adapter,
}

/// Fills a folder that is absent or empty.
pub fn create(folder: &Path, name: &Name, language: Language, kind: ProjectKind) -> Result<()> {
    let is_free = !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_free, "{} exists already. Pick another name, or move it away", folder.display());
    ensure!(
        language != Language::Rust || name.starts_with(char::is_alphabetic),
        "a crate's name cannot start with a digit. Pick another name"
    );

    let (template, _) = sources(language);
    let own_part = match kind {
        ProjectKind::Tool => "tool",
        ProjectKind::Api => "api",
        ProjectKind::Adapter => "adapter",
    };
    for file in files(template) {
        if let Ok(path) = file.path().strip_prefix("common").or_else(|_| file.path().strip_prefix(own_part)) {
            let text = String::from_utf8_lossy(file.contents()).replace(PLACEHOLDER, name);
            write(&folder.join(without_suffix(path)), text.as_bytes())?;
        }
    }
    write_sdk(&folder.join("mortise"), language)
}

/// Writes what a project has in its `mortise` folder.
pub fn write_sdk(folder: &Path, language: Language) -> Result<()> {
    for (place, source) in sources(language).1.into_iter().chain([("wit", &WIT)]) {
        for file in files(source) {
            write(&folder.join(place).join(file.path()), file.contents())?;
        }
    }
    Ok(())
}

/// The text of a file that every new project in this language has.
pub fn common_file(language: Language, name: &str) -> Result<&'static str> {
    let is_it = |file: &&File| without_suffix(file.path()) == Path::new("common").join(name);
    let file = files(sources(language).0).into_iter().find(is_it);
    file.and_then(File::contents_utf8).with_context(|| format!("the template has no {name}"))
}

/// The template, and the SDK's parts by their place in the project's `mortise` folder.
fn sources(language: Language) -> (&'static Dir<'static>, Vec<(&'static str, &'static Dir<'static>)>) {
    match language {
        // The crate looks for the WIT two folders up.
        Language::Rust => (
            &RUST_TEMPLATE,
            vec![("sdk/rust", &RUST_PACKAGE), ("sdk/rust/src", &RUST_SOURCE), ("sdk/rust/macros", &RUST_MACROS)],
        ),
        Language::Python => (&PYTHON_TEMPLATE, vec![("", &PYTHON_SOURCE)]),
        Language::TypeScript => (&JS_TEMPLATE, vec![("src", &JS_SOURCE), ("build", &JS_BUILD)]),
        Language::C => (&C_TEMPLATE, vec![("src", &C_SOURCE)]),
    }
}

fn files(folder: &'static Dir<'static>) -> Vec<&'static File<'static>> {
    let inner = folder.dirs().filter(|inner| !inner.path().ends_with("__pycache__"));
    folder.files().chain(inner.flat_map(files)).collect()
}

/// A template's file ends in `.in` where git, cargo or npm would otherwise take it for this repository's own.
fn without_suffix(path: &Path) -> PathBuf {
    if path.extension().is_some_and(|extension| extension == "in") { path.with_extension("") } else { path.to_owned() }
}

fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| std::fs::write(path, contents)).with_context(|| format!("cannot write {}", path.display()))
}
