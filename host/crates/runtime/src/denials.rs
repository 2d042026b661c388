//! The latest things that plugins were refused, for the console.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use model::{Failure, Owner, printable};
use parking_lot::Mutex;

use crate::catalog::Snapshot;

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

impl Denial {
    /// Whether it is still true. It is not once the plugin is gone, has another version, or was granted what it lacked.
    pub fn still_holds(&self, plugins: &Snapshot) -> bool {
        plugins.plugins.get(&self.owner.plugin).is_some_and(|plugin| {
            let is_lifted = self.failure.needed.as_ref().is_some_and(|needed| plugin.policy.lifts_denial_of(needed));
            plugin.version.read_at <= self.time && !is_lifted
        })
    }
}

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
