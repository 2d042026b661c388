//! The driver of `NAME.sql.yaml`. Each query in such a file becomes a tool, which runs through the host's `sql` import.

mod account;
mod call;
mod describe;
mod document;
mod parameter;
mod schema;
mod statement;

use mortise_sdk::driver::Driver;
use mortise_sdk::plugin;

plugin! { driver: Driver::new(describe::describe, call::call) }
