//! Finds the secrets in a server's headers, URL, variables and arguments, and leaves placeholders in their place.

use anyhow::Result;
use model::Fields;
use upstream::{Server, placeholder};
use url::Url;

/// The field of a connection that has one secret.
const ONLY_FIELD: &str = "token";
const SECRET_WORDS: [&str; 12] = [
    "key",
    "apikey",
    "accesskey",
    "pass",
    "passwd",
    "pat",
    "credential",
    "credentials",
    "auth",
    "authorization",
    "cookie",
    "dsn",
];
/// These count at the end of a word too, as in `accessToken`.
const SECRET_ENDINGS: [&str; 3] = ["token", "secret", "password"];
/// A name that ends in one of these is about a secret, and holds none.
const ABOUT_WORDS: [&str; 10] = ["file", "path", "dir", "url", "uri", "type", "mode", "method", "name", "env"];
/// How the tokens of well-known services start.
const TOKEN_STARTS: [&str; 12] =
    ["sk-", "sk_", "rk_", "ghp_", "gho_", "github_pat_", "glpat-", "xox", "AKIA", "AIza", "eyJ", "mk_"];

/// The fields of a connection that is being put together, each with its value if that is known.
#[derive(Default)]
pub struct FoundSecrets(Vec<(String, Option<String>)>);

impl FoundSecrets {
    /// Adds a field that is named after `place`, and gives its placeholder.
    pub fn add(&mut self, place: &str, value: Option<String>) -> String {
        let plain = place.to_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        let mut field = Some(plain.trim_matches('_')).filter(|name| !name.is_empty()).unwrap_or("secret").to_owned();
        while self.0.iter().any(|(other, known)| *other == field && *known != value) {
            field += "_2";
        }
        if self.0.iter().all(|(other, _)| *other != field) {
            self.0.push((field.clone(), value));
        }
        placeholder(&field)
    }

    /// Takes the secrets out of `server`, and declares all the fields in it. Gives the values that are known.
    pub fn take_from(mut self, server: &mut Server) -> Result<Fields> {
        for (name, value) in server.headers.iter_mut().chain(&mut server.env) {
            self.replace(name, value, true);
        }
        if let Some(url) = &mut server.url {
            self.replace_in_query(url);
        }
        let mut option = String::new();
        for argument in server.command.iter_mut().skip(1) {
            let next_option =
                if argument.starts_with('-') && !argument.contains('=') { argument.clone() } else { String::new() };
            match named_value(argument) {
                Some((name, mut value)) => {
                    self.replace(&name, &mut value, false);
                    *argument = name + &value;
                }
                None if next_option.is_empty() => self.replace(&option, argument, false),
                None => {}
            }
            option = next_option;
        }
        if let [(field, _)] = &mut self.0[..] {
            let renamed = serde_json::to_string(server)?.replace(&placeholder(field), &placeholder(ONLY_FIELD));
            (*server, *field) = (serde_json::from_str(&renamed)?, ONLY_FIELD.to_owned());
        }
        server.secrets = self.0.iter().map(|(field, _)| field.clone()).collect();
        Ok(self.0.into_iter().filter_map(|(field, value)| Some((field, value?))).collect())
    }

    /// `by_look` also takes a value that merely looks random. An argument that does is more often a hash or a version.
    fn replace(&mut self, name: &str, value: &mut String, by_look: bool) {
        let (scheme, secret) = value.split_at(scheme_length(value));
        let is_secret = !scheme.is_empty()
            || is_secret_name(name) && could_be_secret(secret)
            || is_known_secret(secret)
            || by_look && looks_random(secret);
        if is_secret && !secret.contains("${") {
            *value = format!("{scheme}{}", self.add(name, Some(secret.trim().to_owned())));
        }
    }

    fn replace_in_query(&mut self, url: &mut Url) {
        let Some(query) = url.query() else { return };
        let pairs = Vec::from_iter(query.split('&').map(|written| {
            let (name, value) = url::form_urlencoded::parse(written.as_bytes()).next().unwrap_or_default();
            let mut left = value.to_string();
            self.replace(&name, &mut left, true);
            if left == value {
                written.to_owned()
            } else {
                format!("{}={left}", written.split('=').next().unwrap_or_default())
            }
        }));
        url.set_query(Some(&pairs.join("&")));
    }
}

/// Splits `--name=value`, `NAME=value` and `Name: value` after the sign.
fn named_value(argument: &str) -> Option<(String, String)> {
    let end = argument.find(|character: char| !character.is_ascii_alphanumeric() && !"-_.".contains(character))?;
    let value =
        argument[end..].strip_prefix(['=', ':']).filter(|value| end > 0 && !value.starts_with("//"))?.trim_start();
    Some((argument[..argument.len() - value.len()].to_owned(), value.to_owned()))
}

