//! Who owns each session and stream, which rmcp does not track, and how many each tenant has.

use model::{Principal, TenantId, TenantSettings};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A session that is silent for this long ends.
const KEEP_ALIVE: Duration = Duration::from_secs(60 * 60);
/// A tenant at its limit loses a session that has been silent for this long.
const IDLE: Duration = Duration::from_secs(60);
const DELETED_REMEMBERED: usize = 10_000;

pub struct Sessions {
    pub manager: Arc<LocalSessionManager>,
    settings: TenantSettings,
    tenants: Mutex<HashMap<TenantId, TenantSessions>>,
    deleted: Cache<SessionId, ()>,
}

struct TenantSessions {
    sessions: HashMap<SessionId, SessionOwner>,
    places: Arc<Semaphore>,
    streams: Arc<Semaphore>,
}

struct SessionOwner {
    key_id: Option<String>,
    last_used: Instant,
    _place: OwnedSemaphorePermit,
}

/// What a session id means to a caller.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SessionAccess {
    Own,
    /// The session was deleted, or belongs to another caller.
    Refused,
    /// The session is from before a restart or from another replica. Its requests are served as if they had none.
    Unknown,
}

impl Sessions {
    pub fn new(settings: &TenantSettings) -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(KEEP_ALIVE);
        let deleted = Cache::new(DELETED_REMEMBERED);
        Self { manager: Arc::new(manager), settings: settings.clone(), tenants: Mutex::default(), deleted }
    }

    pub async fn access(&self, id: &SessionId, caller: &Principal) -> SessionAccess {
        if !self.manager.has_session(id).await.unwrap_or(false) {
            return if self.deleted.contains_key(id) { SessionAccess::Refused } else { SessionAccess::Unknown };
        }
        self.with_share(caller, |share| match share.sessions.get_mut(id) {
            Some(session) if session.key_id.as_deref() == caller.key_id() => {
                session.last_used = Instant::now();
                SessionAccess::Own
            }
            _ => SessionAccess::Refused,
        })
    }

    /// Takes a permit for one more session. A tenant at its limit first loses an idle session, if it has one.
    pub async fn session_permit(&self, caller: &Principal) -> Option<OwnedSemaphorePermit> {
        let (place, evicted) = {
            let live = self.manager.sessions.read().await;
            self.with_share(caller, |share| {
                share.sessions.retain(|id, _| live.contains_key(id));
                let stalest = share.sessions.iter().min_by_key(|(_, session)| session.last_used);
                let stalest = stalest
                    .filter(|(_, session)| share.places.available_permits() == 0 && session.last_used.elapsed() > IDLE);
                let evicted = stalest.map(|(id, _)| id.clone()).inspect(|id| _ = share.sessions.remove(id));
                (share.places.clone().try_acquire_owned().ok(), evicted)
            })
        };
        if let Some(id) = evicted {
            let _ = self.manager.close_session(&id).await;
        }
        place
    }

    pub fn opened(&self, id: SessionId, caller: &Principal, place: OwnedSemaphorePermit) {
        let session =
            SessionOwner { key_id: caller.key_id().map(str::to_owned), last_used: Instant::now(), _place: place };
        self.with_share(caller, |share| share.sessions.insert(id, session));
    }

    pub fn deleted(&self, id: SessionId) {
        self.deleted.insert(id, ());
    }

    /// Takes a permit for one more stream that stays open, if the tenant is under its limit.
    pub fn stream_permit(&self, caller: &Principal) -> Option<OwnedSemaphorePermit> {
        self.with_share(caller, |share| share.streams.clone().try_acquire_owned().ok())
    }

    fn with_share<T>(&self, caller: &Principal, act: impl FnOnce(&mut TenantSessions) -> T) -> T {
        let room = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        let new = || TenantSessions {
            sessions: HashMap::new(),
            places: room(self.settings.sessions),
            streams: room(self.settings.streams),
        };
        act(self.tenants.lock().entry(caller.tenant.id.clone()).or_insert_with(new))
    }
}
