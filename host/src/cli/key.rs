//! `mortise key`.

use anyhow::{Context as _, Result};
use clap::Subcommand;
use jiff::Timestamp;
use model::{Moment, Name, ResultBudget, Role, Scope, TenantId, User, UserId};
use runtime::catalog::Source;
use store::{Actor, ApiKey, KeyChanges, NewKey};

use serde_json::{Value, json};

use super::Context;
use super::output::{print, print_json, say};

/// Manage API keys
#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key, and print it. It is never shown again
    #[command(
        after_help = "Examples:\n  mortise key create acme --tools 'get_*' --expires 90d\n  mortise key create agency --user ada@example.com --accounts acme\n  mortise key create --admin"
    )]
    Create {
        #[arg(required_unless_present = "admin")]
        tenant: Option<Name>,
        /// A key for the console, which calls no tools
        #[arg(long, conflicts_with_all = ["tenant", "tools", "accounts", "groups"])]
        admin: bool,
        /// What an admin key may do: admin, approver or viewer [default: admin]
        #[arg(long, conflicts_with = "tenant")]
        role: Option<Role>,
        /// The person who holds it, such as `ada@example.com`, or `ISSUER#SUBJECT` for a user of your identity provider
        #[arg(long)]
        user: Option<UserId>,
        /// That user's groups, which narrow the key as the settings say
        #[arg(long, value_name = "GROUP", value_delimiter = ',', requires = "user")]
        groups: Vec<String>,
        /// Allow only the tools, prompts and resources that match, and none that match a `!GLOB`; repeat it, or separate with commas
        #[arg(long, value_name = "GLOB", value_delimiter = ',', default_value = "*")]
        tools: Vec<String>,
        /// Allow only the connections whose names match, to any plugin
        #[arg(long, value_name = "GLOB", value_delimiter = ',', default_value = "*")]
        accounts: Vec<String>,
        /// Accept a glob that matches nothing yet, or a group that the settings lack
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
    /// Change what a key allows. Running hosts follow within two seconds
    #[command(
        after_help = "Example:\n  mortise key set 3f9a1c07b2e4 --tools '!send_*' --accounts acme,globex --expires never",
        group = clap::ArgGroup::new("changes").required(true).multiple(true)
    )]
    Set {
        /// Its id, or the whole key
        id: String,
        /// Its tools from now on, as for `key create`
        #[arg(long, value_name = "GLOB", value_delimiter = ',', group = "changes")]
        tools: Option<Vec<String>>,
        /// Its accounts from now on
        #[arg(long, value_name = "GLOB", value_delimiter = ',', group = "changes")]
        accounts: Option<Vec<String>>,
        /// Its user's groups from now on, or '' for none
        #[arg(long, value_name = "GROUP", value_delimiter = ',', group = "changes")]
        groups: Option<Vec<String>>,
        /// An admin key's role from now on
        #[arg(long, group = "changes")]
        role: Option<Role>,
        /// When it ends, as for `key create`, or `never`
        #[arg(long, value_name = "WHEN", group = "changes")]
        expires: Option<String>,
        /// Accept a glob that matches nothing yet, or a group that the settings lack
        #[arg(long)]
        allow_unmatched: bool,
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
            Self::Create {
                tenant,
                role,
                user,
                groups,
                tools,
                accounts,
                allow_unmatched,
                expires,
                result_budget,
                search,
                label,
                ..
            } => {
                let (tenant, groups) = (context.tenant_id(tenant).await?, group_names(&groups));
                let (scope, accounts) = (Scope::typed(&tools), Scope::of_accounts(&accounts));
                if !allow_unmatched {
                    check_names(context, tenant.as_ref(), Some(&scope), Some(&accounts), &groups).await?;
                }
                let new = NewKey {
                    tenant,
                    user: user.map(|id| User::from_id(&id, groups)),
                    scope,
                    accounts,
                    role: role.unwrap_or(Role::Admin),
                    label,
                    result_budget,
                    searches: search,
                    expires_at: expires.map(Moment::ahead),
                };
                let (id, key) = admin::keys::create(store, &Actor::CommandLine, new).await?;
                if context.as_json { print_json(&json!({ "id": id, "key": key })) } else { print(key) }
            }
            Self::Set { id, tools, accounts, groups, role, expires, allow_unmatched } => {
                let key = admin::keys::find(store, &id).await?;
                let changes = KeyChanges {
                    scope: tools.as_deref().map(Scope::typed),
                    accounts: accounts.as_deref().map(Scope::of_accounts),
                    groups: groups.as_deref().map(group_names),
                    role,
                    expires_at: expires.as_deref().map(expiry).transpose()?,
                };
                if let Some(tenant) = key.tenant.as_ref().filter(|_| !allow_unmatched) {
                    let groups = changes.groups.as_deref().unwrap_or_default();
                    check_names(context, Some(&tenant.id), changes.scope.as_ref(), changes.accounts.as_ref(), groups)
                        .await?;
                }
                admin::keys::set(store, &Actor::CommandLine, &key, &changes).await.map(|()| say("Changed."))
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
                    ("USER", "/user"),
                    ("ACCOUNTS", "/accounts"),
                    ("ROLE", "/role"),
                ];
                context.print_rows(&columns, keys.iter().map(row).collect())
            }
            Self::Revoke { id } => admin::keys::revoke(store, &Actor::CommandLine, &id).await.map(|_| say("Revoked.")),
        }
    }
}

/// Refuses a glob or a group that names nothing, since it is most likely misspelt.
async fn check_names(
    context: &Context,
    tenant: Option<&TenantId>,
    tools: Option<&Scope>,
    accounts: Option<&Scope>,
    groups: &[String],
) -> Result<()> {
    if let Some(tools) = tools.filter(|tools| **tools != Scope::everything()) {
        admin::keys::check_scope(tools, &*context.plugins(Source::Once).await?)?;
    }
    if let Some((tenant, accounts)) = tenant.zip(accounts) {
        admin::keys::check_accounts(accounts, context.store().await?, tenant).await?;
    }
    let settings = &context.home()?.settings;
    tenant.map_or(Ok(()), |tenant| admin::keys::check_groups(groups, settings, tenant))
}

fn group_names(typed: &[String]) -> Vec<String> {
    typed.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}

fn expiry(typed: &str) -> Result<Option<Timestamp>> {
    match typed.trim().eq_ignore_ascii_case("never") {
        true => Ok(None),
        false => {
            Ok(Some(Moment::unambiguous(typed).context("--expires takes a span, a date, a time or `never`")?.ahead()))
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
        "accounts": key.tenant.as_ref().map(|_| &key.accounts),
        "user": key.user.as_ref().map(|user| user.id()),
        "groups": key.user.as_ref().map(|user| &user.groups),
        "role": key.tenant.is_none().then_some(key.role),
        "label": key.label,
        "resultBudget": key.result_budget.map(ResultBudget::bytes),
        "search": key.searches,
        "createdAt": key.created_at,
        "expiresAt": key.expires_at,
        "revokedAt": key.revoked_at,
    })
}
