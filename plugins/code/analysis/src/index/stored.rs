//! The index as bytes. It is read in place, because every call loads all of it and looks at little.
//!
//! After the header, each file has a record: its path, its stamp and its summary. The path and the summary each start
//! with their length.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::FileSummary;

/// Change the number whenever a summary's form or meaning changes, so that older indexes are made anew.
const HEADER: &[u8] = b"code index 2\n";

pub(super) fn write(records: &[(&Path, u64, FileSummary)]) -> Vec<u8> {
    let mut bytes = HEADER.to_vec();
    for (path, stamp, summary) in records {
        push_field(&mut bytes, path.as_os_str().as_encoded_bytes());
        bytes.extend(stamp.to_le_bytes());
        push_field(&mut bytes, summary.0);
    }
    bytes
}

/// Each whole record's stamp and summary, by path.
pub(super) fn parse(bytes: &[u8]) -> FxHashMap<&[u8], (u64, FileSummary<'_>)> {
    let mut rest = bytes.strip_prefix(HEADER).unwrap_or_default();
    let record = || {
        let (path, after_path) = split_field(rest)?;
        let (stamp, after_stamp) = after_path.split_first_chunk()?;
        let summary;
        (summary, rest) = split_field(after_stamp)?;
        Some((path, (u64::from_le_bytes(*stamp), FileSummary(summary))))
    };
    std::iter::from_fn(record).collect()
}

pub(super) fn push_field(bytes: &mut Vec<u8>, field: &[u8]) {
    bytes.extend((field.len() as u32).to_le_bytes());
    bytes.extend_from_slice(field);
}

pub(super) fn split_field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}
