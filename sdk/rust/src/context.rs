//! Facts about the call in progress, and its log, progress and clock.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use crate::sys::context::{Change, Day, Level};
use crate::{Error, Result, sys};

/// The person behind a call.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct User {
    /// Unique, and never changes.
    pub id: String,
    /// The identity provider. None for a user whom only keys name.
    pub issuer: Option<String>,
    /// What the issuer, or the key, calls the user.
    pub subject: String,
    /// For people to read, such as an email address.
    pub name: String,
    /// The groups that the token or the key lists.
    pub groups: Vec<String>,
}

/// The calling tenant's id, which is never given to another tenant.
pub fn tenant_id() -> String {
    sys::context::tenant_id()
}

/// This call's id, as in the audit log.
pub fn request_id() -> String {
    sys::context::request_id()
}

/// The capabilities that the MCP client declared.
pub fn client_capabilities() -> Value {
    serde_json::from_str(&sys::context::client_capabilities()).unwrap_or_default()
}

/// How many bytes of text the caller takes in one result, if it is known to cut or refuse more. A tool with more to say
/// should give a page, and a way to ask for the next.
pub fn result_budget() -> Option<u64> {
    sys::context::result_budget()
}

/// The person who calls, if the caller names one. It needs [`crate::Permissions::user`].
pub fn user() -> Result<Option<User>> {
    Ok(serde_json::from_str(&sys::context::user().map_err(Error::from_host)?)?)
}

/// The fields of the tenant's connection to this plugin, without the secret ones. Each value is a string.
pub fn settings<T: DeserializeOwned>() -> Result<T> {
    Ok(serde_json::from_str(&sys::context::settings().map_err(Error::from_host)?)?)
}

/// The absolute path of the tenant's workspace, for [`crate::fs`].
pub fn workspace() -> Result<std::path::PathBuf> {
    sys::context::workspace().map(Into::into).map_err(Error::from_host)
}

/// Today in an IANA time zone, such as `Europe/Berlin`.
pub fn today(zone: &str) -> Result<Day> {
    sys::context::today(zone).map_err(Error::from_host)
}

/// The time since the Unix epoch. `SystemTime::now` does not work in a plugin.
pub fn now() -> Duration {
    sys::os::now()
}

/// Pauses. The time counts towards the call's limit.
pub fn sleep(duration: Duration) {
    sys::os::sleep(duration);
}

/// An environment variable of the host's, if it is granted and set.
pub fn env(name: &str) -> Option<String> {
    sys::os::env(name)
}

/// Writes to the operator's log, and to the client if it asked for this level.
pub fn log(level: Level, message: impl AsRef<str>) {
    sys::context::log(level, message.as_ref());
}

/// Tells the client how far the call is. `done` must rise each time.
pub fn progress(done: f64, total: Option<f64>, message: Option<&str>) {
    sys::context::progress(done, total, message);
}

/// Tells this tenant's listening clients of a change.
pub fn changed(what: &Change) {
    sys::context::changed(what);
}
