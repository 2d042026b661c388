//! Questions for the client, or for the person at the host's machine.
//!
//! A question that has no answer yet gives an error; pass it on with `?`. The host then asks, and calls your function
//! again from the top in a fresh sandbox, where the same id gives the answer. So ask before you act.
//! Questions made before the first `?` go out together.
//!
//! ```
//! # use mortise_sdk::{Result, ask, schemars::JsonSchema, serde::Deserialize};
//! #[derive(Deserialize, JsonSchema)]
//! struct Person {
//!     name: String,
//! }
//!
//! fn greet() -> Result<String> {
//!     let person = ask::form::<Person>("person", "What is your name?")?.accepted()?;
//!     Ok(format!("Hello, {}!", person.name))
//! }
//! ```

use std::cell::RefCell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{Error, Result, context, schema, sys};

const NEEDS_INPUT: &str = "needs_input";

thread_local! {
    static OPEN_QUESTIONS: RefCell<Map<String, Value>> = RefCell::default();
    static STATE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// What the user did with a form or a link.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Elicited<T> {
    /// The user submitted the form, or agreed to open the link.
    Accepted(T),
    /// The user refused.
    Declined,
    /// The user dismissed the question without an answer.
    Cancelled,
}

impl<T> Elicited<T> {
    /// What the user submitted, or a `declined` error.
    pub fn accepted(self) -> Result<T> {
        match self {
            Self::Accepted(value) => Ok(value),
            _ => Err(Error::new("declined", "The user did not answer the question.")),
        }
    }
}

/// A folder that the client works in.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// A `file:` URI.
    pub uri: String,
    /// A name to show for the folder.
    pub name: Option<String>,
}

/// The decision of the person at the host's machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "behavior", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Approval {
    /// The tool may run.
    #[non_exhaustive]
    Allow {
        /// The input, which whoever answered may have changed.
        updated_input: Value,
    },
    /// The tool may not run.
    #[non_exhaustive]
    Deny {
        /// The reason for the refusal.
        message: String,
    },
}

/// What the person at the host's machine did with a list of choices.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Chosen {
    /// One of the choices.
    Choice {
        /// Its position, from 0.
        index: usize,
    },
    /// An answer in the person's own words.
    Other {
        /// The words.
        message: String,
    },
    /// The person wants to talk it over first.
    ChatNeeded,
    /// Nobody could be asked, or no valid answer came in time.
    Unanswered {
        /// The cause.
        message: String,
    },
}

/// Whether the client declared `elicitation`, `sampling` or `roots`. A question that needs an undeclared capability
/// fails the call.
pub fn client_supports(capability: &str) -> bool {
    context::client_capabilities().get(capability).is_some()
}

/// Asks the user to fill in `T`, a struct of strings, numbers, booleans and plain enums.
pub fn form<T: JsonSchema + DeserializeOwned>(id: &str, message: &str) -> Result<Elicited<T>> {
    form_with_schema(id, message, schema::of_form::<T>())
}

/// As [`form`], with MCP's `requestedSchema` written out.
pub fn form_with_schema<T: DeserializeOwned>(id: &str, message: &str, schema: Value) -> Result<Elicited<T>> {
    let params = json!({ "mode": "form", "message": message, "requestedSchema": schema });
    question(id, "elicitation/create", params, |answer| elicited(answer, |content| T::deserialize(content).ok()))
}

/// Asks the user to open a page, for what must not pass through the client.
pub fn visit(id: &str, message: &str, url: &str) -> Result<Elicited<()>> {
    let params = json!({ "mode": "url", "message": message, "url": url, "elicitationId": id });
    question(id, "elicitation/create", params, |answer| elicited(answer, |_| Some(())))
}

/// Asks the client's model, and gives the text of its reply.
pub fn model(id: &str, prompt: &str, max_tokens: u32) -> Result<String> {
    let messages = json!([{ "role": "user", "content": { "type": "text", "text": prompt } }]);
    let answer = sample(id, json!({ "messages": messages, "maxTokens": max_tokens }))?;
    let blocks = answer["content"].as_array().map_or(std::slice::from_ref(&answer["content"]), Vec::as_slice);
    Ok(blocks.iter().filter_map(|block| block["text"].as_str()).collect())
}

