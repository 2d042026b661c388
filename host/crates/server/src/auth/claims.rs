//! Decides from a token's claims whether it is for this host, and whose it is. Nothing here does I/O.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use model::{MAX_SUBJECT, Membership, Name, OAuthSettings, User, printable, shortened};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::issuer::shown;

/// How far an issuer's clock may be ahead of the host's, in seconds. A token's expiry gets no such allowance.
const CLOCK_SKEW: i64 = 30;
const NAME_CLAIMS: [&str; 4] = ["email", "preferred_username", "upn", "username"];

/// Why a token is refused.
#[derive(Debug, Clone, PartialEq)]
pub struct TokenFault {
    /// A word for the audit log and the metrics.
    pub reason: &'static str,
    /// For the token's holder. No text in it comes from the token.
    pub message: String,
    /// For the operator: the claim, what it held and what was expected.
    pub detail: String,
    /// The credential's id and its user, once the token is known to be the issuer's.
    pub holder: Option<(String, Arc<User>)>,
}

pub type Checked<T> = Result<T, TokenFault>;

/// The claims of one token, read by one issuer's settings.
#[derive(Clone, Copy)]
pub struct Claims<'a> {
    pub all: &'a Value,
    pub settings: &'a OAuthSettings,
}

impl TokenFault {
    pub fn new(reason: &'static str, message: &str, detail: String) -> Self {
        Self { reason, message: message.to_owned(), detail, holder: None }
    }

    pub fn of_claim(
        reason: &'static str,
        message: &str,
        claim: &str,
        held: &Value,
        expected: impl fmt::Display,
    ) -> Self {
        Self::new(reason, message, format!("`{claim}` held {}, and the host expected {expected}", shown(held)))
    }

    /// Whether the token is sound, so that another of the same kind would be refused too.
    pub fn is_forbidden(&self) -> bool {
        ["insufficient_scope", "required_claim", "groups_overage", "no_tenant", "no_role"].contains(&self.reason)
    }
}

