//! A question for the operator, and its answer. Both have the shape that the approval pipe's files have.

use std::time::Duration;

use model::{TenantId, User};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub struct Question<'a> {
    /// Who asks, in the host's words.
    pub heading: String,
    /// `{"tool_name": ..., "input": ...}`, and perhaps more.
    pub request: &'a Value,
    pub request_id: &'a str,
    pub tenant: &'a TenantId,
    /// The listed name of the tool that was called.
    pub tool: String,
    pub user: Option<&'a User>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "behavior", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Decision {
    Allow {
        updated_input: Option<Value>,
    },
    Deny {
        #[serde(default)]
        message: String,
    },
}

impl Decision {
    pub const YES: Self = Self::Allow { updated_input: None };

    pub fn deny(message: &str) -> Self {
        Self::Deny { message: message.to_owned() }
    }

    pub fn unanswered(timeout: Duration) -> Self {
        Self::deny(&format!("Nobody answered in {}.", humantime::format_duration(timeout)))
    }

    /// As the audit log has it.
    pub fn word(&self) -> &'static str {
        if matches!(self, Self::Allow { .. }) { "allow" } else { "deny" }
    }
}
