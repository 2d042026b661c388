//! Where the binary, the test guests and the other languages' tools are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

/// The repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `MORTISE_BIN`, or else the binary that cargo built beside this test.
pub fn binary() -> PathBuf {
    static BESIDE: LazyLock<PathBuf> = LazyLock::new(|| {
        // A debug build does not carry the stock plugins, but reads them from where this puts them.
        if cfg!(debug_assertions) {
            succeed(&mut Command::new(root().join("scripts/build-stock")));
        }
        std::env::current_exe().unwrap().parent().unwrap().with_file_name("mortise")
    });
    std::env::var_os("MORTISE_BIN").map_or_else(|| BESIDE.clone(), PathBuf::from)
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Builds the workspace's crate `guest-NAME`, from `tests/guests`, and gives its component.
pub fn guest(name: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut built = BUILT.lock().unwrap();
    if built.insert(name.to_owned()) {
        succeed(Command::new(root().join("scripts/build-guests")).args(["-p", &format!("guest-{name}")]));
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