impl<'a> Claims<'a> {
    /// A claim by its exact name, since names hold dots and slashes. Else by a JSON Pointer, or a path with dots.
    /// An address that the issuer says is not verified counts as absent, since its user may have made it up.
    pub fn get(self, name: &str) -> &'a Value {
        let verified = &self.all["email_verified"];
        if ["email", "/email"].contains(&name) && (*verified == false || *verified == "false") {
            return &Value::Null;
        }
        let nested = || match name.starts_with('/') {
            true => self.all.pointer(name),
            false => name.split('.').try_fold(self.all, |value, key| value.get(key)),
        };
        self.all.get(name).or_else(nested).unwrap_or(&Value::Null)
    }

    /// The words of a claim, which is either a list or a string with spaces between the words.
    pub fn words(self, name: &str) -> Vec<&'a str> {
        match self.get(name) {
            Value::String(text) => text.split_whitespace().collect(),
            _ => self.texts(name),
        }
    }

    /// Checks that the token is valid now, and gives its expiry.
    pub fn lifetime(self, now: Timestamp) -> Checked<Timestamp> {
        // Google's `tokeninfo` writes numbers as text.
        let time = |name| {
            let claim = self.get(name);
            Timestamp::from_second(claim.as_f64().or_else(|| claim.as_str()?.parse().ok())? as i64).ok()
        };
        let seconds = now.as_second();
        let end = time("exp").ok_or_else(|| self.missing("exp", "a time"))?;
        if end <= now {
            return Err(self.fault("expired", "The token has expired.", "exp", format!("a time after {seconds}")));
        }
        if time("nbf").is_some_and(|start| start.as_second() > seconds + CLOCK_SKEW) {
            return Err(self.fault("early", "The token is not valid yet.", "nbf", format!("a time before {seconds}")));
        }
        Ok(end)
    }

    pub fn check_audience(self, claim: &str, expected: &str) -> Checked<()> {
        match self.texts(claim) {
            held if held.contains(&expected) => Ok(()),
            held if held.is_empty() => Err(self.missing(claim, json!(expected))),
            _ => Err(self.fault("audience", "The token is for another audience.", claim, json!(expected))),
        }
    }

    /// Refuses ID tokens and refresh tokens. An ID token is handed to browsers and apps, and grants nothing.
    pub fn check_is_access_token(self) -> Checked<()> {
        let has = |name: &str| !self.get(name).is_null();
        let says_otherwise = ["token_use", "typ", "token_type"].into_iter().find(|name| {
            let kind = self.get(name).as_str().unwrap_or_default().to_ascii_lowercase();
            ["id", "id_token", "refresh", "refresh_token", "offline", "logout"].contains(&&*kind)
        });
        let message = "This is an ID token or a refresh token. Send an access token.";
        if let Some(claim) = says_otherwise {
            return Err(self.fault("id_token", message, claim, "the mark of an access token"));
        }
        let is_for_own_client = self.settings.client_id.as_deref().is_some_and(|own| {
            self.texts("aud").contains(&own) && self.get("azp").as_str().is_none_or(|client| client == own)
        });
        // Entra ID names the client in every access token, and in no ID token.
        let is_from_entra = has("tid") && has("ver") && !has("azp") && !has("appid");
        let looks_like_one = ["nonce", "at_hash", "c_hash"].into_iter().any(has) || is_for_own_client || is_from_entra;
        match looks_like_one && !has("scope") && !has("scp") {
            true => Err(self.fault("id_token", message, "scope", "scopes, since the other claims are an ID token's")),
            false => Ok(()),
        }
    }

    pub fn check_scopes(self) -> Checked<()> {
        let held = [self.words("scope"), self.words("scp")].concat();
        let Some(missing) = self.settings.scopes.iter().find(|scope| !held.contains(&scope.as_str())) else {
            return Ok(());
        };
        let claim = if self.get("scp").is_null() { "scope" } else { "scp" };
        let message = format!("The token lacks the scope {missing}.");
        Err(self.fault("insufficient_scope", &message, claim, json!(self.settings.scopes)))
    }

    /// Checks `oauth.require`. In a list, one value that matches is enough.
    pub fn check_required(self) -> Checked<()> {
        for (claim, glob) in &self.settings.require {
            let (held, pattern) = (self.get(claim), WildMatch::new(glob.trim()));
            let matches = |value: &Value| match value {
                Value::String(text) => pattern.matches(text),
                Value::Bool(_) | Value::Number(_) => pattern.matches(&value.to_string()),
                _ => false,
            };
            if !as_list(held).iter().any(matches) {
                let message = format!("The token's `{claim}` claim is not one that this host lets in.");
                return Err(self.fault("required_claim", &message, claim, json!(glob)));
            }
        }
        Ok(())
    }

    /// The user whom `claim` identifies. The groups of a further issuer start with its `label` and a colon, so that it
    /// cannot put anyone in another issuer's group.
    pub fn user(self, issuer: &str, claim: &str, label: Option<&Name>) -> Checked<User> {
        let held = self.get(claim);
        let subject = held.as_str().map(str::to_owned).or_else(|| held.as_u64().map(|number| number.to_string()));
        let subject = subject.filter(|subject| (1..=MAX_SUBJECT).contains(&subject.len()));
        let subject =
            subject.ok_or_else(|| self.missing(claim, format!("a user's id of up to {MAX_SUBJECT} bytes")))?;

        let text = |claim: &str| self.get(claim).as_str().filter(|name| !name.trim().is_empty());
        let name = match &self.settings.name_claim {
            Some(claim) => text(claim),
            None => NAME_CLAIMS.into_iter().find_map(text),
        };
        let name = printable(&shortened(name.unwrap_or(&subject), MAX_SUBJECT)).into_owned();

        let groups = self.texts(&self.settings.groups_claim);
        let labelled = |group: &str| label.map_or_else(|| group.to_owned(), |label| format!("{label}:{group}"));
        Ok(User { issuer: Some(issuer.to_owned()), subject, name, groups: groups.into_iter().map(labelled).collect() })
    }

    /// Fails if the issuer left the groups out because there are too many, as Entra ID does past 200.
    pub fn check_groups_are_whole(self) -> Checked<()> {
        let claim = &self.settings.groups_claim;
        let is_elsewhere = !self.all["_claim_names"][claim].is_null() || self.all["hasgroups"] == true;
        if is_elsewhere && self.get(claim).is_null() {
            let message = "The user is in too many groups for a token to list. The operator can have the issuer send \
                only the groups that are assigned to this application, or use app roles.";
            return Err(self.fault("groups_overage", message, claim, "the groups themselves, not a link to them"));
        }
        Ok(())
    }

    /// The fixed tenant; else the one that the tenant claim leads to; else the one that the user's groups have.
    ///
    /// Only the main issuer may name a tenant outright. A further one needs `tenants`, or it could name any.
    pub fn tenant(self, is_main_issuer: bool, membership: &Membership<'_>) -> Checked<Name> {
        let OAuthSettings { tenant: fixed, tenant_claim, tenants: table, .. } = self.settings;
        let named = |value: &str| match table.is_empty() {
            true => value.parse::<Name>().ok().filter(|name| is_main_issuer && **name == *value),
            false => table.get(value).cloned(),
        };
        let mut names = BTreeSet::from_iter(fixed.clone());
        if names.is_empty() {
            names.extend(self.texts(tenant_claim).into_iter().filter_map(named));
        }
        if names.is_empty() {
            names.extend(membership.tenants().cloned());
        }
        let found = json!(names);
        names.pop_first().filter(|_| names.is_empty()).ok_or_else(|| {
            let groups = shown(self.get(&self.settings.groups_claim));
            let values = if table.is_empty() {
                "a tenant's name".to_owned()
            } else {
                shown(&json!(Vec::from_iter(table.keys())))
            };
            let expected = format!("one tenant, by {values} or by a group. With the groups {groups}, it found {found}");
            self.fault("no_tenant", &no_tenant_message(self.settings), tenant_claim, expected)
        })
    }

    pub fn fault(self, reason: &'static str, message: &str, claim: &str, expected: impl fmt::Display) -> TokenFault {
        TokenFault::of_claim(reason, message, claim, self.get(claim), expected)
    }

    fn missing(self, claim: &str, expected: impl fmt::Display) -> TokenFault {
        self.fault("claims", &format!("The token has no `{claim}`."), claim, expected)
    }

    /// The strings of a claim, which is a list or a single one.
    fn texts(self, name: &str) -> Vec<&'a str> {
        as_list(self.get(name)).iter().filter_map(Value::as_str).collect()
    }
}

