//! `plugin list` and `plugin inspect`.

use anyhow::{Context as _, Result};
use clap::Args;
use runtime::catalog::{Plugin, Source, Status};
use serde_json::{Value, json};
use wasm::section;

use super::{installed_or_file, snapshot};
use crate::cli::Context;
use crate::cli::output::{cell, print, print_json, print_section};

/// How many of a plugin's names a row of the table has. A document may have thousands.
const OFFERS_SHOWN: usize = 20;
const EARLIER_VERSION_SERVES: &str = "A host that has loaded an earlier version serves that until it restarts";

/// Show what a plugin offers, what it asks for, and what it was granted
#[derive(Args)]
#[command(after_help = "Examples:\n  mortise plugin inspect google\n  mortise plugin inspect ./weather.wasm --json")]
pub struct InspectCommand {
    /// An installed plugin's name, or a file
    plugin: String,
    /// Run the plugin's `describe`, and print only that
    #[arg(long)]
    describe: bool,
}

pub async fn list(context: &Context) -> Result<()> {
    let columns = [
        ("NAME", "/name"),
        ("VERSION", "/version"),
        ("STATE", "/state"),
        ("OFFERS", "/offers"),
        ("PROBLEM", "/problem"),
    ];
    let mut rows = Vec::from_iter(snapshot(context, Source::Once).await?.statuses.iter().map(summary));
    for offers in rows.iter_mut().filter(|_| !context.as_json).filter_map(|row| row["offers"].as_array_mut()) {
        let more = offers.drain(OFFERS_SHOWN.min(offers.len())..).count();
        offers.extend((more > 0).then(|| format!("and {more} more").into()));
    }
    context.print_rows(&columns, rows)
}

impl InspectCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let status = installed_or_file(context, &self.plugin).await?;
        let problem = complaints(&status).into_iter().next().unwrap_or_default();
        let plugin = status
            .serving
            .as_ref()
            .with_context(|| format!("{} cannot be loaded: {problem}", status.file.display()))?;
        if self.describe {
            return print_json(&serde_json::from_str(&plugin.version.describe().await?)?);
        }
        let mut facts = summary(&status);
        if !context.as_json {
            return describe(&status, plugin, &facts);
        }
        facts["manifest"] = match section::read(&std::fs::read(&status.file)?) {
            Ok(Some(json)) => serde_json::from_slice(json)?,
            _ => json!(plugin.manifest()),
        };
        facts["grant"] = json!(plugin.grant);
        print_json(&facts)
    }
}

/// What the operator should act on. A command reads the files anew, so it adds what a running host does differently.
pub fn complaints(status: &Status) -> Vec<String> {
    let mut complaints = status.complaints();
    if let Some(problem) = complaints.first_mut().filter(|_| status.has_broken_file && status.is_installed) {
        *problem = format!("{}. {EARLIER_VERSION_SERVES}", problem.trim_end_matches('.'));
    }
    complaints
}

fn summary(status: &Status) -> Value {
    let plugin = status.serving.as_ref();
    let offers = plugin.map(|plugin| {
        let manifest = plugin.manifest();
        let tools = manifest
            .tools
            .iter()
            .filter(|tool| plugin.naming().keeps(tool))
            .map(|tool| &tool.name)
            .chain(manifest.prompts.iter().map(|prompt| &prompt.name));
        let resources = manifest
            .resources
            .iter()
            .map(|resource| &resource.name)
            .chain(manifest.resource_templates.iter().map(|template| &template.name));
        Vec::from_iter(tools.chain(resources).chain(manifest.datasets.iter().map(|dataset| &dataset.id)))
    });
    json!({
        "name": status.name,
        "version": plugin.map(|plugin| &plugin.manifest().version),
        "state": status.state,
        "offers": offers.unwrap_or_default(),
        "problem": complaints(status).into_iter().next(),
        "lacks": lacks(status),
        "file": status.file.to_string_lossy(),
        "digest": plugin.map(|plugin| &plugin.version.digest),
        "notes": status.notes,
    })
}

/// What it asks for and is not wholly granted.
fn lacks(status: &Status) -> Vec<String> {
    status.serving.iter().flat_map(|plugin| &plugin.lacks).map(ToString::to_string).collect()
}

fn describe(status: &Status, plugin: &Plugin, facts: &Value) -> Result<()> {
    let manifest = plugin.manifest();
    print(format!("{} {}  {}", plugin.name, cell(&facts["version"]), cell(&json!(manifest.description))))?;
    print_section("File", ["file", "digest", "state"].map(|fact| cell(&facts[fact])))?;
    let entry =
        |name: &str, description: &Option<String>| match description.as_deref().and_then(|text| text.lines().next()) {
            Some(first_line) => format!("{name}: {first_line}"),
            None => name.to_owned(),
        };
    let (kept, left_out): (Vec<_>, Vec<_>) = manifest.tools.iter().partition(|tool| plugin.naming().keeps(tool));
    print_section("Tools", kept.iter().map(|tool| entry(&tool.name, &tool.description)))?;
    print_section("Left out by its grant", left_out.iter().map(|tool| tool.name.clone()))?;
    print_section("Prompts", manifest.prompts.iter().map(|prompt| entry(&prompt.name, &prompt.description)))?;
    let templates = manifest
        .resource_templates
        .iter()
        .map(|template| entry(&template.uri_template.to_string(), &template.description));
    print_section(
        "Resources",
        manifest.resources.iter().map(|resource| entry(&resource.uri, &resource.description)).chain(templates),
    )?;
    print_section("Datasets", manifest.datasets.iter().map(|dataset| dataset.id.clone()))?;
    let fields = manifest.connection.iter().flat_map(|spec| &spec.fields);
    print_section(
        "Connection",
        fields.map(|field| {
            format!("{}{}: {}", field.name, if field.secret { " (secret)" } else { "" }, field.description)
        }),
    )?;
    print_section("Asks to", manifest.permissions.phrases())?;
    print_section("Can also, if granted by name", manifest.optional_permissions.phrases())?;
    let granted = plugin.policy.granted().phrases();
    print_section("Is granted", if granted.is_empty() { vec!["nothing".to_owned()] } else { granted })?;
    print_section("Is not wholly granted", lacks(status))?;
    let audience = match plugin.is_offered() {
        true => plugin.audience().to_owned(),
        false => format!("nobody. {EARLIER_VERSION_SERVES}"),
    };
    print_section("Listed for", [audience])?;
    print_section("Limits", [cell(&json!(plugin.limits))])?;
    print_section("Problems", status.complaints())?;
    print_section(
        "Repairs",
        status.notes.iter().filter(|note| !note.withheld).map(|note| format!("{}: {}", note.about, note.text)),
    )
}
