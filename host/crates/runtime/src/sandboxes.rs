//! The host's sandboxes, shared so that no plugin and no origin can take them all.
//!
//! Half of them go to whoever comes first. The rest are a reserve, of which each plugin and each origin can have only a
//! part. So a platform that hangs holds up only those who call it, and on a host that is not busy nothing is counted.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use model::{Name, Permission};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::catalog::Plugin;

/// A host with fewer sandboxes than this has too few to divide.
const FEWEST_WITH_A_RESERVE: usize = 8;

pub struct Sandboxes {
    common: Allowance,
    reserve: Allowance,
    /// What each group may still take of the reserve.
    groups: Mutex<HashMap<Group, Allowance>>,
}

/// A semaphore that knows its size.
#[derive(Clone)]
pub struct Allowance {
    free: Arc<Semaphore>,
    size: usize,
}

/// Sandboxes of the host's, and if they are from the reserve, the same number of each of their groups' permits.
pub struct HostPermits {
    pub sandboxes: OwnedSemaphorePermit,
    pub groups: Vec<OwnedSemaphorePermit>,
}

/// Calls that may hang together. Their permits are taken in this order, so no two calls wait for each other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Group {
    Plugin(Name),
    Origin(String),
    /// All plugins that have any permission, and so may wait for something outside the host.
    Permitted,
}

impl Sandboxes {
    pub fn new(count: usize) -> Self {
        let reserve = if count < FEWEST_WITH_A_RESERVE { 0 } else { count / 2 };
        Self { common: Allowance::new(count - reserve), reserve: Allowance::new(reserve), groups: Mutex::default() }
    }

    pub fn in_use(&self) -> usize {
        self.common.in_use() + self.reserve.in_use()
    }

    /// Waits for `count` sandboxes for a plugin.
    pub async fn take(&self, plugin: &Plugin, count: usize) -> HostPermits {
        match self.common.free.clone().try_acquire_many_owned(count as u32) {
            Ok(sandboxes) => HostPermits { sandboxes, groups: Vec::new() },
            Err(_) => Box::pin(self.wait(plugin, count)).await,
        }
    }

    async fn wait(&self, plugin: &Plugin, count: usize) -> HostPermits {
        let from_reserve = async {
            let mut groups = Vec::new();
            for group in groups_of(plugin) {
                groups.push(self.allowance_of(group).take(count).await);
            }
            HostPermits { sandboxes: self.reserve.take(count).await, groups }
        };
        tokio::select! {
            biased;
            sandboxes = self.common.take(count) => HostPermits { sandboxes, groups: Vec::new() },
            permits = from_reserve, if self.reserve.size > 0 => permits,
        }
    }

    fn allowance_of(&self, group: Group) -> Allowance {
        let reserve = self.reserve.size;
        let size = if group == Group::Permitted { reserve - reserve.div_ceil(8) } else { reserve / 4 };
        self.groups.lock().entry(group).or_insert_with(|| Allowance::new(size)).clone()
    }
}

impl Allowance {
    pub fn new(size: usize) -> Self {
        let size = size.min(Semaphore::MAX_PERMITS);
        Self { free: Arc::new(Semaphore::new(size)), size }
    }

    pub fn in_use(&self) -> usize {
        self.size - self.left()
    }

    pub fn left(&self) -> usize {
        self.free.available_permits()
    }

    pub fn try_take(&self) -> Option<OwnedSemaphorePermit> {
        self.free.clone().try_acquire_owned().ok()
    }

    /// Waits for `count` permits, or for all if there are fewer.
    pub async fn take(&self, count: usize) -> OwnedSemaphorePermit {
        self.free.clone().acquire_many_owned(count.min(self.size) as u32).await.expect("never closed")
    }
}

fn groups_of(plugin: &Plugin) -> BTreeSet<Group> {
    let mut groups = BTreeSet::from([Group::Plugin(plugin.name.clone())]);
    for permission in plugin.policy.granted().list() {
        groups.insert(Group::Permitted);
        if let Permission::Http(requests) = permission {
            groups.insert(Group::Origin(requests.origin().to_string()));
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::json;

    use super::*;
    use crate::testing::plugin;

    #[test]
    fn no_plugin_no_origin_and_no_number_of_them_takes_every_sandbox() {
        let (sandboxes, mut held) = (Sandboxes::new(128), Vec::new());
        for (name, origins, taken) in [
            ("hung", "'a.example'", 80),
            ("same-origin", "'GET a.example/x'", 0),
            ("second", "'b.example'", 16),
            ("third", "'c.example'", 16),
            ("fourth", "'d.example'", 8),
            ("fifth", "'e.example'", 0),
            ("ping", "", 8),
        ] {
            let named =
                Plugin { name: name.parse().unwrap(), ..plugin(&json!({}), &format!("allow.http = [{origins}]")) };
            let before = held.len();
            held.extend(std::iter::from_fn(|| sandboxes.take(&named, 1).now_or_never()));
            assert_eq!(held.len() - before, taken, "{name}");
        }
        assert_eq!(sandboxes.in_use(), 128);
        held.clear();
        assert_eq!(sandboxes.in_use(), 0);
    }
}
