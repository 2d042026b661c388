//! Makes sure that a call ends in its audit row even if its caller goes away, without the cost of a task for every call.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::runtime::Handle;

/// A future that runs in place, and in a task of its own if it is dropped before its end.
pub struct FinishOnDrop<T: Send + 'static>(Option<BoxFuture<'static, T>>);

impl<T: Send> FinishOnDrop<T> {
    pub fn new(future: impl Future<Output = T> + Send + 'static) -> Self {
        Self(Some(future.boxed()))
    }
}

impl<T: Send> Future for FinishOnDrop<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        // The future is taken out while it is polled, so that one which panics is not resumed on drop.
        let mut future = self.0.take().expect("polled after its end");
        let polled = future.poll_unpin(context);
        self.0 = polled.is_pending().then_some(future);
        polled
    }
}

impl<T: Send> Drop for FinishOnDrop<T> {
    fn drop(&mut self) {
        if let Some(future) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(future);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn it_ends_though_it_is_dropped() {
        let ((go, gone), (end, ended)) = (oneshot::channel(), oneshot::channel());
        assert!(FinishOnDrop::new(async { end.send(gone.await) }).now_or_never().is_none());
        go.send(7).unwrap();
        assert_eq!(ended.await, Ok(Ok(7)));
    }
}
