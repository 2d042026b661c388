//! Builders for the parts of a manifest. Each holds the JSON that it becomes.

mod connection;
mod offers;
mod permissions;
mod report;
mod sign_in;

pub use connection::{Auth, Connection, Field};
pub use offers::{Prompt, Resource, Tool};
pub use permissions::{Limits, Permissions};
pub use report::Report;
use serde_json::Value;
pub use sign_in::{LoginAccount, LoginAccountQuery, SignIn};

/// Appends to the list under `key`, which is made on first use.
pub(crate) fn push(object: &mut Value, key: &str, item: impl Into<Value>) {
    match &mut object[key] {
        Value::Array(items) => items.push(item.into()),
        absent => *absent = Value::Array(vec![item.into()]),
    }
}

/// Declares a builder over a JSON object.
macro_rules! builder {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Debug, Clone)]
        #[must_use]
        pub struct $name(pub(crate) serde_json::Value);

        impl $name {
            fn set(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
                self.0[key] = value.into();
                self
            }
        }
    };
}
use builder;
