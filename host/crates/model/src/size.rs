//! Sizes as people type them.

use std::fmt;

use bytesize::ByteSize;
use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A number of bytes that is written with its unit, since whoever writes `memory = 512` does not mean bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl Size {
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    pub const fn gib(count: u64) -> Self {
        Self(count << 30)
    }
}

impl From<Size> for ByteSize {
    fn from(size: Size) -> Self {
        Self(size.0)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&ByteSize(self.0), formatter)
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(WithUnit)
    }
}

struct WithUnit;

impl Visitor<'_> for WithUnit {
    type Value = Size;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(r#"a size with its unit, such as "512 MiB""#)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Size, E> {
        if number == 0 { Ok(Size(0)) } else { Err(E::invalid_value(Unexpected::Signed(number), &self)) }
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Size, E> {
        if number == 0 { Ok(Size(0)) } else { Err(E::invalid_value(Unexpected::Unsigned(number), &self)) }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Size, E> {
        let size = text.parse::<ByteSize>().ok().filter(|_| text == "0" || text.ends_with(char::is_alphabetic));
        size.map(|size| Size(size.0)).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LimitOverrides;

    #[test]
    fn only_zero_needs_no_unit() {
        let read = |text| toml::from_str::<LimitOverrides>(&format!("memory = {text}")).map(|limits| limits.memory);
        for (text, bytes) in [("'512 MiB'", 512 << 20), ("'1.5KiB'", 1536), ("'512 B'", 512), ("0", 0), ("'0'", 0)] {
            assert_eq!(read(text).unwrap(), Some(Size(bytes)), "{text}");
        }
        for text in ["512", "'512'", "'+512'", "'512 '", "0.5", "'0.5'", "-1", "'512 bits'"] {
            assert!(read(text).unwrap_err().to_string().contains(r#"such as "512 MiB""#), "{text}");
        }
    }
}
