//! The tree of callers above the direct references.

use std::collections::VecDeque;

use code_paging::json_size;
use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::search::search;
use super::{EnclosingFunction, Reference, SearchTarget, Uses};
use crate::syntax::Node;
use crate::types::Checker;

/// How many references are listed under all callers together.
pub(super) const MAX_INDIRECT: usize = 1_000;
/// How many levels of callers are listed. Each takes three levels of JSON, and JSON parsers stop near 128.
pub(super) const MAX_LEVELS: usize = 25;
/// Room for the name `caller`, and for a caller's optional fields.
const OPTIONAL_BYTES: usize = 48;

const OVER_LIMIT: &str = "The tree of callers stops at 1000 references, 25 levels or the size that this client takes. \
                          Search for a caller marked over_limit to see more.";
const LEFT_OUT: &str = "Some references have no caller, for lack of room. Lower limit to make room for callers.";

/// The function that holds a reference.
#[derive(JsonSchema, Serialize)]
pub(super) struct Caller {
    symbol_name: String,
    file_path: String,
    line: usize,
    #[serde(flatten)]
    uses: Uses,
    /// Why `references` is empty, if not for lack of callers.
    #[serde(skip_serializing_if = "Option::is_none")]
    not_expanded: Option<NotExpanded>,
    /// How many files name this function and were not searched, such as tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    files_not_searched: Option<usize>,
}

#[derive(JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
enum NotExpanded {
    ShownElsewhere,
    OverLimit,
}

pub(super) struct CallerTree<'c, 'a> {
    checker: &'c Checker<'a>,
    /// How many more bytes the answer may take.
    room: usize,
    listed: usize,
    /// Says which limit cut the tree short.
    pub notice: Option<&'static str>,
}

impl<'c, 'a> CallerTree<'c, 'a> {
    pub fn new(checker: &'c Checker<'a>, room: usize) -> Self {
        Self { checker, room, listed: 0, notice: None }
    }

    /// Adds each reference's caller, and the references to that caller. The search is breadth first, and names a level's
    /// callers before it expands any, so that a limit drops the farthest.
    pub fn expand(&mut self, root: &mut Uses, direct: Vec<Node<'a>>, targets: Vec<SearchTarget<'a>>) {
        #[expect(clippy::mutable_key_type, reason = "a node is hashed by its address and its id")]
        let mut expanded = FxHashSet::from_iter(targets);
        let mut queue = VecDeque::from_iter(self.name_callers(root, direct, 1));
        while let Some((caller, target, level)) = queue.pop_front() {
            if expanded.contains(&target) {
                caller.not_expanded = Some(NotExpanded::ShownElsewhere);
            } else if let Some(nodes) = self.fill(caller, target, level) {
                expanded.insert(target);
                queue.extend(self.name_callers(&mut caller.uses, nodes, level + 1));
            } else {
                caller.not_expanded = Some(NotExpanded::OverLimit);
                self.notice.get_or_insert(OVER_LIMIT);
            }
        }
    }

    /// Gives each reference its caller, as yet without references.
    fn name_callers<'u>(
        &mut self,
        uses: &'u mut Uses,
        nodes: Vec<Node<'a>>,
        level: usize,
    ) -> Vec<(&'u mut Caller, SearchTarget<'a>, usize)> {
        let named = uses.references.iter_mut().zip(nodes).filter_map(|(reference, node)| {
            let EnclosingFunction { name, declaration, target } = EnclosingFunction::of(self.checker, node)?;
            let caller = Caller {
                symbol_name: name,
                file_path: declaration.module.source.display_path(),
                line: declaration.line(),
                uses: Uses::default(),
                not_expanded: None,
                files_not_searched: None,
            };
            let Some(room) = self.room.checked_sub(json_size(&caller) + OPTIONAL_BYTES) else {
                self.notice = Some(LEFT_OUT);
                return None;
            };
            self.room = room;
            Some((reference.caller.insert(caller), target, level))
        });
        named.collect()
    }

    /// Lists the references to a caller if the limits allow, and returns the certain ones.
    fn fill(&mut self, caller: &mut Caller, target: SearchTarget<'a>, level: usize) -> Option<Vec<Node<'a>>> {
        let hits = (self.listed <= MAX_INDIRECT && level <= MAX_LEVELS).then(|| search(self.checker, &[target]))?;
        self.listed += hits.certain.len() + hits.possible.len();
        let describe = |nodes: &[Node]| nodes.iter().map(Reference::new).collect();
        let uses = (self.listed <= MAX_INDIRECT)
            .then(|| Uses { references: describe(&hits.certain), possible_references: describe(&hits.possible) })?;
        self.room = self.room.checked_sub(json_size(&uses))?;
        caller.uses = uses;
        caller.files_not_searched = Some(hits.passed_over.len()).filter(|&count| count > 0);
        Some(hits.certain)
    }
}
