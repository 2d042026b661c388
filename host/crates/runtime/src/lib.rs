//! Serves calls: the catalog of plugins, and the one pipeline that every call takes.
//!
//! Start at [`Host::call`], then read `pipeline/prepare.rs` and `pipeline/execute.rs`. This crate does not know what a
//! plugin's file is. A [`Loader`] reads it, and an [`Executor`] runs it.

mod accounts;
mod admission;
mod approval;
pub mod catalog;
mod denials;
pub mod drift;
mod executor;
mod folders;
mod host;
pub mod imports;
mod keyed_locks;
pub mod links;
mod lists;
mod notices;
mod pipeline;
mod plugin_audit;
mod proxy;
mod rates;
mod removed_storage;
mod request;
mod resources;
mod sandboxes;
mod scheduler;
mod search;
#[cfg(test)]
mod testing;

pub use self::accounts::{command_for, implicit_connection, quoted};
pub use self::approval::{ApprovalWatcher, ConsoleApprovals, WaitingApproval};
pub use self::catalog::Loaders;
pub use self::denials::Denial;
pub use self::executor::{Description, Executor, Instance, Invocation, Loader, Mount, Reply, Setup};
pub use self::folders::{checked_folder_path, tenant_folder};
pub use self::host::{Host, NoticeListener};
pub use self::lists::{ListKind, ListPage, ListQuery};
pub use self::notices::Notice;
pub use self::pipeline::{BLANKED_META, BLANKED_NOTE, missing_capabilities};
pub use self::proxy::{ProxiedCall, SessionHost};
pub use self::request::{Asking, Client, LogLevel, Message, Output, Request, Target, Wrapper};
pub use self::resources::{LARGE, Reservation, Resources, are_large, off_serving_threads};
pub use self::scheduler::LongRunFlag;
