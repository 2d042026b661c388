//! Puts a login's credentials on a request, as its rules say.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderName, HeaderValue};
use model::{Attach, AuthRule, Code, Failure, OAuthGrant};
use store::Login;
use url::{Url, form_urlencoded};

use super::OutboundRequest;

/// Attaches a login's credentials to a request. `rules` are the plugin's present ones, which the login must
/// [serve](Login::serves).
pub fn attach(rules: &[AuthRule], login: &Login, request: &mut OutboundRequest) -> Result<(), Failure> {
    let field = |name: &String| login.fields[name].as_str();
    for rule in rules_for(rules, login, &request.url.clone()) {
        let (name, value) = match rule {
            // A credential is one cookie among others, which the plugin may have set.
            Attach::Header { name, field: value, prefix }
                if name.eq_ignore_ascii_case("cookie") && prefix.ends_with('=') =>
            {
                let set = request.headers.get_all(name.as_str()).iter().filter_map(|cookies| cookies.to_str().ok());
                let others = set
                    .flat_map(|cookies| cookies.split(';'))
                    .map(str::trim)
                    .filter(|cookie| !cookie.starts_with(prefix));
                (
                    name.as_str(),
                    others.fold(format!("{prefix}{}", field(value)), |all, cookie| format!("{all}; {cookie}")),
                )
            }
            Attach::Header { name, field: value, prefix } => (name.as_str(), format!("{prefix}{}", field(value))),
            Attach::Basic { username, password } => {
                ("authorization", format!("Basic {}", basic(field(username), field(password))))
            }
            Attach::OAuth(_) => {
                ("authorization", format!("Bearer {}", login.access_token.as_ref().map_or("", |token| &token.value)))
            }
            Attach::Query { name, field: value } => {
                set_parameter(&mut request.url, name, field(value));
                continue;
            }
            Attach::Command { .. } => continue,
        };
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(Failure::new(
                Code::Reconnect,
                format!("The connection's value for {name} cannot be sent as a header."),
            ));
        };
        value.set_sensitive(true);
        request.headers.insert(name, value);
    }
    Ok(())
}

/// Whether a request to this URL carries an access token that the host can renew.
pub fn uses_oauth(rules: &[AuthRule], login: &Login, url: &Url) -> bool {
    rules_for(rules, login, url).any(|rule| {
        matches!(rule, Attach::OAuth(_)) || login.renewable().is_some_and(|it| rule.fields().contains(&&it.field))
    })
}

/// The rules' one OAuth grant, if the login has its fields.
pub fn oauth_grant<'a>(rules: &'a [AuthRule], login: &Login) -> Option<&'a OAuthGrant> {
    rules.iter().filter(|rule| login.has_fields_of(rule)).find_map(|rule| match &rule.attach {
        Attach::OAuth(grant) => Some(grant),
        _ => None,
    })
}

pub fn basic(username: &str, password: &str) -> String {
    BASE64_STANDARD.encode(format!("{username}:{password}"))
}

fn rules_for<'a>(rules: &'a [AuthRule], login: &Login, url: &Url) -> impl Iterator<Item = &'a Attach> {
    let applies =
        move |rule: &&AuthRule| rule.origins.iter().any(|origin| origin.matches(url)) && login.has_fields_of(rule);
    rules.iter().filter(applies).map(|rule| &rule.attach)
}

/// Replaces a parameter, such as a blanked one in a `next` link, and leaves the others as they were written.
fn set_parameter(url: &mut Url, name: &str, value: &str) {
    let is_other = |pair: &&str| form_urlencoded::parse(pair.as_bytes()).any(|(other, _)| other != name);
    let others = url.query().unwrap_or_default().split('&').filter(is_other).collect::<Vec<_>>().join("&");
    url.set_query(Some(&others));
    url.query_pairs_mut().append_pair(name, value);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn attached(url: &str) -> OutboundRequest {
        let rule = |mut rule: serde_json::Value| {
            rule["origins"] = json!(["https://api.example"]);
            rule
        };
        let rules = [
            rule(json!({ "type": "query", "name": "token", "field": "token" })),
            rule(json!({ "type": "basic", "username": "user", "password": "token" })),
            rule(json!({ "type": "header", "name": "x-unset", "field": "unset" })),
        ];
        let login = json!({ "rules": rules, "fields": { "user": "u", "token": "a&b" }, "secret": ["token"] });
        let (method, url) = (http::Method::GET, url.parse().unwrap());
        let mut request = OutboundRequest { method, url, headers: Default::default(), body: Default::default() };
        let login: Login = serde_json::from_value(login).unwrap();
        attach(&login.rules, &login, &mut request).unwrap();
        request
    }

    #[test]
    fn credentials_go_to_their_origin() {
        let request = attached("https://api.example/v1?token=old&q=a%20b");
        assert_eq!(request.url.query(), Some("q=a%20b&token=a%26b"));
        assert_eq!(Vec::from_iter(request.headers.values()), ["Basic dTphJmI="]);
    }

    #[test]
    fn and_to_no_other() {
        let request = attached("https://other.example/v1");
        assert_eq!((request.url.query(), request.headers.len()), (None, 0));
    }
}
