//! Runs a language's own tools on a project, or says what to install.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::language::Language;

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const INSTALL_RUST: &str = "Install Rust from https://rustup.rs";

/// Builds the project in `folder`, and gives the component's bytes.
pub fn compile(language: Language, folder: &Path) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut output = scratch.path().join("plugin.wasm");
    let project = Project { folder, install: language.install_command().unwrap_or_default() };
    match language {
        Language::Rust => output = project.rust()?,
        Language::Python => project.python(&output)?,
        Language::TypeScript => project.typescript(&output)?,
        Language::C => project.c(&output)?,
    }
    std::fs::read(&output).with_context(|| format!("the build left no {}", output.display()))
}

struct Project<'a> {
    folder: &'a Path,
    install: &'static str,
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

    fn python(&self, output: &Path) -> Result<()> {
        let environment = self.folder.join(".venv");
        let own = environment.join("bin/componentize-py");
        let mut command = self.command(if own.is_file() { own.as_os_str() } else { "componentize-py".as_ref() });
        if environment.is_dir() {
            command.env("VIRTUAL_ENV", environment);
        }
        command
            .args(["-q", "-d", "mortise/wit", "-w", "plugin", "componentize", "mortise._component", "-o"])
            .arg(output);
        run(command.stdout(std::io::stderr()), &format!("In the project, run: {}", self.install)).map(drop)
    }

    fn typescript(&self, output: &Path) -> Result<()> {
        const INSTALL_NODE: &str = "Install Node 22.18 or later from https://nodejs.org";
        let reads_types = run(self.command("node").args(["-p", "Boolean(process.features.typescript)"]), INSTALL_NODE)?;
        ensure!(reads_types.contains("true"), "this Node is too old to run TypeScript. {INSTALL_NODE}");
        let has_jco = self.folder.join("node_modules/.bin/jco").exists();
        ensure!(has_jco, "jco is not installed. In the project, run: {}", self.install);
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
