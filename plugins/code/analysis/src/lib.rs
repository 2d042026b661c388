//! What the code tools know about TypeScript and JavaScript.
//!
//! Nothing here does I/O: every entry point takes a [`FileSystem`]. Nothing is kept between calls either, so all
//! work is lazy. A file is parsed only when its text holds a name that matters, and an expression is typed only when
//! an answer hangs on it.
//!
//! Each module uses only those before it: `files`, `syntax`, `project`, `types`, and then one per tool.

mod describe;
mod error;
mod files;
mod project;
mod references;
mod strategy;
mod syntax;
mod types;

pub use describe::{Definition, Outline, definition, outline};
pub use error::Error;
pub use files::{EntryKind, FileSystem};
pub use references::{Query, References, references};
pub use strategy::{TestPlan, test_plan};
