//! What tenants share beside sandboxes: the memory budget, and the threads that parse and check large JSON.
//!
//! A small call touches neither. The number of such calls is bounded, and that bounds what they hold.

mod machine;
mod pool;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use model::{Code, Failure, Settings, TenantId};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::pool::Pool;
pub use self::pool::{Reservation, is_short_of_memory};

/// JSON of more bytes than this takes a millisecond or more to parse, so that is not done on a serving thread.
pub const LARGE: usize = 64 << 10;
/// About what the host takes with no call: its code, its plugins and its caches.
const AT_REST: u64 = 128 << 20;
/// How long large JSON waits for its turn.
const TURN_PATIENCE: Duration = Duration::from_secs(60);

pub struct Resources {
    /// Requests have a quarter of the budget, and calls that run have the rest. If waiting requests could fill all of it,
    /// none of them could run.
    requests: Arc<Pool>,
    running: Arc<Pool>,
    cores: usize,
    tenant_turns: Mutex<HashMap<TenantId, Arc<Semaphore>>>,
    /// Twice the cores, so that one tenant cannot take them all.
    threads: Semaphore,
}

/// A tenant's right to work on one piece of large JSON. It has one for each core, so its own queue holds up nobody else.
pub struct LargeTurn<'a> {
    threads: &'a Semaphore,
    _turn: OwnedSemaphorePermit,
}

impl Resources {
    /// How many bytes all requests and calls together may hold.
    pub fn budget(settings: &Settings) -> usize {
        let budget = settings.memory.budget.map_or_else(|| default_budget(machine::memory()), |size| size.0);
        usize::try_from(budget).unwrap_or(usize::MAX).min(usize::MAX / 8)
    }

    pub fn new(settings: &Settings) -> Self {
        let budget = Self::budget(settings);
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            requests: Pool::new(budget / 4),
            running: Pool::new(budget - budget / 4),
            cores,
            tenant_turns: Mutex::default(),
            threads: Semaphore::new(2 * cores),
        }
    }

    /// The bytes of the budget that are in use, and all of them.
    pub fn memory(&self) -> (usize, usize) {
        (self.requests.used() + self.running.used(), self.requests.size + self.running.size)
    }

    /// An empty reservation for a request's body, and for what is made of it.
    pub fn for_request(&self, tenant: &TenantId) -> Reservation {
        Reservation::new(&self.requests, tenant)
    }

    /// An empty reservation for a sandbox, a reply from outside, or a result.
    pub fn for_call(&self, tenant: &TenantId) -> Reservation {
        Reservation::new(&self.running, tenant)
    }

    pub async fn large_turn(&self, tenant: &TenantId) -> Result<LargeTurn<'_>, Failure> {
        let new = || Arc::new(Semaphore::new(self.cores));
        let turns = self.tenant_turns.lock().entry(tenant.clone()).or_insert_with(new).clone();
        let turn = tokio::time::timeout(TURN_PATIENCE, turns.acquire_owned()).await.map_err(|_| {
            let cause = "This tenant has too many large values waiting to be checked.";
            Failure::retry_after(Code::Overloaded, cause, Duration::from_secs(1))
        })?;
        Ok(LargeTurn { threads: &self.threads, _turn: turn.expect("never closed") })
    }
}

impl LargeTurn<'_> {
    pub async fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _thread = self.threads.acquire().await.expect("never closed");
        off_serving_threads(true, work)
    }
}

/// Half of what is left beside the host at rest, and at least a quarter of `memory`.
fn default_budget(memory: u64) -> u64 {
    (memory.saturating_sub(AT_REST) / 2).max(memory / 4)
}

/// Runs `work` here. If it `is_slow`, another thread first takes over all else that this one was to do.
pub fn off_serving_threads<T>(is_slow: bool, work: impl FnOnce() -> T) -> T {
    let has_threads =
        || Handle::try_current().is_ok_and(|handle| handle.runtime_flavor() == RuntimeFlavor::MultiThread);
    if is_slow && has_threads() { tokio::task::block_in_place(work) } else { work() }
}

/// Whether these values come to over about [`LARGE`] as text. It looks no further than that.
pub fn are_large<'a>(values: impl IntoIterator<Item = &'a Value>) -> bool {
    fn exceeds(value: &Value, left: &mut usize) -> bool {
        *left = left.saturating_sub(8 + value.as_str().map_or(0, str::len));
        *left == 0
            || match value {
                Value::Array(items) => items.iter().any(|item| exceeds(item, left)),
                Value::Object(fields) => fields.iter().any(|(name, field)| {
                    *left = left.saturating_sub(name.len());
                    exceeds(field, left)
                }),
                _ => false,
            }
    }
    let mut left = LARGE;
    values.into_iter().any(|value| exceeds(value, &mut left))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_small_machine_gives_calls_a_smaller_share() {
        for (memory, budget) in [(128, 32), (512, 192), (8192, 4032)] {
            assert_eq!(default_budget(memory << 20), budget << 20);
        }
    }

    #[test]
    fn long_texts_long_names_and_many_values_are_large() {
        let long = "x".repeat(LARGE);
        assert!(!are_large([&json!({ "a": [1, "two", { "b": null }] })]));
        for value in [json!({ "a": [long] }), json!({ long: 1 }), json!(vec![0; LARGE / 4])] {
            assert!(are_large([&value]));
        }
    }
}
