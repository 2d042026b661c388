//! Fair shares: a rate, a number of sandboxes and a bounded queue for each tenant, and the last two for the host.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use model::{Code, Failure, Principal, Settings, TenantId, TenantSettings};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::rates::{TokenBucket, UserRates};
use crate::scheduler::CpuUsage;

const RETRY: Duration = Duration::from_secs(1);

pub struct Admission {
    settings: TenantSettings,
    host: Capacity,
    /// The host's places and sandboxes when no call is in progress.
    when_idle: (usize, usize),
    tenants: Mutex<HashMap<TenantId, TenantShare>>,
    user_rates: UserRates,
}

/// What is left of a tenant's or the host's allowance.
#[derive(Clone)]
struct Capacity {
    /// For calls, running or waiting.
    places: Arc<Semaphore>,
    sandboxes: Arc<Semaphore>,
    all_sandboxes: usize,
}

struct TenantShare {
    capacity: Capacity,
    cpu_usage: Arc<CpuUsage>,
    rate: TokenBucket,
}

/// An admitted call. Dropping it frees the call's places.
pub struct Ticket {
    /// Its place in its tenant's capacity, and in the host's.
    places: [(Capacity, OwnedSemaphorePermit); 2],
    pub cpu_usage: Arc<CpuUsage>,
}

/// The right to run a tool and its adapter. Dropping it frees that.
pub enum SandboxPermit {
    /// One of the tenant's sandboxes, and one of the host's.
    Own {
        _permits: [OwnedSemaphorePermit; 2],
    },
    Spare {
        _turn: OwnedSemaphorePermit,
        _spare: Arc<SpareSandbox>,
    },
}

/// A sandbox that is kept for the reports which a tool waits for. Without it, enough such tools would hold every
/// sandbox, and each would wait for the others.
pub struct SpareSandbox {
    _permits: [Option<OwnedSemaphorePermit>; 2],
    turn: Arc<Semaphore>,
}

impl Admission {
    pub fn new(settings: &Settings) -> Self {
        let host = Capacity::new(settings.sandbox.concurrency.get(), settings.sandbox.queue);
        Self {
            settings: settings.tenant.clone(),
            when_idle: host.free(),
            host,
            tenants: Mutex::default(),
            user_rates: UserRates::default(),
        }
    }

    /// The calls in progress, and how many of them hold a sandbox.
    pub fn load(&self) -> (usize, usize) {
        let (places, sandboxes) = self.host.free();
        (self.when_idle.0 - places, self.when_idle.1 - sandboxes)
    }

    /// Admits a call, or refuses it. It never waits. A user who is past their own rate takes nothing of the tenant's.
    pub fn admit(&self, caller: &Principal) -> Result<Ticket, Failure> {
        let rate = self.settings.user_rate;
        if let Some(user) = caller.user.as_ref().filter(|_| rate < self.settings.rate)
            && !self.user_rates.take((caller.tenant.id.clone(), user.id()), f64::from(rate.get()), Instant::now())
        {
            let message = format!("Each user may make {rate} calls a second.");
            return Err(Failure::retry_after(Code::RateLimited, &message, RETRY));
        }
        self.enter(&caller.tenant.id)
    }

    fn enter(&self, tenant: &TenantId) -> Result<Ticket, Failure> {
        let (rate, now) = (f64::from(self.settings.rate.get()), Instant::now());
        let mut tenants = self.tenants.lock();
        let share = tenants.entry(tenant.clone()).or_insert_with(|| TenantShare {
            capacity: Capacity::new(self.settings.concurrency.get(), self.settings.queue),
            cpu_usage: Arc::default(),
            rate: TokenBucket::full(rate, now),
        });
        if !share.rate.take(rate, now) {
            return Err(Failure::retry_after(
                Code::RateLimited,
                &format!("This tenant may make {rate} calls a second."),
                RETRY,
            ));
        }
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
        Self {
            places: semaphore(sandboxes.saturating_add(queue)),
            sandboxes: semaphore(sandboxes),
            all_sandboxes: sandboxes,
        }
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
    pub async fn wait_for_sandbox(&self, deadline: Instant) -> Result<SandboxPermit, Failure> {
        Ok(SandboxPermit::Own { _permits: self.wait_for(1, deadline).await? })
    }

    /// Takes both at once, so that no call holds one while it waits for the other. An allowance of one has no second
    /// to take, and then the spare runs beside it.
    pub async fn wait_for_sandbox_and_spare(
        &self,
        deadline: Instant,
    ) -> Result<(SandboxPermit, Arc<SpareSandbox>), Failure> {
        let mut permits = self.wait_for(2, deadline).await?;
        let second = permits.each_mut().map(|both| if both.num_permits() > 1 { both.split(1) } else { None });
        let spare = SpareSandbox { _permits: second, turn: Arc::new(Semaphore::new(1)) };
        Ok((SandboxPermit::Own { _permits: permits }, Arc::new(spare)))
    }

    async fn wait_for(&self, count: usize, deadline: Instant) -> Result<[OwnedSemaphorePermit; 2], Failure> {
        let take = async |index: usize| {
            let Capacity { sandboxes, all_sandboxes, .. } = &self.places[index].0;
            sandboxes.clone().acquire_many_owned(count.min(*all_sandboxes) as u32).await.expect("never closed")
        };
        let permits = tokio::time::timeout_at(deadline, async { [take(0).await, take(1).await] }).await;
        permits.map_err(|_| {
            Failure::retry_after(Code::Overloaded, "The call's time ran out while it waited its turn.", RETRY)
        })
    }
}

impl SpareSandbox {
    /// Waits for this sandbox, or for any other of the tenant's if that is free sooner.
    pub async fn or_another(self: &Arc<Self>, ticket: &Ticket, deadline: Instant) -> Result<SandboxPermit, Failure> {
        tokio::select! {
            biased;
            turn = self.turn.clone().acquire_owned() => {
                Ok(SandboxPermit::Spare { _turn: turn.expect("never closed"), _spare: self.clone() })
            }
            another = ticket.wait_for_sandbox(deadline) => another,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_tool_that_holds_the_last_sandboxes_can_still_run_its_reports_one_by_one() {
        use futures::FutureExt;
        for limits in ["tenant.concurrency = 1", "tenant.concurrency = 2", "sandbox.concurrency = 1"] {
            let admission = Admission::new(&Settings::parse(limits, "", |_| Ok(None)).unwrap());
            let (ticket, deadline) = (admission.enter(&"acme".parse().unwrap()).unwrap(), Instant::now() + RETRY * 300);
            let (tool, spare) = ticket.wait_for_sandbox_and_spare(deadline).await.unwrap();
            let first = spare.or_another(&ticket, deadline).await.unwrap();
            assert!(spare.or_another(&ticket, deadline).now_or_never().is_none(), "{limits}");
            drop(first);
            assert!(spare.or_another(&ticket, deadline).await.is_ok());
            drop((tool, spare, ticket));
            assert_eq!(admission.load(), (0, 0));
        }
    }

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
