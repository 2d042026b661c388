//! The parts of OAuth's authorization-code flow that do no I/O: the state, PKCE, the callback, and the messages to and
//! from a token endpoint.
//!
//! ```text
//! CodeRequest::new -> parameters -> (the browser) -> code_in -> exchange_parameters -> token_request -> Tokens::in_reply
//! ```

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::{HeaderMap, HeaderValue, Method, header};
use jiff::{SignedDuration, Timestamp};
use model::{Digest, shortened};
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::{AccessToken, OAuthClient};
use url::{Url, form_urlencoded};

use crate::{OutboundRequest, credentials};

/// The seconds that a token is taken to last if its provider does not say.
const USUAL_LIFETIME: i64 = 3600;
const MAX_LIFETIME: i64 = 365 * 24 * 3600;

/// The parameters of a request, in order.
pub type Parameters = Vec<(String, String)>;

/// One request for a code. Whoever keeps it must hand it out only once, and only to the browser that began it.
#[derive(Clone, Serialize, Deserialize)]
pub struct CodeRequest {
    pub state: String,
    pub redirect_uri: String,
    /// None if the provider does not take PKCE.
    verifier: Option<String>,
    /// The issuer that the callback's `iss` must name, and whether it has promised to send one (RFC 9207).
    issuer: Option<(String, bool)>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CallbackError {
    #[error("that address belongs to another sign-in")]
    OtherState,
    #[error("the answer does not name {0} as its issuer, so it may come from another server")]
    OtherIssuer(String),
    #[error("access was denied at the provider")]
    Denied,
    #[error("the provider refused the sign-in ({0})")]
    Refused(String),
    #[error("the provider's answer holds no code")]
    NoCode,
}

/// What a token endpoint gave.
pub struct Tokens {
    pub access: AccessToken,
    pub refresh: Option<String>,
}

/// 256 random bits, as text that is safe in a URL and in a cookie.
pub fn random_token() -> String {
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).expect("the system has randomness");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

impl CodeRequest {
    pub fn new(redirect_uri: &str, uses_pkce: bool) -> Self {
        let (state, verifier) = (random_token(), uses_pkce.then(random_token));
        Self { state, redirect_uri: redirect_uri.to_owned(), verifier, issuer: None }
    }

    /// Has the callback's `iss` checked. With `is_promised`, a callback without one is refused too.
    pub fn for_issuer(self, issuer: &str, is_promised: bool) -> Self {
        Self { issuer: Some((issuer.to_owned(), is_promised)), ..self }
    }

    /// The standard parameters of the address that the browser is sent to.
    pub fn parameters(&self, client_id: &str) -> Parameters {
        let mut all = pairs(&[
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", &self.redirect_uri),
            ("state", &self.state),
        ]);
        if let Some(verifier) = &self.verifier {
            all.extend(pairs(&[("code_challenge", &challenge_of(verifier)), ("code_challenge_method", "S256")]));
        }
        all
    }

    /// Checks the query of the address that the browser came back to, and gives its parameter `code_name`.
    pub fn code_in(&self, query: &str, code_name: &str) -> Result<String, CallbackError> {
        let get = |name: &str| parameter(query, name);
        // Digests are compared, so that the time this takes says nothing about the state.
        if get("state").map(|state| Digest::of(state.as_bytes())) != Some(Digest::of(self.state.as_bytes())) {
            return Err(CallbackError::OtherState);
        }
        if let Some((issuer, is_promised)) = &self.issuer
            && get("iss").map_or(*is_promised, |named| named != *issuer)
        {
            return Err(CallbackError::OtherIssuer(issuer.clone()));
        }
        match get("error") {
            Some(error) if error == "access_denied" => Err(CallbackError::Denied),
            Some(error) => {
                let reason = Vec::from_iter([error].into_iter().chain(get("error_description"))).join(": ");
                Err(CallbackError::Refused(shortened(&reason, 300).into_owned()))
            }
            None => get(code_name).filter(|code| !code.is_empty()).ok_or(CallbackError::NoCode),
        }
    }

