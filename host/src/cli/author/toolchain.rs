//! Runs a language's own tools on a project, or says what to install.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use wasm::rewrite;

use super::language::Language;
use crate::cli::output::{say, say_section};

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const INSTALL_RUST: &str = "Install Rust from https://rustup.rs";
const INSTALL_NODE: &str = "Install Node 22.18 or later from https://nodejs.org";

/// Builds the project in `folder`, and gives the component's bytes.
pub fn compile(language: Language, folder: &Path) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut output = scratch.path().join("plugin.wasm");
    let project = Project { folder, install: language.install_command().unwrap_or_default() };
    match language {
        Language::Rust => output = project.rust()?,
        Language::Python => return project.python(PythonEntry::Plugin),
        Language::TypeScript => project.typescript(&output)?,
        Language::C => project.c(&output)?,
    }
    std::fs::read(&output).with_context(|| format!("the build left no {}", output.display()))
}

/// Builds a Python project's packages without its own code, for `plugin dev`.
pub fn python_engine(folder: &Path) -> Result<Vec<u8>> {
    Project { folder, install: Language::Python.install_command().unwrap_or_default() }.python(PythonEntry::DevEngine)
}

/// Fails unless Node and a TypeScript project's packages are installed.
pub fn check_node(folder: &Path) -> Result<()> {
    let project = Project { folder, install: Language::TypeScript.install_command().unwrap_or_default() };
    let reads_types = run(project.command("node").args(["-p", "Boolean(process.features.typescript)"]), INSTALL_NODE)?;
    ensure!(reads_types.contains("true"), "this Node is too old to run TypeScript. {INSTALL_NODE}");
    let has_jco = folder.join("node_modules/.bin/jco").exists();
    ensure!(has_jco, "jco is not installed. In the project, run: {}", project.install);
    Ok(())
}

struct Project<'a> {
    folder: &'a Path,
    install: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum PythonEntry {
    Plugin,
    DevEngine,
}

