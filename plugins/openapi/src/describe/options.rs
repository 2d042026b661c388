//! The `[options]` of a document's grant file.

use std::collections::BTreeMap;

use url::Url;

use super::Reason;

#[derive(Debug, Default)]
pub struct Options {
    /// In place of the document's own server.
    pub base_url: Option<Url>,
    /// Where the document came from, which its relative servers start at.
    pub document_url: Option<Url>,
    pub auth: Option<String>,
    /// The scope and the URL to get OAuth tokens with, in place of the document's.
    pub scope: Option<String>,
    pub token_url: Option<Url>,
    /// Where people sign in with a browser, in place of the document's or where it names no such place.
    pub authorize_url: Option<Url>,
    /// Values for the variables in a server's URL.
    pub variables: BTreeMap<String, String>,
    /// Where to send the operations that have a server of their own, by that server's host.
    pub servers: BTreeMap<String, Url>,
}

impl Options {
    pub fn read(given: BTreeMap<String, String>) -> Result<Self, Reason> {
        let mut options = Self::default();
        for (name, value) in given {
            let url = || {
                let url = Url::parse(value.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
                url.ok_or_else(|| format!("its option {name} is no URL: write it as https://api.example.com/v1"))
            };
            match name.split_once('.').unwrap_or((&name, "")) {
                ("base_url", "") => options.base_url = Some(url()?),
                ("document_url", "") => options.document_url = Some(url()?),
                ("token_url", "") => options.token_url = Some(url()?),
                ("authorize_url", "") => options.authorize_url = Some(url()?),
                ("auth", "") => options.auth = Some(value),
                ("scope", "") => options.scope = Some(value),
                ("variable", variable) if !variable.is_empty() => {
                    _ = options.variables.insert(variable.to_owned(), value)
                }
                ("server", host) if !host.is_empty() => _ = options.servers.insert(host.to_lowercase(), url()?),
                _ => {
                    return Err(format!(
                        "there is no option {name:?}. The options are base_url, auth, scope, token_url, authorize_url, \
                         variable.NAME and server.HOST"
                    ));
                }
            }
        }
        if options.authorize_url.is_some() && options.token_url.is_none() {
            return Err("its option authorize_url needs the option token_url too".to_owned());
        }
        Ok(options)
    }
}
