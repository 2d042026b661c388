//! Lets callers who want the same thing at the same time share one piece of work.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use model::{Code, Failure};
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

type Pending<T> = Shared<BoxFuture<'static, Result<T, Failure>>>;

pub struct SingleFlight<T> {
    by_key: Arc<Mutex<HashMap<String, Pending<T>>>>,
    work: TaskTracker,
}

impl<T: Clone + Send + Sync + 'static> SingleFlight<T> {
    pub fn new(work: TaskTracker) -> Self {
        Self { by_key: Arc::default(), work }
    }

    /// Joins the work that is under way for `key`, or else starts `work`. Also says whether it started it. The work is
    /// a task of its own, so that it outlives a caller who gives up.
    pub async fn run(
        &self,
        key: String,
        work: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<(T, bool), Failure> {
        let mut is_first = false;
        let start = |key: &String| {
            is_first = true;
            let (by_key, key) = (self.by_key.clone(), key.clone());
            let work = AssertUnwindSafe(work).catch_unwind().inspect(move |_| _ = by_key.lock().remove(&key));
            let lost = || Err(Failure::internal(Code::Internal, "The host failed on this report", "a panic"));
            let task = self.work.spawn(work.in_current_span());
            task.map(move |joined| joined.ok().and_then(Result::ok).unwrap_or_else(lost)).boxed().shared()
        };
        let pending = self.by_key.lock().entry(key).or_insert_with_key(start).clone();
        Ok((pending.await?, is_first))
    }
}
