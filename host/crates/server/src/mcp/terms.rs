//! The revision that a request is in, and what its client can do. Before 2026-07-28 a client says that once, in
//! `initialize`. From then on it says it in every request.

use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::model::ProtocolVersion;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::message::{Params, Request};

pub const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";

/// The newest revision that starts with `initialize`.
pub const NEWEST_WITH_SESSIONS: ProtocolVersion = ProtocolVersion::V_2025_11_25;
const MAX_NAME: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub revision: ProtocolVersion,
    /// The name that the client's program gives itself.
    pub name: Option<String>,
    pub capabilities: Map<String, Value>,
}

impl Terms {
    /// For a client that has said nothing about itself.
    pub fn assumed(revision: ProtocolVersion) -> Arc<Self> {
        Arc::new(Self { revision, name: None, capabilities: Map::new() })
    }

    /// A client that asks for a revision which has no `initialize`, or for an unknown one, is offered the newest that has.
    pub fn of_initialize(params: &Params) -> Result<Self, ErrorData> {
        let wanted = params.get("protocolVersion").and_then(Value::as_str);
        let wanted = wanted.ok_or_else(|| ErrorData::invalid_params("The request needs `protocolVersion`.", None))?;
        Ok(Self {
            revision: known_revision(wanted).filter(ProtocolVersion::has_initialize).unwrap_or(NEWEST_WITH_SESSIONS),
            name: name_of(params.get("clientInfo")),
            capabilities: params.get("capabilities").and_then(Value::as_object).cloned().unwrap_or_default(),
        })
    }

    /// What a request says for itself, or else `standing`, which its session or its transport says.
    pub fn of_request(request: &Request, standing: Arc<Self>) -> Result<Arc<Self>, ErrorData> {
        let (params, is_discover) = (&request.params, request.method == "server/discover");
        let capabilities = params.meta(CAPABILITIES_KEY).and_then(Value::as_object);
        let revision = match params.meta(REVISION_KEY).and_then(Value::as_str) {
            None if is_discover || standing.is_current() => return Err(lacks(REVISION_KEY)),
            None => return Ok(standing),
            Some(wanted) => known_revision(wanted).ok_or_else(|| {
                let wanted = ProtocolVersion::deserialize(Value::from(wanted)).unwrap_or_default();
                ErrorData::unsupported_protocol_version(wanted, ProtocolVersion::KNOWN_VERSIONS)
            })?,
        };
        if capabilities.is_none() && (is_discover || !revision.has_initialize()) {
            return Err(lacks(CAPABILITIES_KEY));
        }
        let name = name_of(params.meta(CLIENT_KEY)).or_else(|| standing.name.clone());
        Ok(Arc::new(Self { revision, name, capabilities: capabilities.unwrap_or(&standing.capabilities).clone() }))
    }

    /// Whether the revision is 2026-07-28 or later, and so has no sessions.
    pub fn is_current(&self) -> bool {
        !self.revision.has_initialize()
    }
}

/// Whether a request opens a session. To a client that speaks only as in 2026-07-28, `initialize` is an unknown method.
pub fn opens_session(Request { method, params, .. }: &Request) -> bool {
    method == "initialize" && (params.get("protocolVersion").is_some() || params.meta(REVISION_KEY).is_none())
}

pub fn known_revision(text: &str) -> Option<ProtocolVersion> {
    ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| known.as_str() == text).cloned()
}

fn name_of(client: Option<&Value>) -> Option<String> {
    Some(client?["name"].as_str()?.chars().take(MAX_NAME).collect())
}

fn lacks(key: &str) -> ErrorData {
    ErrorData::invalid_params(format!("The request's `_meta` is missing a valid `{key}`."), None)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_has_its_own_revision_or_else_the_standing_one() {
        let (old, new) = ("2025-06-18", "2026-07-28");
        let meta = |revision: &str| json!({ REVISION_KEY: revision, CAPABILITIES_KEY: {} });
        for (method, meta, standing, outcome) in [
            ("ping", json!({}), old, Ok(old)),
            ("ping", meta(new), old, Ok(new)),
            ("ping", json!({ REVISION_KEY: "2025-11-25" }), old, Ok("2025-11-25")),
            ("ping", json!({ REVISION_KEY: new }), old, Err(-32602)),
            ("ping", json!({}), new, Err(-32602)),
            ("server/discover", json!({}), old, Err(-32602)),
            ("ping", meta("2099-01-01"), old, Err(-32022)),
        ] {
            let params = Params(Map::from_iter([("_meta".to_owned(), meta.clone())]));
            let request = Request { id: 1.into(), method: method.to_owned(), params };
            let terms = Terms::of_request(&request, Terms::assumed(known_revision(standing).unwrap()));
            assert_eq!(
                terms.as_ref().map(|terms| terms.revision.as_str()).map_err(|error| error.code.0),
                outcome,
                "{meta}"
            );
        }
    }
}
