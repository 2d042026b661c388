//! The sessions of HTTP clients, and the limits on streams.
//!
//! A session's id holds its owner and its terms, sealed, so any replica can take it up, also after a restart. Memory is
//! only a cache of them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use model::{Principal, TenantId};
use parking_lot::Mutex;
use runtime::Host;
use serde_json::{Value, json};
use store::Store;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use crate::mcp::session::{Address, Session, Update};
use crate::mcp::terms::Terms;

const SEALED_AS: &[u8] = b"session";
/// An id travels in a header, and proxies take about 8 KiB of those.
const MAX_CAPABILITIES: usize = 2000;
/// A session that has been silent for this long leaves memory.
const IDLE: Duration = Duration::from_secs(60 * 60);
/// How often the other replicas' updates are read.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const POLLS_BETWEEN_SWEEPS: u64 = 240;

pub struct Sessions {
    store: Arc<Store>,
    tenants: Mutex<HashMap<TenantId, Share>>,
    sessions_of_a_tenant: usize,
    streams_of_a_tenant: usize,
    /// Streams may take half of the connections, so that there are always some for calls.
    all_streams: Arc<Semaphore>,
}

struct Share {
    sessions: HashMap<String, Known>,
    streams: Arc<Semaphore>,
}

struct Known {
    session: Arc<Session>,
    caller_id: Option<String>,
    last_used: Instant,
    /// Set once what the database has for the session has been applied.
    is_loaded: Arc<OnceCell<()>>,
}

/// What a session's id means to a caller.
pub enum Found {
    Own(Arc<Session>),
    /// The session was deleted, or belongs to another caller.
    Refused,
    /// The id is none of this home's. Its requests are served as if they had none.
    Unknown,
}

impl Sessions {
    pub fn start(host: &Host) -> Arc<Self> {
        let settings = &host.home.settings;
        let sessions = Arc::new(Self {
            store: host.store.clone(),
            tenants: Mutex::default(),
            sessions_of_a_tenant: settings.tenant.sessions,
            streams_of_a_tenant: settings.tenant.streams,
            all_streams: semaphore(settings.server.max_connections.get() / 2),
        });
        tokio::spawn(follow_other_replicas(Arc::downgrade(&sessions)));
        sessions
    }

    /// Gives the new session's id.
    pub fn open(&self, caller: &Principal, mut terms: Terms) -> String {
        terms.capabilities = within_limit(terms.capabilities);
        let plain = json!([caller.tenant.id, caller.caller_id(), terms]).to_string();
        let id = BASE64_URL_SAFE_NO_PAD.encode(self.store.keyring.state.seal(plain.as_bytes(), SEALED_AS));
        self.remember(caller, &id, terms, Some(()));
        id
    }

    pub async fn find(&self, id: &str, caller: &Principal) -> Result<Found> {
        let remembered = self.with_share(&caller.tenant.id, |share| {
            let known = share.sessions.get_mut(id).filter(|known| known.caller_id == caller.caller_id())?;
            known.last_used = Instant::now();
            Some((known.session.clone(), known.is_loaded.clone()))
        });
        let (session, is_loaded) = match remembered.ok_or_else(|| self.unseal(id)) {
            Ok(remembered) => remembered,
            Err(None) => return Ok(Found::Unknown),
            Err(Some((tenant, caller_id, _))) if tenant != caller.tenant.id || caller_id != caller.caller_id() => {
                return Ok(Found::Refused);
            }
            Err(Some((.., terms))) => self.remember(caller, id, terms, None),
        };
        // It is in memory before its notes are read, so that one which is written meanwhile reaches it by the poll.
        let load = async || {
            let notes = Box::pin(self.store.session_notes.of_session(id)).await?;
            notes.iter().filter_map(|note| read_note(note)).for_each(|(_, update)| _ = session.apply(update));
            anyhow::Ok(())
        };
        is_loaded.get_or_try_init(load).await?;
        Ok(if session.ended.is_cancelled() { Found::Refused } else { Found::Own(session) })
    }

    /// Takes the permits for one more stream that stays open, if the tenant and the host are under their limits.
    pub fn stream_permits(&self, caller: &Principal) -> Option<[OwnedSemaphorePermit; 2]> {
        let own = self.with_share(&caller.tenant.id, |share| share.streams.clone().try_acquire_owned().ok())?;
        Some([own, self.all_streams.clone().try_acquire_owned().ok()?])
    }

