//! Fair shares: a rate, a number of sandboxes and a bounded queue for each tenant, and the last two for the host.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use model::{Code, Failure, Principal, Settings, TenantId, TenantSettings};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use crate::catalog::Plugin;
use crate::rates::{TokenBucket, UserRates};
use crate::resources::Resources;
use crate::sandboxes::{Allowance, HostPermits, Sandboxes};
use crate::scheduler::CpuUsage;

const RETRY: Duration = Duration::from_secs(1);

pub struct Admission {
    settings: TenantSettings,
    /// For all tenants' calls, running or waiting.
    places: Allowance,
    sandboxes: Arc<Sandboxes>,
    pub resources: Arc<Resources>,
    tenants: Mutex<HashMap<TenantId, TenantShare>>,
    user_rates: UserRates,
}

struct TenantShare {
    places: Allowance,
    sandboxes: Allowance,
    cpu_usage: Arc<CpuUsage>,
    rate: TokenBucket,
}

/// An admitted call. Dropping it frees the call's places.
pub struct Ticket {
    /// Its place among its tenant's calls, and among the host's.
    _places: [OwnedSemaphorePermit; 2],
    own_sandboxes: Allowance,
    host_sandboxes: Arc<Sandboxes>,
    pub resources: Arc<Resources>,
    pub cpu_usage: Arc<CpuUsage>,
}

/// The right to run a tool and its adapter. Dropping it frees that.
pub enum SandboxPermit {
    /// One of the tenant's sandboxes, and one of the host's.
    Own {
        _permits: (OwnedSemaphorePermit, HostPermits),
    },
    Spare {
        _turn: OwnedSemaphorePermit,
        _spare: Arc<SpareSandbox>,
    },
}

/// A sandbox that is kept for the reports which a tool waits for. Without it, enough such tools would hold every
/// sandbox, and each would wait for the others.
pub struct SpareSandbox {
    _permits: Vec<OwnedSemaphorePermit>,
    turn: Arc<Semaphore>,
}

impl Admission {
    pub fn new(settings: &Settings) -> Self {
        let sandboxes = settings.sandbox.concurrency.get();
        Self {
            settings: settings.tenant.clone(),
            places: Allowance::new(sandboxes.saturating_add(settings.sandbox.queue)),
            sandboxes: Arc::new(Sandboxes::new(sandboxes)),
            resources: Arc::new(Resources::new(settings)),
            tenants: Mutex::default(),
            user_rates: UserRates::default(),
        }
    }

    /// The calls in progress, and how many of them hold a sandbox.
    pub fn load(&self) -> (usize, usize) {
        (self.places.in_use(), self.sandboxes.in_use())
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
            places: Allowance::new(self.settings.concurrency.get().saturating_add(self.settings.queue)),
            sandboxes: Allowance::new(self.settings.concurrency.get()),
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
        let overloaded = |cause| Failure::retry_after(Code::Overloaded, cause, RETRY);
        let has_room = has_room_for(share.places.in_use(), self.places.in_use(), self.places.left());
        let own = share.places.try_take().ok_or_else(|| overloaded("This tenant has too many calls in progress."))?;
        let of_host = has_room.then(|| self.places.try_take()).flatten();
        Ok(Ticket {
            _places: [own, of_host.ok_or_else(|| overloaded("The host has too many calls in progress."))?],
            own_sandboxes: share.sandboxes.clone(),
            host_sandboxes: self.sandboxes.clone(),
            resources: self.resources.clone(),
            cpu_usage: share.cpu_usage.clone(),
        })
    }
}

/// Whether the host's queue takes another call of a tenant that has `own` in progress. Once it is half full, the fuller it
/// is, the fewer a tenant may have. So tenants with long queues cannot shut out one that has none.
fn has_room_for(own: usize, in_use: usize, left: usize) -> bool {
    left >= in_use || own * ((in_use + left) / 64) <= left
}

