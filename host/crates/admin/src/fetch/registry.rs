//! Pushes and pulls plugins in the CNCF's Wasm OCI artifact layout, with the user's Docker credentials.

use model::{Digest, is_loopback};
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::StatusCode;
use indicatif::ProgressBar;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;
use url::Url;
use wasmparser::{Parser, Payload};

use super::download::{READ_TIMEOUT, UnexpectedStatus};
use super::repository::{LAYER_TYPE, Repository};
use super::{Fetched, TrustedKeys, token};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";

/// A place in a registry: `REGISTRY/NAME:TAG` or `REGISTRY/NAME@DIGEST`.
#[derive(Debug, Clone)]
pub struct Artifact(Reference);

impl Artifact {
    pub fn repository(&self) -> &str {
        self.0.repository()
    }

    /// Pushes a component. Returns its place by digest, which is what cosign signs.
    pub async fn push(&self, component: Vec<u8>) -> Result<Self> {
        ensure!(self.0.digest().is_none(), "push to a tag, as in REGISTRY/NAME:1.0.0");
        let push = async {
            let (client, place) = (self.log_in_to_push().await?, &self.0);
            let config = Config::new(config_of(&component)?, CONFIG_TYPE.to_owned(), None);
            let title = format!("{}.wasm", self.repository().rsplit('/').next().unwrap_or_default());
            let annotations = BTreeMap::from([("org.opencontainers.image.title".to_owned(), title)]);
            let layers = [ImageLayer::new(component, LAYER_TYPE.to_owned(), Some(annotations))];
            let mut manifest = OciImageManifest::build(&layers, &config, None);
            manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.to_owned());
            client.push_blob(place, layers[0].data.clone(), &manifest.layers[0].digest).await?;
            client.push_blob(place, config.data, &manifest.config.digest).await?;
            // The digest is computed from the bytes that are sent, since someone else may move the tag before it is
            // read back.
            let manifest = serde_json::to_vec(&manifest)?;
            let digest = Digest::of(&manifest);
            client.push_manifest_raw(place, manifest, OCI_IMAGE_MEDIA_TYPE.parse()?).await?;
            Ok(Self(place.clone_with_digest(digest.to_string())))
        };
        push.await.map_err(|error| self.explain(error)).with_context(|| format!("cannot push to {self}"))
    }

    pub(super) async fn pull(
        &self,
        keys: Option<&TrustedKeys>,
        most: ByteSize,
        progress: &ProgressBar,
    ) -> Result<Fetched> {
        let pull = async {
            let place = &self.0;
            let login = token::for_pull(&self.base()?, place.repository(), docker_login(place.registry())?).await?;
            let name = format!("{}/{}", place.registry(), place.repository());
            let version = place.digest().or(place.tag()).unwrap_or("latest");
            Repository::new(name, self.base()?, login)?.pull(version, keys, most, progress).await
        };
        pull.await.map_err(|error| self.explain(error))
    }

    /// The repository's URL, which is plain HTTP only on loopback.
    fn base(&self) -> Result<Url> {
        let place = format!("{}/v2/{}/", self.0.resolve_registry(), self.repository());
        let secure = Url::parse(&format!("https://{place}"))?;
        Ok(if is_loopback(secure.host()) { Url::parse(&format!("http://{place}"))? } else { secure })
    }

    async fn log_in_to_push(&self) -> Result<Client> {
        let network = egress::Network::current();
        let authority = |der: &[u8]| Certificate { encoding: CertificateEncoding::Der, data: der.to_vec() };
        let client = Client::try_from(ClientConfig {
            https_proxy: network.proxy.as_ref().map(Url::to_string),
            no_proxy: Some(network.no_proxy_list()),
            extra_root_certificates: network.authorities.iter().map(|der| authority(der)).collect(),
            protocol: if self.base()?.scheme() == "http" { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(READ_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            user_agent: concat!("mortise/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        })?;
        client.auth(&self.0, &docker_login(self.0.registry())?, RegistryOperation::Push).await?;
        Ok(client)
    }

    fn explain(&self, error: Error) -> Error {
        use OciDistributionError::{AuthenticationFailure, ServerError, UnauthorizedError};
        match (error.downcast_ref::<OciDistributionError>(), error.downcast_ref::<UnexpectedStatus>()) {
            (Some(AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 401 | 403, .. }), _)
            | (_, Some(&UnexpectedStatus(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))) => {
                anyhow!("the registry refuses this user. Log in: docker login {}", self.0.registry())
            }
            _ => error,
        }
    }
}

impl FromStr for Artifact {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let text = text
            .split_once("://")
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("oci"))
            .map_or(text, |parts| parts.1);
        // The registry must be named. A bare name would mean Docker Hub, where anyone may have taken it.
        let has_registry =
            text.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
        let reference = text.parse().ok().filter(|_| has_registry);
        reference
            .map(Self)
            .context("write oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@DIGEST, with NAME in lower case")
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

fn docker_login(registry: &str) -> Result<RegistryAuth> {
    use CredentialRetrievalError::{ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured};
    // The name under which `docker login` stores Docker Hub.
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(_)) => {
            bail!(
                "Docker's login for {registry} is an identity token. Log in with a user name and a password or access token"
            )
        }
        // The library tells neither an absent file from a damaged one, nor a helper's "not found" from its failure.
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured | HelperFailure { .. }) => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(error) => Err(error).with_context(|| format!("cannot read Docker's login for {registry}")),
    }
}

/// The layout's configuration, which lists what the component imports and exports.
fn config_of(component: &[u8]) -> Result<Vec<u8>> {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                section.into_iter().try_for_each(|import| import.map(|import| imports.push(import.name.name)))?;
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                section.into_iter().try_for_each(|export| export.map(|export| exports.push(export.name.name)))?;
            }
            _ => {}
        }
    }
    Ok(serde_json::to_vec(&json!({
        "created": format!("{:.0}", jiff::Timestamp::now()),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [Digest::of(component)],
        "component": { "imports": imports, "exports": exports },
    }))?)
}
