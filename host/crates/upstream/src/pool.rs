//! The open sessions, one for each owner. It opens them on first use, bounds the children, and closes what is idle.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use model::{Code, Failure, Owner, Settings, TenantId};
use parking_lot::Mutex;
use runtime::SessionHost;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::Reach;
use crate::client::{Connector, Exchange};
use crate::follow::Follower;
use crate::last_calls::LastCalls;
use crate::session::{Session, pass_notices_on, stay_subscribed};

/// A child that ends sooner than this after its start counts as having failed to start.
const STEADY: Duration = Duration::from_secs(30);
/// The pause after a child's second failure in a row. It doubles up to the second value.
const BACKOFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));
const RETRY: Duration = Duration::from_secs(1);

/// An owner, and the login that its connection has now. A new `connect` gives a new session.
type Key = (Owner, Option<String>);
type Opening = Shared<BoxFuture<'static, Result<Arc<Session>, Failure>>>;

pub struct Pool {
    pub connector: Arc<Connector>,
    /// Cancelled when the host has no calls left, and stops.
    pub closing: CancellationToken,
    pub last_calls: LastCalls,
    follower: Follower,
    slots: Mutex<HashMap<Key, Slot>>,
}

struct Slot {
    reach: Arc<Reach>,
    state: State,
    calls: usize,
    last_used: Instant,
    /// A child's failures in a row, the last of them, and when it may be started again.
    failures: Option<(u32, Failure, Instant)>,
}

enum State {
    Closed,
    Opening(Opening),
    Open(Arc<Session>),
}

/// One call's use of a slot.
pub struct Lease {
    pool: Arc<Pool>,
    key: Key,
}

impl Pool {
    pub fn new(connector: Connector) -> Arc<Self> {
        let connector = Arc::new(connector);
        let (follower, closing) = (Follower::new(connector.clone()), CancellationToken::new());
        Arc::new(Self { connector, closing, last_calls: LastCalls::default(), follower, slots: Mutex::default() })
    }

    fn settings(&self) -> &Settings {
        &self.connector.home.settings
    }

    /// Counts a call. `fits` says whether the slot's way to the server is still the right one, and `reach` makes that.
    pub fn lease(
        self: &Arc<Self>,
        host: &SessionHost,
        fits: impl FnOnce(&Reach) -> bool,
        reach: impl Fn() -> Reach,
    ) -> Result<Lease, Failure> {
        let (key, now, mut slots) =
            ((host.owner.clone(), host.login_id().map(str::to_owned)), Instant::now(), self.slots.lock());
        if !slots.contains_key(&key) {
            slots.retain(|_, slot| {
                slot.calls > 0 || !matches!(slot.state, State::Closed) || slot.last_used + BACKOFF.1 * 2 > now
            });
        }
        let fresh = |calls| Slot { reach: reach().into(), state: State::Closed, calls, last_used: now, failures: None };
        let slot = slots.entry(key.clone()).or_insert_with(|| fresh(0));
        if !fits(&slot.reach) {
            *slot = fresh(slot.calls);
        }
        // Half of the tenant's places, so that a server which hangs leaves the rest to the tenant's other plugins.
        let tenant = &self.settings().tenant;
        if slot.calls >= tenant.concurrency.get().saturating_add(tenant.queue).div_ceil(2) {
            let cause = format!("The server {} has too many of this tenant's calls in progress.", key.0.plugin);
            return Err(Failure::retry_after(Code::Overloaded, &cause, RETRY));
        }
        slot.calls += 1;
        Ok(Lease { pool: self.clone(), key })
    }

    /// Stops every session and child, and waits for that.
    pub async fn close(&self) {
        self.closing.cancel();
        self.slots.lock().clear();
        self.connector.work.close();
        self.connector.work.wait().await;
    }

    /// Makes room for one more child, by stopping the one that has been idle longest.
    fn make_room(&self, slots: &mut HashMap<Key, Slot>, tenant: &TenantId) -> Result<(), Failure> {
        let Settings { tenant: share, upstreams, .. } = self.settings();
        for (of_tenant, most, setting) in
            [(true, share.children, "tenant.children"), (false, upstreams.children, "upstreams.children")]
        {
            let counts = |(key, slot): &(&Key, &mut Slot)| {
                slot.reach.server.is_child()
                    && !matches!(slot.state, State::Closed)
                    && (!of_tenant || key.0.tenant == *tenant)
            };
            let children = Vec::from_iter(slots.iter_mut().filter(counts).map(|(_, slot)| slot));
            if children.len() >= most.get() {
                let idle = children.into_iter().filter(|slot| slot.calls == 0 && matches!(slot.state, State::Open(_)));
                let cause =
                    || format!("No further server can be started, since all {most} that `{setting}` allows are busy.");
                let longest = idle.min_by_key(|slot| slot.last_used);
                longest.ok_or_else(|| Failure::retry_after(Code::Overloaded, &cause(), RETRY))?.state = State::Closed;
            }
        }
        Ok(())
    }