impl Ticket {
    /// Waits for the permits to run a tool and its adapter. The tenant's is taken first, so that one tenant's queue holds
    /// up nobody else. `plugin` is the one whose share of the host it counts against: for a report, the adapter.
    pub async fn wait_for_sandbox(&self, plugin: &Plugin, deadline: Instant) -> Result<SandboxPermit, Failure> {
        Ok(SandboxPermit::Own { _permits: self.wait_for(plugin, 1, deadline).await? })
    }

    /// Takes both at once, so that no call holds one while it waits for the other. An allowance of one has no second
    /// to take, and then the spare runs beside it.
    pub async fn wait_for_sandbox_and_spare(
        &self,
        plugin: &Plugin,
        deadline: Instant,
    ) -> Result<(SandboxPermit, Arc<SpareSandbox>), Failure> {
        let (mut own, mut of_host) = self.wait_for(plugin, 2, deadline).await?;
        let pairs = [&mut own, &mut of_host.sandboxes].into_iter().chain(&mut of_host.groups);
        let second = pairs.filter(|both| both.num_permits() > 1).filter_map(|both| both.split(1)).collect();
        let spare = SpareSandbox { _permits: second, turn: Arc::new(Semaphore::new(1)) };
        Ok((SandboxPermit::Own { _permits: (own, of_host) }, Arc::new(spare)))
    }

    async fn wait_for(
        &self,
        plugin: &Plugin,
        count: usize,
        deadline: Instant,
    ) -> Result<(OwnedSemaphorePermit, HostPermits), Failure> {
        let take = async { (self.own_sandboxes.take(count).await, self.host_sandboxes.take(plugin, count).await) };
        tokio::time::timeout_at(deadline, take).await.map_err(|_| {
            Failure::retry_after(Code::Overloaded, "The call's time ran out while it waited its turn.", RETRY)
        })
    }
}

impl SpareSandbox {
    /// Waits for this sandbox, or for any other of the tenant's if that is free sooner.
    pub async fn or_another(
        self: &Arc<Self>,
        ticket: &Ticket,
        plugin: &Plugin,
        deadline: Instant,
    ) -> Result<SandboxPermit, Failure> {
        tokio::select! {
            biased;
            turn = self.turn.clone().acquire_owned() => {
                Ok(SandboxPermit::Spare { _turn: turn.expect("never closed"), _spare: self.clone() })
            }
            another = ticket.wait_for_sandbox(plugin, deadline) => another,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_tool_that_holds_the_last_sandboxes_can_still_run_its_reports_one_by_one() {
        use futures::FutureExt;
        let plugin = crate::testing::plugin(&serde_json::json!({}), "");
        for limits in ["tenant.concurrency = 1", "tenant.concurrency = 2", "sandbox.concurrency = 1"] {
            let admission = Admission::new(&Settings::parse(limits, "", |_| Ok(None)).unwrap());
            let (ticket, deadline) = (admission.enter(&"acme".parse().unwrap()).unwrap(), Instant::now() + RETRY * 300);
            let (tool, spare) = ticket.wait_for_sandbox_and_spare(&plugin, deadline).await.unwrap();
            let first = spare.or_another(&ticket, &plugin, deadline).await.unwrap();
            assert!(spare.or_another(&ticket, &plugin, deadline).now_or_never().is_none(), "{limits}");
            drop(first);
            assert!(spare.or_another(&ticket, &plugin, deadline).await.is_ok());
            drop((tool, spare, ticket));
            assert_eq!(admission.load(), (0, 0));
        }
    }

    #[test]
    fn tenants_that_queue_all_they_may_leave_room_for_another() {
        for tenants in [43, 1000] {
            let admission = Admission::new(&Settings::default());
            let enter = |number: usize| admission.enter(&format!("t{}", number % tenants).parse().unwrap()).ok();
            let tickets = Vec::from_iter((0..20_000).filter_map(enter));
            assert!((2112..4096).contains(&tickets.len()), "{}", tickets.len());
            assert!(admission.enter(&"quiet".parse().unwrap()).is_ok());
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
