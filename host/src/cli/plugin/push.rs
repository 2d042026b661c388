use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Args;
use serde_json::json;

use super::add::progress;
use crate::cli::Context;
use crate::cli::output::{print, print_json};
use crate::config::Digest;
use crate::install::Artifact;
use crate::manifest::section;

/// Publish a plugin in an OCI registry, and print its place by digest
#[derive(Args)]
#[command(after_help = "Example:\n  mortise plugin push weather.wasm oci://registry.example.com/team/weather:1.2")]
pub struct Push {
    file: PathBuf,
    /// oci://REGISTRY/NAME:TAG. The login is the one that `docker login` stored
    destination: Artifact,
}

impl Push {
    pub async fn run(self, context: &Context) -> Result<()> {
        let component = std::fs::read(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?;
        section::read(&component).with_context(|| format!("cannot push {}", self.file.display()))?;
        let (digest, pushing) = (Digest::of(&component), progress("{spinner} Pushing, {elapsed} so far")?);
        let place = self.destination.push(component).await?;
        drop(pushing);
        match context.as_json {
            true => print_json(&json!({ "reference": place.to_string(), "digest": digest })),
            false => print(place),
        }
    }
}
