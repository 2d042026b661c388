//! The languages that have a template.

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(name = "ts", alias = "typescript", alias = "js", alias = "javascript")]
    TypeScript,
    C,
}

impl Language {
    /// The language of the project in this folder.
    pub fn of(folder: &Path) -> Result<Self> {
        let all = Self::value_variants();
        all.iter().copied().find(|language| folder.join(language.marker()).is_file()).with_context(|| {
            let markers = Vec::from_iter(all.iter().map(|language| language.marker())).join(", ");
            format!(
                "{} holds no plugin project: it has none of {markers}. Make one with `mortise plugin new`",
                folder.display()
            )
        })
    }

    fn marker(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "app.py",
            Self::TypeScript => "app.ts",
            Self::C => "app.c",
        }
    }

    /// The command that installs what a new project needs, where that is kept in the project.
    pub fn install_command(self) -> Option<&'static str> {
        match self {
            Self::Python => Some("python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"),
            Self::TypeScript => Some("npm install"),
            Self::Rust | Self::C => None,
        }
    }

    pub fn test_command(self) -> &'static str {
        match self {
            Self::Rust => "cargo test",
            Self::Python => ".venv/bin/python -m unittest",
            Self::TypeScript => "npm test",
            Self::C => "make test",
        }
    }
}
