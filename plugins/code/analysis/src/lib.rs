//! The analysis of TypeScript and JavaScript behind the code tools.
//!
//! Nothing here does I/O: every entry point takes a [`FileSystem`]. Only an index of each file's words is kept between
//! calls, so all other work is lazy. A file is parsed only when it holds a name that matters, and an expression is typed
//! only when the result depends on it.
//!
//! From the bottom up: `files`; `syntax` and `components`; `resolve`; `index`; `project`; `types`; and then the tools'
//! own `describe`, `references`, `call_graph`, `unused` and `strategy`.

mod call_graph;
mod components;
mod describe;
mod error;
mod files;
mod index;
mod project;
mod references;
mod resolve;
mod strategy;
mod syntax;
#[cfg(test)]
mod testing;
mod types;
mod unused;

pub use call_graph::{CallGraphQuery, call_graph};
pub use describe::{Definition, Outline, definition, outline};
pub use error::AnalysisError;
pub use files::{EntryKind, FileSystem, FolderEntry};
pub use references::{ReferenceQuery, References, references};
pub use strategy::{TestPlan, test_plan};
pub use unused::{UnusedCode, UnusedQuery, unused_code};
