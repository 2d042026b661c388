//! `mortise db`.

use std::path::{Path, PathBuf};

use admin::backups;
use anyhow::Result;
use clap::Subcommand;
use store::{Actor, MasterKey};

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
        /// What `db backup` wrote
        file: PathBuf,
        /// A file with the master key that the backup was made with, if the home's key is another. The home keeps its own
        #[arg(long, value_name = "FILE")]
        old_key: Option<PathBuf>,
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
                    backups::back_up(home, context.existing_store().await?, &context.loaders()?, by, &file).await?;
                say(format!(
                    "Wrote {}. It opens only with the master key, so keep that too, elsewhere.",
                    file.display()
                ));
                if !left_out.is_empty() {
                    say(format!("These settings are not in it: {}", left_out.join(", ")));
                }
            }
            Self::Restore { file, old_key } => restore(context, &file, old_key.as_deref()).await?,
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

async fn restore(context: &Context, file: &Path, old_key: Option<&Path>) -> Result<()> {
    let read_key = |path: &Path| {
        let text = home::read_text(path)?.ok_or_else(|| anyhow::anyhow!("there is no {}", path.display()))?;
        MasterKey::parse(&text, &path.to_string_lossy())
    };
    let old_key = old_key.map(read_key).transpose()?;
    let restored = backups::restore(context.home()?, &context.loaders()?, &Actor::CommandLine, file, old_key).await?;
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

/// Follows a removal or a change of key, which does not reach the copies of the database in the home.
pub fn point_out_kept_copies(home: &home::Home) {
    for copy in home.kept_copies() {
        say(format!("{} is an earlier copy, which this did not change. Delete it once all is well.", copy.display()));
    }
}
