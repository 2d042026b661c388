//! Turns a function's return value into the reply that the host gets.

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use crate::sys::types::Reply;
use crate::{Content, Error, Messages, ResourceContents, Result, schema};

/// What a function may return: anything that is `Serialize + JsonSchema`, or one of MCP's own results
/// ([`Content`], [`Messages`], [`ResourceContents`]).
pub trait Output {
    #[doc(hidden)]
    fn schema() -> Option<Value> {
        None
    }

    #[doc(hidden)]
    fn into_reply(self) -> Result<Reply>;
}

impl<T: Serialize + JsonSchema> Output for T {
    fn schema() -> Option<Value> {
        // Before MCP 2026-07-28, an output schema had to describe an object, so any other result gets none.
        Some(schema::of_output::<T>()).filter(|schema| schema["type"] == "object")
    }

    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::Value(serde_json::to_string(&self)?))
    }
}

/// Implements [`Output`] for types that already are MCP results, which the host sends unchanged.
macro_rules! impl_output_for_mcp_results {
    ($($result:ty),*) => {$(
        impl Output for $result {
            fn into_reply(self) -> Result<Reply> {
                Ok(Reply::Content(self.into_json().to_string()))
            }
        }
    )*};
}
impl_output_for_mcp_results!(Content, Messages, ResourceContents);

#[doc(hidden)]
pub fn run_with<A: DeserializeOwned, O: Output>(function: fn(A) -> Result<O>, arguments: &str) -> Result<Reply> {
    let arguments = serde_json::from_str(arguments).map_err(|error| Error::invalid_arguments(error.to_string()))?;
    function(arguments)?.into_reply()
}
