//! Exact money: whole millionths of a currency unit inside, plain units in a result.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Micros in one unit of any currency.
pub const UNIT: i64 = 1_000_000;

/// The currencies that ad platforms budget in whole units. This is Meta's list, which is not ISO 4217's.
const WITHOUT_CENTS: [&str; 11] = ["CLP", "COP", "CRC", "HUF", "IDR", "ISK", "JPY", "KRW", "PYG", "TWD", "VND"];

/// The micros in the smallest step of a budget: a cent, or a whole unit where budgets have no cents.
pub fn minor_unit(currency: &str) -> i64 {
    if WITHOUT_CENTS.contains(&currency) { UNIT } else { UNIT / 100 }
}

/// The nearest whole number of millionths, for an amount that a platform sends as a float.
pub fn millionths(amount: f64) -> i64 {
    (amount * UNIT as f64).round() as i64
}

// Held as micros, in a type wide enough that no sum of rows overflows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(inline)]
pub struct Money(#[schemars(with = "f64")] i128);

impl Money {
    pub const ZERO: Self = Self(0);

    pub fn from_micros(micros: impl Into<i128>) -> Self {
        Self(micros.into())
    }

    /// An estimate, rounded to hundredths so that it claims no more precision than it has.
    pub fn estimate(units: f64) -> Self {
        Self::from_micros(i128::from((units * 100.0).round() as i64) * 10_000)
    }

    /// This amount times a factor, to the nearest micro.
    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as i128)
    }

    pub fn units(self) -> f64 {
        self.0 as f64 / UNIT as f64
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.units())
    }
}

impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        f64::deserialize(deserializer).map(|units| Self((units * UNIT as f64).round() as i128))
    }
}

impl Add for Money {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Money {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}
