//! Numbers as the platforms send them, read without a float's error.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, Unexpected, Visitor};

const MILLION: i128 = 1_000_000;

/// A JSON number, or a decimal in a string. Null, `"-"` and the default stand for no value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Number {
    millionths: Option<i128>,
}

impl Number {
    pub fn is_known(self) -> bool {
        self.millionths.is_some()
    }

    /// An amount in whole currency units, as micros.
    pub fn micros(self) -> Option<i64> {
        self.millionths.map(saturate)
    }

    /// The whole part, with no value as zero.
    pub fn integer(self) -> i64 {
        saturate(self.millionths.unwrap_or(0) / MILLION)
    }

    /// A counter, with no value as zero.
    pub fn count(self) -> u64 {
        self.integer().max(0).unsigned_abs()
    }

    /// A counter that may be fractional, with no value as zero.
    pub fn fractional(self) -> f64 {
        self.millionths.unwrap_or(0) as f64 / MILLION as f64
    }
}

fn saturate(number: i128) -> i64 {
    number.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Digits past the sixth decimal are rounded.
fn parse_millionths(decimal: &str) -> Option<i128> {
    let (sign, digits) = decimal.strip_prefix('-').map_or((1, decimal), |digits| (-1, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let seven_places = fraction.bytes().chain(std::iter::repeat(b'0')).take(7);
    let ten_millionths = seven_places.fold(0, |number, digit| number * 10 + u32::from(digit - b'0'));
    Some(sign * (i128::from(whole.parse::<u64>().ok()?) * MILLION + i128::from((ten_millionths + 5) / 10)))
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Millionths).map(|millionths| Self { millionths })
    }
}

struct Millionths;

impl Visitor<'_> for Millionths {
    type Value = Option<i128>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a number")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        if text == "-" {
            return Ok(None);
        }
        parse_millionths(text).map(Some).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Some(i128::from(number) * MILLION))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
        Ok(Some(i128::from(number) * MILLION))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
        Ok(Some((number * MILLION as f64).round() as i128))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::Money;

    fn micros(sent: Value) -> Option<i64> {
        from_value::<Number>(sent).unwrap().micros()
    }

    #[test]
    fn decimals_become_exact_micros() {
        for (sent, expected) in [
            (json!("0"), Some(0)),
            (json!("0.07"), Some(70_000)),
            (json!("-4.5"), Some(-4_500_000)),
            (json!("0.00000049"), Some(0)),
            (json!("0.9999995"), Some(1_000_000)),
            (json!("9007199254.740993"), Some(9_007_199_254_740_993)),
            (json!(180), Some(180_000_000)),
            (json!(1.15), Some(1_150_000)),
            (json!("-"), None),
            (json!(null), None),
        ] {
            assert_eq!(micros(sent.clone()), expected, "{sent}");
        }
    }

    #[test]
    fn an_integer_past_a_floats_precision_stays_exact() {
        assert_eq!(from_value::<Number>(json!("9007199254740993")).unwrap().integer(), 9_007_199_254_740_993);
    }

    #[test]
    fn what_is_no_decimal_is_refused() {
        for text in ["", ".", "1,5", "1e3", "NaN", "1.2.3", "+1", "1.é", &"9".repeat(60)] {
            assert!(from_value::<Number>(json!(text)).is_err(), "{text}");
        }
    }

    #[test]
    fn any_amount_survives_the_trip_from_platform_to_result() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let cents = random.i64(0..100_000_000_000);
            let text = format!("{}.{:02}", cents / 100, cents % 100);
            assert_eq!(json!(Money::from_micros(micros(json!(text)).unwrap())), json!(text.parse::<f64>().unwrap()));
        }
    }
}
