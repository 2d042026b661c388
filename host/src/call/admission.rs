//! Fair shares: a rate, a number of sandboxes and a bounded queue for each tenant, and the last two for the host.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::config::{Failure, Settings, TenantId, TenantSettings};
use crate::sandbox::Habit;

const RETRY: Duration = Duration::from_secs(1);

pub struct Admission {
    settings: TenantSettings,
    host: Room,
    /// The places and the sandboxes of the host's room when it is empty.
    capacity: (usize, usize),
    tenants: Mutex<HashMap<TenantId, Share>>,
}

#[derive(Clone)]
struct Room {
    /// For calls, running or waiting.
    places: Arc<Semaphore>,
    sandboxes: Arc<Semaphore>,
}

struct Share {
    room: Room,
    habit: Arc<Habit>,
    /// A token bucket that holds a second's worth.
    tokens: f64,
    filled: Instant,
}

pub struct Ticket {
    /// A call's place in its tenant's room and in the host's.
    places: [(Room, OwnedSemaphorePermit); 2],
    pub habit: Arc<Habit>,
}

impl Admission {
    pub fn new(settings: &Settings) -> Self {
        let host = Room::new(settings.sandbox.concurrency.get(), settings.sandbox.queue);
        Self { settings: settings.tenant.clone(), capacity: host.free(), host, tenants: Mutex::default() }
    }

    /// The calls in progress, and how many of them hold a sandbox.
    pub fn load(&self) -> (usize, usize) {
        let (places, sandboxes) = self.host.free();
        (self.capacity.0 - places, self.capacity.1 - sandboxes)
    }

    /// Never waits.
    pub fn enter(&self, tenant: &TenantId) -> Result<Ticket, Failure> {
        let (rate, now) = (f64::from(self.settings.rate.get()), Instant::now());
        let mut tenants = self.tenants.lock();
        let share = tenants.entry(tenant.clone()).or_insert_with(|| Share {
            room: Room::new(self.settings.concurrency.get(), self.settings.queue),
            habit: Arc::default(),
            tokens: rate,
            filled: now,
        });
        share.tokens = rate.min(share.tokens + rate * now.saturating_duration_since(share.filled).as_secs_f64());
        share.filled = share.filled.max(now);
        if share.tokens < 1.0 {
            return Err(Failure::retry_after(
                "rate_limited",
                &format!("This tenant may make {rate} calls a second."),
                RETRY,
            ));
        }
        share.tokens -= 1.0;
        let own = share.room.enter("This tenant has too many calls in progress.")?;
        Ok(Ticket {
            places: [own, self.host.enter("The host has too many calls in progress.")?],
            habit: share.habit.clone(),
        })
    }
}

impl Room {
    fn new(sandboxes: usize, queue: usize) -> Self {
        let semaphore = |permits: usize| Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)));
        Self { places: semaphore(sandboxes.saturating_add(queue)), sandboxes: semaphore(sandboxes) }
    }

    fn free(&self) -> (usize, usize) {
        (self.places.available_permits(), self.sandboxes.available_permits())
    }

    fn enter(&self, refusal: &str) -> Result<(Self, OwnedSemaphorePermit), Failure> {
        let place = self.places.clone().try_acquire_owned();
        Ok((self.clone(), place.map_err(|_| Failure::retry_after("overloaded", refusal, RETRY))?))
    }
}

impl Ticket {
    /// Waits for leave to run a tool and its adapter. The tenant's comes first, so that its queue holds up nobody else.
    pub async fn sandbox(&self, deadline: Instant) -> Result<[OwnedSemaphorePermit; 2], Failure> {
        let take =
            async |index: usize| self.places[index].0.sandboxes.clone().acquire_owned().await.expect("never closed");
        let permits = tokio::time::timeout_at(deadline, async { [take(0).await, take(1).await] }).await;
        permits
            .map_err(|_| Failure::retry_after("overloaded", "The call's time ran out while it waited its turn.", RETRY))
    }
}
