//! Mortise serves MCP tools out of sandboxed WebAssembly components.
//!
//! This crate is the `mortise` command: it parses the command line, and wires together the crates in `crates/`.
//! `docs/architecture.md` has the tour.
//!
//! The Rust items of this crate and of those are not a public interface, and may change in any release. What stays is
//! what the manual shows: the commands, the settings, the routes, the WIT and the SDKs.

pub mod cli;
mod stock;
