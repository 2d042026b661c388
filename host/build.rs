//! For a release build, builds the stock plugins so that the binary can carry them. See `src/stock.rs`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, error};

fn main() -> Result<(), Box<dyn error::Error>> {
    println!("cargo::rustc-check-cfg=cfg(embeds_stock)");
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    // The templates and SDKs that `plugin new` writes are embedded in every build, and cargo does not see new files there.
    let mut sources = vec!["wit", "sdk/rust/src", "sdk/rust/macros"];
    if env::var("PROFILE")? == "release" {
        sources.extend(["plugins", "scripts/build-guests", "scripts/build-stock", "Cargo.lock"]);
        let folder = PathBuf::from(env::var("OUT_DIR")?).join("stock");
        let run = |command: &mut Command| command.status().is_ok_and(|status| status.success());
        // The folder starts empty, so that a plugin which was removed is not embedded.
        let _ = std::fs::remove_dir_all(&folder);
        if !run(Command::new(root.join("scripts/build-stock")).arg(&folder)) {
            return Err("the stock plugins did not build".into());
        }
        if !run(Command::new("gzip").args(["-r", "-n"]).arg(&folder)) {
            return Err("the stock plugins could not be compressed with gzip".into());
        }
        println!("cargo::rustc-cfg=embeds_stock");
    }
    for source in sources {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    Ok(())
}
