//! Random values of random types, through JSON text and back.

use fastrand::Rng;
use model::{Schema, coerce};
use serde_json::{Value, json};
use wasmtime::component::Val;

use super::shape::{Case, Integer, Member, Shape};
use super::{schema, values};

const INTEGERS: [Integer; 8] =
    [Integer::U8, Integer::U16, Integer::U32, Integer::U64, Integer::S8, Integer::S16, Integer::S32, Integer::S64];
const NAMES: [&str; 5] = ["a", "tag", "some", "two-words", "HTTP-v2"];

fn members<Payload>(random: &mut Rng, mut payload: impl FnMut(&mut Rng) -> Payload) -> Vec<Member<Payload>> {
    let names = &NAMES[random.usize(..NAMES.len())..];
    names.iter().map(|name| Member { name: (*name).to_owned(), docs: None, payload: payload(random) }).collect()
}

fn any_shape(random: &mut Rng, depth: u8) -> Shape {
    let inner = |random: &mut Rng| any_shape(random, depth - 1);
    let payload = |random: &mut Rng| random.bool().then(|| inner(random));
    match if depth == 0 { random.u8(..9) } else { random.u8(5..16) } {
        0 => Shape::Bool,
        1 => Shape::F32,
        2 => Shape::F64,
        3 => Shape::Char,
        4 => Shape::String,
        5 => Shape::Enum(members(random, |_| ())),
        6 => Shape::Flags(members(random, |_| ())),
        7 | 8 => Shape::Integer(random.choice(INTEGERS).unwrap()),
        9 => Shape::List(inner(random).into()),
        10 => Shape::Tuple((0..random.u8(1..4)).map(|_| inner(random)).collect()),
        11 | 12 => Shape::Option(inner(random).into()),
        13 => Shape::Record(members(random, inner)),
        14 => Shape::Variant(members(random, payload)),
        _ => Shape::Result(
            ["ok", "err"].map(|name| Case { name: name.into(), docs: None, payload: payload(random) }).into(),
        ),
    }
}

fn any_value(random: &mut Rng, shape: &Shape) -> Val {
    let payload = |random: &mut Rng, case: &Case| case.payload.as_ref().map(|shape| any_value(random, shape).into());
    let edges = [0, 1, u64::MAX, 1 << 63, (1 << 63) - 1, (1 << 53) - 1, 1 << 53, (1 << 53) + 1, !(1 << 53)];
    let bits = if random.bool() { random.choice(edges).unwrap() } else { random.u64(..) };
    match shape {
        Shape::Bool => Val::Bool(random.bool()),
        Shape::Integer(Integer::U8) => Val::U8(bits as _),
        Shape::Integer(Integer::U16) => Val::U16(bits as _),
        Shape::Integer(Integer::U32) => Val::U32(bits as _),
        Shape::Integer(Integer::U64) => Val::U64(bits),
        Shape::Integer(Integer::S8) => Val::S8(bits as _),
        Shape::Integer(Integer::S16) => Val::S16(bits as _),
        Shape::Integer(Integer::S32) => Val::S32(bits as _),
        Shape::Integer(Integer::S64) => Val::S64(bits as _),
        Shape::F32 => {
            Val::Float32(Some(f32::from_bits(bits as _)).filter(|float| float.is_finite()).unwrap_or(f32::MAX))
        }
        Shape::F64 => Val::Float64(Some(f64::from_bits(bits)).filter(|float| float.is_finite()).unwrap_or(f64::MIN)),
        Shape::Char => Val::Char(random.char(..)),
        Shape::String if random.bool() => Val::String(random.choice(["", "5", "null", "[]", "\"\\\0"]).unwrap().into()),
        Shape::String => Val::String((0..4).map(|_| random.char(..)).collect()),
        Shape::List(item) => Val::List((0..random.u8(..4)).map(|_| any_value(random, item)).collect()),
        Shape::Tuple(items) => Val::Tuple(items.iter().map(|item| any_value(random, item)).collect()),
        Shape::Option(inner) => Val::Option(random.bool().then(|| any_value(random, inner).into())),
        Shape::Record(fields) => {
            Val::Record(fields.iter().map(|field| (field.name.clone(), any_value(random, &field.payload))).collect())
        }
        Shape::Variant(cases) => {
            let case = random.choice(cases).unwrap();
            Val::Variant(case.name.clone(), payload(random, case))
        }
        Shape::Result(cases) if random.bool() => Val::Result(Ok(payload(random, &cases[0]))),
        Shape::Result(cases) => Val::Result(Err(payload(random, &cases[1]))),
        Shape::Enum(choices) => Val::Enum(random.choice(choices).unwrap().name.clone()),
        Shape::Flags(flags) => {
            Val::Flags(flags.iter().filter(|_| random.bool()).map(|flag| flag.name.clone()).collect())
        }
    }
}

/// What a client that keeps every number as a double makes of a value.
fn through_doubles(json: Value) -> Value {
    match json {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(through_doubles).collect(),
        Value::Object(object) => object.into_iter().map(|(key, value)| (key, through_doubles(value))).collect(),
        other => other,
    }
}

#[test]
fn a_result_fits_its_schema_and_comes_back_the_same_as_an_argument() {
    for seed in 0..400 {
        let mut random = Rng::with_seed(seed);
        let shape = any_shape(&mut random, (seed % 4) as u8);
        let declared = schema::of(&shape);
        let compiled = Schema::compile(&declared).unwrap();
        for _ in 0..10 {
            let value = any_value(&mut random, &shape);
            let written = values::write(&value).unwrap();
            assert_eq!(compiled.check(&written), Ok(()), "seed {seed}");

            let mut sent = serde_json::from_str(&through_doubles(written).to_string()).unwrap();
            coerce(&declared, &mut sent);
            assert_eq!(compiled.check(&sent), Ok(()), "seed {seed}");
            assert_eq!(values::read(&shape, &sent), Ok(value), "seed {seed}: {sent}");
        }
    }
}

#[test]
fn a_wide_integer_is_a_number_while_every_client_reads_it_exactly() {
    let written =
        [Val::U64((1 << 53) - 1), Val::U64(1 << 53), Val::S64(i64::MIN)].map(|value| values::write(&value).unwrap());
    assert_eq!(written, [json!(9007199254740991_u64), json!("9007199254740992"), json!("-9223372036854775808")]);

    let read = |json| values::read(&Shape::Integer(Integer::U64), &json).ok();
    assert_eq!(read(json!(u64::MAX)), Some(Val::U64(u64::MAX)));
    assert_eq!([json!("18446744073709551616"), json!(1e18), json!(-1), json!(0.5)].map(read), [None, None, None, None]);
}

#[test]
fn a_float_keeps_its_short_form_and_one_that_json_lacks_is_an_error_with_its_place() {
    assert_eq!(values::write(&Val::Float32(0.1)), Ok(json!(0.1)));
    let record = Val::Record(vec![("all-sizes".into(), Val::List(vec![Val::Float64(f64::NAN)]))]);
    assert_eq!(values::write(&record).unwrap_err().to_string(), "`all_sizes.0`: JSON cannot express NaN");
    assert!(values::read(&Shape::F32, &json!(1e39)).is_err());
}
