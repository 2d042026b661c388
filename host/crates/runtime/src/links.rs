//! The links that send a user to connect an account of their own. `server/src/personal` serves them.

use std::time::Duration;

use anyhow::Result;
use model::{Name, Settings, TenantId, User, UserId};
use serde::{Deserialize, Serialize};
use store::SignIns;
use url::Url;

/// How long a link works after the last call that gave it.
const LIFETIME: Duration = Duration::from_secs(60 * 60);

/// Which connection is to be made or replaced.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ConnectionPlace {
    pub tenant: TenantId,
    pub tenant_name: Name,
    pub user: Option<UserId>,
    pub plugin: Name,
    pub name: Name,
}

/// What a link stands for. The link itself holds only an id, and lets nobody in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    pub place: ConnectionPlace,
    /// The user who called, and who alone may use it.
    pub user: User,
    /// What a server has asked for beyond its usual scopes.
    pub scopes: Vec<String>,
    /// Whether the user's accounts are limited by name. Several accounts are each named after themselves, and the
    /// limit may allow none of those names.
    pub takes_one_account: bool,
}

/// The public URL of the pages at which users connect, with a slash at its end. It lies beside `/mcp`.
pub fn pages_url(settings: &Settings) -> Option<Url> {
    Url::parse(settings.oauth.resource.as_deref()?.trim().trim_end_matches('/')).ok()?.join("connect/").ok()
}

impl Link {
    /// Stores it, and gives its id. Calls that lack the same connection get the same link.
    pub(crate) async fn save(&self, sign_ins: &SignIns) -> Result<String> {
        let id =
            sign_ins.unguessable_name(&serde_json::to_string(&(&self.place, &self.scopes, self.takes_one_account))?);
        let holder = (&self.place.tenant, self.place.user.as_ref());
        sign_ins.put_pending(holder, &format!("link {id}"), self, LIFETIME).await.map(|()| id)
    }

    pub async fn find(sign_ins: &SignIns, id: &str) -> Result<Option<Self>> {
        sign_ins.pending(&format!("link {id}")).await
    }
}
