//! Where the binary, the test guests and the other languages' tools are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

/// The repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `MORTISE_BIN`, or else the binary that cargo built beside this test.
pub fn binary() -> PathBuf {
    let beside = || std::env::current_exe().unwrap().parent().unwrap().with_file_name("mortise");
    std::env::var_os("MORTISE_BIN").map_or_else(beside, PathBuf::from)
}

/// Builds the workspace's crate `guest-NAME`, from `tests/guests`, and gives its component.
pub fn guest(name: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut built = BUILT.lock().unwrap();
    if built.insert(name.to_owned()) {
        let mut build = Command::new(root().join("scripts/build-guests"));
        let output = build.args(["-p", &format!("guest-{name}")]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    root().join(format!("target/guests/wasm32-unknown-unknown/guest/guest_{}.wasm", name.replace('-', "_")))
}

/// The Node that `scripts/setup` provides.
pub fn node() -> PathBuf {
    root().join(".tools/node/bin/node")
}

/// The Python, with the tests' packages, that `scripts/setup` provides.
pub fn python() -> PathBuf {
    root().join(".tools/python/bin/python")
}

/// Writes a file, and the folders that lead to it.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    std::fs::write(path, contents).unwrap();
}

/// A component with this manifest in place of its own, as a careless author might have written it.
pub fn with_manifest(component: &Path, manifest: &serde_json::Value) -> Vec<u8> {
    let mut bytes = std::fs::read(component).unwrap();
    let section =
        wasm_encoder::CustomSection { name: "mortise:manifest".into(), data: manifest.to_string().into_bytes().into() };
    wasm_encoder::ComponentSection::append_to_component(&section, &mut bytes);
    bytes
}
