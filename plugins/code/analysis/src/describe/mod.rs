//! Describes declarations, for `ts_analyze` and `ts_get_types`.

mod definition;
mod inference;
mod outline;
mod signatures;
#[cfg(test)]
mod tests;

pub use definition::{Definition, definition};
pub(crate) use outline::DeclarationKind;
pub use outline::{Outline, outline};
pub(crate) use signatures::without_overloads;

fn is_false(flag: &bool) -> bool {
    !flag
}
