//! `mortise plugin rollback`.

use anyhow::Result;
use clap::Args;
use model::Name;
use store::Actor;

use super::installed;
use crate::cli::Context;
use crate::cli::output::{say, say_section};

/// Return to the file and the grant that a plugin had before the last `add`
#[derive(Args)]
#[command(after_help = "Example:\n  mortise plugin rollback weather")]
pub struct RollbackCommand {
    name: Name,
}

impl RollbackCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (store, name) = (context.existing_store().await?, &self.name);
        let status = installed(context, name).await?;
        let (digest, grant) =
            admin::plugins::roll_back(context.home()?, &store.audit, &Actor::CommandLine, &status).await?;
        say(format!("{name} is {digest} again. A host that is running loads it in a moment."));
        say_section("It is granted", &grant.allow.phrases());
        say("Its `kv` values and connections stay as they are. To undo this, run it again.");
        Ok(())
    }
}
