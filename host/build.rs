//! Builds the stock plugins from source, and writes the table through which the binary carries them.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("the crate is outside its repository")?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for source in ["plugins", "sdk/rust/src", "sdk/rust/macros", "wit", "scripts/build-guests"] {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    let mut workspaces = BTreeMap::new();
    find_plugins(&root.join("plugins"), root, &mut workspaces)?;
    // Lints need the table, but nothing in it.
    if env::var_os("CLIPPY_ARGS").is_some() {
        workspaces.clear();
    }
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");

    let (mut entries, mut build_id) = (String::new(), DefaultHasher::new());
    for (workspace, plugins) in workspaces {
        let mut build = Command::new(root.join("scripts/build-guests"));
        build.current_dir(workspace).args(plugins.keys().flat_map(|name| ["-p", name]));
        ensure!(build.status()?.success(), "the stock plugins did not build");
        for (name, folder) in plugins {
            let component = out.join(format!("{name}.wasm"));
            fs::copy(root.join(format!("target/guests/wasm32-unknown-unknown/guest/{name}.wasm")), &component)?;
            let (manifest, is_demo_only) = (folder.join("manifest.json"), folder.join("demo-only").exists());
            (&name, fs::read(&component)?, fs::read(&manifest)?).hash(&mut build_id);
            writeln!(
                entries,
                "Stock {{ name: {name:?}, component: include_bytes!({component:?}), manifest: include_str!({manifest:?}), \
                 is_demo_only: {is_demo_only} }},"
            )?;
        }
    }
    let table =
        format!("const BUILD: &str = \"{:016x}\";\nstatic STOCK: &[Stock] = &[\n{entries}];\n", build_id.finish());
    Ok(fs::write(out.join("stock.rs"), table)?)
}

/// A plugin is a folder with a `manifest.json`, named as its crate is. A folder with a lock file is a workspace.
fn find_plugins(
    folder: &Path,
    workspace: &Path,
    found: &mut BTreeMap<PathBuf, BTreeMap<String, PathBuf>>,
) -> Result<()> {
    let workspace = if folder.join("Cargo.lock").exists() { folder } else { workspace };
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    if folder.join("manifest.json").exists() {
        found.entry(workspace.to_owned()).or_default().insert(name.into(), folder.to_owned());
    } else if folder.is_dir() && name != "target" {
        for entry in folder.read_dir()? {
            find_plugins(&entry?.path(), workspace, found)?;
        }
    }
    Ok(())
}
