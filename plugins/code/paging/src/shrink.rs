//! The last resort for one value that is larger than a page.

use serde_json::Value;

use crate::json_size;

/// A string is never cut below this, so that codes and most names stay whole.
const MIN_STRING_BYTES: usize = 40;

/// Cuts the ends off a value's largest lists and strings until its JSON has `max_bytes` at most, or nothing more can
/// go. It keeps every field, so the value still fits its schema. Returns whether anything was cut.
pub fn shrink(value: &mut Value, max_bytes: usize) -> bool {
    let mut was_cut = false;
    while json_size(value) > max_bytes && cut_largest(value) {
        was_cut = true;
    }
    was_cut
}

/// Takes a quarter off the largest part that can lose anything.
fn cut_largest(value: &mut Value) -> bool {
    match value {
        Value::String(text) if text.len() > MIN_STRING_BYTES => {
            text.truncate(text.floor_char_boundary(text.len() * 3 / 4));
            text.push('…');
            true
        }
        Value::Array(items) => {
            let is_list = items.len() > 1;
            items.truncate((items.len() * 3 / 4).max(1));
            is_list || items.first_mut().is_some_and(cut_largest) || items.pop().is_some()
        }
        Value::Object(fields) => {
            let mut parts = Vec::from_iter(fields.values_mut());
            parts.sort_by_cached_key(json_size);
            parts.into_iter().rev().any(cut_largest)
        }
        _ => false,
    }
}
