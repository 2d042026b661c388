//! A number of bytes that tenants share fairly.
//!
//! - A tenant must leave free a quarter as much as it holds, so one alone never takes everything.
//! - A plugin must leave free an eighth as much as it holds for all tenants, so one that hangs does not either.
//! - Those who wait are served in turns by tenant, byte for byte, however many calls each tenant has waiting.
//! - If all who hold memory wait for more, the tenant that holds most loses a call at once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use model::{Code, Failure, Name, Size, TenantId};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

/// How long a call waits for memory.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long it waits while its tenant holds more than the average, if it holds some itself or the queue does not move.
/// Calls may hold memory in several reservations and wait for each other unseen, and a refusal ends that.
const PATIENCE_OF_LARGE_HOLDERS: Duration = Duration::from_secs(5);
/// What a waiting request takes meanwhile, in its connection's buffers. It bounds how many may wait.
const COST_OF_WAITING: usize = 256 << 10;
const MAX_WAITING: usize = 1024;
const MAX_WAITING_OF_A_TENANT: usize = 256;

pub struct Pool {
    pub size: usize,
    ledger: Mutex<Ledger>,
}

/// Bytes of the memory budget that one tenant holds for one purpose. Dropping it frees them.
pub struct Reservation {
    pool: Arc<Pool>,
    holder: Holder,
    bytes: usize,
}

#[derive(Clone)]
struct Holder {
    tenant: TenantId,
    plugin: Option<Name>,
}

#[derive(Default)]
struct Ledger {
    size: usize,
    used: usize,
    /// Only those that hold or await something.
    tenants: HashMap<TenantId, TenantUse>,
    plugins: HashMap<Name, usize>,
    waiting: BTreeMap<Place, Waiter>,
    /// The position of the last waiter that was served.
    served: u64,
    arrivals: u64,
    grants: u64,
}

/// A waiter's position, and the number of its arrival. The position lies its own bytes past its tenant's last waiter.
type Place = (u64, u64);

#[derive(Default)]
struct TenantUse {
    held: usize,
    waiting: usize,
    last_position: u64,
}

struct Waiter {
    holder: Holder,
    /// What its reservation holds already.
    own: usize,
    wanted: usize,
    /// Dropping it refuses.
    granted: oneshot::Sender<()>,
}

/// Keeps the ledger right if a wait is given up, even just as it was granted.
struct Waiting<'a> {
    reservation: &'a mut Reservation,
    place: Place,
    wanted: usize,
    granted: oneshot::Receiver<()>,
}

impl Pool {
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { size, ledger: Mutex::new(Ledger { size, ..Ledger::default() }) })
    }

    pub fn used(&self) -> usize {
        self.ledger.lock().used
    }
}

impl Reservation {
    pub(super) fn new(pool: &Arc<Pool>, tenant: &TenantId) -> Self {
        Self { pool: pool.clone(), holder: Holder { tenant: tenant.clone(), plugin: None }, bytes: 0 }
    }

    /// Counts this reservation, which is still empty, against a plugin too.
    pub fn of_plugin(mut self, plugin: Name) -> Self {
        self.holder.plugin = Some(plugin);
        self
    }

