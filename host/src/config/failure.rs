use std::time::Duration;

use serde_json::{Map, Value};

/// An error that a caller or a guest can act on. Nothing in it is private to the operator, except `for_operator`.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: String,
    pub message: String,
    pub details: Box<Map<String, Value>>,
    /// A guest's last output and backtrace.
    pub for_operator: Option<String>,
    /// Whether a plugin chose the code, which the host then must not take for one of its own.
    pub from_plugin: bool,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        let (code, message) = (code.to_owned(), message.into());
        Self { code, message, details: Box::default(), for_operator: None, from_plugin: false }
    }

    /// Logs the cause, which may hold paths or SQL, and tells the caller only what could not be done.
    pub fn internal(code: &str, what: &str, cause: impl std::fmt::Display) -> Self {
        tracing::error!("{what}: {cause:#}");
        Self::new(code, format!("{what}. Try again; the host's log has the cause."))
    }

    pub fn retry_after(code: &str, cause: &str, wait: Duration) -> Self {
        let seconds = wait.as_secs_f64().ceil().max(1.0) as u64;
        Self::new(code, format!("{cause} Try again in {seconds} s.")).with("retryAfterSeconds", seconds)
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.details.insert(name.to_owned(), value.into());
        self
    }

    /// Whether the host itself gave this code.
    pub fn is(&self, code: &str) -> bool {
        !self.from_plugin && self.code == code
    }

    /// `{"error": code, "message": message, ...details}`.
    pub fn to_json(&self) -> Value {
        let mut object = Map::from_iter([("error".to_owned(), self.code.as_str().into())]);
        if !self.message.is_empty() {
            object.insert("message".to_owned(), self.message.as_str().into());
        }
        for (name, value) in self.details.iter() {
            object.entry(name).or_insert_with(|| value.clone());
        }
        object.into()
    }
}
