//! The latest things that plugins were refused, for the console.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use model::{Failure, Owner, printable};
use parking_lot::Mutex;

const KEPT: usize = 100;

#[derive(Debug, Clone)]
pub struct Denial {
    pub time: Timestamp,
    pub owner: Owner,
    /// Its `grant` detail is the command that would allow it, where one would.
    pub failure: Failure,
}

#[derive(Clone, Default)]
pub struct Denials(Arc<Mutex<VecDeque<Denial>>>);

impl Denials {
    /// Logs a denial, and keeps it.
    pub fn add(&self, owner: Owner, failure: Failure) {
        tracing::warn!("{}", printable(&failure.message));
        let mut denials = self.0.lock();
        if denials.len() == KEPT {
            denials.pop_front();
        }
        denials.push_back(Denial { time: Timestamp::now(), owner, failure });
    }

    /// Those of this process, oldest first.
    pub fn latest(&self) -> Vec<Denial> {
        self.0.lock().iter().cloned().collect()
    }
}
