//! `NAME.mcp.json`: how to reach a server, and the definitions that the operator approved.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::{HeaderName, HeaderValue};
use model::{
    Attach, AuthRule, CommandPattern, ConnectionSpec, ConnectionTest, Digest, Field, Fields, Manifest, Name,
    OriginPattern, without_bom,
};
use runtime::Description;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use crate::{Definitions, is_confined};

pub const FILE_SUFFIX: &str = ".mcp.json";
/// Several times the most that a server may list, since the file is indented.
const MAX_FILE_BYTES: usize = 32 << 20;
/// Headers that the protocol sets, beside those that start with `mcp-`.
const RESERVED_HEADERS: [&str; 5] = ["accept", "content-type", "content-length", "host", "last-event-id"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct UpstreamFile {
    pub server: Server,
    /// With `--no-pin`, the tenant whose view of the server the definitions follow.
    #[serde(skip_serializing_if = "is_default")]
    pub follows: Option<Name>,
    /// The tenant with whose secret the lists were read. Only its callers are shown the resources, but for views.
    #[serde(skip_serializing_if = "is_default")]
    pub listed_for: Option<Name>,
    /// Whether clients get the schemas as the server wrote them, without the host's repairs.
    #[serde(skip_serializing_if = "is_default")]
    pub verbatim_schemas: bool,
    pub definitions: Definitions,
}

/// How to reach a server: at `url`, or by running `command`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Server {
    #[serde(skip_serializing_if = "is_default")]
    pub url: Option<Url>,
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// The fields of a connection. Each stands as `${field}` in a header, the query, a variable or an argument.
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Vec<String>,
    /// Whether the server's metadata says how to get its bearer token through a browser.
    #[serde(skip_serializing_if = "is_default")]
    pub sign_in: bool,
    /// The handshake that worked last, which is tried first.
    pub handshake: Handshake,
    /// Whether a child runs without Landlock.
    #[serde(skip_serializing_if = "is_default")]
    pub unconfined: bool,
    /// Whether all callers' calls run at once where messages name no call. Calls that overlap then get no logs or
    /// questions.
    #[serde(skip_serializing_if = "is_default")]
    pub parallel: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Handshake {
    /// `server/discover` of 2026-07-28, and then `initialize` if the server does not know that.
    #[default]
    Discover,
    Initialize,
    /// `initialize` over the HTTP+SSE transport of 2024-11-05.
    Sse,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What stands for a connection's field in the file.
pub fn placeholder(field: &str) -> String {
    format!("${{{field}}}")
}

impl UpstreamFile {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        ensure!(bytes.len() <= MAX_FILE_BYTES, "it is over {} MiB", MAX_FILE_BYTES >> 20);
        let file: Self = serde_json::from_slice(without_bom(bytes)).map_err(|cause| {
            anyhow!("it is not valid: {cause}. `mortise upstream add` and `mortise upstream import` write such files")
        })?;
        file.server.check()?;
        Ok(file)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{:#}\n", json!(self)).into_bytes()
    }

    pub fn describe(&self) -> Result<Description> {
        let (mut manifest, skipped) = self.definitions.offers(self.verbatim_schemas);
        let server = &self.server;
        manifest.description = server.in_words();
        manifest.connection = server.connection()?;
        manifest.resources_for.clone_from(&self.listed_for);
        (manifest.optional_permissions.sampling, manifest.optional_permissions.roots) = (true, true);
        match &server.url {
            Some(url) => manifest.permissions.http.push(OriginPattern::of(url).into()),
            None => {
                manifest.permissions.commands.push(CommandPattern::exactly(&server.command));
                manifest.optional_permissions.env.push("*".to_owned());
            }
        }
        Ok(Description { manifest, skipped })
    }

    pub fn manifest(&self) -> Result<Manifest> {
        Ok(self.describe()?.manifest)
    }
}

impl Server {
    pub fn is_child(&self) -> bool {
        self.url.is_none()
    }

    /// Has it sent the connection's field `token` as a bearer token.
    pub fn send_bearer_token(&mut self) {
        self.secrets.push("token".to_owned());
        self.headers.insert("Authorization".to_owned(), format!("Bearer {}", placeholder("token")));
    }

    /// Whether it is a child that can reach Mortise's own files.
    pub fn is_unconfined_child(&self) -> bool {
        self.is_child() && (self.unconfined || !is_confined())
    }

    /// Never repeats a value, which may be a secret.
    pub fn check(&self) -> Result<()> {
        match &self.url {
            None => {
                let has_program = self.command.first().is_some_and(|program| !program.trim().is_empty());
                ensure!(has_program, "its `server` needs a `url` or a `command`");
                ensure!(self.headers.is_empty(), "headers are for a server with a URL, not for a command");
                ensure!(self.handshake != Handshake::Sse, "the handshake `sse` is for a server with a URL");
            }
            Some(url) => {
                ensure!(self.command.is_empty(), "its `server` has both a `url` and a `command`");
                ensure!(["http", "https"].contains(&url.scheme()), "its URL must start with https:// or http://");
                ensure!(
                    url.username().is_empty() && url.password().is_none(),
                    "its URL holds a user or a password. Send those in a header instead"
                );
                let is_plain = self.env.is_empty() && self.cwd.is_none() && !self.unconfined;
                ensure!(is_plain, "variables, a folder and `unconfined` are for a command, not for a URL");
            }
        }
        for (name, value) in &self.headers {
            let header = HeaderName::try_from(name).with_context(|| format!("{name:?} cannot be a header's name"))?;
            let is_reserved = RESERVED_HEADERS.contains(&header.as_str()) || header.as_str().starts_with("mcp-");
            ensure!(!is_reserved, "the header {name} is the protocol's own, so leave it out");
            HeaderValue::try_from(value).with_context(|| format!("the value of {name} cannot be sent as a header"))?;
        }
        for name in self.env.keys() {
            ensure!(!name.is_empty() && !name.contains(['=', '\0']), "{name:?} cannot be a variable's name");
        }
        self.connection().map(drop)
    }

    /// What a tenant's connection holds, and where each field is sent. None if the server takes no secret.
    pub fn connection(&self) -> Result<Option<ConnectionSpec>> {
        // Fetching this is what `call.rs` takes as the order to connect and list.
        let test = Some(ConnectionTest::Dataset { dataset: "mcp/tools".to_owned(), query: json!({}) });
        let mut spec = ConnectionSpec { test, ..ConnectionSpec::default() };
        for field in &self.secrets {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
            ensure!(!field.is_empty() && field.bytes().all(is_plain), "{field:?} cannot be a secret's name");
            let (places, rules): (Vec<_>, Vec<_>) = self.uses_of(field)?.into_iter().unzip();
            ensure!(
                !places.is_empty(),
                "the secret {field} is sent nowhere. Write {} where it goes",
                placeholder(field)
            );
            let origins = Vec::from_iter(self.url.iter().map(OriginPattern::of));
            spec.auth.extend(rules.into_iter().map(|attach| AuthRule { origins: origins.clone(), attach }));
            spec.fields.push(Field {
                name: field.clone(),
                description: format!("The secret that the server gets in {}.", places.join(" and ")),
                secret: true,
                optional: false,
                shared: false,
                pattern: None,
                database: None,
            });
        }
        if self.sign_in {
            let bearer = spec.auth.iter().find_map(|rule| match &rule.attach {
                Attach::Header { name, field, prefix }
                    if name.eq_ignore_ascii_case("authorization") && prefix == "Bearer " =>
                {
                    Some(field.clone())
                }
                _ => None,
            });
            let resource = self.url.clone().zip(bearer);
            spec.protected_resource =
                Some(resource.context("`signIn` needs the header `Authorization: Bearer ${token}`")?);
        }
        Ok((!self.secrets.is_empty()).then_some(spec))
    }

    /// Each place that a field goes to, in words and as a rule.
    fn uses_of(&self, field: &str) -> Result<Vec<(String, Attach)>> {
        let (mark, field, mut uses) = (placeholder(field), field.to_owned(), Vec::new());
        for (name, value) in self.headers.iter().filter(|(_, value)| value.contains(&mark)) {
            let Some(prefix) = value.strip_suffix(&mark).filter(|prefix| !self.holds_secret(prefix)) else {
                bail!("the header {name} can hold one secret, at its end");
            };
            let rule = Attach::Header { name: name.clone(), field: field.clone(), prefix: prefix.to_owned() };
            uses.push((format!("the header {name}"), rule));
        }
        for (name, _) in self.url.iter().flat_map(Url::query_pairs).filter(|(_, value)| *value == mark) {
            uses.push((
                format!("the URL's parameter {name}"),
                Attach::Query { name: name.into(), field: field.clone() },
            ));
        }
        let to_command = || {
            let command = Digest::of(json!([self.command, self.cwd, self.env]).to_string().as_bytes());
            Attach::Command { command: command.to_string(), field: field.clone() }
        };
        for (name, _) in self.env.iter().filter(|(_, value)| value.contains(&mark)) {
            uses.push((format!("the variable {name}"), to_command()));
        }
        if self.command.iter().skip(1).any(|argument| argument.contains(&mark)) {
            uses.push(("an argument".to_owned(), to_command()));
        }
        Ok(uses)
    }

    pub(crate) fn holds_secret(&self, text: &str) -> bool {
        self.secrets.iter().any(|field| text.contains(&placeholder(field)))
    }

    /// Puts a connection's values in place. It reads the text once, so that one secret cannot name another.
    pub(crate) fn filled(&self, text: &str, values: &Fields) -> String {
        let mut parts = text.split("${");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let named = part.split_once('}').filter(|(field, _)| self.secrets.iter().any(|secret| secret == field));
            match named.and_then(|(field, rest)| Some([values.get(field)?.as_str(), rest])) {
                Some(value_and_rest) => filled.extend(value_and_rest),
                None => filled.extend(["${", part]),
            }
        }
        filled
    }

    fn in_words(&self) -> String {
        let child = "An MCP server that runs as a child process, outside the sandbox";
        let mut words = match &self.url {
            Some(url) => format!("The MCP server at {}.", url.origin().ascii_serialization()),
            None if !self.is_unconfined_child() => format!("{child}. Landlock keeps it from Mortise's own files."),
            None => format!("{child}. Nothing keeps it from Mortise's own files, the master key among them."),
        };
        // These two can change what a command does, and its permission does not show them.
        words.extend(self.cwd.iter().map(|folder| format!(" It starts in {}.", folder.display())));
        if !self.env.is_empty() {
            words += &format!(" It sets {}.", Vec::from_iter(self.env.keys().map(String::as_str)).join(", "));
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn parse(server: &Value) -> Result<UpstreamFile> {
        UpstreamFile::parse(format!("\u{feff}{:#}", json!({ "server": server })).replace('\n', "\r\n").as_bytes())
    }

    #[test]
    fn a_file_that_cannot_work_is_refused_with_its_cause() {
        let url = "https://a.example/mcp";
        for (server, cause) in [
            (json!({}), "needs a `url` or a `command`"),
            (json!({ "url": url, "command": ["a"] }), "both"),
            (json!({ "url": "ftp://a.example" }), "https://"),
            (json!({ "url": "https://u:p@a.example" }), "password"),
            (json!({ "url": url, "env": { "A": "b" } }), "for a command"),
            (json!({ "url": url, "hedaers": {} }), "unknown field `hedaers`"),
            (json!({ "url": url, "headers": { "Mcp-Session-Id": "a" } }), "protocol's own"),
            (json!({ "url": url, "headers": { "A": "b\nc" } }), "cannot be sent"),
            (json!({ "url": url, "secrets": ["token"] }), "sent nowhere"),
            (json!({ "url": url, "secrets": ["a"], "headers": { "A": "${a}!" } }), "at its end"),
            (json!({ "command": ["a"], "headers": { "A": "b" } }), "for a server with a URL"),
            (json!({ "command": ["a"], "env": { "A=": "b" } }), "variable's name"),
        ] {
            let error = format!("{:#}", parse(&server).unwrap_err());
            assert!(error.contains(cause), "{server}: {error}");
        }
    }

    #[test]
    fn each_secret_becomes_a_rule_for_its_place() {
        let server = json!({
            "url": "https://a.example/mcp?key=${key}",
            "headers": { "Authorization": "Bearer ${token}" },
            "secrets": ["token", "key"],
        });
        let file = parse(&server).unwrap();
        assert_eq!(UpstreamFile::parse(&file.to_bytes()).unwrap(), file);
        let origins = ["https://a.example"];
        assert_eq!(
            json!(file.server.connection().unwrap().unwrap().auth),
            json!([
                { "origins": origins, "type": "header", "name": "Authorization", "field": "token", "prefix": "Bearer " },
                { "origins": origins, "type": "query", "name": "key", "field": "key" },
            ])
        );
    }

    #[test]
    fn only_declared_secrets_are_filled_in_and_only_once() {
        let server = Server { secrets: vec!["a".into(), "b".into()], ..Server::default() };
        let values =
            Fields::from([("a", "${b}"), ("b", "2"), ("c", "3")].map(|(name, value)| (name.into(), value.into())));
        assert_eq!(server.filled("${a} ${b}x ${c} ${ $a", &values), "${b} 2x ${c} ${ $a");
    }
}