    /// Opens a session in a task of its own, so that a slow start is not lost with a caller who gives up.
    fn open(self: &Arc<Self>, key: Key, reach: Arc<Reach>, host: SessionHost) -> Opening {
        let (pool, (opened, opening)) = (self.clone(), tokio::sync::oneshot::channel());
        let task = async move {
            let open = async {
                let client = pool.connector.open(&reach).await?;
                Ok(Session::new(client, host, pool.follower.clone()).await)
            };
            let outcome: Option<Result<_, Failure>> = pool.closing.run_until_cancelled(open).await;
            let (session, subscription) = match outcome {
                Some(Ok((session, subscription))) => (Ok(session), subscription),
                Some(Err(failure)) => (Err(failure), None),
                None => return,
            };
            if let Some(slot) = pool.slots.lock().get_mut(&key).filter(|slot| Arc::ptr_eq(&slot.reach, &reach)) {
                slot.state = session.clone().map_or(State::Closed, State::Open);
                slot.last_used = Instant::now();
                session.as_ref().err().into_iter().for_each(|failure| slot.failed(failure.clone()));
            }
            let kept = session.as_ref().ok().map(Arc::downgrade);
            let _ = opened.send(session);
            if let Some(session) = kept {
                pool.keep(&key, session, subscription).await;
            }
        };
        self.connector.work.spawn(task);
        opening
            .map(|opened| opened.unwrap_or_else(|_| Err(Failure::new(Code::Unavailable, "The host is stopping."))))
            .boxed()
            .shared()
    }

    /// Keeps a session until it is lost, retired or idle, or its tenant, connection, plugin or grant is gone. Calls that
    /// still use it then go on, and the last of them closes it.
    async fn keep(&self, key: &Key, session: Weak<Session>, subscription: Option<Exchange>) {
        let Some((host, router, reach)) = session
            .upgrade()
            .map(|session| (session.host.clone(), session.client.router.clone(), session.client.reach.clone()))
        else {
            return;
        };
        let (started, idle) =
            (Instant::now(), self.settings().upstreams.idle.min(Duration::from_secs(365 * 24 * 3600)));
        let is_own =
            |slot: &&mut Slot| matches!(&slot.state, State::Open(open) if std::ptr::eq(&**open, session.as_ptr()));
        let is_idle = async {
            loop {
                let now = Instant::now();
                let until = match self.slots.lock().get_mut(key).filter(is_own) {
                    Some(slot) if slot.calls > 0 => now + idle.max(RETRY),
                    Some(slot) if slot.last_used + idle > now => slot.last_used + idle,
                    Some(slot) => return slot.state = State::Closed,
                    None => return,
                };
                tokio::time::sleep_until(until).await;
            }
        };
        tokio::select! {
            () = is_idle => {}
            () = router.lost.cancelled() => {}
            () = router.retired.cancelled() => {}
            () = self.closing.cancelled() => {}
            () = host.outdated(reach.policy.granted()) => {}
            _ = futures::future::join(pass_notices_on(session.clone()), stay_subscribed(session.clone(), subscription)) => {}
        }
        if let Some(slot) = self.slots.lock().get_mut(key).filter(is_own) {
            slot.close(started, router.lost.is_cancelled());
        }
    }
}

impl Slot {
    fn close(&mut self, started: Instant, was_lost: bool) {
        self.state = State::Closed;
        if started.elapsed() > STEADY {
            self.failures = None;
        }
        if was_lost {
            let cause = format!("The server {} keeps ending. The host's log has what it printed.", self.reach.name);
            self.failed(Failure::new(Code::Process, cause));
        }
    }

    /// Only a child gets a pause, since a request to a server that is down costs next to nothing.
    fn failed(&mut self, failure: Failure) {
        if self.reach.server.is_child() {
            let count = self.failures.as_ref().map_or(1, |(count, ..)| count + 1);
            self.failures = Some((count, failure, Instant::now() + pause_after(count)));
        }
    }
}

fn pause_after(failures: u32) -> Duration {
    match failures {
        0 | 1 => Duration::ZERO,
        _ => BACKOFF.0.saturating_mul(2_u32.saturating_pow(failures - 2)).min(BACKOFF.1),
    }
}

impl Lease {
    /// The owner's session. Callers that find none wait for the same one.
    pub async fn session(&self, host: &SessionHost) -> Result<Arc<Session>, Failure> {
        let opening = {
            let mut slots = self.pool.slots.lock();
            let stopping = || Failure::new(Code::Unavailable, "The host is stopping.");
            let slot = slots.get_mut(&self.key).filter(|_| !self.pool.closing.is_cancelled()).ok_or_else(stopping)?;
            if let State::Open(session) = &slot.state {
                if !session.client.router.lost.is_cancelled() {
                    return Ok(session.clone());
                }
                slot.close(session.opened_at, true);
            }
            match (&slot.state, &slot.failures) {
                (State::Opening(opening), _) => opening.clone(),
                (_, Some((_, failure, until))) if *until > Instant::now() => {
                    return Err(Failure::retry_after(failure.code, &failure.message, *until - Instant::now()));
                }
                _ => {
                    let reach = slot.reach.clone();
                    if reach.server.is_child() {
                        self.pool.make_room(&mut slots, &self.key.0.tenant)?;
                    }
                    let opening = self.pool.open(self.key.clone(), reach, host.clone());
                    slots.entry(self.key.clone()).and_modify(|slot| slot.state = State::Opening(opening.clone()));
                    opening
                }
            }
        };
        opening.await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(slot) = self.pool.slots.lock().get_mut(&self.key) {
            (slot.calls, slot.last_used) = (slot.calls.saturating_sub(1), Instant::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_restarts_at_once_and_then_ever_later() {
        assert_eq!([1, 2, 3, 4, 8, u32::MAX].map(|failures| pause_after(failures).as_secs()), [0, 1, 2, 4, 60, 60]);
    }
}
