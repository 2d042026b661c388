//! The person behind a call or a change.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use anyhow::{Error, Result, ensure};
use serde::{Deserialize, Serialize};

/// The longest subject or name, in bytes. OpenID Connect gives a subject the same bound.
pub const MAX_SUBJECT: usize = 255;
const MAX_ISSUER: usize = 512;

/// A person, as a token or a key names them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    /// The identity provider. None for a user whom only keys name.
    pub issuer: Option<String>,
    /// What the issuer calls the user for all time.
    pub subject: String,
    /// For people to read. It can change, and two users can share it.
    pub name: String,
    pub groups: Vec<String>,
}

/// A user for all time: `ISSUER#SUBJECT`, or for a user whom only keys name, that name in lower case.
///
/// It holds no space or control character, so it is safe in a log line. Neither an issuer nor a key's user has a `#`,
/// so no two users share an id.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct UserId(String);

word_enum! {
    /// What an operator may do in the console. Each role may do all that those before it may.
    #[derive(PartialOrd, Ord)]
    Role { Viewer = "viewer", Approver = "approver", Admin = "admin" }
}

impl User {
    /// The user whom an operator named by id.
    pub fn from_id(id: &UserId, groups: Vec<String>) -> Self {
        let (issuer, subject) = match id.split_once('#') {
            Some((issuer, subject)) => (Some(issuer.to_owned()), unescaped(subject)),
            None => (None, id.to_string()),
        };
        Self { issuer, name: crate::printable(&subject).into_owned(), subject, groups }
    }

    pub fn id(&self) -> UserId {
        UserId(match &self.issuer {
            Some(issuer) => [issuer, "#", &*escaped(&self.subject)].concat(),
            None => self.subject.clone(),
        })
    }

    /// The user as plugins and the approval pipe are given it.
    pub fn to_json(&self) -> serde_json::Value {
        let Self { issuer, subject, name, groups } = self;
        serde_json::json!({ "id": self.id(), "issuer": issuer, "subject": subject, "name": name, "groups": groups })
    }
}

/// The name, and the id too if that says more, since a user may have chosen the name.
impl fmt::Display for User {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.id() {
            id if *id == *self.name => formatter.write_str(&id),
            id => write!(formatter, "{} ({id})", self.name),
        }
    }
}

impl FromStr for UserId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let id = text.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        let is_valid = match id.split_once('#') {
            Some((issuer, subject)) => {
                let is_url = ["https://", "http://"].iter().any(|scheme| issuer.starts_with(scheme));
                is_url && issuer.len() <= MAX_ISSUER && (1..=MAX_SUBJECT).contains(&unescaped(subject).len())
            }
            None => (1..=MAX_SUBJECT).contains(&id.to_lowercase().len()),
        };
        ensure!(
            is_valid && !id.contains(char::is_whitespace) && crate::printable(id) == id,
            "{text:?} cannot be a user: write a name of up to {MAX_SUBJECT} bytes with no space or `#`, such as \
             ada@example.com, or `ISSUER#SUBJECT` as `mortise audit list --json` shows it"
        );
        Ok(Self(match id.split_once('#') {
            Some((issuer, subject)) => format!("{issuer}#{}", escaped(&unescaped(subject))),
            None => id.to_lowercase(),
        }))
    }
}

impl TryFrom<String> for UserId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<UserId> for String {
    fn from(id: UserId) -> Self {
        id.0
    }
}

impl Deref for UserId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for UserId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_word(text).ok_or_else(|| anyhow::anyhow!("{text:?} is no role: write admin, approver or viewer"))
    }
}

fn escaped(subject: &str) -> Cow<'_, str> {
    const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b' ').add(b'%');
    percent_encoding::utf8_percent_encode(subject, ESCAPED).into()
}

fn unescaped(subject: &str) -> String {
    percent_encoding::percent_decode_str(subject).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_name_ignores_case_and_stray_spaces_but_a_subject_keeps_its_case() {
        assert_eq!(&*"\u{feff} Ada@Example.com\r\n".parse::<UserId>().unwrap(), "ada@example.com");
        assert_eq!(&*" https://id.example/#auth0|Ab ".parse::<UserId>().unwrap(), "https://id.example/#auth0|Ab");
        for text in ["", " ", "ada lovelace", "ada#1", "https://id.example#", "a\u{1b}b", &"a".repeat(256)] {
            assert!(text.parse::<UserId>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn any_subject_has_an_id_that_leads_back_to_it() {
        let (mut random, alphabet) = (fastrand::Rng::with_seed(24), Vec::from_iter("aA %#20\n\0é\u{202e}|".chars()));
        for _ in 0..2000 {
            let subject = String::from_iter((0..random.usize(1..8)).map(|_| alphabet[random.usize(..alphabet.len())]));
            let user = User { issuer: Some("https://id.example".into()), subject, name: String::new(), groups: vec![] };
            let id: UserId = user.id().parse().unwrap();
            let back = User::from_id(&id, Vec::new());
            assert_eq!((id, back.issuer, back.subject), (user.id(), user.issuer, user.subject));
        }
    }
}
