//! Mortise serves MCP tools out of sandboxed WebAssembly components.
//!
//! A call runs down this list, and no module imports one above it. `docs/architecture.md` has the tour.

pub mod cli;

pub mod console;
pub mod install;
pub mod mcp;

pub mod auth;

pub mod call;

pub mod catalog;

pub mod sandbox;

pub mod egress;

pub mod store;

pub mod manifest;

pub mod config;
pub mod telemetry;
