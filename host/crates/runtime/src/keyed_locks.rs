//! A lock for each value of a key, so that one tenant's turn never holds up another's.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

pub struct KeyedLocks<Key>(parking_lot::Mutex<HashMap<Key, Arc<Mutex<()>>>>);

/// Holds one key's lock until it is dropped.
pub type KeyGuard = OwnedMutexGuard<()>;

impl<Key> Default for KeyedLocks<Key> {
    fn default() -> Self {
        Self(parking_lot::Mutex::default())
    }
}

impl<Key: Clone + Eq + Hash> KeyedLocks<Key> {
    /// Those who wait get the lock in the order in which they came.
    pub async fn lock(&self, key: &Key) -> KeyGuard {
        let lock = self.0.lock().entry(key.clone()).or_default().clone();
        lock.lock_owned().await
    }
}