    /// Whether anybody waits for memory that this could free.
    pub fn is_awaited(&self) -> bool {
        self.bytes > 0 && !self.pool.ledger.lock().waiting.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The most that it can ever hold.
    pub fn most(&self) -> usize {
        self.pool.size / 5 * 4
    }

    /// Waits until it holds at least `total` bytes.
    pub async fn grow_to(&mut self, total: usize) -> Result<(), Failure> {
        if total <= self.bytes {
            return Ok(());
        }
        if total > self.most() {
            let most = Size(self.most() as u64);
            let message = format!(
                "The call needs over {most} of memory, which is all that this host gives to one. Its operator can raise \
                 `memory.budget`."
            );
            return Err(Failure::new(Code::MemoryLimit, message));
        }
        let (own, wanted) = (self.bytes, total - self.bytes);
        let Some((place, granted)) = self.pool.ledger.lock().take_or_queue(&self.holder, own, wanted)? else {
            self.bytes = total;
            return Ok(());
        };
        let mut waiting = Waiting { reservation: self, place, wanted, granted };
        for _ in 0..PATIENCE.as_secs() / PATIENCE_OF_LARGE_HOLDERS.as_secs() {
            let grants = waiting.reservation.pool.ledger.lock().grants;
            match timeout(PATIENCE_OF_LARGE_HOLDERS, &mut waiting.granted).await {
                Ok(Ok(())) => {
                    waiting.reservation.bytes = total;
                    return Ok(());
                }
                Err(_) if waiting.reservation.may_wait_on(grants) => {}
                _ => break,
            }
        }
        Err(short_of_memory())
    }

    /// Holds exactly `total` bytes from now on, without waiting. It is for memory that is in use already.
    pub fn set(&mut self, total: usize) {
        if total != self.bytes {
            let mut ledger = self.pool.ledger.lock();
            ledger.replace(&self.holder, self.bytes, total);
            ledger.serve();
            self.bytes = total;
        }
    }

    /// `grants` is their number when the last wait began.
    fn may_wait_on(&self, grants: u64) -> bool {
        let ledger = self.pool.ledger.lock();
        let holders = ledger.tenants.values().filter(|tenant| tenant.held > 0).count();
        ledger.held_by(&self.holder.tenant) * holders < ledger.used || self.bytes == 0 && ledger.grants > grants
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set(0);
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut ledger = self.reservation.pool.ledger.lock();
        if ledger.dequeue(self.place).is_some() {
            ledger.serve();
        } else if self.granted.try_recv().is_ok() {
            self.reservation.bytes += self.wanted;
        }
    }
}

impl Ledger {
    /// Gives `None` if the bytes were taken at once.
    fn take_or_queue(
        &mut self,
        holder: &Holder,
        own: usize,
        wanted: usize,
    ) -> Result<Option<(Place, oneshot::Receiver<()>)>, Failure> {
        let tenant = &holder.tenant;
        if self.waiting.is_empty() && self.allows(holder, wanted) {
            self.replace(holder, 0, wanted);
            return Ok(None);
        }
        let (waiting, last_position) = self.tenants.get(tenant).map_or((0, 0), |it| (it.waiting, it.last_position));
        let is_crowded = self.waiting.len() >= (self.size / COST_OF_WAITING).min(MAX_WAITING);
        // A tenant's first few calls may always wait, so that others' queues do not shut it out.
        if own == 0 && (is_crowded && waiting >= 4 || waiting >= MAX_WAITING_OF_A_TENANT) {
            return Err(short_of_memory());
        }
        self.arrivals += 1;
        let place = (self.served.max(last_position) + wanted as u64, self.arrivals);
        self.update(tenant, |tenant| (tenant.waiting, tenant.last_position) = (waiting + 1, place.0));
        let (granted, answer) = oneshot::channel();
        self.waiting.insert(place, Waiter { holder: holder.clone(), own, wanted, granted });
        self.serve();
        Ok(Some((place, answer)))
    }

    fn serve(&mut self) {
        self.grant(true);
        if self.is_stuck() {
            self.grant(false);
        }
        if self.is_stuck() {
            let holders = self.waiting.iter().filter(|(_, waiter)| waiter.own > 0);
            let loser = holders.max_by_key(|(_, waiter)| (self.held_by(&waiter.holder.tenant), Reverse(waiter.own)));
            if let Some((&place, _)) = loser {
                self.dequeue(place);
            }
        }
    }

