//! The bounds on one call of a plugin.

use crate::Size;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What one sandbox may use.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The length of a call, with its wait for a sandbox. It may be a day at most.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// All of a sandbox's memory.
    pub memory: Size,
    /// The size of a result, a page, a request's body or a command's output.
    pub output: Size,
    /// The size of an HTTP reply, decompressed, or of a statement's result.
    pub response: Size,
    /// How much a call may print and log.
    pub logs: Size,
    /// A plugin's room for an index or the like, for each tenant, under `storage` in the home. A plugin that needs some
    /// asks for it.
    pub storage: Size,
    /// The HTTP requests, statements, pages, commands and `kv` writes in one call.
    pub requests: u32,
    /// The files and other handles that are open at once.
    pub handles: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            memory: Size::mib(256),
            output: Size::mib(8),
            response: Size::mib(32),
            logs: Size::mib(1),
            storage: Size(0),
            requests: 200,
            handles: 256,
        }
    }
}

/// Limits in place of the host's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitOverrides {
    /// The length of a call, such as `2m`.
    #[serde(with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
    /// All of a sandbox's memory, such as `512 MiB`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub memory: Option<Size>,
    /// The size of a result, a page, a request's body or a command's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub output: Option<Size>,
    /// The size of an HTTP reply, decompressed, or of a statement's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub response: Option<Size>,
    /// What a call may print, log and report as progress.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub logs: Option<Size>,
    /// The plugin's room in `storage`, for each tenant.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub storage: Option<Size>,
    /// HTTP requests, statements, pages, commands and `kv` writes in one call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<u32>,
    /// Files and other handles open at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handles: Option<u32>,
}

impl LimitOverrides {
    /// These overrides, with each unset one taken from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            timeout: self.timeout.or(other.timeout),
            memory: self.memory.or(other.memory),
            output: self.output.or(other.output),
            response: self.response.or(other.response),
            logs: self.logs.or(other.logs),
            storage: self.storage.or(other.storage),
            requests: self.requests.or(other.requests),
            handles: self.handles.or(other.handles),
        }
    }
}

impl Limits {
    /// The longest timeout that is used, so that a deadline cannot overflow the clock.
    const LONGEST_CALL: Duration = Duration::from_secs(24 * 60 * 60);

    pub fn with(self, overrides: &LimitOverrides) -> Self {
        Self {
            timeout: overrides.timeout.unwrap_or(self.timeout).min(Self::LONGEST_CALL),
            memory: overrides.memory.unwrap_or(self.memory),
            output: overrides.output.unwrap_or(self.output),
            response: overrides.response.unwrap_or(self.response),
            logs: overrides.logs.unwrap_or(self.logs),
            storage: overrides.storage.unwrap_or(self.storage),
            requests: overrides.requests.unwrap_or(self.requests),
            handles: overrides.handles.unwrap_or(self.handles),
        }
    }

    /// The stricter of the two values of each limit.
    pub fn least(self, other: Self) -> Self {
        Self {
            timeout: self.timeout.min(other.timeout),
            memory: self.memory.min(other.memory),
            output: self.output.min(other.output),
            response: self.response.min(other.response),
            logs: self.logs.min(other.logs),
            storage: self.storage.min(other.storage),
            requests: self.requests.min(other.requests),
            handles: self.handles.min(other.handles),
        }
    }
}
