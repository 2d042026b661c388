//! `mortise db`.

use std::path::{Path, PathBuf};

use admin::backups;
use anyhow::Result;
use clap::Subcommand;
use store::Actor;

use super::Context;
use super::output::say;

/// Back up and restore a home, or move or upgrade its database
#[derive(Subcommand)]
pub enum DbCommand {
    /// Write the database, the plugins, their grants and the settings into one file, while hosts run
    #[command(after_help = "Example:\n  mortise db backup monday.db")]
    Backup {
        /// A file that does not exist yet
        file: PathBuf,
    },
    /// Put a backup in place of what this home has, and keep that aside. Stop the host first
    #[command(after_help = "Example:\n  mortise db restore monday.db")]
    Restore {
        /// What `db backup` wrote. The home must have the master key from that time
        file: PathBuf,
    },
    /// Move the database into an empty PostgreSQL database. Stop the host first
    #[command(after_help = "Example:\n  mortise db copy postgres://mortise@localhost/mortise")]
    Copy {
        /// The database's URL. Its password may be in PGPASSWORD instead
        url: String,
    },
    /// Bring the database's schema up to this version's, as `serve` does when it starts
    #[command(after_help = "Example:\n  mortise db migrate")]
    Migrate,
}

impl DbCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (home, by) = (context.home()?, &Actor::CommandLine);
        match self {
            Self::Backup { file } => {
                let left_out =
                    backups::back_up(home, context.existing_store().await?, &*context.loader()?, by, &file).await?;
                say(format!(
                    "Wrote {}. It opens only with the master key, so keep that too, elsewhere.",
                    file.display()
                ));
                if !left_out.is_empty() {
                    say(format!("These settings are not in it: {}", left_out.join(", ")));
                }
            }
            Self::Restore { file } => restore(context, &file).await?,
            Self::Copy { url } => {
                let rows = backups::move_to_postgres(context.existing_store().await?, by, &url).await?;
                say(format!("Rows copied: {rows}. Set database_url to use them, with the same master key."));
                say("The old database is marked as moved, and commands refuse it from now on.");
            }
            Self::Migrate => {
                context.existing_store().await?;
                say("The database's schema is up to date.");
            }
        }
        Ok(())
    }
}

async fn restore(context: &Context, file: &Path) -> Result<()> {
    let restored = backups::restore(context.home()?, &*context.loader()?, &Actor::CommandLine, file).await?;
    say(format!("Restored {}. A key that was revoked since then works again. See: mortise key list", file.display()));
    if !restored.had_files {
        say("This backup holds no plugins, grants or settings. Put your own in place before you start a host: a home \
             with no plugins directory gets the stock plugins, with all that they ask for.");
    }
    if let Some(folder) = restored.kept_in {
        say(format!("What it replaced is in {}. Delete that once all is well.", folder.display()));
    }
    Ok(())
}
