//! Keeps plugins that compute for long off the threads that answer requests.
//!
//! A call starts on the thread that received it, which is quickest. If it keeps that thread busy, it moves to separate
//! compute threads, where tenants take turns.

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

/// A poll that holds a thread for this long delays other requests noticeably.
const LONG_POLL: Duration = Duration::from_millis(2);
/// A long poll adds this to a tenant's score and a short one takes 1 off, so one in five is tolerated.
const LONG_POLL_SCORE: u8 = 4;
/// From this score on, a tenant's calls start on the compute threads. One long poll alone may only mean that the thread
/// was preempted, so it takes three.
const HEAVY_SCORE: u8 = 3 * LONG_POLL_SCORE;
const MAX_SCORE: u8 = 3 * HEAVY_SCORE;

#[derive(Default)]
pub struct Scheduler {
    /// Started when they are first needed.
    compute_threads: OnceLock<Runtime>,
}

/// Set by an executor once a call's plugin has computed for a whole tick without waiting.
#[derive(Debug, Clone, Default)]
pub struct LongRunFlag(Arc<AtomicBool>);

/// How one tenant's plugins have used threads lately.
#[derive(Default)]
pub struct CpuUsage {
    score: AtomicU8,
    /// One for each compute thread, so that a tenant with many calls queues behind itself.
    turns: OnceLock<Arc<Semaphore>>,
}

impl LongRunFlag {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Scheduler {
    /// Runs `work` on this thread until `long_run` is set, and from then on on the compute threads. The calls of a tenant
    /// whose score is high start there. Dropping this drops the work.
    pub async fn run<T: Send + 'static>(
        &self,
        usage: &Arc<CpuUsage>,
        long_run: &LongRunFlag,
        mut work: BoxFuture<'static, T>,
    ) -> T {
        let quick = poll_fn(|context| {
            if usage.score.load(Ordering::Relaxed) >= HEAVY_SCORE {
                return Poll::Ready(None);
            }
            match usage.observe(|| work.poll_unpin(context)) {
                Poll::Pending if long_run.0.load(Ordering::Relaxed) => Poll::Ready(None),
                polled => polled.map(Some),
            }
        });
        if let Some(result) = quick.await {
            return result;
        }
        let threads = self.compute_threads.get_or_init(start_compute_threads);
        let turns = usage.turns.get_or_init(|| Arc::new(Semaphore::new(threads.metrics().num_workers())));
        let (mut turns, usage) = (PollSemaphore::new(turns.clone()), usage.clone());
        let task = AbortOnDropHandle::new(threads.spawn(poll_fn(move |context| {
            let _turn = ready!(turns.poll_acquire(context));
            usage.observe(|| work.poll_unpin(context))
        })));
        task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

impl CpuUsage {
    /// Times one poll, and updates the score.
    fn observe<T>(&self, poll: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = poll();
        // Two threads may overwrite each other's count, which only delays the move by one poll.
        match (started.elapsed() >= LONG_POLL, self.score.load(Ordering::Relaxed)) {
            (true, score) => self.score.store(MAX_SCORE.min(score + LONG_POLL_SCORE), Ordering::Relaxed),
            (false, 0) => {}
            (false, score) => self.score.store(score - 1, Ordering::Relaxed),
        }
        result
    }
}

/// Each poll here may take a whole tick, so new calls, timers and sockets are looked at after every one.
fn start_compute_threads() -> Runtime {
    let mut threads = Builder::new_multi_thread();
    threads.thread_name("compute").global_queue_interval(1).event_interval(1).enable_all();
    threads.build().expect("threads start")
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        if let Some(runtime) = self.compute_threads.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_tenant_starts_on_the_compute_threads_only_while_its_calls_are_slow() {
        let (scheduler, heavy, other) = (Scheduler::default(), Arc::default(), Arc::default());
        let is_slow = async |usage, poll| {
            let work = async move {
                std::thread::sleep(poll);
                std::thread::current().name() == Some("compute")
            };
            scheduler.run(usage, &LongRunFlag::default(), work.boxed()).await
        };
        for expected in [false, false, false, true] {
            assert_eq!(is_slow(&heavy, LONG_POLL).await, expected);
        }
        assert!(!is_slow(&other, Duration::ZERO).await);
        let mut calls = 0;
        while is_slow(&heavy, Duration::ZERO).await {
            calls += 1;
            assert!(calls < 1000);
        }
    }
}
