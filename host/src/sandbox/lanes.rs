//! Keeps guests that compute for long off the threads that answer requests.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use futures::FutureExt;
use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;

#[derive(Default)]
pub struct Lanes {
    slow: OnceLock<Runtime>,
}

/// Marked by a call's sandboxes once one has run for a whole tick.
#[derive(Debug, Clone, Default)]
pub struct Pace(Arc<AtomicBool>);

impl Pace {
    pub(super) fn mark_slow(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Lanes {
    /// Runs `work` in place until its pace is marked, and from then on in the slow lane. Dropping this drops the work.
    pub async fn run<T: Send + 'static>(&self, pace: &Pace, work: impl Future<Output = T> + Send + 'static) -> T {
        let mut work = work.boxed();
        let quick = poll_fn(|context| match work.poll_unpin(context) {
            Poll::Pending if pace.0.load(Ordering::Relaxed) => Poll::Ready(None),
            polled => polled.map(Some),
        });
        if let Some(result) = quick.await {
            return result;
        }
        let start =
            || Builder::new_multi_thread().thread_name("slow-lane").enable_all().build().expect("threads start");
        let task = AbortOnDropHandle::new(self.slow.get_or_init(start).spawn(work));
        task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

impl Drop for Lanes {
    fn drop(&mut self) {
        if let Some(runtime) = self.slow.take() {
            runtime.shutdown_background();
        }
    }
}
