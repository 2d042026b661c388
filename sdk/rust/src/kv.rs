//! A key-value store for small values that outlast the call. Each tenant has a separate one for each plugin.

use crate::{Error, Result, sys};

/// The value under `key`.
pub fn get(key: &str) -> Result<Option<Vec<u8>>> {
    sys::kv::get(key).map_err(Error::from_host)
}

/// Stores a value. Fails with `kv_limit` past the quota.
pub fn set(key: &str, value: impl AsRef<[u8]>) -> Result<()> {
    sys::kv::set(key, value.as_ref()).map_err(Error::from_host)
}

/// Removes a value, if there is one.
pub fn delete(key: &str) -> Result<()> {
    sys::kv::delete(key).map_err(Error::from_host)
}

/// The keys that start with `prefix`, in order.
pub fn keys(prefix: &str) -> Result<Vec<String>> {
    sys::kv::keys(prefix).map_err(Error::from_host)
}
