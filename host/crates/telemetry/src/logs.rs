//! Starts the log.

use model::{LogFormat, Settings};
use std::io::IsTerminal;

use anyhow::{Context, Result};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::traces;

/// Logs go to stderr, since stdout carries data or the protocol. Traces start too, if they have somewhere to go.
pub fn start_logs(settings: &Settings) -> Result<()> {
    // A bare level is for Mortise alone: its libraries log URLs and whole messages.
    let directives = match settings.log.level.trim().parse::<tracing::level_filters::LevelFilter>() {
        Ok(level) => format!("mortise_host={level}"),
        Err(_) if settings.log.level.contains('=') => settings.log.level.clone(),
        Err(error) => return Err(error).context("log.level is not valid"),
    };
    let filter: Targets = directives.parse().context("log.level is not valid")?;
    let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let logs = match settings.log.format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let registry = tracing_subscriber::registry();
    match &settings.traces.endpoint {
        // One filter for everything costs less than one for each layer.
        None => registry.with(logs).with(filter).init(),
        Some(endpoint) => registry.with(logs.with_filter(filter)).with(traces::layer(endpoint)?).init(),
    }
    Ok(())
}
