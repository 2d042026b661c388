//! Lets callers who want the same thing at the same time share one piece of work, and stops work that nobody wants.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use model::{Code, Failure};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

type Flights<T> = Arc<Mutex<HashMap<String, Flight<T>>>>;

pub struct SingleFlight<T> {
    by_key: Flights<T>,
    work: TaskTracker,
}

#[derive(Clone)]
struct Flight<T> {
    outcome: Shared<BoxFuture<'static, Result<T, Failure>>>,
    demand: watch::Sender<Demand>,
}

#[derive(Clone, Copy)]
struct Demand {
    callers: usize,
    /// Until when the work goes on for those who have left, in case they ask again.
    kept_until: Instant,
}

/// Counts as one of a flight's callers until it is dropped.
struct Caller {
    demand: watch::Sender<Demand>,
    grace: Duration,
}

impl<T: Clone + Send + Sync + 'static> SingleFlight<T> {
    pub fn new(work: TaskTracker) -> Self {
        Self { by_key: Arc::default(), work }
    }

    /// Joins the work that is under way for `key`, or else starts `work`. Also says whether it started it. The work is
    /// a task of its own, which outlives a caller who gives up by `grace`. If nobody else waits by then, its token is
    /// cancelled.
    pub async fn run<F: Future<Output = Result<T, Failure>> + Send + 'static>(
        &self,
        key: String,
        grace: Duration,
        work: impl FnOnce(CancellationToken) -> F,
    ) -> Result<(T, bool), Failure> {
        let mut is_first = false;
        let (outcome, _caller) = {
            let mut by_key = self.by_key.lock();
            let Flight { outcome, demand } = by_key.entry(key).or_insert_with_key(|key| {
                is_first = true;
                self.start(key.clone(), work)
            });
            demand.send_modify(|demand| demand.callers += 1);
            (outcome.clone(), Caller { demand: demand.clone(), grace })
        };
        Ok((outcome.await?, is_first))
    }

    fn start<F: Future<Output = Result<T, Failure>> + Send + 'static>(
        &self,
        key: String,
        work: impl FnOnce(CancellationToken) -> F,
    ) -> Flight<T> {
        let (demand, watched) = watch::channel(Demand { callers: 0, kept_until: Instant::now() });
        let (by_key, abandoned) = (self.by_key.clone(), CancellationToken::new());
        let mut work = AssertUnwindSafe(work(abandoned.clone())).catch_unwind().boxed();
        let watched_work = async move {
            tokio::select! {
                outcome = &mut work => {
                    by_key.lock().remove(&key);
                    outcome
                }
                () = remove_when_abandoned(&by_key, &key, watched) => {
                    abandoned.cancel();
                    work.await
                }
            }
        };
        let lost = || Err(Failure::internal(Code::Internal, "The host failed on this report", "a panic"));
        let task = self.work.spawn(watched_work.in_current_span());
        Flight {
            outcome: task.map(move |joined| joined.ok().and_then(Result::ok).unwrap_or_else(lost)).boxed().shared(),
            demand,
        }
    }
}

/// Callers join under the same lock, so none can join work that is about to be cancelled.
async fn remove_when_abandoned<T>(by_key: &Flights<T>, key: &str, mut watched: watch::Receiver<Demand>) {
    loop {
        let Demand { callers, kept_until } = *watched.borrow_and_update();
        if callers > 0 {
            let _ = watched.changed().await;
        } else if timeout_at(kept_until, watched.changed()).await.is_err() {
            let mut by_key = by_key.lock();
            if !watched.has_changed().unwrap_or(false) {
                by_key.remove(key);
                return;
            }
        }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.demand.send_modify(|demand| {
            demand.callers -= 1;
            demand.kept_until = demand.kept_until.max(Instant::now() + self.grace);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_is_cancelled_only_once_its_last_caller_has_been_gone_for_the_grace() {
        let flights = SingleFlight::<()>::new(TaskTracker::new());
        let tokens = Mutex::new(Vec::new());
        let join = |key: &str, grace| {
            let work = |abandoned: CancellationToken| {
                tokens.lock().push(abandoned.clone());
                abandoned.cancelled_owned().map(Ok)
            };
            let mut caller = Box::pin(flights.run(key.to_owned(), grace, work));
            assert!((&mut caller).now_or_never().is_none());
            caller
        };
        let _stays = join("awaited", Duration::ZERO);
        drop([join("awaited", Duration::ZERO), join("kept", Duration::from_secs(3600)), join("left", Duration::ZERO)]);
        let started = tokens.lock().clone();
        started[2].cancelled().await;
        assert_eq!(Vec::from_iter(started.iter().map(CancellationToken::is_cancelled)), [false, false, true]);
        drop([join("kept", Duration::ZERO), join("left", Duration::ZERO)]);
        assert_eq!(tokens.lock().len(), 4);
    }
}
