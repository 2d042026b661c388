//! The analysis of TypeScript and JavaScript behind the code tools.
//!
//! Nothing here does I/O: every entry point takes a [`FileSystem`]. Nothing is kept between calls either, so all
//! work is lazy. A file is parsed only when its text holds a name that matters, and an expression is typed only when
//! the result depends on it.
//!
//! Each module uses only those before it: `files`, `syntax`, `project`, `types`, and then the tools' own `describe`,
//! `references` and `strategy`.

mod describe;
mod error;
mod files;
mod project;
mod references;
mod strategy;
mod syntax;
#[cfg(test)]
mod testing;
mod types;

pub use describe::{Definition, Outline, definition, outline};
pub use error::AnalysisError;
pub use files::{EntryKind, FileSystem};
pub use references::{ReferenceQuery, References, references};
pub use strategy::{TestPlan, test_plan};
