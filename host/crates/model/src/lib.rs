//! The types that every other part of the host shares: ids, callers, errors, manifests, permissions and settings.
//!
//! Nothing here reads a file, a database or the network, so every decision in this crate has a quick table test.
//! Like all the host's crates, it is not a public interface, and may change in any release.

#[macro_use]
mod words;

mod code;
mod database_url;
mod event;
mod failure;
mod groups;
mod ids;
mod json;
mod loopback;
mod manifest;
mod moment;
mod permissions;
mod principal;
mod progress;
mod result_budget;
mod schema;
mod scope;
mod settings;
mod size;
mod text;
mod user;
pub mod views;

pub use code::Code;
pub use database_url::{DatabaseUrl, ServerUrl, TlsMode};
pub use event::Event;
pub use failure::Failure;
pub use groups::Membership;
pub use ids::{Digest, Name, TenantId};
pub use json::{JsonText, MAX_REQUEST_VALUES, MAX_RESULT_VALUES, is_wider_than, parsed_size};
pub use loopback::{is_loopback, is_private_channel};
pub use manifest::*;
pub use moment::Moment;
pub use permissions::*;
pub use principal::{Credential, Owner, Principal, Recheck, Tenant};
pub use progress::{MAX_PROGRESS_TEXT, ProgressFilter};
pub use result_budget::ResultBudget;
pub use schema::{CHECK_TIME, checking_within, too_slow_to_check};
pub use schema::{Repaired, ResultKind, Schema, coerce, declares_property, outline_schema, repair_name, repair_schema};
pub use scope::{AccountScope, Scope};
pub use settings::*;
pub use size::Size;
pub use text::{printable, shortened, visible, without_bom};
pub use user::{MAX_SUBJECT, Role, User, UserId};
