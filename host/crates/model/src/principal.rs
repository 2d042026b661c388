//! Who calls, and whose data a call touches.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use crate::{AccountScope, Name, ResultBudget, Scope, TenantId, User};

/// A customer or a team. It has its own keys, connections, stored values and cache.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tenant {
    pub id: TenantId,
    pub name: Name,
    pub workspace: Option<PathBuf>,
    pub created_at: Timestamp,
}

/// Who calls.
#[derive(Debug, Clone)]
pub struct Principal {
    pub tenant: Arc<Tenant>,
    pub credential: Credential,
    /// Set for a token that its issuer can end before it expires.
    pub recheck: Option<Arc<dyn Recheck>>,
    /// The person whom the token or the key names.
    pub user: Option<Arc<User>>,
    pub scope: Scope,
    pub accounts: AccountScope,
    /// Whether the caller is on stdio or the command line.
    pub is_local: bool,
    pub workspace: Option<PathBuf>,
    /// The budget that its key or its command line sets, in place of the one for its client's name.
    pub result_budget: Option<ResultBudget>,
    /// Whether it is listed a tool that searches, in place of all the others.
    pub searches: bool,
}

/// What let a caller in. It is checked again after a call has waited for a person.
#[derive(Debug, Clone, PartialEq)]
pub enum Credential {
    /// The caller is local, or is the anonymous tenant.
    None,
    /// An API key, by its id.
    Key(String),
    /// An OAuth token. Its id is `oauth:` and its subject.
    Token { id: String, expires_at: Timestamp },
}

/// Asks a token's issuer whether it still holds.
pub trait Recheck: std::fmt::Debug + Send + Sync {
    fn is_active(&self) -> Pin<Box<dyn Future<Output = anyhow::Result<bool>> + Send + '_>>;
}

/// Whose data a call touches. Stored values, cached reports, writable folders and connections are all looked up by
/// this one type. Each takes it apart field by field, so that the compiler points to all of them when it gains one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Owner {
    pub tenant: TenantId,
    pub plugin: Name,
    /// The id of the connection, for data that belongs to one account, as a cached report does.
    pub connection: Option<String>,
    /// The user, for data that comes of a personal connection.
    pub user: Option<crate::UserId>,
}

impl Owner {
    /// The name of its folder within one of its tenant's: the plugin's, and for a user's data [a mark](Self::folder_mark).
    pub fn folder_name(&self) -> String {
        let Self { tenant: _, plugin, connection: _, user } = self;
        format!("{plugin}{}", user.as_ref().map(Self::folder_mark).unwrap_or_default())
    }

    /// How the names of a user's folders end. No plugin's name has an `@`.
    pub fn folder_mark(user: &crate::UserId) -> String {
        format!("@{}", &crate::Digest::of(user.as_bytes()).hex()[..32])
    }
}

impl Credential {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::None => None,
            Self::Key(id) | Self::Token { id, .. } => Some(id),
        }
    }
}

impl Principal {
    pub fn local(tenant: Arc<Tenant>, scope: Scope, workspace: PathBuf) -> Self {
        Self { is_local: true, workspace: Some(workspace), ..Self::remote(tenant, Credential::None, scope) }
    }

    pub fn remote(tenant: Arc<Tenant>, credential: Credential, scope: Scope) -> Self {
        Self {
            workspace: tenant.workspace.clone(),
            tenant,
            credential,
            recheck: None,
            user: None,
            scope,
            accounts: AccountScope::default(),
            is_local: false,
            result_budget: None,
            searches: false,
        }
    }

    /// The credential as the audit log names it.
    pub fn key_id(&self) -> Option<&str> {
        self.credential.id()
    }

    /// Whether these are the tools and the accounts that its key had when it was let in.
    pub fn has_limits(&self, tools: &Scope, accounts: &Scope) -> bool {
        self.scope.and_one_of(None) == *tools && self.accounts.clone().and_one_of(None) == accounts.clone().into()
    }

    /// Tells callers apart, for what only its own caller may continue, such as a session. Two issuers can use one
    /// subject, so a token's user is part of it.
    pub fn caller_id(&self) -> Option<String> {
        match (&self.credential, &self.user) {
            (Credential::Token { id, .. }, Some(user)) => Some(format!("{id} {}", user.id())),
            _ => self.key_id().map(str::to_owned),
        }
    }

    /// The owner of what this plugin keeps for this caller, whichever account it uses.
    pub fn owner(&self, plugin: &Name) -> Owner {
        Owner { tenant: self.tenant.id.clone(), plugin: plugin.clone(), connection: None, user: None }
    }
}
