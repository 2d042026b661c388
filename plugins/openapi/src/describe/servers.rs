//! Where each operation is sent. A model has no say in it.

use serde_json::Value;
use url::{Position, Url};

use super::Reason;
use super::document::{Document, Operation, Version, items, shortened, text};
use super::options::Options;

const NO_SERVER: &str = "it does not say which host its API is on. Add it with --base-url URL, or put base_url = \"URL\" \
                         under [options] in its grant file";

pub struct Servers<'a> {
    options: &'a Options,
    /// The server at the document's top, if it can be worked out.
    declared: Result<Url, Reason>,
}

impl<'a> Servers<'a> {
    pub fn new(document: Document<'a>, options: &'a Options) -> Result<Self, Reason> {
        let written = match document.version {
            Version::Swagger => Ok(swagger_server(document.root, options)),
            _ => {
                items(&document.root["servers"]).first().map_or(Ok("/".to_owned()), |server| filled_in(server, options))
            }
        };
        let servers =
            Self { options, declared: written.and_then(|written| absolute(&written, options.document_url.as_ref())) };
        let has_own = |operation: &Operation<'_>| own_server(operation).is_some();
        match servers.main() {
            Err(reason) if !document.operations().0.iter().any(has_own) => Err(reason),
            _ => Ok(servers),
        }
    }

    /// An operation's server, with no last `/`.
    pub fn of(&self, operation: &Operation<'_>) -> Result<String, Reason> {
        let url = match own_server(operation) {
            None => self.main()?,
            Some(server) => {
                let top = self.declared.clone().or_else(|_| self.main());
                let own = absolute(&filled_in(server, self.options)?, top.ok().as_ref())?;
                self.chosen_for(&own).or_else(|| self.below_base(&own)).or_else(|| self.moved(&own)).ok_or_else(|| {
                    let host = own.host_str().unwrap_or_default();
                    format!(
                        "it has a server of its own, {host}, which would get the credentials that are meant for the \
                         base URL. Say where to send it: --option server.{host}=URL"
                    )
                })?
            }
        };
        if !url.username().is_empty() || url.password().is_some() || url[..Position::AfterPath].contains('*') {
            return Err("its server's URL has a user, a password or a `*` in it".to_owned());
        }
        Ok(url[..Position::AfterPath].trim_end_matches('/').to_owned())
    }

    /// A URL that a security scheme names. It may well be on another host than the API.
    pub fn token_url(&self, written: &str) -> Result<Url, Reason> {
        let url = absolute(written, self.main().ok().as_ref())?;
        let on_chosen_host = self.chosen_for(&url).map(|mut chosen| {
            chosen.set_path(url.path());
            chosen
        });
        Ok(on_chosen_host.or_else(|| self.moved(&url)).unwrap_or(url))
    }

    /// Refuses a token URL that stayed with the old deployment when the API was moved, since it gets the client's secret.
    pub fn check_token_url(&self, url: &Url) -> Result<(), Reason> {
        let mut typed = self.options.token_url.iter().chain(self.options.servers.values());
        if self.declared.is_err() || self.moved(url).is_some() || typed.any(|typed| typed.origin() == url.origin()) {
            return Ok(());
        }
        Err(format!(
            "the base URL moves its API, and its tokens would still come from {url}. Say where to get them, there or elsewhere: --option token_url=URL"
        ))
    }

    fn chosen_for(&self, url: &Url) -> Option<Url> {
        self.options.servers.get(url.host_str()?).cloned()
    }

    /// What is below the document's server is as far below the base URL.
    fn below_base(&self, url: &Url) -> Option<Url> {
        let (declared, mut base) = (self.declared.as_ref().ok()?, self.options.base_url.clone()?);
        let top = Some(declared.path().trim_end_matches('/'))
            .filter(|top| !top.is_empty() && declared.origin() == url.origin())?;
        let rest = url.path().strip_prefix(top).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        base.set_path(&format!("{}{rest}", base.path().trim_end_matches('/')));
        Some(base)
    }

    fn main(&self) -> Result<Url, Reason> {
        self.options.base_url.clone().map_or_else(|| self.declared.clone(), Ok)
    }

    /// Where a URL of the document's is, given that the operator may have put the API elsewhere. None if the API was
    /// moved and nothing says where this went.
    fn moved(&self, url: &Url) -> Option<Url> {
        let Some(base) = &self.options.base_url else { return Some(url.clone()) };
        let declared = self.declared.as_ref().ok().map(Url::origin);
        if url.origin() == base.origin() || declared == Some(base.origin()) {
            return Some(url.clone());
        }
        let mut moved = base.clone();
        moved.set_path(url.path());
        (declared == Some(url.origin())).then_some(moved)
    }
}

pub fn own_server<'a>(operation: &Operation<'a>) -> Option<&'a Value> {
    [operation.own, operation.item].into_iter().find_map(|level| items(&level["servers"]).first())
}

/// Swagger gives the scheme, the host and the path apart, and the first two default to the document's own.
fn swagger_server(root: &Value, options: &Options) -> String {
    let path = format!("/{}", text(&root["basePath"]).trim_start_matches('/'));
    let offers =
        |scheme: &&str| items(&root["schemes"]).iter().any(|offered| text(offered).eq_ignore_ascii_case(scheme));
    let scheme = ["https", "http"].into_iter().find(offers).or(options.document_url.as_ref().map(Url::scheme));
    match text(&root["host"]).trim_end_matches('/') {
        "" => path,
        host if host.contains("://") => format!("{host}{path}"),
        host => format!("{}://{host}{path}", scheme.unwrap_or("https")),
    }
}

/// A server's URL, with the operator's value or else the default for each variable.
fn filled_in(server: &Value, options: &Options) -> Result<String, Reason> {
    let (mut url, mut rest) = (String::new(), text(&server["url"]));
    while let Some((before, (name, after))) =
        rest.split_once('{').and_then(|(before, inner)| Some((before, inner.split_once('}')?)))
    {
        let default = match &server["variables"][name]["default"] {
            Value::Null => None,
            default => Some(default.as_str().map_or_else(|| default.to_string(), str::to_owned)),
        };
        let value = options.variables.get(name).cloned().or(default);
        url += before;
        url += &value.ok_or_else(|| {
            format!("its server needs a value for {{{name}}}. Give one: --option variable.{name}=VALUE")
        })?;
        rest = after;
    }
    Ok(url + rest)
}

fn absolute(written: &str, base: Option<&Url>) -> Result<Url, Reason> {
    // `api.example.com/v1` is relative by the standard, but nobody means it so.
    let lacks_scheme = !written.contains("://")
        && !written.starts_with('.')
        && written.split('/').next().is_some_and(|first| first.contains('.'));
    let written = if lacks_scheme { format!("https://{written}") } else { written.to_owned() };
    match Url::options().base_url(base).parse(&written) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(url),
        Err(url::ParseError::RelativeUrlWithoutBase) => Err(NO_SERVER.to_owned()),
        _ => Err(format!("its server {} is no HTTP URL. Give one with --base-url", shortened(&written, 200))),
    }
}
