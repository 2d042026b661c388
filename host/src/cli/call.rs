//! `mortise call`.

use model::{Code, Failure, Name, Scope, without_bom};
use runtime::catalog::{Snapshot, Source};
use runtime::{BLANKED_META, BLANKED_NOTE, Client, Output, Request, Target};
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::context::{Context, stop_signal};
use super::output::{Reported, is_terminal, print, print_json, printable_lines, say};
use super::report;
use super::stdio::LocalCaller;

/// The key in a text block's `_meta` that marks it as a remark about the result, and no part of it.
const NOTE_META: &str = "mortise/note";

/// Call one tool, and print its result
#[derive(Args)]
#[command(after_help = r#"Examples:
  mortise call ping
  mortise call get_account_health '{"platform":"google","dateRange":"last_7_days"}'
  mortise call greet '{"name":"Ada"}' --plugin greet.wasm"#)]
pub struct CallCommand {
    tool: String,
    /// The arguments as a JSON object, or `-` to read them from stdin
    #[arg(default_value = "{}", value_name = "JSON")]
    arguments: String,
    #[command(flatten)]
    caller: LocalCaller,
    /// Try this file without installing it. A grant file beside it applies, and its `kv` is thrown away
    #[arg(long, value_name = "FILE")]
    pub plugin: Option<PathBuf>,
    /// Let that file use the tenant's stored connection of this name. Without this it gets none
    #[arg(long, value_name = "NAME", requires = "plugin")]
    connection: Option<Name>,
}

impl CallCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let text = if self.arguments == "-" { std::io::read_to_string(std::io::stdin())? } else { self.arguments };
        let request =
            Request::new(Target::Tool(self.tool.clone()), json_object(&text).context("the arguments are not valid")?);
        let request = Request { connection_for_tried_file: self.connection, ..request };
        let caller = self.caller.resolve(context, Scope::everything()).await?;
        let host = context.host(self.plugin.as_deref().map_or(Source::ForTool(&self.tool), Source::With)).await?;
        if let Some(file) = &self.plugin {
            let snapshot = host.catalog.complete().await;
            if let Some(status) = snapshot.statuses.iter().find(|status| status.file == *file) {
                match (&status.serving, status.problem.as_deref()) {
                    (None, problem) => bail!("{} cannot be loaded: {}", file.display(), problem.unwrap_or_default()),
                    (Some(_), Some(problem)) => say(format!("warning: {}: {problem}", file.display())),
                    (Some(_), None) => {}
                }
            }
        }
        let (cancel, stop) = (CancellationToken::new(), stop_signal()?);
        let on_signal = cancel.clone();
        tokio::spawn(async move { (stop.await, on_signal.cancel()) });
        let outcome = host.call(caller, Client::default(), request, &cancel).await;
        host.drain(cancel.cancelled()).await;
        match outcome {
            Ok(output) => show(&self.tool, output, context.as_json),
            // The host has read only the plugins that might have had the tool, and the message lists all tools.
            Err(failure) if failure.code == Code::UnknownTool && self.plugin.is_none() => {
                show_failure(&*context.plugins(Source::Once).await?, &failure)
            }
            Err(failure) => show_failure(&host.catalog.current(), &failure),
        }
    }
}

/// Reads what a user typed or saved. The error never quotes it, since it may hold secrets.
pub fn json_object(text: &str) -> Result<Map<String, Value>> {
    match serde_json::from_slice(without_bom(text.as_bytes())) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => bail!(r#"write one JSON object, such as {{"name":"value"}}"#),
        Err(cause) => bail!(r#"{cause}. Write one JSON object, such as {{"name":"value"}}"#),
    }
}

fn show(tool: &str, output: Output, as_json: bool) -> Result<()> {
    let mut result = match output {
        // Parsing would round an integer of over 64 bits.
        Output::Value(value) if has_long_number(value.text()) => return print(printable_lines(value.text())),
        Output::Value(value) => {
            let value = value.parse()?;
            let is_table = is_terminal() && !as_json && value["data"]["rows"].is_array();
            return if is_table { report::show(tool, &value) } else { print_json(&value) };
        }
        Output::Content(result) => result,
        Output::NeedsInput { .. } => bail!("the tool has questions for an MCP client"),
    };
    let is_error = result["isError"] == true;
    if result["_meta"][BLANKED_META] == true {
        say(format!("warning: {BLANKED_NOTE}"));
        // The same note is the result's last block.
        result["content"].as_array_mut().and_then(Vec::pop);
    }
    let blocks = result["content"].as_array_mut().into_iter();
    for note in blocks.flat_map(|blocks| blocks.extract_if(.., |block| block["_meta"][NOTE_META] == true)) {
        say(note["text"].as_str().unwrap_or_default());
    }
    let lone_text =
        result["content"].as_array().filter(|blocks| blocks.len() == 1).and_then(|blocks| blocks[0]["text"].as_str());
    let lone_text = lone_text.map(|text| {
        serde_json::from_str(text)
            .ok()
            .filter(|value: &Value| value.is_object() || value.is_array())
            .unwrap_or(text.into())
    });
    print_json(&result.get_mut("structuredContent").map(Value::take).or(lone_text).unwrap_or(result))?;
    if is_error { Err(Reported.into()) } else { Ok(()) }
}

/// Whether JSON text has an integer of 20 digits or more outside its strings.
fn has_long_number(json: &str) -> bool {
    let unescaped = json.replace(r"\\", "").replace(r#"\""#, "");
    let mut words = unescaped.split('"').step_by(2).flat_map(|outside| outside.split([',', ':', '[', ']', '}']));
    words.any(|word| {
        let word = word.trim();
        word.len() >= 20 && word.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
    })
}

fn show_failure(snapshot: &Snapshot, failure: &Failure) -> Result<()> {
    print_json(&failure.to_json())?;
    // The log goes to stderr too, and has what a crashed guest printed last.
    let is_logged = failure.code == Code::PluginCrashed && tracing::enabled!(tracing::Level::ERROR);
    failure.for_operator.iter().filter(|_| !is_logged).for_each(say);
    if failure.code == Code::UnknownTool {
        match snapshot.tools.len() {
            count @ 100.. => {
                say(format!("There are {count} tools. See those of one plugin: mortise plugin inspect NAME"))
            }
            _ => {
                say(format!("The tools are: {}", Vec::from_iter(snapshot.tools.keys().map(String::as_str)).join(", ")))
            }
        }
    }
    Err(Reported.into())
}
