//! Chooses among a document's security schemes, and makes of them a connection that the host attaches.

use std::collections::BTreeSet;

use mortise_sdk::{Auth, Connection, Field, SignIn};
use serde_json::Value;
use url::Url;

use super::document::{Document, Operation, Version, entries, items, shortened, text};
use super::names::plain;
use super::options::Options;
use super::servers::Servers;
use super::{Reason, parameters};
use crate::plan::Place;

const AUTHORIZATION: &str = "Authorization";

/// The schemes that a connection has values for.
pub struct Security(Vec<Scheme>);

#[derive(Debug, Clone, PartialEq)]
struct Scheme {
    name: String,
    description: String,
    method: Method,
    /// Whether only some operations need it, so that a tenant may leave it out.
    is_optional: bool,
}

#[derive(Debug, Clone, PartialEq)]
enum Method {
    /// One secret, after a prefix.
    Key {
        place: Place,
        name: String,
        prefix: String,
    },
    Basic,
    ClientCredentials {
        token_url: Url,
        scope: String,
    },
    /// A bearer token, which is pasted or got through a browser.
    AuthorizationCode {
        authorize_url: Url,
        token_url: Url,
        scope: String,
    },
}

/// The names of the schemes that together let a request in.
type Requirement<'a> = Vec<&'a str>;

impl Security {
    pub fn choose(
        document: Document<'_>,
        operations: &[Operation<'_>],
        options: &Options,
        servers: &Servers<'_>,
    ) -> Result<Self, Reason> {
        let declared = match document.version {
            Version::Swagger => &document.root["securityDefinitions"],
            _ => &document.root["components"]["securitySchemes"],
        };
        let alternatives = Vec::from_iter(
            operations
                .iter()
                .map(|operation| items(operation.own.get("security").unwrap_or(&document.root["security"]))),
        );
        let mut known = Vec::from_iter(entries(declared).filter_map(|(name, scheme)| {
            let scheme = document.resolve(scheme).ok()?;
            let scopes = alternatives.iter().copied().flatten().flat_map(|requirement| items(&requirement[name]));
            let scope = || Vec::from_iter(BTreeSet::from_iter(scopes.map(text))).join(" ");
            let method = Method::of(name, scheme, options.scope.clone().unwrap_or_else(scope), options, servers)?;
            Some(Scheme {
                name: name.to_owned(),
                description: text(&scheme["description"]).to_owned(),
                method,
                is_optional: false,
            })
        }));
        if known.is_empty() {
            known.extend(operations.iter().find_map(|operation| written_as_parameter(document, operation)));
        }
        if let (Some(authorize_url), Some(token_url)) = (options.authorize_url.clone(), options.token_url.clone())
            && !known.iter().any(|scheme| matches!(scheme.method, Method::AuthorizationCode { .. }))
        {
            let method = Method::AuthorizationCode {
                authorize_url,
                token_url,
                scope: options.scope.clone().unwrap_or_default(),
            };
            return Ok(Self(vec![Scheme {
                name: "oauth".to_owned(),
                description: String::new(),
                method,
                is_optional: false,
            }]));
        }
        if let Some(auth) = &options.auth {
            return chosen_by_operator(auth, &known).map(Self);
        }
        let names = |requirement| Vec::from_iter(entries(requirement).map(|(name, _)| name));
        let mut needs =
            Vec::from_iter(alternatives.iter().map(|alternatives| Vec::from_iter(alternatives.iter().map(names))));
        if needs.iter().flatten().all(Vec::is_empty) {
            // A document that declares schemes and never applies them still means them.
            needs = vec![Vec::from_iter(known.iter().map(|scheme| vec![scheme.name.as_str()]))];
        }
        Ok(Self(covering(needs, &known)))
    }

    /// Whether the host fills in this parameter, so that no model is asked for it.
    pub fn fills(&self, place: Place, name: &str) -> bool {
        self.0.iter().any(|scheme| scheme.method.fills(place, name))
    }

    pub fn token_url(&self) -> Option<&Url> {
        self.0.iter().find_map(|scheme| match &scheme.method {
            Method::ClientCredentials { token_url, .. } | Method::AuthorizationCode { token_url, .. } => {
                Some(token_url)
            }
            _ => None,
        })
    }

    pub fn connection(&self, servers: &BTreeSet<String>) -> Option<Connection> {
        let origins = servers.iter().filter_map(|server| Some(Url::parse(server).ok()?.origin().ascii_serialization()));
        let origins = BTreeSet::from_iter(origins);
        let is_alone = self.0.iter().filter(|scheme| !scheme.is_optional).count() == 1;
        let mut connection = Connection::default();
        for scheme in &self.0 {
            let field = if is_alone && !scheme.is_optional { "token".to_owned() } else { own_field(&scheme.name) };
            let (fields, auth) = scheme.fields_and_rule(&field);
            let fields = fields.into_iter().map(|field| if scheme.is_optional { field.optional() } else { field });
            connection = fields.fold(connection, Connection::field);
            if let Method::AuthorizationCode { authorize_url, token_url, scope } = &scheme.method {
                let sign_in = SignIn::for_access_token(authorize_url.as_str(), token_url.as_str(), &field);
                connection = connection.sign_in(sign_in.scope(scope));
            }
            connection = origins.iter().fold(connection, |connection, origin| connection.auth(origin, auth.clone()));
        }
        (!self.0.is_empty()).then_some(connection)
    }
}

/// Many generators declare no scheme, and list `Authorization` among the parameters.
fn written_as_parameter<'a>(document: Document<'a>, operation: &Operation<'a>) -> Option<Scheme> {
    let is_it = |parameter: &&Value| {
        parameter["in"] == "header" && text(&parameter["name"]).eq_ignore_ascii_case(AUTHORIZATION)
    };
    let description = text(&parameters::declared(document, operation).ok()?.into_iter().find(is_it)?["description"]);
    let method = Method::key(Place::Header, AUTHORIZATION, prefix_in("", description));
    Some(Scheme { name: AUTHORIZATION.to_owned(), description: description.to_owned(), method, is_optional: false })
}

