//! Asks the person who runs a command, or reads what they pipe in.

use std::io::{IsTerminal, Read, read_to_string, stderr, stdin};

use anyhow::{Context, Result, ensure};
use model::printable;

/// The most bytes that are read of what is piped in or named as a file.
pub const MAX_INPUT: u64 = 1 << 20;

/// Whether a question would be seen and could be answered.
pub fn has_terminal() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

/// Fails where there is nobody to ask, and names the option that says yes.
pub fn confirm(question: &str) -> Result<bool> {
    ensure!(has_terminal(), "there is no terminal to ask at. To go ahead, pass --yes");
    eprintln!();
    Ok(["y", "yes"].contains(&ask_line(&format!("{question} [y/N] "))?.to_lowercase().as_str()))
}

/// Gives the line that was typed, trimmed.
pub fn ask_line(prompt: &str) -> Result<String> {
    eprint!("{}", printable(prompt));
    let mut answer = String::new();
    ensure!(stdin().read_line(&mut answer)? > 0, "nothing was stored, since the input ended");
    Ok(answer.trim().to_owned())
}

/// Reads all of stdin.
pub fn piped_text() -> Result<String> {
    let text = read_to_string(stdin().take(MAX_INPUT + 1)).context("cannot read stdin as UTF-8 text")?;
    ensure!(text.len() as u64 <= MAX_INPUT, "what is on stdin is over {} MiB", MAX_INPUT >> 20);
    Ok(text)
}
