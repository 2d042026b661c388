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
        if cfg!(debug_assertions) {
            // Cargo builds no other package's binary for a test. The variables that it sets for this package are removed,
            // since some build scripts would run again because of them.
            let mut cargo = Command::new(env!("CARGO"));
            for (name, _) in std::env::vars()
                .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
            {
                cargo.env_remove(name);
            }
            succeed(cargo.args(["build", "--locked", "--bin", "mortise"]).current_dir(root()));
            // A debug build does not carry the stock plugins, but reads them from where this puts them.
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

/// Makes `NAME.pem` and `NAME.key` in a folder: a certificate for 127.0.0.1 that signs itself, and its key.
pub fn make_certificate(folder: &Path, name: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout {name}.key \
         -out {name}.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    );
    succeed(Command::new("openssl").args(arguments.split(' ')).current_dir(folder));
}

/// A component with this manifest in place of its own, as a careless author might have written it.
pub fn with_manifest(component: &Path, manifest: &serde_json::Value) -> Vec<u8> {
    let mut bytes = std::fs::read(component).unwrap();
    let section =
        wasm_encoder::CustomSection { name: "mortise:manifest".into(), data: manifest.to_string().into_bytes().into() };
    wasm_encoder::ComponentSection::append_to_component(&section, &mut bytes);
    bytes
}
