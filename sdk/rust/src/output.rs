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
        // Before MCP 2026-07-28, an output schema had to describe an object.
        Some(schema::of_output::<T>()).filter(|schema| schema["type"] == "object")
    }

    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::Value(serde_json::to_string(&self)?))
    }
}

macro_rules! sent_as_it_stands {
    ($($result:ty),*) => {$(
        impl Output for $result {
            fn into_reply(self) -> Result<Reply> {
                Ok(Reply::Content(self.into_json().to_string()))
            }
        }
    )*};
}
sent_as_it_stands!(Content, Messages, ResourceContents);

#[doc(hidden)]
pub fn run_with<A: DeserializeOwned, O: Output>(function: fn(A) -> Result<O>, arguments: &str) -> Result<Reply> {
    let arguments = serde_json::from_str(arguments).map_err(|error| Error::invalid_arguments(error.to_string()))?;
    function(arguments)?.into_reply()
}
