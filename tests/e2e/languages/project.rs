//! Plugin projects outside the repository, made and built by the real commands.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use mortise_tests::{Home, root, write};
use tokio::process::Command;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    TypeScript,
    C,
}

impl Language {
    pub fn flag(self) -> &'static str {
        ["rust", "python", "ts", "c"][self as usize]
    }

    /// The file that an author edits.
    pub fn source(self) -> &'static str {
        ["src/lib.rs", "app.py", "app.ts", "app.c"][self as usize]
    }

    pub fn sdk(self) -> PathBuf {
        root().join("sdk").join(["rust", "python", "js", "c"][self as usize])
    }

    pub fn tour(self) -> String {
        let file = ["tour/src/lib.rs", "tour.py", "tour.ts", "tour.c"][self as usize];
        read(self.sdk().join("examples").join(file))
    }
}

pub struct Project {
    pub home: Home,
    pub folder: PathBuf,
    name: &'static str,
    language: Language,
}

impl Project {
    /// Runs `plugin new`.
    pub async fn new(name: &'static str, language: Language, flags: &[&str]) -> Self {
        let home = Home::absent();
        home.run(&[&["plugin", "new", name, "--lang", language.flag()], flags].concat()).await;
        Self { folder: home.workspace().join(name), home, name, language }
    }

    /// Stands in for the project's `pip install` or `npm install`, with what `scripts/setup` installed.
    pub fn install_tools(&self) {
        self.home.set("PATH", &tool_path());
        match self.language {
            Language::Python => symlink(root().join(".tools/plugin-python"), self.folder.join(".venv")).unwrap(),
            Language::TypeScript => {
                symlink(root().join("sdk/js/node_modules"), self.folder.join("node_modules")).unwrap()
            }
            Language::Rust => {
                // With the stock plugins' versions, compiler and folder, most crates are built already.
                std::fs::copy(root().join("Cargo.lock"), self.folder.join("Cargo.lock")).unwrap();
                self.home.set("CARGO_TARGET_DIR", root().join("target/guests").to_str().unwrap());
                if let Some(rustc) = Some(root().join(".tools/rust/bin/rustc")).filter(|rustc| rustc.exists()) {
                    self.home.set("RUSTC", rustc.to_str().unwrap());
                }
            }
            Language::C => {}
        }
    }

    pub fn write_source(&self, source: &str) {
        write(self.folder.join(self.language.source()), source);
    }

    /// Adds a folder's files to the project's.
    pub fn copy_in(&self, folder: &Path) {
        let copied = std::process::Command::new("cp").arg("-R").arg(folder.join(".")).arg(&self.folder).status();
        assert!(copied.unwrap().success());
    }

    /// Runs the template's own test, puts `source` in the template's place if there is any, and runs `plugin build`.
    pub async fn test_and_build(self, source: Option<&str>) -> PathBuf {
        let inputs = (contents(&self.folder), source, contents(&root().join("host/src/cli/author")));
        built_once(&format!("{}-{}", self.name, self.language.flag()), inputs, async || {
            self.install_tools();
            self.test().await;
            source.inspect(|source| self.write_source(source));
            PathBuf::from(self.home.run(&["plugin", "build", self.name]).await)
        })
        .await
    }

    /// Runs the template's own test.
    pub async fn test(&self) {
        let (line, passed) = match self.language {
            Language::Rust => ("cargo test --lib --profile guest --config profile.guest.opt-level=0", "1 passed"),
            Language::Python => (".venv/bin/python -m unittest", "Ran 1 test"),
            Language::TypeScript => ("npm test", "pass 1"),
            Language::C => ("make test", "build/test"),
        };
        let mut words = line.split(' ');
        let mut command = Command::new("env");
        let printed = succeed(command.args(&mut words).envs(self.home.variables()).current_dir(&self.folder)).await;
        assert!(printed.contains(passed), "{printed}");
    }
}

/// A component, kept under `target` until its inputs change: an interpreter takes long to build and to compile.
pub async fn built_once(name: &str, inputs: impl Hash, build: impl AsyncFnOnce() -> PathBuf) -> PathBuf {
    // One build at a time, as each takes every core.
    static BUILDING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let mut hasher = DefaultHasher::new();
    let pins = ["tests/requirements.txt", "tests/e2e/languages/everyday/requirements.txt", "sdk/js/package-lock.json"];
    (inputs, pins.map(|pins| read(root().join(pins)))).hash(&mut hasher);
    let folder = root().join("target/languages").join(name);
    let kept = folder.join(format!("{:016x}.wasm", hasher.finish()));
    if !kept.exists() {
        let _turn = BUILDING.lock().await;
        if !kept.exists() {
            let component = std::fs::read(build().await).unwrap();
            let _ = std::fs::remove_dir_all(&folder);
            write(folder.join("partial"), component);
            std::fs::rename(folder.join("partial"), &kept).unwrap();
        }
    }
    kept
}

/// `PATH`, behind the tools of `scripts/setup`.
pub fn tool_path() -> String {
    let tools = ["node", "python", "wit-bindgen"].map(|tool| format!("{}/.tools/{tool}/bin:", root().display()));
    tools.concat() + &std::env::var("PATH").unwrap()
}

/// Runs a command that must succeed, and gives all that it printed.
pub async fn succeed(command: &mut Command) -> String {
    let output = command.kill_on_drop(true).output().await.unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}:\n{printed}");
    printed
}

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

/// The text of each file in a folder and below, in the order of their paths.
pub fn contents(folder: &Path) -> Vec<String> {
    let mut paths = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| !path.ends_with("__pycache__"));
    paths.sort();
    paths.iter().flat_map(|path| if path.is_dir() { contents(path) } else { vec![read(path)] }).collect()
}
