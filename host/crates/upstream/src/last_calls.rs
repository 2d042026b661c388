//! How each tenant's last call to each server went, for the console. Nothing asks a server just to learn its state.

use std::collections::BTreeMap;
use std::time::SystemTime;

use model::{Code, Digest, Failure, Name};
use parking_lot::Mutex;
use runtime::catalog::Plugin;

#[derive(Clone)]
pub struct LastCall {
    pub tenant: Name,
    pub time: SystemTime,
    /// None if the server answered, even with a tool's error.
    pub failure: Option<Failure>,
    /// The version of the plugin's file that was called.
    digest: Digest,
}

/// By plugin and tenant.
#[derive(Default)]
pub struct LastCalls(Mutex<BTreeMap<(Name, Name), LastCall>>);

impl LastCalls {
    pub fn record(&self, plugin: &Plugin, tenant: &Name, failure: Option<&Failure>) {
        let failure = match failure.map(|failure| failure.code) {
            // The host refused these itself, so they say nothing about the server.
            Some(Code::Denied | Code::Overloaded | Code::Unavailable | Code::InvalidState) => return,
            Some(
                Code::Network
                | Code::Process
                | Code::Timeout
                | Code::Upstream
                | Code::InvalidResult
                | Code::Reconnect
                | Code::RateLimited,
            ) => failure.cloned(),
            _ => None,
        };
        let call = LastCall {
            tenant: tenant.clone(),
            time: SystemTime::now(),
            failure,
            digest: plugin.version.digest.clone(),
        };
        self.0.lock().insert((plugin.name.clone(), tenant.clone()), call);
    }

    /// Those to this version of the plugin, by tenant.
    pub fn of(&self, plugin: &Plugin) -> Vec<LastCall> {
        let all = self.0.lock();
        let own = all.iter().filter(|((name, _), call)| *name == plugin.name && call.digest == plugin.version.digest);
        own.map(|(_, call)| call.clone()).collect()
    }
}
