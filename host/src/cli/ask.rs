//! Asks the person who runs a command.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::{Result, ensure};
use model::printable;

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
