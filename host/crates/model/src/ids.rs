//! Names and ids, each checked where it is made.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use serde::{Deserialize, Serialize};

macro_rules! text_type {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }
    };
}

text_type! {
    /// The name of a tenant, a plugin or a connection: safe in a path, a URL and a command line, and in lower case.
    Name
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        ensure!(
            plain && name.len() <= 64 && name.starts_with(|first: char| first.is_ascii_alphanumeric()),
            "{text:?} cannot be a name: use up to 64 letters, digits, `-` and `_`, starting with a letter or digit"
        );
        Ok(Self(name.into()))
    }
}

text_type! {
    /// A tenant for all time: its name, then `name.2` for the next tenant of that name, and so on.
    TenantId
}

impl FromStr for TenantId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, number) = text.split_once('.').unwrap_or((text, "1"));
        ensure!(*name.parse::<Name>()? == *name && number.parse::<u32>().is_ok(), "{text:?} is no tenant id");
        Ok(Self(text.into()))
    }
}

text_type! {
    /// `sha256:` and the hash of a plugin's file.
    Digest
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))).into())
    }

    pub fn hex(&self) -> &str {
        &self.0["sha256:".len()..]
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        let hash = lower.strip_prefix("sha256:").unwrap_or(&lower);
        let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(is_hash, "{text:?} is no digest: write `sha256:` and 64 hex digits");
        Ok(Self(format!("sha256:{hash}").into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_ignore_case_and_stray_spaces() {
        assert_eq!(&*" Acme-2 ".parse::<Name>().unwrap(), "acme-2");
    }

    #[test]
    fn names_that_would_mean_something_in_a_path_or_a_command_are_refused() {
        for text in ["", "..", "a/b", "a.2", "-rf", "a b", "é", &"a".repeat(65)] {
            assert!(text.parse::<Name>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_digest_reads_as_people_paste_it() {
        let digest = Digest::of(b"");
        assert_eq!(format!(" {} ", digest.hex().to_uppercase()).parse::<Digest>().unwrap(), digest);
        assert!("sha256:abc".parse::<Digest>().is_err());
    }
}
