//! Gets a registry's token for a pull. `oci_client` would hold a reply of any size, so this asks itself.

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use http_auth::{ChallengeParser, ChallengeRef};
use indicatif::ProgressBar;
use oci_client::secrets::RegistryAuth;
use serde_json::Value;
use url::Url;

use super::download::{TooLarge, UnexpectedStatus, client_for, download};

const MAX_REPLY: ByteSize = ByteSize::mib(1);

/// What a pull's requests are to carry: a token if the registry wants one, and otherwise the login itself.
pub async fn for_pull(registry: &Url, repository: &str, login: RegistryAuth) -> Result<RegistryAuth> {
    if matches!(login, RegistryAuth::Bearer(_)) {
        return Ok(login);
    }
    let greeting = client_for(registry)?.get(registry.join("/v2/")?).send().await?;
    let challenge = greeting.headers().get(WWW_AUTHENTICATE).and_then(|header| header.to_str().ok());
    let Some(url) = challenge.and_then(|challenge| token_url(challenge, repository)) else { return Ok(login) };
    let mut request = client_for(&url)?.get(url);
    if let RegistryAuth::Basic(user, password) = login {
        request = request.basic_auth(user, Some(password));
    }
    let reply =
        download(request, MAX_REPLY, &ProgressBar::hidden()).await.map_err(|error| match error.is::<TooLarge>() {
            true => anyhow!("the registry's reply to the login is over {MAX_REPLY}"),
            false => error,
        });
    let reply: Value =
        serde_json::from_slice(&reply?.ok_or(UnexpectedStatus(StatusCode::UNAUTHORIZED))?).unwrap_or_default();
    let token = reply["token"].as_str().or(reply["access_token"].as_str());
    Ok(RegistryAuth::Bearer(token.context("the registry's reply to the login holds no token")?.to_owned()))
}

fn token_url(header: &str, repository: &str) -> Option<Url> {
    let is_bearer = |challenge: &ChallengeRef<'_>| challenge.scheme.eq_ignore_ascii_case("bearer");
    let challenge = ChallengeParser::new(header).map_while(Result::ok).find(is_bearer)?;
    let parameter = |wanted: &str| {
        challenge
            .params
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value.to_unescaped())
    };
    let mut url: Url = parameter("realm")?.parse().ok()?;
    let service = parameter("service").map(|service| ("service", service));
    url.query_pairs_mut().append_pair("scope", &format!("repository:{repository}:pull")).extend_pairs(service);
    Some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_is_asked_for_where_a_bearer_challenge_says() {
        let scope = "https://auth.example/token?scope=repository%3Ateam%2Fa%3Apull";
        for (header, url) in [
            (r#"Bearer realm="https://auth.example/token""#, Some(scope.to_owned())),
            (
                r#"Basic realm="x", bearer service="a b",Realm="https://auth.example/token""#,
                Some(format!("{scope}&service=a+b")),
            ),
            (r#"Basic realm="https://auth.example/token""#, None),
            ("Bearer service=a", None),
        ] {
            assert_eq!(token_url(header, "team/a").map(String::from), url, "{header}");
        }
    }
}
