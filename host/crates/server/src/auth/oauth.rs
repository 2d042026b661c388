//! OAuth 2.1 as a resource server: checks a JWT, and maps its claims to a tenant and its tools.

use anyhow::{Context, Result};
use jiff::Timestamp;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Validation, decode, decode_header};
use model::{Credential, Name, OAuthSettings, Principal, Scope, printable, shortened};
use serde_json::{Value, json};
use store::Tenants;
use url::Url;

use super::issuer::Issuer;
use super::{Refusal, unavailable};

/// How far an issuer's clock may be ahead of the host's. A token's expiry gets no such allowance.
const CLOCK_SKEW_SECONDS: u64 = 30;

pub struct OAuth {
    settings: OAuthSettings,
    issuer: Issuer,
    resource: String,
    metadata_url: Url,
}

impl OAuth {
    pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

    /// Returns `None` unless the settings name an issuer.
    pub fn new(settings: &OAuthSettings) -> Result<Option<Self>> {
        let Some(issuer) = &settings.issuer else { return Ok(None) };
        let resource = settings.resource.as_deref().map(str::trim);
        let resource = resource.context("oauth.issuer needs oauth.resource, the public URL of this host's /mcp")?;
        let url: Url = resource.parse().context("oauth.resource is not a URL")?;
        Ok(Some(Self {
            issuer: Issuer::new(issuer.trim(), settings.jwks_url.clone())?,
            metadata_url: url.join(&format!("{}{}", Self::METADATA_PATH, url.path().trim_end_matches('/')))?,
            resource: resource.to_owned(),
            settings: settings.clone(),
        }))
    }

    /// RFC 9728's protected-resource metadata.
    pub fn metadata(&self) -> Value {
        let mut metadata = json!({
            "resource": self.resource,
            "authorization_servers": [self.issuer.name],
            "bearer_methods_supported": ["header"],
        });
        if !self.settings.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.settings.scopes);
        }
        metadata
    }

    /// The parameters that this adds to a `WWW-Authenticate: Bearer` challenge.
    pub fn challenge(&self) -> Vec<(&'static str, String)> {
        let scope = Some(self.settings.scopes.join(" ")).filter(|scope| !scope.is_empty());
        [("resource_metadata", self.metadata_url.to_string())]
            .into_iter()
            .chain(scope.map(|scope| ("scope", scope)))
            .collect()
    }

    pub(super) async fn check(&self, token: &str, tenants: &Tenants) -> Result<(Principal, Timestamp), Refusal> {
        let claims = self.verified_claims(token).await?;
        let expires_at = claims["exp"].as_f64().and_then(|seconds| Timestamp::from_second(seconds as i64).ok());
        let expires_at =
            expires_at.filter(|end| *end > Timestamp::now()).ok_or_else(|| explain(&ErrorKind::ExpiredSignature))?;
        let id = format!("oauth:{}", printable(&shortened(claims["sub"].as_str().unwrap_or_default(), 255)));
        let forbidden = |reason, message| Refusal::Forbidden { reason, message, key_id: Some(id.clone()) };

        let held = [words(&claims["scope"]), words(&claims["scp"])].concat();
        if let Some(missing) = self.settings.scopes.iter().find(|scope| !held.contains(&scope.as_str())) {
            return Err(forbidden("insufficient_scope", format!("The token lacks the scope {missing}.")));
        }
        let tenant = match tenant_name(&self.settings, &claims) {
            Some(name) => tenants.find(&name).await.map_err(unavailable)?,
            None => None,
        };
        let claim = &self.settings.tenant_claim;
        let tenant = tenant.ok_or_else(|| {
            let advice = "The operator can add the tenant, or map the claim's value to one in `oauth.tenants`.";
            forbidden(
                "no_tenant",
                format!("The token's `{claim}` claim must name exactly one tenant of this host. {advice}"),
            )
        })?;
        let tools = |claim: &String| Vec::from_iter(words(&claims[claim]).into_iter().map(str::to_owned)).into();
        let scope = self.settings.tools_claim.as_ref().map_or_else(Scope::everything, tools);
        Ok((Principal::remote(tenant, Credential::Token { id, expires_at }, scope), expires_at))
    }

    async fn verified_claims(&self, token: &str) -> Result<Value, Refusal> {
        let header = decode_header(token).map_err(|error| explain(error.kind()))?;
        // Taking the algorithm from the token is safe: the library refuses one of another family than the key's, and
        // the issuer's keys include no shared secrets.
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        rules.set_issuer(&[&self.issuer.name]);
        rules.set_audience(&[self.settings.audience.as_ref().unwrap_or(&self.resource)]);
        (rules.leeway, rules.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
        let mut fault = ErrorKind::InvalidSignature;
        for key in self.issuer.keys(header.kid.as_deref()).await.map_err(unavailable)? {
            match decode(token, &key, &rules).map_err(|error| error.into_kind()) {
                Ok(verified) => return Ok(verified.claims),
                Err(ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm) => {}
                Err(kind) => fault = kind,
            }
        }
        Err(explain(&fault))
    }
}

/// The claim holds a tenant's name, or with `oauth.tenants` a key of that table. A list must lead to one tenant.
fn tenant_name(settings: &OAuthSettings, claims: &Value) -> Option<Name> {
    let (claim, table) = (&claims[&settings.tenant_claim], &settings.tenants);
    let values = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice).iter().filter_map(Value::as_str);
    let exactly = |value: &str| value.parse::<Name>().ok().filter(|name| **name == *value);
    let mut names =
        values.filter_map(|value| if table.is_empty() { exactly(value) } else { table.get(value).cloned() });
    names.next().filter(|first| names.all(|other| other == *first))
}

/// The words of a claim, which is either a list or a string with spaces between the words.
fn words(claim: &Value) -> Vec<&str> {
    let listed = claim.as_array().into_iter().flatten().filter_map(Value::as_str);
    claim.as_str().unwrap_or_default().split_whitespace().chain(listed).collect()
}

fn explain(fault: &ErrorKind) -> Refusal {
    match fault {
        ErrorKind::ExpiredSignature => Refusal::invalid("expired", "The token has expired."),
        ErrorKind::ImmatureSignature => Refusal::invalid("early", "The token is not valid yet."),
        ErrorKind::InvalidAudience => Refusal::invalid("audience", "The token is for another audience."),
        ErrorKind::InvalidIssuer => Refusal::invalid("issuer", "The token is from another issuer."),
        ErrorKind::InvalidSignature => Refusal::invalid("signature", "None of the issuer's keys signed the token."),
        ErrorKind::MissingRequiredClaim(claim) => Refusal::invalid("claims", &format!("The token has no `{claim}`.")),
        _ => Refusal::invalid("malformed", "The credential is neither a key nor a signed JWT."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_must_lead_to_exactly_one_tenant() {
        let table = "tenants = { sales = 'acme', support = 'acme', other = 'globex' }";
        for (settings, claim, tenant) in [
            ("", json!("acme"), Some("acme")),
            ("", json!(["acme", "acme"]), Some("acme")),
            ("", json!(["acme", "globex"]), None),
            ("", json!("Acme"), None),
            ("", json!(" acme"), None),
            ("", json!(null), None),
            (table, json!(["sales", "support", "unknown"]), Some("acme")),
            (table, json!(["sales", "other"]), None),
            (table, json!("acme"), None),
        ] {
            let found = tenant_name(&toml::from_str(settings).unwrap(), &json!({ "tenant": claim }));
            assert_eq!(found.as_deref(), tenant, "{settings} {claim}");
        }
    }
}