pub fn no_tenant_message(settings: &OAuthSettings) -> String {
    format!(
        "The token's `{}` claim, or its groups, must lead to exactly one tenant of this host. The operator can add the \
         tenant, set `oauth.tenant`, or map the claim's value to one in `oauth.tenants`.",
        settings.tenant_claim
    )
}

fn as_list(claim: &Value) -> &[Value] {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with<T>(settings: &str, all: &Value, read: impl FnOnce(Claims<'_>) -> T) -> T {
        read(Claims { all, settings: &toml::from_str(settings).unwrap() })
    }

    #[test]
    fn a_claim_or_a_group_must_lead_to_exactly_one_tenant() {
        let table = "tenants = { sales = 'acme', support = 'acme', other = 'globex' }";
        let all_groups = toml::from_str("a = { tenant = 'acme' }\ng = { tenant = 'globex' }").unwrap();
        for (settings, claim, groups, is_main, tenant) in [
            ("", json!("acme"), "", true, Some("acme")),
            ("", json!(["acme", "acme"]), "", true, Some("acme")),
            ("", json!(["acme", "globex"]), "a", true, None),
            ("", json!("Acme"), "", true, None),
            ("", json!(" acme"), "", true, None),
            ("", json!(null), "", true, None),
            (table, json!(["sales", "support", "unknown"]), "", true, Some("acme")),
            (table, json!(["sales", "other"]), "", true, None),
            (table, json!("acme"), "", true, None),
            ("tenant = 'acme'", json!("globex"), "g", true, Some("acme")),
            ("", json!("acme"), "g", true, Some("acme")),
            ("", json!(null), "g x", true, Some("globex")),
            ("", json!(null), "a g", true, None),
            ("", json!("acme"), "", false, None),
            (table, json!("sales"), "", false, Some("acme")),
        ] {
            let membership = Membership::new(&all_groups, &Vec::from_iter(groups.split(' ').map(str::to_owned)));
            let found = with(settings, &json!({ "tenant": claim }), |claims| claims.tenant(is_main, &membership).ok());
            assert_eq!(found.as_deref(), tenant, "{settings} {claim} {groups}");
        }
    }

    #[test]
    fn a_claim_is_found_by_its_exact_name_first() {
        let all = json!({ "a.b": 1, "a": { "b": 2, "c": 3, "d.e": 4 }, "https://x.example/roles": 5 });
        for (name, value) in [("a.b", 1), ("/a/b", 2), ("a.c", 3), ("/a/d.e", 4), ("https://x.example/roles", 5)] {
            assert_eq!(with("", &all, |claims| claims.get(name).clone()), value, "{name}");
        }
        assert!(with("", &all, |claims| claims.get("a.b.c").is_null() && claims.get("").is_null()));
    }

    #[test]
    fn only_an_access_token_is_taken_for_one() {
        for (all, is_taken) in [
            (json!({}), true),
            (json!({ "typ": "Bearer", "nonce": "n", "scope": "mcp" }), true),
            (json!({ "aud": "host", "azp": "daemon", "tid": "t", "ver": "2.0", "roles": ["a"] }), true),
            (json!({ "token_use": "id", "scope": "mcp" }), false),
            (json!({ "typ": "Refresh", "scope": "mcp" }), false),
            (json!({ "nonce": "n" }), false),
            (json!({ "aud": "host" }), false),
            (json!({ "tid": "t", "ver": "2.0", "roles": ["a"] }), false),
        ] {
            assert_eq!(
                with("client_id = 'host'", &all, |claims| claims.check_is_access_token().is_ok()),
                is_taken,
                "{all}"
            );
        }
    }

    #[test]
    fn an_address_that_is_not_verified_is_no_name_or_group_and_meets_no_requirement() {
        for (verified, name, groups) in [(json!(true), "a@x", 1), (json!(false), "7", 0), (json!("false"), "7", 0)] {
            let all = json!({ "sub": 7, "email": "a@x", "email_verified": verified });
            let user = with("groups_claim = 'email'", &all, |claims| claims.user("https://id", "sub", None)).unwrap();
            assert_eq!((&*user.name, user.groups.len()), (name, groups));
            assert_eq!(with("require.email = '*@x'", &all, |claims| claims.check_required().is_ok()), groups == 1);
        }
    }

    #[test]
    fn what_a_token_holds_stays_one_short_line_in_the_log_and_out_of_the_reply() {
        let all = json!({ "aud": format!("evil\n\u{1b}\u{202e}{}", "x".repeat(9000)) });
        let fault = with("", &all, |claims| claims.check_audience("aud", "ours")).unwrap_err();
        assert!(fault.detail.starts_with("`aud` held \"evil") && fault.detail.ends_with("expected \"ours\""));
        assert!(
            fault.detail.len() < 400 && printable(&fault.detail) == fault.detail && !fault.message.contains("evil")
        );
    }
}