/// Takes the requirement that lets in the most operations, and then others for those that are left.
fn covering(mut needs: Vec<Vec<Requirement<'_>>>, known: &[Scheme]) -> Vec<Scheme> {
    let mut chosen: Vec<Scheme> = Vec::new();
    loop {
        let schemes_of = |requirement: &Requirement<'_>| {
            let mut added: Vec<&Scheme> = Vec::new();
            for name in requirement.iter().filter(|name| !chosen.iter().any(|scheme| scheme.name == **name)) {
                let scheme = known.iter().find(|scheme| scheme.name == *name)?;
                let (place, name) = scheme.method.slot();
                if chosen.iter().chain(added.iter().copied()).any(|other| other.method.fills(place, name)) {
                    return None;
                }
                added.push(scheme);
            }
            Some(added).filter(|added| !added.is_empty())
        };
        let candidates = BTreeSet::from_iter(needs.iter().flatten().cloned());
        let best = candidates
            .into_iter()
            .filter_map(|requirement| Some((schemes_of(&requirement)?, requirement)))
            .min_by_key(|(added, requirement)| {
                let left = needs.iter().filter(|alternatives| !alternatives.contains(requirement)).count();
                (left, added.iter().map(|scheme| scheme.method.rank()).max(), added.len())
            });
        let Some((added, _)) = best else { return chosen };
        let is_optional = !chosen.is_empty();
        chosen.extend(added.into_iter().map(|scheme| Scheme { is_optional, ..scheme.clone() }));
        let is_met = |requirement: &Requirement<'_>| {
            !requirement.is_empty() && requirement.iter().all(|name| chosen.iter().any(|scheme| scheme.name == *name))
        };
        needs.retain(|alternatives| !alternatives.iter().any(is_met));
    }
}

