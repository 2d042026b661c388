//! Checks cosign's signatures against the operator's keys. It asks no transparency log, nor any other service.

use home::{Home, read_text};
use model::{Digest, without_bom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytesize::ByteSize;
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

/// The largest signature that is read. A bundle with certificates and a log's proof is some tens of KiB.
pub const MAX_SIGNATURE: ByteSize = ByteSize::mib(1);

/// What comes before the point in the DER of every P-256 public key.
const P256_HEADER: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
/// The type of statement that approves a file. The same key may sign other types, such as a scan's findings.
const APPROVAL: &str = "https://sigstore.dev/cosign/sign/v1";

pub struct TrustedKeys(Vec<(PathBuf, UnparsedPublicKey<Vec<u8>>)>);

/// A signature that has not been checked.
pub struct Signature {
    message: Vec<u8>,
    value: Vec<u8>,
    /// What the message approves.
    subjects: Vec<Digest>,
}

impl TrustedKeys {
    /// Reads the trusted keys. Returns `None` if the settings name none, and so ask for no signature.
    pub fn read(home: &Home) -> Result<Option<Self>> {
        let mut keys = Vec::new();
        for file in &home.settings.install.trusted_keys {
            let path = home.root.join(file);
            let found = read_keys(&path).with_context(|| format!("install.trusted_keys names {}", path.display()))?;
            keys.extend(found.into_iter().map(|key| (file.clone(), key)));
        }
        Ok((!keys.is_empty()).then_some(Self(keys)))
    }

    /// The file of the key that approved the subject. `how` is the command that would sign it.
    pub(super) fn signer(&self, signatures: &[Signature], subject: &Digest, how: &str) -> Result<PathBuf> {
        ensure!(!signatures.is_empty(), "it has no signature, and install.trusted_keys asks for one. Sign it: {how}");
        let fitting = Vec::from_iter(signatures.iter().filter(|signature| signature.subjects.contains(subject)));
        for (file, key) in &self.0 {
            if fitting.iter().any(|signature| key.verify(&signature.message, &signature.value).is_ok()) {
                return Ok(file.clone());
            }
        }
        bail!("no key in install.trusted_keys signed it: its signature is by another key, or of something else")
    }
}

impl Signature {
    /// Reads the signature in a Sigstore bundle for `content`. Returns `None` if its statement is not an approval.
    pub fn in_bundle(bundle: &[u8], content: &[u8]) -> Result<Option<Self>> {
        let wrong = "its signature is no Sigstore bundle. Sign with cosign 3, or with --new-bundle-format";
        let bundle: Value = serde_json::from_slice(without_bom(bundle)).context(wrong)?;
        if let Some(value) = decode(&bundle["messageSignature"]["signature"]) {
            return Ok(Some(Self { message: content.to_vec(), value, subjects: vec![Digest::of(content)] }));
        }
        let envelope = &bundle["dsseEnvelope"];
        let payload = decode(&envelope["payload"]).context(wrong)?;
        let statement: Value = serde_json::from_slice(&payload).context(wrong)?;
        if statement["predicateType"] != APPROVAL {
            return Ok(None);
        }
        let subjects = statement["subject"].as_array().into_iter().flatten();
        let subjects = Vec::from_iter(subjects.filter_map(|item| digest(&item["digest"]["sha256"])));
        let head = format!("DSSEv1 {} {STATEMENT_TYPE} {} ", STATEMENT_TYPE.len(), payload.len());
        let message = [head.as_bytes(), &payload].concat();
        // Only the first signature is read, since cosign writes one.
        let value = decode(&envelope["signatures"][0]["sig"]).context(wrong)?;
        Ok(Some(Self { message, value, subjects }))
    }

    /// Reads a signature in the form that cosign 2 stores in a registry.
    pub fn of_payload(payload: Vec<u8>, signature: &str) -> Option<Self> {
        let claims: Value = serde_json::from_slice(&payload).ok()?;
        let subjects = vec![digest(&claims["critical"]["image"]["docker-manifest-digest"])?];
        Some(Self { message: payload, value: BASE64_STANDARD.decode(signature).ok()?, subjects })
    }
}

fn read_keys(file: &Path) -> Result<Vec<UnparsedPublicKey<Vec<u8>>>> {
    let text = read_text(file)?.context("there is no such file")?;
    let mut keys = Vec::new();
    for key in SubjectPublicKeyInfoDer::pem_slice_iter(text.trim().as_bytes()) {
        let key = key.context("it is damaged")?;
        let point = key
            .strip_prefix(P256_HEADER)
            .context("it is not an ECDSA P-256 key, as `cosign generate-key-pair` makes")?;
        keys.push(UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, point.to_vec()));
    }
    ensure!(!keys.is_empty(), "it holds no public key. Name cosign.pub, which starts with -----BEGIN PUBLIC KEY-----");
    Ok(keys)
}

fn decode(text: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.as_str()?).ok()
}

fn digest(text: &Value) -> Option<Digest> {
    text.as_str()?.parse().ok()
}
