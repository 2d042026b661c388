//! JSON-RPC messages, in both directions. What goes out is text, on one line.

use model::{MAX_REQUEST_VALUES, is_wider_than, without_bom};
use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub enum Incoming {
    Request(Request),
    Notification {
        method: String,
        params: Params,
    },
    /// The client's result for a question of ours, or its error's message.
    Answer {
        id: Value,
        answer: Result<Value, String>,
    },
}

pub struct Request {
    /// A string or an integer.
    pub id: Value,
    pub method: String,
    pub params: Params,
}

#[derive(Default)]
pub struct Params(pub Map<String, Value>);

pub enum Outgoing {
    /// A notification or a question.
    Message(String),
    Reply {
        text: String,
        error: Option<ErrorCode>,
    },
}

/// Why some text is no message.
pub enum Unreadable {
    TooWide,
    NotJson(serde_json::Error),
    /// With its id, if it has one.
    NotJsonRpc(Value),
}

impl Incoming {
    pub fn parse(text: &[u8]) -> Result<Self, Unreadable> {
        if is_wider_than(text, MAX_REQUEST_VALUES) {
            return Err(Unreadable::TooWide);
        }
        // PowerShell begins what it sends with a byte-order mark.
        let Value::Object(mut fields) = serde_json::from_slice(without_bom(text)).map_err(Unreadable::NotJson)? else {
            return Err(Unreadable::NotJsonRpc(Value::Null));
        };
        let is_id = |id: &Value| id.is_string() || id.is_i64() || id.is_u64();
        let mut take = |key: &str| fields.swap_remove(key);
        let (version, id, method) = (take("jsonrpc"), take("id"), take("method"));
        let params = match take("params") {
            None | Some(Value::Null) => Some(Params::default()),
            Some(Value::Object(params)) => Some(Params(params)),
            Some(_) => None,
        };
        let refused = |id: Option<Value>| Err(Unreadable::NotJsonRpc(id.filter(is_id).unwrap_or_default()));
        match (id, method, params) {
            (id, ..) if version.is_none_or(|version| version != "2.0") => refused(id),
            (None, Some(Value::String(method)), Some(params)) => Ok(Self::Notification { method, params }),
            (Some(id), Some(Value::String(method)), Some(params)) if is_id(&id) => {
                Ok(Self::Request(Request { id, method, params }))
            }
            (id, None, _) => match (take("result"), take("error")) {
                (_, Some(error)) if error.is_object() => {
                    let message = error["message"].as_str().unwrap_or("it gave an error").to_owned();
                    Ok(Self::Answer { id: id.unwrap_or_default(), answer: Err(message) })
                }
                (Some(result), _) => Ok(Self::Answer { id: id.unwrap_or_default(), answer: Ok(result) }),
                _ => refused(id),
            },
            (id, ..) => refused(id),
        }
    }
}

impl Params {
    /// A field's value. Null counts as absent, here and in the functions below.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub fn meta(&self, key: &str) -> Option<&Value> {
        self.get("_meta")?.get(key).filter(|value| !value.is_null())
    }

    pub fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, ErrorData> {
        let value = self.0.swap_remove(key).unwrap_or_default();
        serde_json::from_value(value)
            .map_err(|cause| ErrorData::invalid_params(format!("`{key}` is not valid: {cause}."), None))
    }

    pub fn required<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, ErrorData> {
        self.optional(key)?.ok_or_else(|| ErrorData::invalid_params(format!("The request needs `{key}`."), None))
    }

    /// As [`Params::optional`], without building a large object a second time. An absent one is empty.
    pub fn object(&mut self, key: &str) -> Result<Map<String, Value>, ErrorData> {
        match self.0.swap_remove(key) {
            None | Some(Value::Null) => Ok(Map::new()),
            Some(Value::Object(object)) => Ok(object),
            Some(_) => Err(ErrorData::invalid_params(format!("`{key}` must be an object."), None)),
        }
    }
}

impl Outgoing {
    pub fn notification(method: &str, params: Value) -> Self {
        let mut message = json!({ "jsonrpc": "2.0", "method": method });
        if !params.is_null() {
            message["params"] = params;
        }
        Self::Message(message.to_string())
    }

    /// `outcome` has the result as JSON.
    pub fn reply(id: &Value, outcome: Result<String, ErrorData>) -> Self {
        match outcome {
            Ok(result) => {
                let text = [r#"{"jsonrpc":"2.0","id":"#, &id.to_string(), r#","result":"#, &result, "}"].concat();
                Self::Reply { text, error: None }
            }
            Err(error) => {
                let mut reply = json!({ "jsonrpc": "2.0", "id": id, "error": error });
                // MCP leaves out an id that could not be read.
                reply.as_object_mut().filter(|_| id.is_null()).map(|reply| reply.shift_remove("id"));
                Self::Reply { text: reply.to_string(), error: Some(error.code) }
            }
        }
    }

    pub fn into_text(self) -> String {
        let (Self::Message(text) | Self::Reply { text, .. }) = self;
        text
    }
}

impl Unreadable {
    pub fn reply(&self) -> Outgoing {
        let invalid = |message: String| ErrorData::invalid_request(message, None);
        let (id, error) = match self {
            Self::TooWide => (
                &Value::Null,
                invalid(format!("The message holds over {MAX_REQUEST_VALUES} values. Send bulk data as text.")),
            ),
            Self::NotJson(cause) => {
                (&Value::Null, ErrorData::parse_error(format!("The message is not JSON: {cause}."), None))
            }
            Self::NotJsonRpc(id) => (id, invalid("Send one JSON-RPC 2.0 message. Batches are not taken.".to_owned())),
        };
        Outgoing::reply(id, Err(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_told_by_its_fields_and_a_wrong_one_keeps_its_id() {
        for (fields, kind) in [
            (r#""id":1,"method":"a""#, "request"),
            (r#""id":"","method":"a","params":null"#, "request"),
            (r#""method":"a","params":{}"#, "notification"),
            (r#""id":1,"result":null"#, "answer"),
            (r#""error":{"message":"no"}"#, "answer"),
            (r#""id":null,"method":"a""#, "null"),
            (r#""id":1.5,"method":"a""#, "null"),
            (r#""id":7,"method":"a","params":[]"#, "7"),
            (r#""id":7,"method":1"#, "7"),
            (r#""id":7"#, "7"),
            (r#""id":7,"method":"a","jsonrpc":"1.0""#, "7"),
        ] {
            let found = match Incoming::parse(format!("\u{feff}{{\"jsonrpc\":\"2.0\",{fields}}}").as_bytes()) {
                Ok(Incoming::Request(_)) => "request".to_owned(),
                Ok(Incoming::Notification { .. }) => "notification".to_owned(),
                Ok(Incoming::Answer { .. }) => "answer".to_owned(),
                Err(Unreadable::NotJsonRpc(id)) => id.to_string(),
                Err(_) => "unreadable".to_owned(),
            };
            assert_eq!(found, kind, "{fields}");
        }
    }
}
