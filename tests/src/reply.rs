use serde_json::Value;

/// The JSON-RPC reply to a `tools/call`.
#[derive(Debug, Clone)]
pub struct Reply(pub Value);

impl Reply {
    /// MCP's result object.
    #[track_caller]
    pub fn result(&self) -> &Value {
        self.0.get("result").unwrap_or_else(|| panic!("no result in {}", self.0))
    }

    /// The first block's text.
    #[track_caller]
    pub fn text(&self) -> &str {
        self.result()["content"][0]["text"].as_str().unwrap()
    }

    pub fn is_error(&self) -> bool {
        self.0["result"]["isError"] == true || self.0.get("error").is_some()
    }

    /// The JSON value of a call that must have succeeded.
    #[track_caller]
    pub fn value(&self) -> Value {
        assert!(!self.is_error(), "the call failed: {}", self.0);
        serde_json::from_str(self.text()).unwrap_or_else(|_| self.text().into())
    }

    /// The `{error, message}` of a call that must have failed.
    #[track_caller]
    pub fn error(&self) -> Value {
        assert!(self.is_error(), "the call succeeded: {}", self.0);
        serde_json::from_str(self.text()).unwrap()
    }
}

/// The names in a reply to `tools/list`.
pub(crate) fn tool_names(reply: &Value) -> Vec<String> {
    let tools = reply["result"]["tools"].as_array().unwrap_or_else(|| panic!("no tools in {reply}"));
    tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}