    fn unseal(&self, id: &str) -> Option<(TenantId, Option<String>, Terms)> {
        serde_json::from_slice(&self.store.keyring.state.open(&BASE64_URL_SAFE_NO_PAD.decode(id).ok()?, SEALED_AS)?)
            .ok()
    }

    /// A tenant at its limit first forgets the session that has been silent longest, of those that nothing is using.
    fn remember(
        &self,
        caller: &Principal,
        id: &str,
        terms: Terms,
        loaded: Option<()>,
    ) -> (Arc<Session>, Arc<OnceCell<()>>) {
        self.with_share(&caller.tenant.id, |share| {
            if share.sessions.len() >= self.sessions_of_a_tenant {
                let unused = share.sessions.iter().filter(|(_, known)| known.is_unused());
                let stalest = unused.min_by_key(|(_, known)| known.last_used).map(|(id, _)| id.clone());
                stalest.map(|id| share.sessions.remove(&id));
            }
            let known = share.sessions.entry(id.to_owned()).or_insert_with(|| {
                let address = Address { tenant: caller.tenant.id.clone(), id: id.to_owned() };
                Known {
                    session: Session::new(self.store.clone(), Some(address), Arc::new(terms)),
                    caller_id: caller.caller_id(),
                    last_used: Instant::now(),
                    is_loaded: Arc::new(OnceCell::new_with(loaded)),
                }
            });
            (known.session.clone(), known.is_loaded.clone())
        })
    }

    fn with_share<T>(&self, tenant: &TenantId, act: impl FnOnce(&mut Share) -> T) -> T {
        let new = || Share { sessions: HashMap::new(), streams: semaphore(self.streams_of_a_tenant) };
        act(self.tenants.lock().entry(tenant.clone()).or_insert_with(new))
    }

    fn forget_idle(&self) {
        self.tenants.lock().retain(|_, share| {
            share.sessions.retain(|_, known| !known.is_unused() || known.last_used.elapsed() < IDLE);
            !share.sessions.is_empty() || Arc::strong_count(&share.streams) > 1
        });
    }
}

impl Known {
    /// Whether no request or stream of the session's is open.
    fn is_unused(&self) -> bool {
        Arc::strong_count(&self.session) == 1
    }
}

async fn follow_other_replicas(sessions: Weak<Sessions>) {
    let mut seen = None;
    for poll in 1_u64.. {
        let Some(sessions) = sessions.upgrade() else { return };
        // If the database does not answer, the next poll reads the same notes. The store reports the outage itself.
        for note in sessions.store.session_notes.from_others(&mut seen).await.unwrap_or_default() {
            let Some((Address { tenant, id }, update)) = read_note(&note) else { continue };
            let session =
                sessions.tenants.lock().get(&tenant).and_then(|share| Some(share.sessions.get(&id)?.session.clone()));
            session.map(|session| session.apply(update));
        }
        if poll % POLLS_BETWEEN_SWEEPS == 1 {
            sessions.forget_idle();
            if let Err(cause) = sessions.store.session_notes.remove_expired().await {
                tracing::debug!("Old notes of sessions were not removed: {cause:#}");
            }
        }
        drop(sessions);
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn read_note(note: &[u8]) -> Option<(Address, Update)> {
    serde_json::from_slice(note).ok()
}

/// Leaves out the largest capabilities until the rest fit. Only `experimental` and extensions can be large.
fn within_limit(mut capabilities: serde_json::Map<String, Value>) -> serde_json::Map<String, Value> {
    let mut sizes = Vec::from_iter(
        capabilities.iter().map(|(name, value)| (name.len() + value.to_string().len() + 4, name.clone())),
    );
    sizes.sort();
    let mut room = MAX_CAPABILITIES;
    let kept = Vec::from_iter(
        sizes.into_iter().map_while(|(size, name)| room.checked_sub(size).map(|left| room = left).map(|()| name)),
    );
    capabilities.retain(|name, _| kept.contains(name));
    capabilities
}

fn semaphore(permits: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_capability_is_left_out_of_an_id_and_the_others_stay() {
        let declared = json!({ "experimental": { "a": "x".repeat(5000) }, "elicitation": { "form": {} }, "roots": {} });
        assert_eq!(
            json!(within_limit(declared.as_object().unwrap().clone())),
            json!({ "elicitation": { "form": {} }, "roots": {} })
        );
    }
}
