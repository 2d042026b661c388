//! Pushes and pulls plugins in the CNCF's Wasm OCI artifact layout, with the user's Docker credentials.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use indicatif::ProgressBar;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest, WASM_LAYER_MEDIA_TYPE};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;
use wasmparser::{Parser, Payload};

use super::download::{SILENCE, collect};
use super::signatures::{MAX_SIGNATURE, Signature};
use super::{Fetched, TrustedKeys};
use crate::config::{Digest, install_tls_provider, is_loopback};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
/// Of each of cosign's two forms, the newest this many are tried.
const MAX_SIGNATURES: usize = 32;

/// A place in a registry: `REGISTRY/NAME:TAG` or `REGISTRY/NAME@DIGEST`.
#[derive(Debug, Clone)]
pub struct Artifact(Reference);

/// A client that has logged in to one repository.
struct Session<'a> {
    client: Client,
    login: RegistryAuth,
    place: &'a Reference,
}

impl Artifact {
    pub fn repository(&self) -> &str {
        self.0.repository()
    }

    /// Gives the place by its digest, which is what cosign signs.
    pub async fn push(&self, component: Vec<u8>) -> Result<Self> {
        ensure!(self.0.digest().is_none(), "push to a tag, as in REGISTRY/NAME:1.0.0");
        let push = async {
            let Session { client, place, .. } = self.log_in(RegistryOperation::Push).await?;
            let config = Config::new(config_of(&component)?, CONFIG_TYPE.to_owned(), None);
            let title = format!("{}.wasm", self.repository().rsplit('/').next().unwrap_or_default());
            let annotations = BTreeMap::from([("org.opencontainers.image.title".to_owned(), title)]);
            let layers = [ImageLayer::new(component, LAYER_TYPE.to_owned(), Some(annotations))];
            let mut manifest = OciImageManifest::build(&layers, &config, None);
            manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.to_owned());
            client.push_blob(place, layers[0].data.clone(), &manifest.layers[0].digest).await?;
            client.push_blob(place, config.data, &manifest.config.digest).await?;
            // The digest is of the bytes that were sent: the tag may be another's by the time one asks.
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
            let session = self.log_in(RegistryOperation::Pull).await?;
            let (text, manifest) = session.manifest(&self.0).await?;
            let is_wasm = |layer: &&OciDescriptor| [LAYER_TYPE, WASM_LAYER_MEDIA_TYPE].contains(&&*layer.media_type);
            let [layer] = Vec::from_iter(manifest.layers.iter().filter(is_wasm))[..] else {
                bail!("it is no Wasm artifact, which has one layer of the type {LAYER_TYPE}");
            };
            let signed_by = match keys {
                Some(keys) => Some(session.signer(keys, &text).await?),
                None => None,
            };
            Ok(Fetched { bytes: session.blob(layer, most, progress).await?, signed_by })
        };
        pull.await.map_err(|error| self.explain(error))
    }

    async fn log_in(&self, operation: RegistryOperation) -> Result<Session<'_>> {
        install_tls_provider();
        let is_local = is_loopback(url::Url::parse(&format!("http://{}", self.0.registry()))?.host());
        let client = Client::try_from(ClientConfig {
            protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(SILENCE),
            read_timeout: Some(SILENCE),
            user_agent: concat!("mortise/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        })?;
        let login = docker_login(self.0.registry())?;
        client.auth(&self.0, &login, operation).await?;
        Ok(Session { client, login, place: &self.0 })
    }

    fn explain(&self, error: Error) -> Error {
        use OciDistributionError::{AuthenticationFailure, ServerError, UnauthorizedError};
        match error.downcast_ref() {
            Some(AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 401 | 403, .. }) => {
                anyhow!("the registry refuses this user. Log in: docker login {}", self.0.registry())
            }
            _ if is_absent(&error) => anyhow!("the registry has nothing of this name and tag"),
            _ => error,
        }
    }
}

