//! Makes lazy, mutually recursive questions end. Code is full of cycles, and some types expand for ever.

use std::cell::{Cell, RefCell};
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// How many questions may wait on each other. Each costs stack.
const MAX_DEPTH: u32 = 200;
/// How many questions one outermost question may lead to.
const MAX_STEPS: u32 = 50_000;

/// Counts nested questions. One that goes too deep or takes too long gets the default answer: "unknown".
#[derive(Default)]
pub(crate) struct Guard {
    depth: Cell<u32>,
    steps: Cell<u32>,
    /// How often a question was cut short.
    cuts: Cell<u32>,
}

impl Guard {
    pub fn run<V: Default>(&self, answer: impl FnOnce() -> V) -> V {
        let depth = self.depth.get();
        self.steps.set(if depth == 0 { 0 } else { self.steps.get().saturating_add(1) });
        if depth >= MAX_DEPTH || self.steps.get() > MAX_STEPS {
            return self.cut();
        }
        self.depth.set(depth + 1);
        let answer = answer();
        self.depth.set(depth);
        answer
    }

    fn cut<V: Default>(&self) -> V {
        self.cuts.set(self.cuts.get().wrapping_add(1));
        V::default()
    }
}

/// Remembered answers. `None` marks a question that is being answered.
pub(crate) struct Memo<K, V>(RefCell<FxHashMap<K, Option<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Copy + Eq + Hash, V: Copy + Default + PartialEq> Memo<K, V> {
    pub fn get(&self, guard: &Guard, key: K, answer: impl FnOnce() -> V) -> V {
        if let Some(&known) = self.0.borrow().get(&key) {
            return known.unwrap_or_else(|| guard.cut());
        }
        self.0.borrow_mut().insert(key, None);
        let cuts = guard.cuts.get();
        let value = guard.run(answer);
        // An "unknown" that came from being cut short may be knowable when asked from elsewhere.
        if value == V::default() && guard.cuts.get() != cuts && guard.depth.get() > 0 {
            self.0.borrow_mut().remove(&key);
        } else {
            self.0.borrow_mut().insert(key, Some(value));
        }
        value
    }
}