/// Reads the option `auth`: the names of the document's schemes, with `+` between, or a scheme that it lacks.
fn chosen_by_operator(auth: &str, known: &[Scheme]) -> Result<Vec<Scheme>, Reason> {
    let one = |written: &str| {
        if let Some(scheme) = known.iter().find(|scheme| scheme.name == written.trim()) {
            return Ok(scheme.clone());
        }
        let mut parts = written.splitn(3, ':').map(str::trim);
        let (kind, name, prefix) =
            (parts.next().unwrap_or_default().to_lowercase(), parts.next().unwrap_or_default(), parts.next());
        let key = |place, prefix: &str| Method::key(place, name, prefix);
        let method = match (kind.as_str(), name.is_empty(), prefix) {
            ("bearer", true, None) => Method::key(Place::Header, AUTHORIZATION, "Bearer"),
            ("basic", true, None) => Method::Basic,
            ("header", false, prefix) => key(Place::Header, prefix.unwrap_or_default()),
            ("query", false, None) => key(Place::Query, ""),
            ("cookie", false, None) => key(Place::Cookie, ""),
            _ => {
                let names = String::from_iter(known.iter().map(|scheme| format!(", {}", scheme.name)));
                return Err(format!(
                    "{written:?} is no way to authenticate. Write one of: none, bearer, basic, header:NAME, \
                     header:NAME:PREFIX, query:NAME, cookie:NAME{names}"
                ));
            }
        };
        let name = if name.is_empty() { kind.clone() } else { name.to_owned() };
        Ok(Scheme { name, description: String::new(), method, is_optional: false })
    };
    if auth.trim().eq_ignore_ascii_case("none") { Ok(Vec::new()) } else { auth.split('+').map(one).collect() }
}

/// The field for one key among several. It never takes a name that the other fields have.
fn own_field(scheme: &str) -> String {
    let name = plain(scheme, "").to_lowercase();
    let is_taken = ["", "token", "username", "password", "client_id", "client_secret"].contains(&name.as_str());
    if is_taken { format!("{name}_key") } else { name }
}

impl Method {
    /// None for a scheme that the host cannot attach, such as Digest or mutual TLS.
    fn of(name: &str, scheme: &Value, scope: String, options: &Options, servers: &Servers<'_>) -> Option<Self> {
        let bearer = || Self::key(Place::Header, AUTHORIZATION, "Bearer");
        let lower = |key: &str| text(&scheme[key]).to_lowercase();
        Some(match (lower("type").as_str(), lower("scheme").as_str()) {
            ("basic", _) | ("http", "basic") => Self::Basic,
            ("http", "bearer") | ("openidconnect", _) => bearer(),
            ("http", "token") => Self::key(Place::Header, AUTHORIZATION, "Token"),
            ("apikey", _) => match (lower("in").as_str(), Some(text(&scheme["name"])).filter(|name| !name.is_empty())?)
            {
                ("header", header) if header.eq_ignore_ascii_case(AUTHORIZATION) => {
                    Self::key(Place::Header, header, prefix_in(name, text(&scheme["description"])))
                }
                ("header", header) => Self::key(Place::Header, header, ""),
                ("query", parameter) => Self::key(Place::Query, parameter, ""),
                ("cookie", cookie) => Self::key(Place::Cookie, cookie, ""),
                _ => return None,
            },
            ("oauth2", _) => {
                let flow = if lower("flow") == "application" { scheme } else { &scheme["flows"]["clientCredentials"] };
                let declared = flow["tokenUrl"].as_str().and_then(|url| servers.token_url(url.trim()).ok());
                let token_url = options.token_url.clone().filter(|_| !flow.is_null()).or(declared);
                match (Self::with_browser(scheme, &scope, options, servers), token_url) {
                    // Client credentials go first, unless the operator has said where people sign in.
                    (Some(method), token_url) if token_url.is_none() || options.authorize_url.is_some() => method,
                    (_, Some(token_url)) => Self::ClientCredentials { token_url, scope },
                    // The implicit and the password flow are not safe to run, so their token is pasted.
                    _ => bearer(),
                }
            }
            _ => return None,
        })
    }