/// Asks the client's model with MCP's `sampling/createMessage` parameters, and gives its whole result.
pub fn sample(id: &str, params: Value) -> Result<Value> {
    question(id, "sampling/createMessage", params, |answer| answer.get("content").map(|_| answer.clone()))
}

/// Asks which folders the client works in.
pub fn roots(id: &str) -> Result<Vec<Root>> {
    question(id, "roots/list", json!({}), |answer| Vec::deserialize(&answer["roots"]).ok())
}

/// Asks the person at the host's machine whether a tool may run on this input.
/// Needs [`Permissions::approval`](crate::Permissions::approval).
///
/// ```
/// # use mortise_sdk::{ask::{self, Approval}, serde_json::json, testing::Host};
/// Host::default().answer("wipe", json!({ "behavior": "deny", "message": "No." })).install();
/// let decision = ask::approval("wipe", "wipe_disk", json!({ "disk": "a" })).unwrap();
/// assert!(matches!(decision, Approval::Deny { .. }));
/// ```
pub fn approval(id: &str, tool_name: &str, input: Value) -> Result<Approval> {
    approval_with_request(id, json!({ "tool_name": tool_name, "input": input }))
}

/// As [`approval`], with the request written out: `{"tool_name": ..., "input": ...}` and any further fields.
pub fn approval_with_request(id: &str, request: Value) -> Result<Approval> {
    match sys::context::approval(id) {
        Some(answer) => Ok(serde_json::from_str(&answer)?),
        None => Err(queue_question(id, "approval", request)),
    }
}

/// Asks the person at the host's machine to pick one of `choices`. `session_id` tells a program that answers which of its
/// sessions is asking. Needs [`Permissions::approval`](crate::Permissions::approval).
pub fn choice(id: &str, question: &str, choices: &[String], session_id: Option<&str>) -> Result<Chosen> {
    let mut request = json!({ "question": question, "choices": choices });
    if let Some(session_id) = session_id {
        request["session_id"] = session_id.into();
    }
    match sys::context::approval(id) {
        Some(answer) => Ok(serde_json::from_str(&answer)?),
        None => Err(queue_question(id, "choice", request)),
    }
}

/// Keeps a value for later rounds. The client can neither read nor change it.
pub fn remember(state: &impl Serialize) -> Result<()> {
    STATE.set(Some(serde_json::to_string(state)?));
    Ok(())
}

/// What an earlier round passed to [`remember`].
pub fn recall<T: DeserializeOwned>() -> Result<Option<T>> {
    Ok(sys::context::state().map(|state| serde_json::from_str(&state)).transpose()?)
}

/// Takes the unanswered questions, if `error` is the one that a question with no answer returns.
pub(crate) fn take_request(error: &Error) -> Option<sys::types::InputRequest> {
    (error.code() == NEEDS_INPUT).then(|| sys::types::InputRequest {
        questions: Value::Object(OPEN_QUESTIONS.take()).to_string(),
        state: STATE.take().or_else(sys::context::state),
    })
}

/// Returns the answer to a question, or queues the question. An answer that `read` cannot use counts as none, so the
/// question goes out again.
fn question<T>(id: &str, method: &str, params: Value, read: impl FnOnce(&Value) -> Option<T>) -> Result<T> {
    let answer = sys::context::answer(id).and_then(|answer| serde_json::from_str(&answer).ok());
    answer.as_ref().and_then(read).ok_or_else(|| queue_question(id, method, params))
}

/// Adds a question to those that this round sends, and returns the error that ends the round.
fn queue_question(id: &str, method: &str, params: Value) -> Error {
    OPEN_QUESTIONS.with_borrow_mut(|open| open.insert(id.to_owned(), json!({ "method": method, "params": params })));
    Error::new(NEEDS_INPUT, format!("The question `{id}` has no answer yet."))
}

fn elicited<T>(answer: &Value, read: impl FnOnce(&Value) -> Option<T>) -> Option<Elicited<T>> {
    match answer["action"].as_str()? {
        "accept" => read(&answer["content"]).map(Elicited::Accepted),
        "decline" => Some(Elicited::Declined),
        "cancel" => Some(Elicited::Cancelled),
        _ => None,
    }
}
