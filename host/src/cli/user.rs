//! `mortise user`.

use admin::users::{ListedUser, UserQuery};
use anyhow::Result;
use clap::Subcommand;
use model::{Name, UserId};
use serde_json::{Value, json};
use store::Actor;

use super::context::Context;
use super::output::{Column, say};

const COLUMNS: [Column; 5] = [
    ("TENANT", "/tenant"),
    ("USER", "/user"),
    ("GROUPS", "/groups"),
    ("ACTIVE KEYS", "/activeKeys"),
    ("CONNECTIONS", "/connections"),
];

/// List users, and remove what the host holds for one
#[derive(Subcommand)]
pub enum UserCommand {
    /// List the users who have a key, or a connection of their own
    #[command(after_help = "Example:\n  mortise user list acme")]
    List { tenant: Option<Name> },
    /// Revoke a user's keys, and remove their connections, cached reports, stored values and upstream sessions
    #[command(after_help = "Example:\n  mortise user remove acme ada@example.com")]
    Remove {
        tenant: Name,
        /// As `user list` shows them
        user: UserId,
    },
}

impl UserCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let store = context.existing_store().await?;
        match self {
            Self::List { tenant } => {
                let tenant = context.tenant_id(tenant).await?;
                let all = UserQuery { tenant: tenant.as_ref(), search: "", after: ("", ""), most: u32::MAX };
                let users = admin::users::list(store, all).await?.users;
                context.print_rows(&COLUMNS, users.iter().map(row).collect())?;
            }
            Self::Remove { tenant, user } => {
                admin::users::remove(
                    context.home()?,
                    store,
                    &Actor::CommandLine,
                    &*context.tenant(&tenant).await?,
                    &user,
                )
                .await?;
                say(admin::users::removal_in_words(&tenant, &user));
                super::db::point_out_kept_copies(context.home()?);
            }
        }
        Ok(())
    }
}

fn row(ListedUser { tenant, id, groups, active_keys, connections }: &ListedUser) -> Value {
    json!({ "tenant": tenant, "user": id, "groups": groups, "activeKeys": active_keys, "connections": connections })
}
