//! Sends requests to one repository of a registry. It logs in when the registry asks, and tries again when it is busy.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytesize::ByteSize;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use http_auth::ChallengeParser;
use indicatif::ProgressBar;
use model::is_loopback;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Request, RequestBuilder, Response};
use serde_json::Value;
use tokio::sync::Mutex;
use url::{Url, form_urlencoded};

use super::download::{READ_TIMEOUT, TooLarge, client_for, receive};

/// The pause before each further try, unless the registry names one.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(8)];
/// A registry that wants a longer pause than this is not waited for.
const MAX_PAUSE: Duration = Duration::from_secs(60);
const MAX_TOKEN_REPLY: ByteSize = ByteSize::mib(1);

pub struct Session {
    /// `https://REGISTRY/v2/NAME/`.
    pub base: Url,
    pub client: Client,
    /// The registry's name in Docker's settings.
    registry: String,
    /// What a token must allow, such as `repository:NAME:pull`.
    scope: String,
    authorization: Mutex<Option<HeaderValue>>,
}

/// The registry refuses the user.
#[derive(Debug, thiserror::Error)]
#[error("the registry refuses this user. Log in: docker login {registry}{}", if *.lacks_helper { NO_HELPER } else { "" })]
pub struct Refused {
    registry: String,
    lacks_helper: bool,
}

const NO_HELPER: &str = ". Docker's settings name a credential helper that cannot be run, so install that first";

impl Session {
    pub fn new(base: Url, registry: &str, scope: String) -> Result<Self> {
        Ok(Self {
            client: client_for(&base)?,
            base,
            registry: registry.to_owned(),
            scope,
            authorization: Mutex::default(),
        })
    }

    /// Gives the reply, whatever its status, unless the registry refuses the user.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let (client, request) = request.build_split();
        let request = request?;
        let mut response = self.send_as_user(&client, &request).await?;
        // Only the registry itself may ask for the login, and not a server that it redirects to.
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == self.base.origin() {
            let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
            let mut authorization = HeaderValue::try_from(self.log_in(challenge.unwrap_or_default()).await?)?;
            authorization.set_sensitive(true);
            *self.authorization.lock().await = Some(authorization);
            response = self.send_as_user(&client, &request).await?;
        }
        ensure!(![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status()), self.refused());
        Ok(response)
    }

    async fn send_as_user(&self, client: &Client, request: &Request) -> Result<Response> {
        let mut request = copy(request)?;
        if request.url().origin() == self.base.origin() {
            request.headers_mut().extend(self.authorization.lock().await.clone().map(|value| (AUTHORIZATION, value)));
        }
        send_patiently(client, &request).await
    }

    /// Answers a challenge. Docker's login is read only now, so a public artifact never depends on it.
    async fn log_in(&self, challenge: &str) -> Result<String> {
        let login = match self.docker_login() {
            Ok(login) => Some(login),
            Err(error) if is_no_login(&error) => None,
            Err(error) => bail!("cannot read Docker's login for {}: {error}", self.registry),
        };
        let Some(mut parameters) = bearer_parameters(challenge) else {
            let Some(DockerCredential::UsernamePassword(user, password)) = login else { bail!(self.refused()) };
            return Ok(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
        };
        let realm = parameters.remove("realm").and_then(|realm| Url::parse(&realm).ok());
        let realm = realm.filter(|realm| self.may_go_to(realm));
        let mut realm = realm.context("the registry names no HTTPS address to get a token from")?;
        let service = parameters.get("service").map(|service| ("service", service.as_str()));
        let fields = service.into_iter().chain([("scope", self.scope.as_str())]);
        let client = same_origin_client(&realm).read_timeout(READ_TIMEOUT).build()?;
        let request = match login {
            // An identity token is OAuth's refresh token.
            Some(DockerCredential::IdentityToken(token)) => {
                let grant =
                    [("grant_type", "refresh_token"), ("client_id", "mortise"), ("refresh_token", token.as_str())];
                let form =
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).extend_pairs(grant).finish();
                client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
            Some(DockerCredential::UsernamePassword(user, password)) => {
                realm.query_pairs_mut().extend_pairs(fields);
                client.get(realm).basic_auth(user, Some(password))
            }
            None => {
                realm.query_pairs_mut().extend_pairs(fields);
                client.get(realm)
            }
        };
        let response = send_patiently(&client, &request.build()?).await?;
        let status = response.status();
        ensure!(!status.is_client_error() || status == StatusCode::TOO_MANY_REQUESTS, self.refused());
        let reply = receive(response, MAX_TOKEN_REPLY, &ProgressBar::hidden()).await;
        let reply = reply.map_err(|error| match error.is::<TooLarge>() {
            true => anyhow!("the registry's reply to the login is over {MAX_TOKEN_REPLY}"),
            false => error.context("cannot get a token from the registry"),
        })?;
        let reply: Value = serde_json::from_slice(&reply.unwrap_or_default()).unwrap_or_default();
        let token =
            ["token", "access_token"].into_iter().find_map(|key| reply[key].as_str().filter(|token| !token.is_empty()));
        Ok(format!("Bearer {}", token.context("the registry's reply holds no token")?))
    }

    /// Whether the registry may send the client there. One elsewhere must not lead it to this machine's own services.
    pub fn may_go_to(&self, url: &Url) -> bool {
        if is_loopback(url.host()) { is_loopback(self.base.host()) } else { url.scheme() == "https" }
    }

    fn docker_login(&self) -> Result<DockerCredential, CredentialRetrievalError> {
        // The name under which `docker login` stores Docker Hub.
        let server = if self.registry == "docker.io" { "https://index.docker.io/v1/" } else { &self.registry };
        docker_credential::get_credential(server)
    }

    fn refused(&self) -> Refused {
        let lacks_helper = self.docker_login() == Err(CredentialRetrievalError::HelperCommunicationError);
        Refused { registry: self.registry.clone(), lacks_helper }
    }
}

