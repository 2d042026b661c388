use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;

use super::Context;
use super::output::say;
use crate::store::Actor;

/// Back up the database, or move it to PostgreSQL
#[derive(Subcommand)]
pub enum Db {
    /// Copy the database into a SQLite file, while hosts run. To restore it, make it a home's mortise.db
    #[command(after_help = "Example:\n  mortise db backup monday.db")]
    Backup {
        /// A file that does not exist yet
        file: PathBuf,
    },
    /// Copy the database into an empty PostgreSQL database. Stop the host first
    #[command(after_help = "Example:\n  mortise db copy postgres://mortise@localhost/mortise")]
    Copy {
        /// The database's URL. Its password may be in PGPASSWORD instead
        url: String,
    },
}

impl Db {
    pub async fn run(self, context: &Context) -> Result<()> {
        let store = context.existing_store().await?;
        match self {
            Self::Backup { file } => {
                store.back_up(&Actor::CommandLine, &file).await?;
                say(format!(
                    "Wrote {}. It opens only with the master key, so keep that too, elsewhere.",
                    file.display()
                ));
            }
            Self::Copy { url } => {
                let rows = store.copy_to_postgres(&Actor::CommandLine, &url).await?;
                say(format!("Rows copied: {rows}. Set database_url to use them, with the same master key."));
            }
        }
        Ok(())
    }
}
