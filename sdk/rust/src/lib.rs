//! Write a Mortise plugin as typed functions.
//!
//! ```
//! use mortise_sdk::{plugin, tool};
//!
//! /// Greets someone by name.
//! #[tool(read_only)]
//! fn greet(
//!     /// Who to greet.
//!     name: String,
//! ) -> String {
//!     format!("Hello, {name}!")
//! }
//!
//! plugin! { tools: [greet] }
//!
//! # fn main() {
//! assert_eq!(greet("Ada".into()), "Hello, Ada!");
//! # }
//! ```
//!
//! Outside wasm, every import is served by [`testing`], so `cargo test` needs no host.

pub mod ask;
mod content;
pub mod context;
mod dataset;
pub mod driver;
mod error;
pub mod fs;
pub mod http;
pub mod kv;
mod manifest;
mod output;
pub mod platform;
mod plugin;
pub mod process;
mod schema;
pub mod sql;
pub mod storage;
#[doc(hidden)]
pub mod sys;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

pub use content::{Block, Content, Messages, ResourceContents};
pub use dataset::{Dataset, Page};
pub use error::{Error, Result};
pub use manifest::{
    Auth, Connection, Field, Limits, LoginAccount, LoginAccountQuery, Permissions, Prompt, Report, Resource, SignIn,
    Tool,
};
/// Makes a function a prompt. Its parameters are strings, and it returns a `String` or [`Messages`].
/// Options are the methods of [`Prompt`].
pub use mortise_sdk_macros::prompt;
/// Makes a function a resource: `#[resource(uri = "notes://{id}")]`. Its parameters are the URI's variables, and it
/// returns any JSON value, a `String` or [`ResourceContents`]. Options are the methods of [`Resource`].
pub use mortise_sdk_macros::resource;
/// Makes a function a tool. Its parameters are the arguments, and may carry doc comments and `#[serde]` or
/// `#[schemars]` attributes. It returns an [`Output`] or a [`Result`] of one. Options are the methods of [`Tool`].
pub use mortise_sdk_macros::tool;
pub use output::Output;
#[doc(hidden)]
pub use output::{Reply, run_with};
pub use plugin::Completion;
#[doc(hidden)]
pub use plugin::{Offer, Plugin};
pub use {schemars, serde, serde_json};
