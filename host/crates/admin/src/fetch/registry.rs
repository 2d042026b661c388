//! Pushes and pulls plugins in the CNCF's Wasm OCI artifact layout, with the user's Docker credentials.

use model::{Digest, is_loopback, printable, shortened};
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail, ensure};
use bytesize::ByteSize;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use indicatif::ProgressBar;
use oci_client::Reference;
use oci_client::client::{Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use reqwest::Response;
use serde_json::{Value, json};
use url::Url;
use wasmparser::{Parser, Payload};

use super::repository::{LAYER_TYPE, Repository};
use super::session::{Session, same_origin_client};
use super::{Fetched, TrustedKeys};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
/// How long one blob may take to upload. The registry says nothing until it has all of it.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(900);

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
            let (session, place) = (self.session("pull,push")?, &self.0);
            let config = Config::new(config_of(&component)?, CONFIG_TYPE.to_owned(), None);
            let title = format!("{}.wasm", self.repository().rsplit('/').next().unwrap_or_default());
            let annotations = BTreeMap::from([("org.opencontainers.image.title".to_owned(), title)]);
            let layers = [ImageLayer::new(component, LAYER_TYPE.to_owned(), Some(annotations))];
            let mut manifest = OciImageManifest::build(&layers, &config, None);
            manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.to_owned());
            upload(&session, &layers[0].data, &manifest.layers[0].digest).await?;
            upload(&session, &config.data, &manifest.config.digest).await?;
            // The digest is computed from the bytes that are sent, since someone else may move the tag before it is
            // read back.
            let manifest = serde_json::to_vec(&manifest)?;
            let digest = Digest::of(&manifest);
            let url = session.base.join(&format!("manifests/{}", place.tag().unwrap_or("latest")))?;
            let request = session.client.put(url).header(CONTENT_TYPE, OCI_IMAGE_MEDIA_TYPE).body(manifest);
            accepted(session.send(request).await?).await?;
            anyhow::Ok(Self(place.clone_with_digest(digest.to_string())))
        };
        push.await.with_context(|| format!("cannot push to {self}"))
    }

    pub(super) async fn pull(
        &self,
        keys: Option<&TrustedKeys>,
        most: ByteSize,
        progress: &ProgressBar,
    ) -> Result<Fetched> {
        let name = format!("{}/{}", self.0.registry(), self.repository());
        let version = self.0.digest().or(self.0.tag()).unwrap_or("latest");
        Repository::new(name, self.session("pull")?).pull(version, keys, most, progress).await
    }

    /// The repository's URL, which is plain HTTP only on loopback.
    fn base(&self) -> Result<Url> {
        let place = format!("{}/v2/{}/", self.0.resolve_registry(), self.repository());
        let secure = Url::parse(&format!("https://{place}"))?;
        Ok(if is_loopback(secure.host()) { Url::parse(&format!("http://{place}"))? } else { secure })
    }

    fn session(&self, actions: &str) -> Result<Session> {
        Session::new(self.base()?, self.0.registry(), format!("repository:{}:{actions}", self.repository()))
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

/// Uploads a blob in one piece, which every registry takes. Some take none in chunks.
async fn upload(session: &Session, blob: &[u8], digest: &str) -> Result<()> {
    let start = session.client.post(session.base.join("blobs/uploads/")?).header(CONTENT_LENGTH, 0);
    let started = accepted(session.send(start).await?).await?;
    let place = started.headers().get(LOCATION).and_then(|place| started.url().join(place.to_str().ok()?).ok());
    let mut place =
        place.filter(|place| session.may_go_to(place)).context("the registry names no HTTPS address to upload to")?;
    place.query_pairs_mut().append_pair("digest", digest);
    let client = same_origin_client(&place).timeout(UPLOAD_TIMEOUT).build()?;
    let request = client.put(place).header(CONTENT_TYPE, "application/octet-stream").body(blob.to_vec());
    accepted(session.send(request).await?).await.map(drop)
}

/// Fails, with the registry's own reason, unless the reply is a success.
async fn accepted(mut response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    // The first piece of the body is enough for a reason, and no more than that is read.
    let body = response.chunk().await.ok().flatten().unwrap_or_default();
    match serde_json::from_slice::<Value>(&body).unwrap_or_default()["errors"][0]["message"].as_str() {
        Some(reason) => bail!("the registry answered {status}: {}", printable(&shortened(reason, 500))),
        None => bail!("the registry answered {status}"),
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
