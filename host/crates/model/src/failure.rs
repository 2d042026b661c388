//! The error that a call, or one of a plugin's imports, ends with.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::{Code, Permission};

/// The codes that the contract lets a plugin give, and that the host acts on.
const CONTRACT_CODES: [Code; 3] = [Code::Restart, Code::Unsupported, Code::Reconnect];
const MAX_PLUGIN_CODE: usize = 64;

/// An error that a caller or a plugin can act on. Nothing in it is private to the operator, except `for_operator`.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// What the host knows to have happened. It is [`Code::ToolError`] for an error that a plugin made up.
    pub code: Code,
    /// The code that a plugin chose for such an error. It is only data, even if it is spelled like one of the host's.
    pub plugin_code: Option<String>,
    pub message: String,
    pub details: Box<Map<String, Value>>,
    /// A crashed plugin's last output and backtrace.
    pub for_operator: Option<String>,
    /// For a denial that a grant can lift, the permission that was lacking.
    pub needed: Option<Box<Permission>>,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let (plugin_code, details, for_operator, needed) = Default::default();
        Self { code, plugin_code, message: message.into(), details, for_operator, needed }
    }

    /// An error that a plugin returned. `given` has the codes that the host gave that plugin during this call: a plugin
    /// that passes one of those on reports what the host found.
    pub fn from_plugin(code: &str, message: impl Into<String>, given: &[Code]) -> Self {
        let is_code = (1..=MAX_PLUGIN_CODE).contains(&code.len())
            && code.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        match CONTRACT_CODES.iter().chain(given).find(|known| known.as_str() == code) {
            Some(known) => Self::new(*known, message),
            None => Self { plugin_code: is_code.then(|| code.to_owned()), ..Self::new(Code::ToolError, message) },
        }
    }

    /// Logs the cause, which may hold paths or SQL, and tells the caller only what could not be done.
    pub fn internal(code: Code, what: &str, cause: impl std::fmt::Display) -> Self {
        tracing::error!("{what}: {cause:#}");
        Self::new(code, format!("{what}. The host's log has the cause."))
    }

    pub fn retry_after(code: Code, cause: &str, wait: Duration) -> Self {
        let seconds = wait.as_secs_f64().ceil().max(1.0) as u64;
        Self::new(code, format!("{cause} Try again in {seconds} s.")).with("retryAfterSeconds", seconds)
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.details.insert(name.to_owned(), value.into());
        self
    }

    /// The code as a caller reads it.
    pub fn shown_code(&self) -> &str {
        self.plugin_code.as_deref().unwrap_or(self.code.as_str())
    }

    /// `{"error": code, "message": message, ...details}`.
    pub fn to_json(&self) -> Value {
        let mut object = Map::from_iter([("error".to_owned(), self.shown_code().into())]);
        if !self.message.is_empty() {
            object.insert("message".to_owned(), self.message.as_str().into());
        }
        for (name, value) in self.details.iter() {
            object.entry(name).or_insert_with(|| value.clone());
        }
        object.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugins_code_counts_only_if_the_contract_has_it_or_the_host_gave_it() {
        let cases = [
            ("timeout", &[][..], Code::ToolError, "timeout"),
            ("denied", &[Code::Network], Code::ToolError, "denied"),
            ("denied", &[Code::Network, Code::Denied], Code::Denied, "denied"),
            ("reconnect", &[], Code::Reconnect, "reconnect"),
            ("Reconnect", &[], Code::ToolError, "Reconnect"),
            ("no_such_city", &[], Code::ToolError, "no_such_city"),
            ("not a code", &[], Code::ToolError, "tool_error"),
            ("", &[], Code::ToolError, "tool_error"),
        ];
        for (returned, given, known, shown) in cases {
            let failure = Failure::from_plugin(returned, "", given);
            assert_eq!((failure.code, failure.shown_code()), (known, shown), "{returned}");
        }
    }
}
