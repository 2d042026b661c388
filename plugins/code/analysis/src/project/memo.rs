//! Memoizes the lookups that call each other, and makes sure that they end. Imports and types form cycles, and some
//! types expand for ever.

use std::cell::{Cell, RefCell};
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// How deeply lookups may nest. Each level costs stack.
const MAX_DEPTH: u32 = 200;
/// How many lookups one outermost lookup may lead to.
const MAX_STEPS: u32 = 50_000;

/// Counts nested lookups. A lookup that is too deep, or over the step limit, returns its type's default, which means
/// "unknown".
#[derive(Default)]
pub(crate) struct RecursionGuard {
    depth: Cell<u32>,
    steps: Cell<u32>,
    /// How often a lookup was ended by a limit or a cycle.
    times_given_up: Cell<u32>,
}

impl RecursionGuard {
    pub fn run<V: Default>(&self, compute: impl FnOnce() -> V) -> V {
        let depth = self.depth.get();
        self.steps.set(if depth == 0 { 0 } else { self.steps.get().saturating_add(1) });
        if depth >= MAX_DEPTH || self.steps.get() > MAX_STEPS {
            return self.give_up();
        }
        self.depth.set(depth + 1);
        let value = compute();
        self.depth.set(depth);
        value
    }

    fn give_up<V: Default>(&self) -> V {
        self.times_given_up.set(self.times_given_up.get().wrapping_add(1));
        V::default()
    }
}

/// The results of one kind of lookup. `None` marks a lookup in progress, so meeting it again means a cycle.
pub(crate) struct MemoTable<K, V>(RefCell<FxHashMap<K, Option<V>>>);

impl<K, V> Default for MemoTable<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Copy + Eq + Hash, V: Copy + Default + PartialEq> MemoTable<K, V> {
    pub fn get(&self, guard: &RecursionGuard, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(&known) = self.0.borrow().get(&key) {
            return known.unwrap_or_else(|| guard.give_up());
        }
        self.0.borrow_mut().insert(key, None);
        let times_given_up = guard.times_given_up.get();
        let value = guard.run(compute);
        // An "unknown" that a limit or a cycle caused is not stored, because the same lookup may succeed from
        // elsewhere.
        if value == V::default() && guard.times_given_up.get() != times_given_up && guard.depth.get() > 0 {
            self.0.borrow_mut().remove(&key);
        } else {
            self.0.borrow_mut().insert(key, Some(value));
        }
        value
    }
}