/// The library tells neither an absent file from a damaged one, nor a helper's "not found" from its failure.
fn is_no_login(error: &CredentialRetrievalError) -> bool {
    use CredentialRetrievalError as Error;
    matches!(
        error,
        Error::ConfigNotFound
            | Error::ConfigReadError
            | Error::NoCredentialConfigured
            | Error::HelperCommunicationError
            | Error::HelperFailure { .. }
    )
}

async fn send_patiently(client: &Client, request: &Request) -> Result<Response> {
    let mut pauses = PAUSES.into_iter();
    loop {
        // The URL is taken out of the error, since it may hold a token.
        let response = client.execute(copy(request)?).await.map_err(reqwest::Error::without_url)?;
        let named = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
        match pauses.next().map(|usual| named.map_or(usual, Duration::from_secs)) {
            Some(pause) if is_busy(response.status()) && pause <= MAX_PAUSE => tokio::time::sleep(pause).await,
            _ => return Ok(response),
        }
    }
}

/// A client for a request with a body, which a redirect would send again. So it follows none to another origin.
pub fn same_origin_client(url: &Url) -> ClientBuilder {
    let origin = url.origin();
    let policy = Policy::custom(move |next| match next.url().origin() == origin && next.previous().len() < 10 {
        true => next.follow(),
        false => next.stop(),
    });
    egress::client_builder_for(url).redirect(policy).referer(false)
}

pub fn is_busy(status: StatusCode) -> bool {
    matches!(status.as_u16(), 429 | 502 | 503 | 504)
}

fn copy(request: &Request) -> Result<Request> {
    request.try_clone().context("a request with a stream cannot be sent twice")
}

/// The parameters of a challenge such as `Bearer realm="URL",service="NAME"`. None for any other scheme.
fn bearer_parameters(challenge: &str) -> Option<HashMap<String, String>> {
    let mut challenges = ChallengeParser::new(challenge).map_while(Result::ok);
    let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    Some(bearer.params.iter().map(|(name, value)| (name.to_lowercase(), value.to_unescaped())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_gives_its_parameters_with_or_without_quotes() {
        let found =
            bearer_parameters(r#"bearer scope="a:pull,push", Realm="https://a.example/t?x=1",service=hub"#).unwrap();
        assert_eq!(
            [&found["scope"], &found["realm"], &found["service"]],
            ["a:pull,push", "https://a.example/t?x=1", "hub"]
        );
        assert_eq!([bearer_parameters(r#"Basic realm="a""#), bearer_parameters("")], [None, None]);
    }

    #[test]
    fn only_a_registry_on_loopback_leads_to_loopback_or_plain_http() {
        #[expect(deprecated, reason = "the binary uses this provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        for (base, url, is_allowed) in [
            ("https://registry.example", "https://tokens.example", true),
            ("https://registry.example", "http://tokens.example", false),
            ("https://registry.example", "https://localhost", false),
            ("http://127.0.0.1:1", "http://127.0.0.1:2", true),
        ] {
            let session = Session::new(base.parse().unwrap(), "", String::new()).unwrap();
            assert_eq!(session.may_go_to(&url.parse().unwrap()), is_allowed, "{base} {url}");
        }
    }
}
