//! `mortise user`.

use anyhow::Result;
use clap::Subcommand;
use model::{Name, UserId};
use store::Actor;

use super::context::Context;
use super::output::say;

/// Remove what the host holds for a user
#[derive(Subcommand)]
pub enum UserCommand {
    /// Revoke a user's keys, and remove their connections, cached reports, stored values and upstream sessions
    #[command(after_help = "Example:\n  mortise user remove acme ada@example.com")]
    Remove {
        tenant: Name,
        /// As `connection list` or `key list` shows them
        user: UserId,
    },
}

impl UserCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (Self::Remove { tenant, user }, store) = (self, context.existing_store().await?);
        admin::users::remove(context.home()?, store, &Actor::CommandLine, &*context.tenant(&tenant).await?, &user)
            .await?;
        say(admin::users::removal_in_words(&tenant, &user));
        super::db::point_out_kept_copies(context.home()?);
        Ok(())
    }
}
