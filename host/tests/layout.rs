//! The rules that `docs/architecture.md` gives for the host's modules.

use std::path::Path;

/// From the top. A module may import those of its own layer and below.
const LAYERS: [&[&str]; 10] = [
    &["cli"],
    &["mcp", "console", "install"],
    &["auth"],
    &["call"],
    &["catalog"],
    &["sandbox"],
    &["egress"],
    &["store"],
    &["manifest"],
    &["config", "telemetry"],
];

const OWNERS: [(&str, &[&str]); 8] = [
    ("clap", &["cli"]),
    ("rmcp", &["mcp"]),
    ("axum", &["mcp", "console"]),
    ("oci_client", &["install"]),
    ("wasmtime", &["sandbox"]),
    ("cranelift_codegen", &["sandbox"]),
    ("sqlx", &["store"]),
    ("rusqlite", &["store"]),
];

fn source_of(folder: &Path) -> String {
    let read = |path: &Path| if path.is_dir() { source_of(path) } else { std::fs::read_to_string(path).unwrap() };
    folder.read_dir().unwrap().map(|entry| read(&entry.unwrap().path())).collect()
}

fn modules() -> Vec<(String, String)> {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    folders.map(|folder| (folder.file_name().unwrap().to_str().unwrap().to_owned(), source_of(&folder))).collect()
}

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module:?} is in no layer"))
}

#[test]
fn no_module_imports_one_above_it() {
    for (module, source) in modules() {
        for path in source.split("crate::").skip(1) {
            let imported = path.split(|character: char| !character.is_alphanumeric()).next().unwrap();
            assert!(layer(imported) >= layer(&module), "{module} imports {imported}");
        }
    }
}

#[test]
fn each_large_library_stays_in_its_module() {
    for (module, source) in modules() {
        for (library, owners) in OWNERS {
            assert!(owners.contains(&&*module) || !source.contains(&format!("{library}::")), "{module} uses {library}");
        }
    }
}
