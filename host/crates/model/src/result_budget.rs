//! How many bytes of text a caller takes in one result. The host only tells plugins, which page to fit.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Error, Result, ensure};
use serde::de::IntoDeserializer;
use serde::de::value::Error as ValueError;
use serde::{Deserialize, Serialize};

use crate::Size;

/// The clients that are known to cut or refuse a long result, by the names that they give. Claude Code stops near 50,000
/// characters, and Codex near 40,000 bytes.
const KNOWN_CLIENTS: [(&str, u64); 2] = [("claude-code", 32_000), ("codex-mcp-client", 32_000)];
/// A smaller page would have no room for an entry beside its totals.
const MIN_BYTES: u64 = 2048;
const MAX_BYTES: u64 = 1 << 30;

/// A budget that somebody set. Zero means that the caller takes any size.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Size", into = "Size")]
pub struct ResultBudget(u64);

impl ResultBudget {
    /// The budget of one call: the caller's own, or else the setting for its client's name, or else the known one.
    pub fn of_call(own: Option<Self>, client: Option<&str>, by_client: &BTreeMap<String, Self>) -> Option<u64> {
        let is_client = |name: &str| client.is_some_and(|client| client.eq_ignore_ascii_case(name));
        let set = || by_client.iter().find(|(name, _)| is_client(name)).map(|(_, budget)| budget.0);
        let known = || KNOWN_CLIENTS.iter().find(|(name, _)| is_client(name)).map(|&(_, bytes)| bytes);
        own.map(Self::bytes).or_else(set).or_else(known).filter(|&bytes| bytes > 0)
    }

    pub fn bytes(self) -> u64 {
        self.0
    }
}

impl TryFrom<Size> for ResultBudget {
    type Error = Error;

    fn try_from(Size(bytes): Size) -> Result<Self> {
        ensure!(
            bytes == 0 || (MIN_BYTES..=MAX_BYTES).contains(&bytes),
            "a result budget is from 2 KiB to 1 GiB, or 0 for none"
        );
        Ok(Self(bytes))
    }
}

impl From<ResultBudget> for Size {
    fn from(budget: ResultBudget) -> Self {
        Self(budget.0)
    }
}

impl FromStr for ResultBudget {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        Self::deserialize(text.trim().into_deserializer())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_callers_own_budget_wins_and_then_the_setting_and_then_the_known_one() {
        let budget = |text: &str| text.parse::<ResultBudget>().unwrap();
        let by_client =
            BTreeMap::from([("Editor".to_owned(), budget("9 kB")), ("codex-mcp-client".to_owned(), budget("0"))]);
        for (own, client, expected) in [
            (None, None, None),
            (None, Some("other"), None),
            (None, Some("claude-code"), Some(32_000)),
            (None, Some("editor"), Some(9000)),
            (None, Some("codex-mcp-client"), None),
            (Some("4 KiB"), Some("editor"), Some(4096)),
            (Some("0"), Some("claude-code"), None),
        ] {
            assert_eq!(ResultBudget::of_call(own.map(budget), client, &by_client), expected, "{own:?} {client:?}");
        }
    }

    #[test]
    fn a_budget_has_a_unit_and_room_for_a_page() {
        for (text, fault) in [("32000", "with its unit"), ("1 KiB", "from 2 KiB"), ("2 GiB", "to 1 GiB")] {
            assert!(text.parse::<ResultBudget>().unwrap_err().to_string().contains(fault), "{text}");
        }
    }
}