    /// Grants, in order, all that fits. With `keeps_order`, a waiter for which the pool has no room lets only much smaller
    /// ones pass, so that it is not starved.
    fn grant(&mut self, keeps_order: bool) {
        let mut may_pass = usize::MAX;
        for place in Vec::from_iter(self.waiting.keys().copied()) {
            let Waiter { holder, own, wanted, .. } = &self.waiting[&place];
            let (held, own, wanted) = (self.held_by(&holder.tenant), *own, *wanted);
            if held + wanted <= may_pass && self.allows(holder, wanted) {
                let waiter = self.dequeue(place).expect("it waits");
                self.replace(&waiter.holder, 0, wanted);
                self.grants += 1;
                self.served = self.served.max(place.0);
                let _ = waiter.granted.send(());
            } else if keeps_order && may_pass == usize::MAX && !self.fits(own, wanted) {
                may_pass = (own + wanted) / 2;
            }
        }
    }

    fn allows(&self, Holder { tenant, plugin }: &Holder, wanted: usize) -> bool {
        let of_plugin = plugin.as_ref().and_then(|plugin| self.plugins.get(plugin)).copied().unwrap_or(0);
        self.fits(self.held_by(tenant).max(of_plugin / 2), wanted)
    }

    fn fits(&self, held: usize, wanted: usize) -> bool {
        self.used + wanted + (held + wanted) / 4 <= self.size
    }

    /// Whether all who hold memory wait for more, so that none will free any.
    fn is_stuck(&self) -> bool {
        self.used > 0 && self.waiting.values().map(|waiter| waiter.own).sum::<usize>() >= self.used
    }

    fn held_by(&self, tenant: &TenantId) -> usize {
        self.tenants.get(tenant).map_or(0, |tenant| tenant.held)
    }

    fn replace(&mut self, Holder { tenant, plugin }: &Holder, old: usize, new: usize) {
        self.used = self.used - old + new;
        self.update(tenant, |tenant| tenant.held = tenant.held - old + new);
        if let Some(plugin) = plugin {
            let held = self.plugins.entry(plugin.clone()).or_default();
            *held = *held - old + new;
        }
    }

    fn dequeue(&mut self, place: Place) -> Option<Waiter> {
        let waiter = self.waiting.remove(&place)?;
        self.update(&waiter.holder.tenant, |tenant| {
            tenant.waiting -= 1;
            // What it waited for in vain must not put its next call further back.
            if tenant.waiting == 0 {
                tenant.last_position = 0;
            }
        });
        Some(waiter)
    }