impl Project<'_> {
    fn rust(&self) -> Result<PathBuf> {
        let mut rustc = self.command(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        let libraries = run(rustc.args(["--print", "target-libdir", "--target", RUST_TARGET]), INSTALL_RUST)?;
        ensure!(
            Path::new(libraries.trim()).is_dir(),
            "Rust's {RUST_TARGET} target is missing. Install it: rustup target add {RUST_TARGET}"
        );

        let mut cargo = self.command("cargo");
        cargo.args([
            "build",
            "--target",
            RUST_TARGET,
            "--profile",
            "guest",
            "--message-format",
            "json-render-diagnostics",
        ]);
        cargo.env("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER", "wasm-component-ld");
        // Growing memory stalls every thread of the host, so small calls start with enough.
        cargo.env("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS", "-C link-arg=--initial-heap=262144");
        let messages = run(&mut cargo, INSTALL_RUST)?;
        let mut artifacts = messages.lines().rev().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let component = artifacts.find_map(|artifact| {
            let mut files = artifact["filenames"].as_array()?.iter().filter_map(Value::as_str);
            files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
        });
        component.context("cargo built no component. In Cargo.toml, set `crate-type = [\"cdylib\"]` under [lib]")
    }

    fn python(&self, entry: PythonEntry) -> Result<Vec<u8>> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let (wheels, output) = (scratch.path().join("wheels"), scratch.path().join("plugin.wasm"));
        self.python_wheels(entry, &wheels)?;
        self.componentize_py(entry, &wheels, &output)?;
        let component = std::fs::read(output).context("componentize-py left no component")?;
        Ok(rewrite::merge_modules(&component).unwrap_or_else(|cause| {
            say(format!("warning: its calls will be slower, since its modules cannot be merged: {cause:#}"));
            component
        }))
    }

    /// Fills a folder with the packages that have a core in Rust, such as pydantic's, in builds that a plugin can run.
    fn python_wheels(&self, entry: PythonEntry, folder: &Path) -> Result<()> {
        std::fs::create_dir(folder)?;
        if !self.folder.join("mortise/_wheels.py").exists() {
            return Ok(());
        }
        let mut python = self.python_command("python3");
        python
            .args(["-B", "-m", "mortise._wheels"])
            .arg(folder)
            .args((entry == PythonEntry::DevEngine).then_some("--dev"));
        for path in run(&mut python, &format!("In the project, run: {}", self.install))?.lines() {
            let converted = rewrite::library_for_wasi(&std::fs::read(path)?);
            let converted = converted.with_context(|| format!("cannot convert {path} for WASI"))?;
            std::fs::write(path.replace("-emscripten.so", "-wasi.so"), converted)?;
            std::fs::remove_file(path)?;
        }
        Ok(())
    }

    /// A program of the project's own environment, if it has one.
    fn python_command(&self, program: &str) -> Command {
        let environment = self.folder.join(".venv");
        let own = environment.join("bin").join(program);
        let mut command = self.command(if own.is_file() { own.as_os_str() } else { program.as_ref() });
        if environment.is_dir() {
            command.env("VIRTUAL_ENV", environment);
        }
        command
    }

    fn componentize_py(&self, entry: PythonEntry, wheels: &Path, output: &Path) -> Result<()> {
        let mut command = self.python_command("componentize-py");
        let module = if entry == PythonEntry::Plugin { "mortise._component" } else { "mortise._dev_component" };
        command.args(["-q", "-d", "mortise/wit", "-w", "plugin", "componentize", module, "-p", ".", "-p"]).arg(wheels);
        command.arg("-o").arg(output);
        let log = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
        command.stdout(std::io::stderr()).stderr(log.as_file().try_clone()?);
        let built = run(&mut command, &format!("In the project, run: {}", self.install));
        let printed = String::from_utf8_lossy(&std::fs::read(log)?).into_owned();
        if let Some(explanation) = sdks_explanation(&printed) {
            bail!("{explanation}");
        }
        printed.lines().for_each(say);
        // A file that the code happens to name may hold a secret, so the author is shown each.
        let list = self.folder.join(".mortise-data-files");
        if let Some(files) = home::read_text(&list)? {
            say_section("The plugin carries these data files", &Vec::from_iter(files.lines().map(str::to_owned)));
            std::fs::remove_file(list)?;
        }
        built.map(drop)
    }

    fn typescript(&self, output: &Path) -> Result<()> {
        check_node(self.folder)?;
        run(self.command("node").arg("mortise/build/main.ts").arg(output).stdout(std::io::stderr()), INSTALL_NODE)
            .map(drop)
    }

    fn c(&self, output: &Path) -> Result<()> {
        const INSTALL_CLANG: &str = "Set WASI_SDK_PATH to a wasi-sdk, or install Rust and, on Debian or Ubuntu: \
                                     apt install clang wasi-libc libclang-rt-dev-wasm32";
        run(self.command("wit-bindgen").arg("--version"), "Install it: cargo install wit-bindgen-cli")?;
        if std::env::var_os("WASI_SDK_PATH").is_none() {
            run(self.command("clang").arg("--version"), INSTALL_CLANG)?;
            run(self.command("rustc").arg("--version"), INSTALL_CLANG)?;
        }
        run(self.command("make").env("OUTPUT", output).stdout(std::io::stderr()), "Install make").map(drop)
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder).stderr(Stdio::inherit());
        command
    }
}

/// What the Python SDK says of a project that cannot be built. componentize-py buries that in tracebacks of its own.
fn sdks_explanation(printed: &str) -> Option<&str> {
    let (_, rest) = printed.split_once("loading.BuildError: ")?;
    rest.split("\nCaused by:").next().map(str::trim_end)
}

/// Gives the command's stdout, unless that was sent elsewhere.
fn run(command: &mut Command, if_missing: &str) -> Result<String> {
    let program = command.get_program().display().to_string();
    match command.output() {
        Ok(Output { status, stdout, .. }) if status.success() => Ok(String::from_utf8_lossy(&stdout).into_owned()),
        Ok(Output { status, .. }) => bail!("`{program}` failed ({status}). Its own message is above"),
        Err(error) if error.kind() == ErrorKind::NotFound => bail!("`{program}` is not installed. {if_missing}"),
        Err(error) => Err(error).with_context(|| format!("cannot run `{program}`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sdks_explanation_is_taken_out_of_a_traceback() {
        let printed = "Traceback:\n  raise BuildError(text)\nmortise._sandbox.loading.BuildError: app.py:2: one\n  two\n\n\n\
                       Caused by:\n    BuildError: app.py:2: one";
        assert_eq!([sdks_explanation(printed), sdks_explanation("Traceback:")], [Some("app.py:2: one\n  two"), None]);
    }
}
