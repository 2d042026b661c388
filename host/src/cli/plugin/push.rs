//! `mortise plugin push`.

use admin::fetch::Artifact;
use model::Digest;
use std::path::PathBuf;
use wasm::section;

use anyhow::{Context as _, Result};
use clap::Args;
use serde_json::json;

use super::add::progress;
use crate::cli::Context;
use crate::cli::output::{print, print_json};

/// Publish a plugin in an OCI registry, and print its place by digest
#[derive(Args)]
#[command(after_help = "Example:\n  mortise plugin push weather.wasm oci://registry.example.com/team/weather:1.2")]
pub struct PushCommand {
    file: PathBuf,
    /// oci://REGISTRY/NAME:TAG. The login is the one that `docker login` stored
    destination: Artifact,
}

impl PushCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        // The settings may name a proxy.
        context.home()?;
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
