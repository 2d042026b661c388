use std::{fmt, time::Duration};

use serde_json::{Map, Value};

use crate::sys::types::Failure;

/// The result of a tool, or of a call to the host.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error that the caller reads as `{"error": code, "message": message}`.
///
/// `?` turns any standard error into one with the code `tool_error`.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    code: String,
    message: String,
    details: Option<Box<Map<String, Value>>>,
}

impl Error {
    /// An error with a snake-case code of your choice. The message should give the cause and what to do.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), details: None }
    }

    /// The arguments fit the schema but cannot be used.
    pub fn invalid_arguments(message: impl Into<String>) -> Self {
        Self::new("invalid_arguments", message)
    }

    /// What the caller named does not exist.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new("not_found", message)
    }

    /// This platform or account has no such data.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new("unsupported", message)
    }

    /// The connection's credentials no longer work.
    pub fn reconnect(message: impl Into<String>) -> Self {
        Self::new("reconnect", message)
    }

    /// The platform is limiting requests. `wait` is how long the caller should pause.
    pub fn rate_limited(message: impl Into<String>, wait: Duration) -> Self {
        Self::new("rate_limited", message).with("retryAfterSeconds", wait.as_secs_f64().ceil() as u64)
    }

    /// The pages fetched so far are no longer valid. The host runs the report once more.
    pub fn restart(message: impl Into<String>) -> Self {
        Self::new("restart", message)
    }

    /// The platform failed in some other way.
    pub fn upstream(message: impl Into<String>) -> Self {
        Self::new("upstream", message)
    }

    /// Adds a field beside `error` and `message`.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.details.get_or_insert_default().insert(name.to_owned(), value.into());
        self
    }

    /// The kind of error.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// The cause and what to do.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// A field added by [`Error::with`].
    pub fn detail(&self, name: &str) -> Option<&Value> {
        self.details.as_ref()?.get(name)
    }

    pub(crate) fn from_host(failure: Failure) -> Self {
        let details = failure.details.and_then(|details| serde_json::from_str(&details).ok());
        Self { code: failure.code, message: failure.message, details }
    }

    pub(crate) fn into_failure(self) -> Failure {
        let details = self.details.map(|details| Value::Object(*details).to_string());
        Failure { code: self.code, message: self.message, details }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new("tool_error", error.to_string())
    }
}
