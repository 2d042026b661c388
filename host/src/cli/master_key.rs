//! `mortise master-key`.

use admin::master_key::{self, Rotation};
use std::path::Path;
use store::Actor;

use anyhow::Result;
use clap::Subcommand;

use super::Context;
use super::output::{print, say};

const RETIRE: &str = "Once every host has the new key, run this with it: mortise master-key retire";

/// Change the key that protects the database
#[derive(Subcommand)]
pub enum MasterKeyCommand {
    /// Make a new master key. Running hosts carry on
    #[command(after_help = "Example:\n  mortise master-key rotate")]
    Rotate,
    /// Let no master key but this one, which must be the newest, open the database
    #[command(after_help = "Example:\n  mortise master-key retire")]
    Retire,
}

impl MasterKeyCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (store, home) = (context.existing_store().await?, context.home()?);
        let files = |old: &Path| {
            let (new, old) = (home.master_key_file(), old.display());
            format!(
                "The new key is in {}. Earlier backups need the old one: move {old} to a safe place.",
                new.display()
            )
        };
        say(match self {
            Self::Retire => format!("Keys retired: {}", master_key::retire(home, store, &Actor::CommandLine).await?),
            Self::Rotate => match master_key::rotate(home, store, &Actor::CommandLine).await? {
                Rotation::Done { old_key_file } => files(&old_key_file),
                Rotation::Shared { old_key_file } => format!("{}\n{RETIRE}", files(&old_key_file)),
                Rotation::InVariable { variable, new_key } => {
                    print(new_key)?;
                    format!("Give hosts this key through {variable}. Earlier backups need the old one.\n{RETIRE}")
                }
            },
        });
        Ok(())
    }
}