    /// None if the scheme has no such flow, or if the API was moved and nothing says where its tokens now come from.
    fn with_browser(scheme: &Value, scope: &str, options: &Options, servers: &Servers<'_>) -> Option<Self> {
        let is_swaggers = text(&scheme["flow"]).eq_ignore_ascii_case("accessCode");
        let flow = if is_swaggers { scheme } else { scheme["flows"].get("authorizationCode")? };
        let declared = |key: &str| {
            let url = servers.token_url(flow[key].as_str().map(str::trim).filter(|url| !url.is_empty())?).ok()?;
            let is_plain = url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
            let presets = url
                .query_pairs()
                .any(|(name, _)| name == "state" || name == "redirect_uri" || name.starts_with("code_"));
            (is_plain && !presets && !url.as_str().contains(['*', '{']) && !url.path().contains("%7B")).then_some(url)
        };
        let authorize_url = options.authorize_url.clone().or_else(|| declared("authorizationUrl"))?;
        let token_url = options.token_url.clone().or_else(|| declared("tokenUrl"))?;
        servers.check_token_url(&token_url).ok()?;
        Some(Self::AuthorizationCode { authorize_url, token_url, scope: scope.to_owned() })
    }

    /// A prefix that is a word gets a space after it.
    fn key(place: Place, name: &str, prefix: &str) -> Self {
        let space = if prefix.ends_with(char::is_alphanumeric) { " " } else { "" };
        Self::Key { place, name: name.to_owned(), prefix: format!("{prefix}{space}") }
    }

    /// The parameter that it fills.
    fn slot(&self) -> (Place, &str) {
        match self {
            Self::Key { place, name, .. } => (*place, name),
            _ => (Place::Header, AUTHORIZATION),
        }
    }

    fn fills(&self, place: Place, name: &str) -> bool {
        let (own_place, own_name) = self.slot();
        own_place == place && (own_name == name || place == Place::Header && own_name.eq_ignore_ascii_case(name))
    }

    /// Lower is better. A token that renews itself goes first, and a key in a URL last, since URLs get logged.
    fn rank(&self) -> u8 {
        match self {
            Self::ClientCredentials { .. } => 0,
            Self::AuthorizationCode { .. } => 1,
            Self::Key { .. } if self.fills(Place::Header, AUTHORIZATION) => 2,
            Self::Key { place: Place::Header, .. } => 3,
            Self::Basic => 4,
            Self::Key { place: Place::Cookie, .. } => 5,
            Self::Key { .. } => 6,
        }
    }
}

/// Swagger has no bearer scheme, so documents declare a key in `Authorization`, and name its prefix only in prose.
fn prefix_in<'a>(name: &str, description: &'a str) -> &'a str {
    let words = description.split_whitespace().filter(|word| word.starts_with(['"', '\'', '`']));
    let mut quoted = words.map(|word| word.trim_matches(|character: char| !character.is_alphanumeric()));
    let says_bearer = [name, description].iter().any(|text| text.to_lowercase().contains("bearer"));
    if says_bearer { "Bearer" } else { quoted.find(|word| word.eq_ignore_ascii_case("token")).unwrap_or_default() }
}

impl Scheme {
    /// `key` names the field of a scheme that has one secret.
    fn fields_and_rule(&self, key: &str) -> (Vec<Field>, Auth) {
        match &self.method {
            Method::Key { place, name, prefix } => {
                let field = match prefix.trim() {
                    "" => Field::new(key, format!("The value of {name}. {}", shortened(&self.description, 300)).trim()),
                    word => Field::new(key, &format!("The token alone: `{word}` is put before it.")).pattern(r"^\S+$"),
                };
                let auth = match place {
                    Place::Query => Auth::query(name, key),
                    Place::Cookie => Auth::header("cookie", key).prefix(&format!("{name}=")),
                    _ => Auth::header(name, key).prefix(prefix),
                };
                (vec![field.secret()], auth)
            }
            Method::AuthorizationCode { .. } => {
                Self { method: Method::key(Place::Header, AUTHORIZATION, "Bearer"), ..self.clone() }
                    .fields_and_rule(key)
            }
            Method::Basic => (
                vec![
                    Field::new("username", "The user's name."),
                    Field::new("password", "The password or token.").secret(),
                ],
                Auth::basic("username", "password"),
            ),
            Method::ClientCredentials { token_url, scope } => {
                let auth = Auth::oauth_client(token_url.as_str(), "client_id", "client_secret");
                (
                    vec![
                        Field::new("client_id", "The OAuth client's id."),
                        Field::new("client_secret", "Its secret.").secret(),
                    ],
                    if scope.is_empty() { auth } else { auth.scope(scope) },
                )
            }
        }
    }
}
