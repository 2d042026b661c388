//! The host's real imports, and the parts of WASI that the SDK uses.

pub mod files;

pub use super::bindings::mortise::plugin::{context, http, kv, platform, process, sql, storage};

pub mod os {
    use std::time::Duration;

    use wasip2::{cli, clocks};

    pub fn now() -> Duration {
        let now = clocks::wall_clock::now();
        Duration::new(now.seconds, now.nanoseconds)
    }

    pub fn sleep(duration: Duration) {
        clocks::monotonic_clock::subscribe_duration(duration.as_nanos().try_into().unwrap_or(u64::MAX)).block();
    }

    pub fn env(name: &str) -> Option<String> {
        cli::environment::get_environment().into_iter().find(|(candidate, _)| candidate == name).map(|(_, value)| value)
    }

    /// Writes a panic's message to stderr, which std does not do on `wasm32-unknown-unknown`. Stderr reaches the
    /// operator, never the caller.
    pub fn report_panics() {
        std::panic::set_hook(Box::new(|panic| {
            let _ = std::io::Write::write_all(&mut cli::stderr::get_stderr(), format!("{panic}\n").as_bytes());
        }));
    }
}
