use std::io::IsTerminal;

use anyhow::{Context, Result};
use tracing_subscriber::EnvFilter;

use crate::config::{LogFormat, LogSettings};

/// Logs go to stderr, since stdout carries data or the protocol.
pub fn start_logs(settings: &LogSettings) -> Result<()> {
    // A bare level is for Mortise alone: its libraries log URLs and whole messages.
    let directives = match settings.level.parse::<tracing::level_filters::LevelFilter>() {
        Ok(level) => format!("mortise_host={level}"),
        Err(_) if settings.level.contains('=') => settings.level.clone(),
        Err(error) => return Err(error).context("log.level is not valid"),
    };
    let filter = EnvFilter::try_new(directives).context("log.level is not valid")?;
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match settings.format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
    Ok(())
}
