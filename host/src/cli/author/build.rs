//! `plugin build`.

use home::write_atomically;
use model::{Digest, Manifest, Name};
use runtime::Loader;
use runtime::catalog::{Offers, Version};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use wasm::{Caching, ComponentLoader, section};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use serde_json::json;
use wit_parser::{PackageMetadata, Resolve};

use super::language::Language;
use super::toolchain;
use crate::cli::Context;
use crate::cli::output::{print, print_json, say};

/// Build a project, and store its manifest in the file so that hosts list it without compiling
#[derive(Args)]
#[command(after_help = "Examples:
  mortise plugin build
  mortise plugin build shapes.wasm --wit shapes.wit")]
pub struct BuildCommand {
    /// A project's folder, or a component that another toolchain built
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Where to write it [default: NAME.wasm in the project, or the component itself]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// For a component that knows nothing of Mortise: the WIT file or folder whose doc comments describe its tools
    #[arg(long, value_name = "PATH")]
    wit: Option<PathBuf>,
}

impl BuildCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let path = self.path.canonicalize().with_context(|| format!("cannot read {}", self.path.display()))?;
        let built = match path.is_dir() {
            true => toolchain::compile(Language::of(&path)?, &path)?,
            false => std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?,
        };
        let own_name = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
        let name: Name = own_name.map_or_else(|| "plugin".parse(), Ok)?;
        let finished = self.finish(context, &name, &built).await;
        let (component, manifest) = finished.with_context(|| format!("{} cannot be a plugin", path.display()))?;

        let file = match self.output {
            Some(output) => std::path::absolute(output)?,
            None if path.is_dir() => path.join(format!("{}.wasm", manifest.name.parse().unwrap_or(name))),
            None => path,
        };
        write_atomically(&file, &component, 0o644)?;
        match context.as_json {
            true => print_json(&json!({ "file": file.to_string_lossy(), "digest": Digest::of(&component) })),
            false => print(file.display()),
        }
    }

    /// Gives the component with its manifest or its docs in it, in place of any that it had.
    async fn finish(&self, context: &Context, name: &Name, built: &[u8]) -> Result<(Vec<u8>, Manifest)> {
        let mut component = section::code(built)?;
        let is_plain = !section::is_for_mortise(&component)?;
        ensure!(is_plain || self.wit.is_none(), "it has a manifest, which holds its descriptions. Leave out --wit");
        let docs = match &self.wit {
            Some(wit) => Some(docs_of(wit)?),
            None => section::read_wit_docs(built)?.map(Vec::from),
        };
        if let Some(docs) = docs {
            section::write_wit_docs(&mut component, &docs);
        }

        let loader: Arc<dyn Loader> = ComponentLoader::new(context.home()?, Caching::ComponentsAndFunctions);
        let version = Version::new(context.home()?, &loader, name, component.as_slice().into())?;
        say(format!("Compiling {name}"));
        let json = version.describe().await?;
        let manifest = Manifest::parse(json.as_bytes())?;
        if !is_plain {
            section::write(&mut component, json.as_bytes());
        }
        for note in Offers::new(manifest.clone()).notes.iter().filter(|note| note.withheld) {
            say(format!("warning: {} is withheld: {}", note.about, note.text));
        }
        Ok((component, manifest))
    }
}

fn docs_of(wit: &Path) -> Result<Vec<u8>> {
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_path(wit).with_context(|| format!("cannot read the WIT at {}", wit.display()))?;
    PackageMetadata::extract(&resolve, package).encode()
}