/// The length of a leading `Bearer ` or the like, which is no part of the secret.
fn scheme_length(value: &str) -> usize {
    let is_scheme = |(word, rest): &(&str, &str)| {
        ["bearer", "basic", "token"].contains(&word.to_lowercase().as_str()) && !rest.is_empty() && !rest.contains(' ')
    };
    value.split_once(' ').filter(is_scheme).map_or(0, |(word, _)| word.len() + 1)
}

pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let words = Vec::from_iter(
        name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()),
    );
    let is_secret =
        |word: &&str| SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    words.iter().any(is_secret) && !words.last().is_some_and(|last| ABOUT_WORDS.contains(last)) && words[0] != "no"
}

/// False for a path, a switch and a small number.
pub(super) fn could_be_secret(value: &str) -> bool {
    let is_path = ["./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.starts_with('/') && (value.contains('.') || !looks_random(&value[1..]));
    let is_setting = ["", "true", "false", "none", "on", "off"].contains(&value.trim().to_lowercase().as_str());
    !is_path && !is_setting && !value.parse::<u32>().is_ok_and(|number| number < 100_000)
}

/// A token of a well-known form, or a URL with a password or a secret parameter.
fn is_known_secret(value: &str) -> bool {
    let in_url = |url: Url| {
        url.password().is_some()
            || url.query_pairs().any(|(name, value)| is_secret_name(&name) && could_be_secret(&value))
    };
    value.len() >= 20 && TOKEN_STARTS.iter().any(|start| value.starts_with(start)) || value.parse().is_ok_and(in_url)
}

fn looks_random(value: &str) -> bool {
    let has = |is_kind: fn(&u8) -> bool| value.bytes().any(|byte| is_kind(&byte));
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) && has(u8::is_ascii_digit);
    let is_one_word = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+=".contains(&byte));
    value.len() >= 24 && is_one_word && is_mixed
        || value.len() >= 32 && value.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn taken(server: Value) -> (Value, Value) {
        let mut server: Server = serde_json::from_value(server).unwrap();
        let values = FoundSecrets::default().take_from(&mut server).unwrap();
        server.check().unwrap();
        (json!(server), json!(values))
    }

    #[test]
    fn a_secret_is_known_by_its_name_or_its_look_and_a_setting_is_left() {
        for (name, value, is_secret) in [
            ("GITHUB_PERSONAL_ACCESS_TOKEN", "abc-123-def", true),
            ("apiKey", "abc-123-def", true),
            ("PGPASSWORD", "hunter2", true),
            ("DATABASE_URL", "postgres://me:pw@db/x", true),
            ("ANYTHING", "ghp_0123456789abcdefghij", true),
            ("ANYTHING", "Zx8fK2mQ9vLp4Rt7Yw1Nc6Hb3", true),
            ("DATABASE_URL", "postgres://db/x", false),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/srv/key.json", false),
            ("TOKEN_FILE", "token.txt", false),
            ("MAX_TOKENS", "many", false),
            ("TOKEN_LIMIT", "4096", false),
            ("AUTH_ENABLED", "true", false),
            ("MONKEY", "banana", false),
            ("API_KEY", "", false),
        ] {
            let (server, values) = taken(json!({ "command": ["a"], "env": { name: value } }));
            let expected = if is_secret { ("${token}", json!({ "token": value })) } else { (value, json!({})) };
            assert_eq!((server["env"][name].as_str().unwrap(), values), expected, "{name}");
        }
    }

    #[test]
    fn secrets_leave_headers_queries_and_arguments() {
        let (server, values) = taken(json!({
            "url": "https://a.example/mcp?team=a%20b&api_key=k%2B1",
            "headers": { "Authorization": "Bearer t-1", "X-Team": "a" },
        }));
        assert_eq!(server["url"], "https://a.example/mcp?team=a%20b&api_key=${api_key}");
        assert_eq!(server["headers"], json!({ "Authorization": "Bearer ${authorization}", "X-Team": "a" }));
        assert_eq!(values, json!({ "api_key": "k+1", "authorization": "t-1" }));

        let command = |words: &str| json!(Vec::from_iter(words.split('|')));
        let given =
            "a|--api-key|k-1|--token=k-2|-e|DB_PASS=k-3|Authorization: Bearer k-4|mysql://u:p@h/d|--no-auth|x|-v|/a:/b";
        let left = "a|--api-key|${api_key}|--token=${token}|-e|DB_PASS=${db_pass}|Authorization: Bearer ${authorization}|${secret}|--no-auth|x|-v|/a:/b";
        let (server, values) = taken(json!({ "command": command(given) }));
        assert_eq!(
            (&server["command"], &values["secret"], &values["db_pass"]),
            (&command(left), &json!("mysql://u:p@h/d"), &json!("k-3"))
        );
    }
}
