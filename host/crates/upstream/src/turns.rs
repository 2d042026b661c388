//! Keeps one client's logs and questions from reaching another.
//!
//! On stdio and on the old SSE transport, a server's log line or question does not say which call it belongs to. So
//! only calls with the same [`Listener`] run at once, and such groups take turns.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedMutexGuard};

/// Who gets a request's logs and questions.
#[derive(Debug, Clone, PartialEq)]
pub enum Listener {
    /// The host's own request, such as a list.
    Host,
    /// A caller that takes neither.
    Nobody,
    /// A client with a session.
    Session(u64),
    /// A client that is known only by this call's id.
    Call(String),
}

#[derive(Default)]
pub struct Turns {
    lock: Arc<tokio::sync::Mutex<()>>,
    /// Only the last group in the queue can be joined, so that a busy client cannot keep others waiting for ever.
    last: Mutex<Option<(Listener, Weak<Turn>)>>,
}

/// The turn ends when the last call of its group drops it.
#[derive(Default)]
pub struct Turn(OnceCell<OwnedMutexGuard<()>>);

impl Turns {
    pub async fn take(&self, listener: &Listener) -> Arc<Turn> {
        let turn = {
            let mut last = self.last.lock();
            let open = last.as_ref().filter(|(other, _)| other == listener).and_then(|(_, turn)| turn.upgrade());
            let turn = open.unwrap_or_default();
            *last = Some((listener.clone(), Arc::downgrade(&turn)));
            turn
        };
        turn.0.get_or_init(|| self.lock.clone().lock_owned()).await;
        turn
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn one_listeners_calls_run_together_and_do_not_pass_another_that_waits() {
        let (turns, one, other) = (Turns::default(), Listener::Session(1), Listener::Session(2));
        let running = [turns.take(&one).await, turns.take(&one).await];
        let (mut waiting, mut late) = (Box::pin(turns.take(&other)), Box::pin(turns.take(&one)));
        assert!((&mut waiting).now_or_never().is_none() && (&mut late).now_or_never().is_none());
        drop(running);
        let second = waiting.await;
        assert!((&mut late).now_or_never().is_none());
        drop(second);
        late.await;
    }
}
