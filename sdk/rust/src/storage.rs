//! Large values that save work in later calls, such as an index. Each tenant has separate ones for each plugin.
//!
//! Any value may be gone by the next call, so store only what can be made again. Ask for room with
//! [`Limits::storage`](crate::Limits::storage).
//!
//! ```
//! use mortise_sdk::storage;
//!
//! storage::set("index", [1, 2, 3]).unwrap();
//! assert_eq!(storage::get("index").unwrap(), Some(vec![1, 2, 3]));
//! ```

use crate::{Error, Result, sys};

/// How much of a value is handed to the host at once. It must be less than the limit on output.
const PART_BYTES: usize = 256 << 10;

/// The value under `key`, if it is still there.
pub fn get(key: &str) -> Result<Option<Vec<u8>>> {
    sys::storage::get(key).map_err(Error::from_host)
}

/// Stores a value. The oldest others make way for it. Fails with `storage_limit` if it is larger than the quota.
pub fn set(key: &str, value: impl AsRef<[u8]>) -> Result<()> {
    let mut parts = value.as_ref().chunks(PART_BYTES);
    let last = parts.next_back().unwrap_or_default();
    parts.try_for_each(sys::storage::stage).and_then(|()| sys::storage::set(key, last)).map_err(Error::from_host)
}
