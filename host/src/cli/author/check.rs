//! `plugin check`.

use model::{Manifest, printable};
use runtime::catalog::{Note, Plugin, Status};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::Context;
use crate::cli::output::{Reported, print, print_json, print_section};
use crate::cli::plugin::installed_or_file;

/// Load and compile a plugin as the host would, and explain each problem and repair
#[derive(Args)]
#[command(after_help = "Examples:\n  mortise plugin check greeter.wasm\n  mortise plugin check google")]
pub struct CheckCommand {
    /// A file, or an installed plugin's name
    plugin: String,
}

impl CheckCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let status = installed_or_file(context, &self.plugin).await?;
        let (mut problems, mut notes) = (notes_of(&status, true), notes_of(&status, false));
        problems.extend(status.problem.clone());
        if let Some(plugin) = &status.serving {
            match plugin.version.executor().await {
                Ok(executor) => {
                    problems.extend(executor.faults(plugin.manifest()));
                    // An upstream's manifest is made from its file each time, so it cannot be stale.
                    if executor.is_sandboxed() {
                        problems.extend(stale_manifest(plugin).await);
                    }
                }
                Err(cause) => problems.push(cause),
            }
            let undescribed = plugin.manifest().tools.iter().filter(|tool| tool.description.is_none());
            notes.extend(undescribed.map(|tool| format!("{}: it has no description for a model to go by", tool.name)));
        }

        let is_sound = problems.is_empty();
        if context.as_json {
            print_json(&json!({ "file": status.file.to_string_lossy(), "problems": problems, "notes": notes }))?;
        } else {
            let verdict = if is_sound { "has no problems" } else { "has problems" };
            print(format!("{} {verdict}", printable(&status.file.to_string_lossy())))?;
            print_section("Problems", problems.iter().flat_map(|problem| problem.lines()).map(str::to_owned))?;
            print_section("Notes", notes)?;
        }
        if is_sound { Ok(()) } else { Err(Reported.into()) }
    }
}

fn notes_of(status: &Status, withheld: bool) -> Vec<String> {
    let line = |note: &Note| format!("{}{}: {}", note.about, if withheld { " is withheld" } else { "" }, note.text);
    status.notes.iter().filter(|note| note.withheld == withheld).map(line).collect()
}

async fn stale_manifest(plugin: &Plugin) -> Option<String> {
    match plugin.version.describe().await.and_then(|json| Manifest::parse(json.as_bytes())) {
        Ok(described) if json!(described) == json!(plugin.manifest()) => None,
        Ok(_) => Some("its stored manifest is not what its `describe` gives. Run `mortise plugin build` on it".into()),
        Err(cause) => Some(format!("{cause:#}")),
    }
}
