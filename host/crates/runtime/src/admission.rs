//! Fair shares: a rate, a number of sandboxes and a bounded queue for each tenant, and the last two for the host.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use model::{Code, Failure, Settings, TenantId, TenantSettings};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::scheduler::CpuUsage;

const RETRY: Duration = Duration::from_secs(1);

pub struct Admission {
    settings: TenantSettings,
    host: Capacity,
    /// The host's places and sandboxes when no call is in progress.
    when_idle: (usize, usize),
    tenants: Mutex<HashMap<TenantId, TenantShare>>,
}

/// What is left of a tenant's or the host's allowance.
#[derive(Clone)]
struct Capacity {
    /// For calls, running or waiting.
    places: Arc<Semaphore>,
    sandboxes: Arc<Semaphore>,
}

struct TenantShare {
    capacity: Capacity,
    cpu_usage: Arc<CpuUsage>,
    /// A token bucket that holds a second's worth.
    tokens: f64,
    filled: Instant,
}

/// An admitted call. Dropping it frees the call's places.
pub struct Ticket {
    /// Its place in its tenant's capacity, and in the host's.
    places: [(Capacity, OwnedSemaphorePermit); 2],
    pub cpu_usage: Arc<CpuUsage>,
}

impl Admission {
    pub fn new(settings: &Settings) -> Self {
        let host = Capacity::new(settings.sandbox.concurrency.get(), settings.sandbox.queue);
        Self { settings: settings.tenant.clone(), when_idle: host.free(), host, tenants: Mutex::default() }
    }

    /// The calls in progress, and how many of them hold a sandbox.
    pub fn load(&self) -> (usize, usize) {
        let (places, sandboxes) = self.host.free();
        (self.when_idle.0 - places, self.when_idle.1 - sandboxes)
    }

    /// Admits a call, or refuses it. It never waits.
    pub fn enter(&self, tenant: &TenantId) -> Result<Ticket, Failure> {
        let (rate, now) = (f64::from(self.settings.rate.get()), Instant::now());
        let mut tenants = self.tenants.lock();
        let share = tenants.entry(tenant.clone()).or_insert_with(|| TenantShare {
            capacity: Capacity::new(self.settings.concurrency.get(), self.settings.queue),
            cpu_usage: Arc::default(),
            tokens: rate,
            filled: now,
        });
        share.tokens = rate.min(share.tokens + rate * now.saturating_duration_since(share.filled).as_secs_f64());
        share.filled = share.filled.max(now);
        if share.tokens < 1.0 {
            return Err(Failure::retry_after(
                Code::RateLimited,
                &format!("This tenant may make {rate} calls a second."),
                RETRY,
            ));
        }
        share.tokens -= 1.0;
        let own = share.capacity.enter("This tenant has too many calls in progress.")?;
        Ok(Ticket {
            places: [own, self.host.enter("The host has too many calls in progress.")?],
            cpu_usage: share.cpu_usage.clone(),
        })
    }
}

impl Capacity {
    fn new(sandboxes: usize, queue: usize) -> Self {
        let semaphore = |permits: usize| Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)));
        Self { places: semaphore(sandboxes.saturating_add(queue)), sandboxes: semaphore(sandboxes) }
    }

    fn free(&self) -> (usize, usize) {
        (self.places.available_permits(), self.sandboxes.available_permits())
    }

    fn enter(&self, refusal: &str) -> Result<(Self, OwnedSemaphorePermit), Failure> {
        let place = self.places.clone().try_acquire_owned();
        Ok((self.clone(), place.map_err(|_| Failure::retry_after(Code::Overloaded, refusal, RETRY))?))
    }
}

impl Ticket {
    /// Waits for the permits to run a tool and its adapter. The tenant's is taken first, so that one tenant's queue holds
    /// up nobody else.
    pub async fn wait_for_sandbox(&self, deadline: Instant) -> Result<[OwnedSemaphorePermit; 2], Failure> {
        let take =
            async |index: usize| self.places[index].0.sandboxes.clone().acquire_owned().await.expect("never closed");
        let permits = tokio::time::timeout_at(deadline, async { [take(0).await, take(1).await] }).await;
        permits.map_err(|_| {
            Failure::retry_after(Code::Overloaded, "The call's time ran out while it waited its turn.", RETRY)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenant_past_its_share_is_refused_and_another_is_not() {
        let (acme, globex) = ("acme".parse().unwrap(), "globex".parse().unwrap());
        for (limits, code, refuses_others) in [
            ("tenant.rate = 1", Code::RateLimited, false),
            ("tenant.concurrency = 1\ntenant.queue = 0", Code::Overloaded, false),
            ("sandbox.concurrency = 1\nsandbox.queue = 0", Code::Overloaded, true),
        ] {
            let admission = Admission::new(&Settings::parse(limits, "", |_| Ok(None)).unwrap());
            let first = admission.enter(&acme).unwrap();
            assert_eq!(admission.enter(&acme).err().map(|failure| failure.code), Some(code), "{limits}");
            assert_eq!(admission.enter(&globex).is_err(), refuses_others, "{limits}");
            drop(first);
            assert_eq!(admission.load(), (0, 0));
        }
    }
}
