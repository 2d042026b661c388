use std::time::Duration;

use mortise_sdk::context::{self, Change, Level};
use mortise_sdk::tool;

const PAUSE: Duration = Duration::from_millis(50);

/// Logs three lines.
#[tool]
pub fn test_tool_with_logging() -> &'static str {
    for line in ["Tool execution started", "Tool processing data", "Tool execution completed"] {
        context::log(Level::Info, line);
        context::sleep(PAUSE);
    }
    "Logged."
}

/// Logs at two levels.
#[tool]
pub fn test_logging_tool() -> &'static str {
    context::log(Level::Debug, "detail");
    context::log(Level::Error, "trouble");
    "Logged."
}

/// Reports progress three times.
#[tool]
pub fn test_tool_with_progress() -> &'static str {
    for done in [0.0, 50.0, 100.0] {
        context::progress(done, Some(100.0), None);
        context::sleep(PAUSE);
    }
    "Finished."
}

/// Says that the list of tools has changed.
#[tool]
pub fn test_trigger_tool_change() -> &'static str {
    announce(Change::ToolList)
}

/// Says that the list of prompts has changed.
#[tool]
pub fn test_trigger_prompt_change() -> &'static str {
    announce(Change::PromptList)
}

/// Says that a resource has changed.
#[tool]
pub fn touch(uri: String) -> &'static str {
    announce(Change::Contents(uri))
}

fn announce(change: Change) -> &'static str {
    context::changed(&change);
    "Announced."
}