    /// The parameters that trade a code for tokens, less the client's own.
    pub fn exchange_parameters(&self, code: &str) -> Parameters {
        let mut all =
            pairs(&[("grant_type", "authorization_code"), ("code", code), ("redirect_uri", &self.redirect_uri)]);
        all.extend(self.verifier.clone().map(|verifier| ("code_verifier".to_owned(), verifier)));
        all
    }
}

/// The first value of a parameter in a query.
pub fn parameter(query: &str, name: &str) -> Option<String> {
    form_urlencoded::parse(query.as_bytes()).find(|(other, _)| other == name).map(|(_, value)| value.into_owned())
}

pub fn pairs(pairs: &[(&str, &str)]) -> Parameters {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

/// A form for a token endpoint, with the client's id and secret where that client sends them.
pub fn token_request(url: &Url, client: &OAuthClient, mut parameters: Parameters) -> OutboundRequest {
    let mut headers = HeaderMap::new();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
    headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
    match &client.secret {
        Some(secret) if client.uses_basic => {
            let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            let value = format!("Basic {}", credentials::basic(&encode(&client.id), &encode(secret)));
            headers.insert(header::AUTHORIZATION, value.try_into().expect("base64 is a valid header"));
        }
        secret => {
            parameters.push(("client_id".to_owned(), client.id.clone()));
            parameters.extend(secret.clone().map(|secret| ("client_secret".to_owned(), secret)));
        }
    }
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    OutboundRequest { method: Method::POST, url: url.clone(), headers, body: body.into() }
}

impl Tokens {
    /// None if the reply holds no access token.
    pub fn in_reply(reply: &Value, now: Timestamp) -> Option<Self> {
        let text = |name: &str| reply[name].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
        let lifetime = reply["expires_in"].as_i64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
        let lifetime = lifetime.unwrap_or(USUAL_LIFETIME).clamp(0, MAX_LIFETIME);
        // The token is refreshed early, so that no request is sent with one that is about to expire.
        let refresh_at = now + SignedDuration::from_secs(lifetime - (lifetime / 2).min(60));
        Some(Self { access: AccessToken { value: text("access_token")?, refresh_at }, refresh: text("refresh_token") })
    }
}

/// The value of a manifest's `tokenProof` field.
pub(crate) fn token_proof(client_secret: &str, access_token: &str) -> String {
    hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, client_secret.as_bytes()), access_token.as_bytes()))
}

/// Why an endpoint says that it refused. It may repeat a secret, so blank it.
pub fn reason_in(reply: &Value) -> String {
    let places = [&reply["error"], &reply["error_description"], &reply["error"]["message"], &reply["message"]];
    Vec::from_iter(places.into_iter().filter_map(Value::as_str)).join(": ")
}

fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, verifier.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_challenge_is_that_of_rfc_7636() {
        let challenge = challenge_of("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk");
        assert_eq!(challenge, "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM");
    }

    #[test]
    fn a_callback_counts_only_with_its_own_state_and_issuer() {
        let other_issuer = || Err(CallbackError::OtherIssuer("https://id.example".to_owned()));
        let cases = [
            ("state=STATE&code=a%2Fb", false, Ok("a/b".to_owned())),
            ("state=STATE&code=a&iss=https%3A%2F%2Fid.example", true, Ok("a".to_owned())),
            ("code=a", false, Err(CallbackError::OtherState)),
            ("state=STATEx&code=a", false, Err(CallbackError::OtherState)),
            ("state=x&error=access_denied", false, Err(CallbackError::OtherState)),
            ("state=STATE&code=a", true, other_issuer()),
            ("state=STATE&code=a&iss=https://id.example/", false, other_issuer()),
            ("state=STATE&error=access_denied&code=a", false, Err(CallbackError::Denied)),
            ("state=STATE&error=a&error_description=b+c", false, Err(CallbackError::Refused("a: b c".to_owned()))),
            ("state=STATE&code=", false, Err(CallbackError::NoCode)),
        ];
        for (query, is_promised, expected) in cases {
            let request = CodeRequest::new("http://127.0.0.1/", true).for_issuer("https://id.example", is_promised);
            assert_eq!(request.code_in(&query.replace("STATE", &request.state), "code"), expected, "{query}");
        }
    }

    #[test]
    fn a_client_sends_its_secret_in_one_place_and_a_public_one_sends_none() {
        for (secret, uses_basic, body, header) in [
            (Some("s&"), false, "client_id=c&client_secret=s%26", None),
            (Some("s&"), true, "", Some("Basic YzpzJTI2")),
            (None, true, "client_id=c", None),
        ] {
            let client = OAuthClient { id: "c".to_owned(), secret: secret.map(str::to_owned), uses_basic };
            let request = token_request(&"https://id.example/token".parse().unwrap(), &client, Vec::new());
            assert_eq!(request.body, body);
            assert_eq!(request.headers.get(header::AUTHORIZATION).map(|value| value.to_str().unwrap()), header);
        }
    }
}
