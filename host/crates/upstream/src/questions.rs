//! Which questions a server may put to a caller, and the way in for those that an older server asks during a call.

use std::sync::Arc;

use model::{Code, Failure, Permission, Policy};
use rmcp::model::{ClientConfig, ClientResult, CustomResult, ErrorData, ServerNotification, ServerRequest};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext};
use rmcp::{RoleClient, Service};
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use crate::router::{Question, Router, number};

/// Each kind of question: its method, its capability, and the permission that it needs.
const KINDS: [(&str, &str, Option<Permission>); 3] = [
    ("elicitation/create", "elicitation", None),
    ("sampling/createMessage", "sampling", Some(Permission::Sampling)),
    ("roots/list", "roots", Some(Permission::Roots)),
];

pub struct QuestionHandler {
    pub router: Arc<Router>,
    pub config: ClientConfig,
}

impl Service<RoleClient> for QuestionHandler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        if matches!(request, ServerRequest::PingRequest(_)) {
            return Ok(ClientResult::empty(()));
        }
        let origin = match context.extensions.get() {
            Some(InboundStreamOrigin::OutboundRequest(id)) => number(id),
            _ => None,
        };
        let (answer, answered) = oneshot::channel();
        self.router.ask(Question { request: json!(request), answer }, origin);
        match context.ct.run_until_cancelled(answered).await {
            Some(Ok(Ok(answer))) => Ok(ClientResult::CustomResult(CustomResult(answer))),
            Some(Ok(Err(cause))) => Err(ErrorData::invalid_request(cause, None)),
            _ => Err(ErrorData::invalid_request("There is no one caller to put this to.", None)),
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        self.config.clone()
    }
}

/// The capabilities that the host declares in a handshake. They depend on the grant alone, since a server's lists may
/// depend on them.
pub fn allowed(policy: &Policy) -> Map<String, Value> {
    let all = json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {}, "roots": {} });
    allowed_of(policy, all.as_object().expect("an object"))
}

/// Those of a caller's capabilities that the server may use.
pub fn allowed_of(policy: &Policy, declared: &Map<String, Value>) -> Map<String, Value> {
    let present = KINDS.iter().filter_map(|(_, name, needs)| Some((*name, declared.get(*name)?, needs)));
    let granted = present.filter(|(_, _, needs)| needs.iter().all(|permission| policy.check(permission).is_ok()));
    granted.map(|(name, capability, _)| (name.to_owned(), capability.clone())).collect()
}

/// Fails unless the grant lets the server use this capability.
pub fn check_capability(policy: &Policy, capability: &str) -> Result<(), Failure> {
    let needed = KINDS.iter().filter(|(_, name, _)| *name == capability).filter_map(|(_, _, needs)| needs.as_ref());
    needed.into_iter().try_for_each(|permission| policy.check(permission))
}

/// A server's question as the pipeline takes it, if the server may ask it. The pipeline's own kinds of question, which
/// go to the operator, are not among those.
pub fn checked(policy: &Policy, question: &Value) -> Result<Value, Failure> {
    let kind = KINDS.iter().find(|(method, ..)| question["method"] == *method);
    let (method, capability, _) = kind.ok_or_else(|| {
        Failure::new(Code::InvalidResult, "The server asked a kind of question that MCP does not have.")
    })?;
    check_capability(policy, capability)?;
    let mut params = question["params"].as_object().cloned().unwrap_or_default();
    params.shift_remove("_meta");
    Ok(json!({ "method": method, "params": params }))
}

/// Gives the fields that an accepted form left out their defaults, which MCP asks of a client.
pub fn with_defaults(question: &Value, mut answer: Value) -> Value {
    let fields = question["params"]["requestedSchema"]["properties"].as_object().into_iter().flatten();
    for (name, default) in fields.filter_map(|(name, field)| Some((name, field.get("default")?))) {
        if answer["action"] == "accept" && (answer["content"].is_null() || answer["content"].is_object()) {
            let value = &mut answer["content"][name];
            *value = if value.is_null() { default.clone() } else { value.take() };
        }
    }
    answer
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Server, UpstreamFile};

    #[test]
    fn a_form_needs_no_grant_sampling_and_roots_each_do_and_the_operator_cannot_be_asked() {
        let file =
            UpstreamFile { server: Server { command: vec!["a".into()], ..Server::default() }, ..Default::default() };
        let methods = ["elicitation/create", "sampling/createMessage", "roots/list", "approval"];
        for (granted, expected) in [
            (json!({}), [true, false, false, false]),
            (json!({ "sampling": true, "approval": true }), [true, true, false, false]),
            (json!({ "roots": true }), [true, false, true, false]),
        ] {
            let policy =
                Policy::new("a".parse().unwrap(), &file.manifest().unwrap(), serde_json::from_value(granted).unwrap());
            assert_eq!(methods.map(|method| checked(&policy, &json!({ "method": method })).is_ok()), expected);
            assert_eq!(
                ["elicitation", "sampling", "roots"].map(|name| allowed(&policy).contains_key(name)),
                expected[..3]
            );
        }
    }

    #[test]
    fn defaults_fill_only_what_an_accepted_form_left_out() {
        let fields = json!({ "a": { "default": 1 }, "b": { "default": 2 }, "c": {} });
        let question = json!({ "params": { "requestedSchema": { "properties": fields } } });
        for (answer, filled) in [
            (json!({ "action": "accept", "content": { "a": 0 } }), json!({ "a": 0, "b": 2 })),
            (json!({ "action": "accept" }), json!({ "a": 1, "b": 2 })),
            (json!({ "action": "decline" }), Value::Null),
            (json!(7), Value::Null),
        ] {
            assert_eq!(with_defaults(&question, answer)["content"], filled);
        }
    }
}
