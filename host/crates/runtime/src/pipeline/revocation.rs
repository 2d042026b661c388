//! Keeps a result from a caller whose key was revoked, or whose tenant was removed, while the call ran.

use model::{Code, Credential, Failure, Principal};
use store::{KeyState, Keys, Revisions, Store, Tenants};

pub struct Revocations {
    keys: Keys,
    tenants: Tenants,
    revisions: Revisions,
}

impl Revocations {
    pub fn new(store: &Store) -> Self {
        Self { keys: store.keys.clone(), tenants: store.tenants.clone(), revisions: store.revisions.clone() }
    }

    /// Runs a call. The caller is read again only if something in the database changed meanwhile.
    pub async fn guard<T>(
        &self,
        caller: &Principal,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let before = self.revisions.current();
        let result = call.await;
        let has_changed = self.revisions.current().is_some_and(|now| Some(now) != before);
        // A caller who cannot be read, or whose credential has only expired, was good when the call began.
        if has_changed && !caller.is_local && Box::pin(self.is_revoked(caller)).await.unwrap_or(false) {
            return Err(Failure::new(Code::Unauthorized, "The caller's access ended while the call ran."));
        }
        result
    }

    async fn is_revoked(&self, caller: &Principal) -> anyhow::Result<bool> {
        Ok(match &caller.credential {
            Credential::Key(id) => self.keys.by_id(id).await?.is_none_or(|key| key.state() == KeyState::Revoked),
            _ => !self.tenants.exists(&caller.tenant.id).await?,
        })
    }
}