    fn update(&mut self, id: &TenantId, change: impl FnOnce(&mut TenantUse)) {
        let tenant = self.tenants.entry(id.clone()).or_default();
        change(tenant);
        if tenant.held == 0 && tenant.waiting == 0 {
            self.tenants.remove(id);
        }
    }
}

/// Whether a call was refused for want of memory, which can happen at any point of its run.
pub fn is_short_of_memory(failure: &Failure) -> bool {
    failure.code == Code::Overloaded && failure.details.get("resource").is_some_and(|name| name == "memory")
}

fn short_of_memory() -> Failure {
    let cause = "The calls in progress have used up the host's `memory.budget`.";
    Failure::retry_after(Code::Overloaded, cause, Duration::from_secs(1)).with("resource", "memory")
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::BoxFuture;

    use super::*;

    const MIB: usize = 1 << 20;

    type Growing = BoxFuture<'static, Result<Reservation, Code>>;

    fn grow(mut reservation: Reservation, mebibytes: usize) -> Growing {
        let growing = async move {
            reservation.grow_to(mebibytes * MIB).await.map_err(|failure| failure.code)?;
            Ok(reservation)
        };
        tokio::task::unconstrained(growing).boxed()
    }

    fn ask(pool: &Arc<Pool>, tenant: &str, mebibytes: usize) -> Growing {
        grow(Reservation::new(pool, &tenant.parse().unwrap()), mebibytes)
    }

    fn hold(pool: &Arc<Pool>, tenant: &str, mebibytes: usize) -> Reservation {
        ask(pool, tenant, mebibytes).now_or_never().unwrap().unwrap()
    }

    fn waits(mut growing: Growing) -> Growing {
        assert!((&mut growing).now_or_never().is_none());
        growing
    }

    #[tokio::test]
    async fn one_tenant_leaves_room_for_another() {
        let pool = Pool::new(100 * MIB);
        assert_eq!(ask(&pool, "greedy", 81).await.err(), Some(Code::MemoryLimit));
        let (held, more) = (hold(&pool, "greedy", 80), waits(ask(&pool, "greedy", 1)));
        drop((hold(&pool, "modest", 16), held));
        assert_eq!(more.now_or_never().unwrap().unwrap().bytes(), MIB);
        assert_eq!(pool.used(), 0);
    }

    #[tokio::test]
    async fn one_plugin_leaves_room_for_another_however_many_tenants_call_it() {
        let pool = Pool::new(100 * MIB);
        let of = |tenant: usize, plugin: &str| {
            Reservation::new(&pool, &format!("t{tenant}").parse().unwrap()).of_plugin(plugin.parse().unwrap())
        };
        let held = Vec::from_iter((0..).map_while(|tenant| grow(of(tenant, "hung"), 1).now_or_never()));
        let _queued = waits(grow(of(100, "hung"), 1));
        assert!(held.len() == 88 && grow(of(101, "other"), 8).now_or_never().unwrap().is_ok());
    }

    #[tokio::test]
    async fn a_newcomer_waits_for_one_call_of_each_tenant_and_not_for_their_queues() {
        let pool = Pool::new(100 * MIB);
        let held = hold(&pool, "a", 60);
        let tenants = ["a", "a", "a", "b", "b", "b", "quiet"];
        let mut queue = Vec::from_iter(tenants.map(|tenant| (tenant, waits(ask(&pool, tenant, 60)))));
        drop(held);
        let mut order = Vec::new();
        while let Some(index) = queue.iter_mut().position(|(_, growing)| growing.now_or_never().is_some()) {
            order.push(queue.remove(index).0);
        }
        assert_eq!(order, ["a", "b", "quiet", "a", "b", "a", "b"]);
    }

    #[tokio::test]
    async fn when_all_wait_for_more_the_tenant_that_holds_most_loses_a_call() {
        let pool = Pool::new(100 * MIB);
        let (modest, greedy) = (hold(&pool, "modest", 10), hold(&pool, "greedy", 70));
        let modest = waits(grow(modest, 40));
        assert_eq!(grow(greedy, 80).now_or_never().unwrap().err(), Some(Code::Overloaded));
        assert_eq!(modest.now_or_never().unwrap().unwrap().bytes(), 40 * MIB);
    }

    #[tokio::test]
    async fn whatever_is_asked_and_given_up_it_is_never_overdrawn_and_ends_empty() {
        let (pool, mut random) = (Pool::new(100 * MIB), fastrand::Rng::with_seed(18));
        let (mut growing, mut held) = (Vec::<Growing>::new(), Vec::<Reservation>::new());
        for _ in 0..5000 {
            match random.u8(0..6) {
                0 | 1 => growing.push(ask(&pool, ["a", "b", "c"][random.usize(0..3)], random.usize(1..40))),
                2 => growing.extend(held.pop().map(|reservation| grow(reservation, random.usize(1..90)))),
                3 => drop(held.pop()),
                _ if growing.is_empty() => {}
                _ => drop(growing.swap_remove(random.usize(..growing.len()))),
            }
            if random.bool() {
                growing.retain_mut(|growing| growing.now_or_never().map(|outcome| held.extend(outcome)).is_none());
            }
            assert!(pool.used() <= pool.size);
        }
        drop((growing, held));
        let ledger = pool.ledger.lock();
        assert_eq!((ledger.used, ledger.tenants.len(), ledger.waiting.len()), (0, 0, 0));
    }
}
