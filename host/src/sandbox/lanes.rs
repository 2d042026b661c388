//! Keeps guests that compute for long off the threads that answer requests, and shares other threads out by tenant.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, ready};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;
use tokio_util::sync::PollSemaphore;
use tokio_util::task::AbortOnDropHandle;

/// Holding a thread for this long at a stretch delays other requests noticeably.
const LONG_STRETCH: Duration = Duration::from_millis(2);
/// A long stretch adds this to a tenant's strain and a short one takes 1 off, so one in five is tolerated.
const LONG_STRETCH_STRAIN: u8 = 4;
/// Three long stretches together. One alone may only mean that the thread was preempted.
const HEAVY: u8 = 3 * LONG_STRETCH_STRAIN;
const MAX_STRAIN: u8 = 3 * HEAVY;

#[derive(Default)]
pub struct Lanes {
    slow: OnceLock<Runtime>,
}

/// Marked by a call's sandboxes once one has run for a whole tick.
#[derive(Debug, Clone, Default)]
pub struct Pace(Arc<AtomicBool>);

/// How one tenant's guests have used threads lately.
#[derive(Default)]
pub struct Habit {
    strain: AtomicU8,
    /// One for each of the slow lane's threads, so that a tenant with many calls queues behind itself.
    turns: OnceLock<Arc<Semaphore>>,
}

impl Pace {
    pub(super) fn mark_slow(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Lanes {
    /// Runs `work` in place until its pace is marked, and from then on in the slow lane. A tenant whose calls have
    /// been slow starts there. Dropping this drops the work.
    pub async fn run<T: Send + 'static>(&self, habit: &Arc<Habit>, pace: &Pace, mut work: BoxFuture<'static, T>) -> T {
        let quick = poll_fn(|context| {
            if habit.strain.load(Ordering::Relaxed) >= HEAVY {
                return Poll::Ready(None);
            }
            match habit.observe(|| work.poll_unpin(context)) {
                Poll::Pending if pace.0.load(Ordering::Relaxed) => Poll::Ready(None),
                polled => polled.map(Some),
            }
        });
        if let Some(result) = quick.await {
            return result;
        }
        let lane = self.slow.get_or_init(start_slow_lane);
        let turns = habit.turns.get_or_init(|| Arc::new(Semaphore::new(lane.metrics().num_workers())));
        let (mut turns, habit) = (PollSemaphore::new(turns.clone()), habit.clone());
        let task = AbortOnDropHandle::new(lane.spawn(poll_fn(move |context| {
            let _turn = ready!(turns.poll_acquire(context));
            habit.observe(|| work.poll_unpin(context))
        })));
        task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

impl Habit {
    fn observe<T>(&self, stretch: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = stretch();
        // Two threads may overwrite each other's count, which only delays the verdict by a stretch.
        match (started.elapsed() >= LONG_STRETCH, self.strain.load(Ordering::Relaxed)) {
            (true, strain) => self.strain.store(MAX_STRAIN.min(strain + LONG_STRETCH_STRAIN), Ordering::Relaxed),
            (false, 0) => {}
            (false, strain) => self.strain.store(strain - 1, Ordering::Relaxed),
        }
        result
    }
}

/// Each poll here may take a whole tick, so new calls, timers and sockets are looked at after every one.
fn start_slow_lane() -> Runtime {
    let mut lane = Builder::new_multi_thread();
    lane.thread_name("slow-lane").global_queue_interval(1).event_interval(1).enable_all();
    lane.build().expect("threads start")
}

impl Drop for Lanes {
    fn drop(&mut self) {
        if let Some(runtime) = self.slow.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_tenant_starts_in_the_slow_lane_only_while_its_calls_are_slow() {
        let (lanes, heavy, other) = (Lanes::default(), Arc::default(), Arc::default());
        let is_slow = async |habit, stretch| {
            let work = async move {
                std::thread::sleep(stretch);
                std::thread::current().name() == Some("slow-lane")
            };
            lanes.run(habit, &Pace::default(), work.boxed()).await
        };
        for expected in [false, false, false, true] {
            assert_eq!(is_slow(&heavy, LONG_STRETCH).await, expected);
        }
        assert!(!is_slow(&other, Duration::ZERO).await);
        let mut calls = 0;
        while is_slow(&heavy, Duration::ZERO).await {
            calls += 1;
            assert!(calls < 1000);
        }
    }
}
