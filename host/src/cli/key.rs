//! `mortise key`.

use anyhow::Result;
use clap::Subcommand;
use model::{Moment, Name, ResultBudget, Scope, User, UserId};
use runtime::catalog::Source;
use store::{Actor, ApiKey, NewKey};

use serde_json::{Value, json};

use super::Context;
use super::output::{print, print_json, say};

/// Manage API keys
#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key, and print it. It is never shown again
    #[command(
        after_help = "Examples:\n  mortise key create acme --tools 'get_*' --expires 90d\n  mortise key create --admin"
    )]
    Create {
        #[arg(required_unless_present = "admin")]
        tenant: Option<Name>,
        /// A key for the console, which calls no tools
        #[arg(long, conflicts_with_all = ["tenant", "tools"])]
        admin: bool,
        /// The person who holds it, such as `ada@example.com`, or `ISSUER#SUBJECT` for a user of your identity provider
        #[arg(long)]
        user: Option<UserId>,
        /// Allow only the tools, prompts and resources that match; repeat it, or separate with commas
        #[arg(long, value_name = "GLOB", value_delimiter = ',', default_value = "*")]
        tools: Vec<String>,
        /// Accept a glob that matches nothing yet, for a plugin that is still to be added
        #[arg(long)]
        allow_unmatched: bool,
        /// When it ends: a span such as `90d` or `6months`, a date, or a time
        #[arg(long, value_name = "WHEN", value_parser = Moment::unambiguous)]
        expires: Option<Moment>,
        /// How much text its caller takes in one result, such as `32kB`, or 0 for any size [default: by the client's name]
        #[arg(long, value_name = "SIZE", conflicts_with = "admin")]
        result_budget: Option<ResultBudget>,
        /// List a tool that searches, and two that call what it finds, in place of all the tools
        #[arg(long, conflicts_with = "admin")]
        search: bool,
        /// A note for the list
        #[arg(long)]
        label: Option<String>,
    },
    /// List the keys
    #[command(after_help = "Example:\n  mortise key list acme")]
    List { tenant: Option<Name> },
    /// End a key. Running hosts follow within two seconds
    #[command(after_help = "Example:\n  mortise key revoke 3f9a1c07b2e4")]
    Revoke {
        /// Its id, or the whole key
        id: String,
    },
}

impl KeyCommand {
    pub async fn run(self, context: &Context) -> Result<()> {
        let store = context.store().await?;
        match self {
            Self::Create { tenant, user, tools, allow_unmatched, expires, result_budget, search, label, .. } => {
                let (tenant, scope) = (context.tenant_id(tenant).await?, Scope::from(tools));
                if !allow_unmatched && scope != Scope::everything() {
                    admin::keys::check_scope(&scope, &*context.plugins(Source::Once).await?)?;
                }
                let new = NewKey {
                    user: user.map(|id| User::from_id(&id, Vec::new())),
                    scope,
                    label,
                    result_budget,
                    searches: search,
                    expires_at: expires.map(Moment::ahead),
                    ..NewKey::unrestricted(tenant)
                };
                let (id, key) = admin::keys::create(store, &Actor::CommandLine, new).await?;
                if context.as_json { print_json(&json!({ "id": id, "key": key })) } else { print(key) }
            }
            Self::List { tenant } => {
                let keys = store.keys.list(context.tenant_id(tenant).await?.as_ref()).await?;
                let columns = [
                    ("ID", "/id"),
                    ("TENANT", "/tenant"),
                    ("STATE", "/state"),
                    ("TOOLS", "/tools"),
                    ("EXPIRES", "/expiresAt"),
                    ("LABEL", "/label"),
                ];
                context.print_rows(&columns, keys.iter().map(row).collect())
            }
            Self::Revoke { id } => admin::keys::revoke(store, &Actor::CommandLine, &id).await.map(|_| say("Revoked.")),
        }
    }
}

fn row(key: &ApiKey) -> Value {
    json!({
        "id": key.id,
        "tenant": key.tenant.as_ref().map(|tenant| &tenant.name),
        "admin": key.tenant.is_none(),
        "state": key.state().as_str(),
        "tools": key.tenant.as_ref().map(|_| &key.scope),
        "label": key.label,
        "resultBudget": key.result_budget.map(ResultBudget::bytes),
        "search": key.searches,
        "createdAt": key.created_at,
        "expiresAt": key.expires_at,
        "revokedAt": key.revoked_at,
    })
}
