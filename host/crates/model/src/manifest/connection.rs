//! The `connection` of a manifest.

use crate::{DatabaseField, DatabaseUrl, OriginPattern, Schema, SignIn};
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use url::Url;

/// A connection's values, by field.
pub type Fields = BTreeMap<String, String>;

/// What `mortise connect` asks a tenant for, and how the host attaches it to requests.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConnectionSpec {
    pub fields: Vec<Field>,
    pub auth: Vec<AuthRule>,
    pub test: Option<ConnectionTest>,
    #[serde(rename = "signIn", skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignIn>,
    // For an upstream server whose metadata says how to sign in: its URL, and the field for the token. It is no key of
    // a manifest.
    #[serde(skip)]
    pub protected_resource: Option<(Url, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// The plugin never sees it.
    #[serde(default)]
    pub secret: bool,
    #[serde(default)]
    pub optional: bool,
    /// `connect --login-of` copies it unless given.
    #[serde(default)]
    pub shared: bool,
    /// A regular expression that the value must match.
    pub pattern: Option<String>,
    #[serde(skip)]
    pub database: Option<DatabaseField>,
}

/// Skipped when a field that it names is unset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuthRule {
    #[schemars(with = "Vec<String>")]
    pub origins: Vec<OriginPattern>,
    #[serde(flatten)]
    pub attach: Attach,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub enum Attach {
    Header {
        name: String,
        field: String,
        #[serde(default)]
        prefix: String,
    },
    Query {
        name: String,
        field: String,
    },
    /// Both name fields.
    Basic {
        username: String,
        password: String,
    },
    OAuth(OAuthGrant),
    /// Handed to an upstream's child, in a variable or an argument. `command` is a digest of how that is started.
    #[schemars(skip)]
    Command {
        command: String,
        field: String,
    },
}

/// A bearer token from the refresh-token grant, or without `refreshToken` from the client-credentials grant.
/// `clientId`, `clientSecret` and `refreshToken` name fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OAuthGrant {
    #[schemars(with = "String")]
    pub token_url: Url,
    pub client_id: String,
    pub client_secret: String,
    pub refresh_token: Option<String>,
    pub scope: Option<String>,
}

/// How to try a connection.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum ConnectionTest {
    Dataset {
        dataset: String,
        query: Value,
    },
    Tool {
        tool: String,
        arguments: Map<String, Value>,
    },
    /// For a document: a plan for its driver's `call` that belongs to no tool. It must change nothing.
    Plan {
        plan: Value,
    },
}

impl Attach {
    pub fn fields(&self) -> Vec<&String> {
        match self {
            Self::Header { field, .. } | Self::Query { field, .. } | Self::Command { field, .. } => vec![field],
            Self::Basic { username, password } => vec![username, password],
            Self::OAuth(grant) => {
                [&grant.client_id, &grant.client_secret].into_iter().chain(&grant.refresh_token).collect()
            }
        }
    }
}

impl ConnectionSpec {
    pub(super) fn check(&self) -> Result<()> {
        for name in self.auth.iter().flat_map(|rule| rule.attach.fields()) {
            ensure!(self.fields.iter().any(|field| field.name == *name), "`auth` names {name:?}, which is no field");
        }
        let grants = self.auth.iter().filter_map(|rule| match &rule.attach {
            Attach::OAuth(grant) => Some(grant),
            _ => None,
        });
        ensure!(grants.clone().zip(grants.skip(1)).all(|(one, next)| one == next), "it has two different OAuth grants");
        self.sign_in.iter().try_for_each(|sign_in| sign_in.check(self))
    }

    /// Whether a field belongs to the login, which connections can share, rather than to one connection.
    pub fn is_login(&self, field: &Field) -> bool {
        field.secret || self.auth.iter().any(|rule| rule.attach.fields().contains(&&field.name))
    }

    /// Reads what a user gave: names in any case, values trimmed, numbers as their digits, and blanks as unset.
    pub fn read(&self, given: &Map<String, Value>) -> Result<Fields> {
        let mut values = Fields::new();
        for (name, value) in given {
            let field = self.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name.trim()));
            let known = || self.fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ");
            let field = field.with_context(|| format!("there is no field {name:?}; the fields are {}", known()))?;
            let text = match value {
                Value::Null => String::new(),
                Value::String(text) => text.trim().to_owned(),
                Value::Number(number) if !number.is_f64() => number.to_string(),
                _ => bail!("{name} must be a string: put it in double quotes"),
            };
            if !text.is_empty() {
                field.check(&text)?;
                values.insert(field.name.clone(), text);
            }
        }
        Ok(values)
    }
}

impl Field {
    /// Whether a value of this field would also turn up in ordinary text, where blanking it would damage a reply.
    pub fn is_too_short_to_blank(&self, value: &str) -> bool {
        let is_word_or_number = value.chars().all(char::is_alphabetic) || value.chars().all(char::is_numeric);
        self.secret && value.chars().count() < if is_word_or_number { 12 } else { 8 }
    }

    /// Never repeats the value, which may be a secret.
    pub fn check(&self, value: &str) -> Result<()> {
        let Self { name, description, .. } = self;
        ensure!(value.len() <= 16 << 10, "{name} is over 16 KiB");
        let has_lines = self.database == Some(DatabaseField::Authority);
        ensure!(
            has_lines || !value.contains(char::is_control),
            "{name} holds a line break or another control character"
        );
        if self.database == Some(DatabaseField::Url) {
            value.parse::<DatabaseUrl>()?;
        }
        if let Some(pattern) = &self.pattern {
            let fits = Schema::compile(&json!({ "pattern": pattern }))?.check(&value.into()).is_ok();
            ensure!(fits, "{name} does not look right. {description}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_must_be_long_enough_to_tell_from_ordinary_text() {
        let field = |secret| serde_json::from_value::<Field>(json!({ "name": "a", "secret": secret })).unwrap();
        for value in ["admin", "a1-b2c3", "password", "12345678901"] {
            assert!(field(true).is_too_short_to_blank(value) && !field(false).is_too_short_to_blank(value), "{value}");
        }
        for value in ["a1-b2c3d", "correcthorse", "123456789012"] {
            assert!(!field(true).is_too_short_to_blank(value), "{value}");
        }
    }
}
