//! Whom a database's server must prove to be.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use model::TlsMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_rustls::TlsConnector;

static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| CryptoProvider::get_default().expect("the host installs one when it starts").clone());
static SYSTEM_VERIFIER: LazyLock<Result<Arc<dyn ServerCertVerifier>, rustls::Error>> =
    LazyLock::new(|| Ok(Arc::new(rustls_platform_verifier::Verifier::new(PROVIDER.clone())?)));

/// Verifies against a connection's own authority in place of the system's, or not at all.
#[derive(Debug)]
struct OwnVerifier {
    mode: TlsMode,
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

/// None if the connection goes without TLS. `authority` is PEM.
pub fn connector(mode: TlsMode, authority: Option<&str>) -> Result<Option<TlsConnector>> {
    let verifier: Arc<dyn ServerCertVerifier> = match (mode, authority) {
        (TlsMode::Off | TlsMode::Unverified, Some(_)) => {
            return Err(anyhow!("it has a ca, but its sslmode says not to verify. Leave out one of the two"));
        }
        (TlsMode::Off, None) => return Ok(None),
        (TlsMode::VerifyFull, None) => {
            SYSTEM_VERIFIER.clone().context("this system's root certificates cannot be read")?
        }
        // Anybody can get a certificate for some name from a public authority.
        (TlsMode::VerifyAuthority, None) => return Err(anyhow!("sslmode=verify-ca needs `connect --ca FILE`")),
        (mode, authority) => {
            let certificates = authority.map(certificates_in).transpose()?.unwrap_or_default();
            let mut roots = RootCertStore::empty();
            let (_, unreadable) = roots.add_parsable_certificates(certificates.iter().cloned());
            ensure!(unreadable == 0, "a certificate in ca is damaged");
            Arc::new(OwnVerifier { mode, certificates, roots })
        }
    };
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions()?;
    Ok(Some(Arc::new(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth()).into()))
}

/// Reads PEM whose line breaks may be lost, as they are in a form's field.
fn certificates_in(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let decode = |part: &str| {
        let (digits, _) = part.split_once("-----END CERTIFICATE-----")?;
        BASE64_STANDARD.decode(String::from_iter(digits.split_whitespace())).ok().map(CertificateDer::from)
    };
    let found: Option<Vec<_>> = pem.split("-----BEGIN CERTIFICATE-----").skip(1).map(decode).collect();
    found
        .filter(|found| !found.is_empty())
        .context("ca must hold certificates as PEM, from -----BEGIN CERTIFICATE-----")
}

impl ServerCertVerifier for OwnVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // A self-signed server is trusted by its very certificate, which says more than its name could.
        if self.mode != TlsMode::Unverified && !self.certificates.iter().any(|given| given == certificate) {
            let (parsed, algorithms) =
                (ParsedCertificate::try_from(certificate)?, &PROVIDER.signature_verification_algorithms);
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, algorithms.all)?;
            if self.mode == TlsMode::VerifyFull {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
