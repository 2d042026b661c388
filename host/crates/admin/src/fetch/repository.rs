//! Reads a plugin and its signatures from a registry.

use model::Digest;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use http::header::ACCEPT;
use indicatif::ProgressBar;
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageIndex,
    OciImageManifest, WASM_LAYER_MEDIA_TYPE,
};
use reqwest::RequestBuilder;

use super::download::{TooLarge, UnexpectedStatus, receive};
use super::session::{Refused, Session, is_busy};
use super::signatures::{MAX_SIGNATURE, Signature};
use super::{Fetched, TrustedKeys};

pub const LAYER_TYPE: &str = "application/wasm";
const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
/// The largest manifest that is read, which is also the most that registries accept.
const MAX_MANIFEST: ByteSize = ByteSize::mib(4);
/// Of each of cosign's two forms, the newest this many are tried.
const MAX_SIGNATURES: usize = 32;

pub struct Repository {
    /// `REGISTRY/NAME`, as the user wrote it.
    name: String,
    session: Session,
}

impl Repository {
    pub fn new(name: String, session: Session) -> Self {
        Self { name, session }
    }

    /// Pulls the plugin at a tag or a digest.
    pub async fn pull(
        &self,
        version: &str,
        keys: Option<&TrustedKeys>,
        most: ByteSize,
        progress: &ProgressBar,
    ) -> Result<Fetched> {
        let found = self.manifest(version).await?;
        let (text, manifest) = found.context("the registry has nothing of this name and tag")?;
        let is_wasm = |layer: &&OciDescriptor| [LAYER_TYPE, WASM_LAYER_MEDIA_TYPE].contains(&&*layer.media_type);
        let [layer] = Vec::from_iter(manifest.layers.iter().filter(is_wasm))[..] else {
            bail!("it is no Wasm artifact, which has one layer of the type {LAYER_TYPE}");
        };
        let signed_by = match keys {
            Some(keys) => Some(self.signer(keys, &text).await?),
            None => None,
        };
        Ok(Fetched { bytes: self.blob(layer, most, progress).await?, signed_by })
    }

    async fn signer(&self, keys: &TrustedKeys, manifest: &[u8]) -> Result<PathBuf> {
        let digest = Digest::of(manifest);
        let mut signatures = self.referring_signatures(&digest, manifest).await?;
        signatures.extend(self.tagged_signatures(&digest).await?);
        keys.signer(&signatures, &digest, &format!("cosign sign --key KEY {}@{digest}", self.name))
    }

    /// Finds signatures among a manifest's referrers, where cosign 3 puts them. Every referrer is opened, since cosign
    /// labels them wrongly in a registry without the referrers API.
    async fn referring_signatures(&self, digest: &Digest, manifest: &[u8]) -> Result<Vec<Signature>> {
        let Some(index) = self.referrers(digest).await? else { return Ok(Vec::new()) };
        let mut signatures = Vec::new();
        for referrer in index.manifests.iter().rev().take(MAX_SIGNATURES) {
            // A referrer that cannot be read is skipped. Anyone who may push can attach one, and it must not hide a
            // good signature.
            let Ok(place) = referrer.digest.parse::<Digest>() else { continue };
            let Ok(Some((_, attached))) = self.manifest(&place).await else { continue };
            if let Some(layer) = attached.layers.iter().find(|layer| layer.media_type.starts_with(BUNDLE_TYPE)) {
                let bundle = self.signature_blob(layer).await?;
                signatures.extend(Signature::in_bundle(&bundle, manifest).ok().flatten());
            }
        }
        Ok(signatures)
    }

    /// Asks the referrers API, and then the tag that stands in for it. A registry without that API may answer with
    /// any error, or with a web page.
    async fn referrers(&self, digest: &Digest) -> Result<Option<OciImageIndex>> {
        let lacks_api = |error: &anyhow::Error| {
            error.is::<Refused>() || error.downcast_ref().is_some_and(|UnexpectedStatus(status)| !is_busy(*status))
        };
        let listed = match self.document(&format!("referrers/{digest}"), OCI_IMAGE_INDEX_MEDIA_TYPE).await {
            Err(error) if lacks_api(&error) => None,
            listed => listed?.and_then(|index| serde_json::from_slice::<OciImageIndex>(&index).ok()),
        };
        if listed.as_ref().is_some_and(|index| !index.manifests.is_empty()) {
            return Ok(listed);
        }
        let tagged = self.document(&format!("manifests/sha256-{}", digest.hex()), OCI_IMAGE_INDEX_MEDIA_TYPE).await?;
        tagged.map(|index| serde_json::from_slice(&index).context("the list of its signatures is damaged")).transpose()
    }

    /// Finds signatures under the tag that cosign 2 makes from a manifest's digest.
    async fn tagged_signatures(&self, digest: &Digest) -> Result<Vec<Signature>> {
        let found = self.manifest(&format!("sha256-{}.sig", digest.hex())).await?;
        let layers = found.map(|(_, manifest)| manifest.layers).unwrap_or_default();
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

    /// Fetches a manifest. Its bytes are returned too, since they are what a signature covers.
    async fn manifest(&self, version: &str) -> Result<Option<(Vec<u8>, OciImageManifest)>> {
        let types = format!("{OCI_IMAGE_MEDIA_TYPE}, {IMAGE_MANIFEST_MEDIA_TYPE}");
        let Some(text) = self.document(&format!("manifests/{version}"), &types).await? else { return Ok(None) };
        // A version with a colon is a digest, since no tag has one.
        if version.contains(':') {
            check_digest(&text, &version.parse()?)?;
        }
        let manifest = serde_json::from_slice(&text).context("it is no Wasm artifact, which has an image manifest")?;
        Ok(Some((text, manifest)))
    }

    async fn document(&self, path: &str, types: &str) -> Result<Option<Vec<u8>>> {
        let response = self.session.send(self.get(path)?.header(ACCEPT, types)).await?;
        let text = receive(response, MAX_MANIFEST, &ProgressBar::hidden()).await;
        // This error gets words of its own, since no setting raises this limit as one does a plugin's size.
        text.map_err(|error| match error.is::<TooLarge>() {
            true => anyhow!("the registry sent a manifest of over {MAX_MANIFEST}"),
            false => error,
        })
    }

    /// Fetches a layer by its digest alone. Its URLs are ignored, so that a manifest cannot send the host elsewhere.
    async fn blob(&self, layer: &OciDescriptor, most: ByteSize, progress: &ProgressBar) -> Result<Vec<u8>> {
        let digest: Digest = layer.digest.parse()?;
        let bytes = receive(self.session.send(self.get(&format!("blobs/{digest}"))?).await?, most, progress).await?;
        let bytes = bytes.with_context(|| format!("the registry lacks its layer {digest}"))?;
        check_digest(&bytes, &digest)?;
        Ok(bytes)
    }

    fn get(&self, path: &str) -> Result<RequestBuilder> {
        Ok(self.session.client.get(self.session.base.join(path)?))
    }
}

fn check_digest(bytes: &[u8], wanted: &Digest) -> Result<()> {
    let found = Digest::of(bytes);
    ensure!(found == *wanted, "the registry sent {found} in place of {wanted}");
    Ok(())
}
