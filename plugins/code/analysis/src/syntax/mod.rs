//! One file at a time: its text, its syntax tree and its scopes.

mod comments;
mod members;
mod module;
mod nesting;
mod node;
mod recovery;
mod source;
#[cfg(test)]
mod tests;
mod tokens;

pub(crate) use comments::outside_comments;
pub(crate) use members::{CALL, CONSTRUCT, Callable, INDEX, ITERATOR};
pub(crate) use module::{Diagnostic, Module};
pub(crate) use node::Node;
pub(crate) use recovery::parses;
pub(crate) use source::SourceFile;
pub(crate) use tokens::{closing_brace, has_module_syntax};
