//! One page of direct references: the certain ones by path and position, and then the possible ones.
//!
//! A cursor is the place of the next reference. So it stays good while the caller edits those that it has seen.

use std::cmp::Reverse;

use code_paging::{InvalidCursor, cursor, json_size};
use schemars::JsonSchema;
use serde::Serialize;

use super::search::Hits;
use super::{Reference, ReferenceQuery, Uses, position};
use crate::AnalysisError;
use crate::files::FileTree;
use crate::syntax::Node;

/// How many direct references a page has at most.
pub(super) const MAX_DIRECT: usize = 5_000;
/// How many files are listed with their counts.
const MAX_COUNTED_FILES: usize = 20;
/// Room for the `truncated` sentences, the cursor without its path, and the names of the optional fields.
const NOTICE_BYTES: usize = 570;

#[derive(JsonSchema, Serialize)]
pub(super) struct FileCount {
    file_path: String,
    /// Possible references are counted too.
    count: usize,
}

#[derive(Default)]
pub(super) struct ReferencePage<'a> {
    pub uses: Uses,
    /// The nodes of `uses.references`.
    pub certain: Vec<Node<'a>>,
    pub files: Vec<FileCount>,
    pub notice: Option<String>,
    pub next_cursor: Option<String>,
    /// How many bytes are left for callers.
    pub room: usize,
}

/// Whether a reference is only possible, and its file, line and column. References are in this order.
type SortKey<'k> = (bool, &'k str, (usize, usize));

impl<'a> ReferencePage<'a> {
    pub fn new(tree: &FileTree, query: &ReferenceQuery, hits: &Hits<'a>, room: usize) -> Result<Self, AnalysisError> {
        let subject = (query.file_path, query.symbol_name, query.include_test, query.path_prefix);
        let all =
            Vec::from_iter(hits.certain.iter().map(|it| (false, it)).chain(hits.possible.iter().map(|it| (true, it))));
        let path_of = |node: &Node<'a>| tree.relative(&node.module.source.path).to_str().unwrap_or_default();
        let key = |&(is_possible, node): &(bool, &Node<'a>)| (is_possible, path_of(node), position(node));
        // A cursor holds a hash of where the rest of its file's references are. If an edit has moved them, the file is
        // listed again from its start, since some may now be above the cursor.
        let hash_of_rest = |start: usize, (list, path, _): SortKey| {
            let rest = all[start..].iter().map(key).take_while(|next| (next.0, next.1) == (list, path));
            cursor(Vec::from_iter(rest), "")
        };
        let start = match query.page.position(subject)? {
            Some(written) => {
                let (hash, written) = written
                    .split_inclusive(':')
                    .next()
                    .map(|hash| (hash, &written[hash.len()..]))
                    .ok_or(InvalidCursor)?;
                let next @ (list, path, _) = parse_key(written).ok_or(InvalidCursor)?;
                let start = all.partition_point(|entry| key(entry) < next);
                match hash_of_rest(start, next) == hash {
                    true => start,
                    false => all.partition_point(|entry| key(entry) < (list, path, (0, 0))),
                }
            }
            None => 0,
        };
        let longest_path = all.iter().map(|(_, node)| node.module.source.path.as_os_str().len()).max().unwrap_or(0);
        let mut page = Self { room: room.saturating_sub(NOTICE_BYTES + longest_path), ..Self::default() };

        let limit = query.limit.unwrap_or(MAX_DIRECT).clamp(1, MAX_DIRECT);
        let mut entries = Vec::new();
        let mut bytes = 0;
        for (_, node) in all[start..].iter().take(limit) {
            let reference = Reference::new(node);
            bytes += json_size(&reference) + 1;
            entries.push((reference, bytes));
            if bytes > page.room {
                break;
            }
        }
        if bytes > page.room || start + entries.len() < all.len() {
            page.count_files(hits);
            // A page always has one entry, so that the caller gets on.
            entries.truncate(entries.partition_point(|&(_, bytes)| bytes <= page.room).max(1));
        }
        page.room = page.room.saturating_sub(entries.last().map_or(0, |&(_, bytes)| bytes));
        let end = start + entries.len();
        for ((reference, _), &(is_possible, &node)) in entries.into_iter().zip(&all[start..]) {
            if is_possible {
                page.uses.possible_references.push(reference);
            } else {
                page.uses.references.push(reference);
                page.certain.push(node);
            }
        }
        if let Some(next @ (is_possible, path, (line, column))) = all.get(end).map(key) {
            let hash = hash_of_rest(end, next);
            page.next_cursor = Some(cursor(subject, format!("{hash}{}:{line}:{column}:{path}", u8::from(is_possible))));
            page.notice = Some(format!(
                "This page has {} to {end} of {} matches. For the rest, call again with cursor set to next_cursor, or \
                 narrow the search with path_prefix.",
                start + 1,
                all.len()
            ));
        }
        Ok(page)
    }

    /// Lists the files with the most references, in an eighth of the room.
    fn count_files(&mut self, hits: &Hits) {
        let mut paths =
            Vec::from_iter(hits.certain.iter().chain(&hits.possible).map(|it| it.module.source.path.as_os_str()));
        paths.sort();
        let mut groups = Vec::from_iter(paths.chunk_by(|left, right| left == right));
        groups.sort_by_key(|group| Reverse(group.len()));
        let count = |group: &&[&std::ffi::OsStr]| FileCount {
            file_path: group[0].to_string_lossy().into(),
            count: group.len(),
        };
        self.files = groups.iter().take(MAX_COUNTED_FILES).map(count).collect();
        while json_size(&self.files) > self.room / 8 && self.files.pop().is_some() {}
        self.room = self.room.saturating_sub(json_size(&self.files));
    }
}

fn parse_key(written: &str) -> Option<SortKey<'_>> {
    let mut parts = written.splitn(4, ':');
    let (list, line, column) = (parts.next()?, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((list == "1", parts.next()?, (line, column)))
}
