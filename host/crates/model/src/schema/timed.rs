//! Bounds how long checking a value may take.
//!
//! The validator cannot be interrupted, but it reads the value through traits. These count each look at the value, read
//! the clock now and then, and unwind out of the validator once the time is up.

use std::borrow::Cow;
use std::cell::Cell;
use std::iter::Map as Mapped;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, SerdeJson};
use serde_json::{Map, Number, Value};

/// The clock is read after this many steps, so a check of a small value never reads it.
const STEPS_BETWEEN_READINGS: usize = 64;
/// A look at a text counts as this many steps, since a pattern may backtrack over it.
const STEPS_OF_A_TEXT: usize = 16;

thread_local! {
    static CLOCK: Cell<Option<Clock>> = const { Cell::new(None) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static FAULTS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

#[derive(Clone, Copy)]
struct Clock {
    limit: Duration,
    /// When it was first read.
    started: Option<Instant>,
}

struct OutOfTime;
struct TooManyFaults;

/// The validator's name for JSON that is read through [`Timed`].
pub struct TimedJson;

/// A value, an object or an array, of which each look is a step.
#[derive(Clone, Copy)]
pub struct Timed<T>(pub T);

/// Runs `work`, and gives up with `None` once its checks against schemas have taken `limit`.
pub fn checking_within<T>(limit: Duration, work: impl FnOnce() -> T) -> Option<T> {
    with_clock(Some(Clock { limit, started: None }), work)
}

/// Runs work that must not be cut short.
pub fn untimed<T>(work: impl FnOnce() -> T) -> T {
    with_clock(None, work).expect("there is no clock to run out")
}

pub fn is_timed() -> bool {
    CLOCK.get().is_some()
}

/// Runs `work`, and gives up with `None` once the validator has made `most` errors. It keeps them all in memory.
pub fn with_few_faults<T>(most: usize, work: impl FnOnce() -> T) -> Option<T> {
    let outer = FAULTS_LEFT.replace(most);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    FAULTS_LEFT.set(outer);
    outcome.map_err(|cause| cause.is::<TooManyFaults>() || resume_unwind(cause)).ok()
}

/// Counts work, and unwinds to [`checking_within`] if the time is up.
pub fn step(count: usize) {
    let steps = STEPS.get() + count;
    STEPS.set(if steps < STEPS_BETWEEN_READINGS { steps } else { 0 });
    if steps >= STEPS_BETWEEN_READINGS
        && let Some(mut clock) = CLOCK.get()
    {
        if clock.started.get_or_insert_with(Instant::now).elapsed() >= clock.limit {
            resume_unwind(Box::new(OutOfTime));
        }
        CLOCK.set(Some(clock));
    }
}

fn with_clock<T>(clock: Option<Clock>, work: impl FnOnce() -> T) -> Option<T> {
    let outer = CLOCK.replace(clock);
    STEPS.set(0);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    CLOCK.set(outer);
    outcome.map_err(|cause| cause.is::<OutOfTime>() || resume_unwind(cause)).ok()
}

impl<T: Copy> Timed<T> {
    fn look(&self) -> T {
        step(1);
        self.0
    }
}

impl Json for TimedJson {
    type Node<'a> = Timed<&'a Value>;
    type PreparedKey = String;
    type StringBuffer = ();

    const KEYS_PER_LOOKUP: usize = SerdeJson::KEYS_PER_LOOKUP;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), text: &str, read: impl FnOnce(Self::Node<'_>) -> T) -> T {
        read(Timed(&Value::from(text)))
    }
}

impl<'a> Node<'a, TimedJson> for Timed<&'a Value> {
    type Object = Timed<&'a Map<String, Value>>;
    type Array = Timed<&'a [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        Value::as_object(self.look()).map(Timed)
    }

    fn as_array(&self) -> Option<Self::Array> {
        Value::as_array(self.look()).map(|items| Timed(items.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        Value::as_str(self.look()).inspect(|text| step(STEPS_OF_A_TEXT + text.len() / 64)).map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<Self::Number> {
        Value::as_number(self.look())
    }

    fn as_boolean(&self) -> Option<bool> {
        Value::as_bool(self.look())
    }

    fn is_null(&self) -> bool {
        Value::is_null(self.look())
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.look())
    }

    fn equals_value(&self, expected: &Value) -> bool {
        Node::<SerdeJson>::equals_value(&self.look(), expected)
    }

    /// The validator asks for this when it makes an error.
    fn to_value(&self) -> Cow<'a, Value> {
        match FAULTS_LEFT.get() {
            0 => resume_unwind(Box::new(TooManyFaults)),
            usize::MAX => {}
            left => FAULTS_LEFT.set(left - 1),
        }
        Cow::Borrowed(self.look())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.look())
    }
}

type Member<'a> = (&'a str, Timed<&'a Value>);

impl<'a> Object<'a, TimedJson> for Timed<&'a Map<String, Value>> {
    type Node = Timed<&'a Value>;
    type MemberName = &'a str;
    type MembersIter = Mapped<serde_json::map::Iter<'a>, fn((&'a String, &'a Value)) -> Member<'a>>;

    fn len(&self) -> usize {
        Map::len(self.0)
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        Object::<SerdeJson>::get(&self.look(), key).map(Timed)
    }

    fn members(&self) -> Self::MembersIter {
        fn member<'a>((name, value): (&'a String, &'a Value)) -> Member<'a> {
            // A name may be matched against patterns too.
            step(4 + name.len() / 64);
            (name, Timed(value))
        }
        self.0.iter().map(member as fn((&'a String, &'a Value)) -> Member<'a>)
    }
}

impl<'a> Array<'a, TimedJson> for Timed<&'a [Value]> {
    type Node = Timed<&'a Value>;
    type ElementsIter = Mapped<std::slice::Iter<'a, Value>, fn(&'a Value) -> Timed<&'a Value>>;

    fn len(&self) -> usize {
        <[Value]>::len(self.0)
    }

    fn elements(&self) -> Self::ElementsIter {
        fn element(value: &Value) -> Timed<&Value> {
            Timed(Timed(value).look())
        }
        self.0.iter().map(element as fn(&'a Value) -> Timed<&'a Value>)
    }

    fn is_unique(&self) -> bool {
        step(STEPS_BETWEEN_READINGS);
        Array::<SerdeJson>::is_unique(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Schema, coerce};

    #[test]
    fn a_check_is_given_up_when_its_time_is_over_and_the_next_one_is_not() {
        let declared = json!({ "items": { "type": "integer", "minimum": 0 } });
        let (schema, mut many) = (Schema::compile(&declared).unwrap(), json!(vec![1; 1000]));
        assert_eq!(checking_within(Duration::ZERO, || schema.check(&many)), None);
        assert_eq!(checking_within(Duration::ZERO, || coerce(&declared, &mut many)), None);
        assert_eq!(checking_within(Duration::ZERO, || schema.check(&json!([1]))), Some(Ok(())));
        assert_eq!(checking_within(Duration::MAX, || schema.check(&many)), Some(Ok(())));
        assert!(!is_timed());
    }

    #[test]
    fn of_very_many_faults_only_the_first_is_made() {
        let schema = Schema::compile(&json!({ "items": { "type": "string" } })).unwrap();
        let named = |count| schema.check(&json!(vec![1; count])).unwrap_err().matches("is not of type").count();
        assert_eq!([named(100), named(20_000)], [5, 1]);
    }
}