impl Session<'_> {
    async fn manifest(&self, place: &Reference) -> Result<(bytes::Bytes, OciImageManifest)> {
        let types = [OCI_IMAGE_MEDIA_TYPE, oci_client::manifest::IMAGE_MANIFEST_MEDIA_TYPE];
        let (text, _) = self.client.pull_manifest_raw(place, &self.login, &types).await?;
        let manifest = serde_json::from_slice(&text).context("it is no Wasm artifact, which has an image manifest")?;
        Ok((text, manifest))
    }

    /// By its digest alone, so that a manifest cannot send the client to another server.
    async fn blob(&self, layer: &OciDescriptor, most: ByteSize, progress: &ProgressBar) -> Result<Vec<u8>> {
        let reply = self.client.pull_blob_stream(self.place, layer.digest.as_str()).await?;
        collect(reply.stream, layer.size.try_into().ok(), most, progress).await
    }

    async fn signer(&self, keys: &TrustedKeys, manifest: &[u8]) -> Result<PathBuf> {
        let digest = Digest::of(manifest);
        let subject = self.place.clone_with_digest(digest.to_string());
        let mut signatures = self.referring_signatures(&subject, manifest).await?;
        signatures.extend(self.tagged_signatures(&digest).await?);
        keys.signer(&signatures, &digest, &format!("cosign sign --key KEY {subject}"))
    }

    /// Where cosign 3 puts them. It labels them wrongly in a registry without the referrers API, so all are opened.
    async fn referring_signatures(&self, subject: &Reference, manifest: &[u8]) -> Result<Vec<Signature>> {
        let mut signatures = Vec::new();
        for referrer in self.client.pull_referrers(subject, None).await?.manifests.iter().rev().take(MAX_SIGNATURES) {
            let place = subject.clone_with_digest(referrer.digest.clone());
            // Anyone who may push can attach anything, which must not hide a good signature.
            let Ok((_, attached)) = self.manifest(&place).await else { continue };
            if let Some(layer) = attached.layers.iter().find(|layer| layer.media_type.starts_with(BUNDLE_TYPE)) {
                let bundle = self.signature_blob(layer).await?;
                signatures.extend(Signature::in_bundle(&bundle, manifest).ok().flatten());
            }
        }
        Ok(signatures)
    }

    /// Where cosign 2 puts them.
    async fn tagged_signatures(&self, digest: &Digest) -> Result<Vec<Signature>> {
        let (registry, repository) = (self.place.registry().to_owned(), self.place.repository().to_owned());
        let place = Reference::with_tag(registry, repository, format!("sha256-{}.sig", digest.hex()));
        let layers = match self.manifest(&place).await {
            Err(error) if is_absent(&error) => Vec::new(),
            found => found?.1.layers,
        };
        let mut signatures = Vec::new();
        for layer in layers.iter().rev().take(MAX_SIGNATURES) {
            if let Some(value) = layer.annotations.as_ref().and_then(|notes| notes.get(SIGNATURE_ANNOTATION)) {
                signatures.extend(Signature::of_payload(self.signature_blob(layer).await?, value));
            }
        }
        Ok(signatures)
    }

    async fn signature_blob(&self, layer: &OciDescriptor) -> Result<Vec<u8>> {
        let blob = self.blob(layer, MAX_SIGNATURE, &ProgressBar::hidden()).await;
        blob.map_err(|error| anyhow!("cannot read its signature: {error:#}"))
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
        // Without a registry it would mean Docker Hub, where anyone may have taken the name.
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

fn is_absent(error: &Error) -> bool {
    use OciErrorCode::{ManifestUnknown, NameUnknown, NotFound};
    match error.downcast_ref() {
        Some(OciDistributionError::RegistryError { envelope, .. }) => {
            envelope.errors.iter().any(|error| matches!(error.code, ManifestUnknown | NameUnknown | NotFound))
        }
        Some(
            OciDistributionError::ImageManifestNotFoundError(_) | OciDistributionError::ServerError { code: 404, .. },
        ) => true,
        _ => false,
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
