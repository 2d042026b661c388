//! The certificate that the listeners answer with.

use home::{Home, read_text};
use model::TlsSettings;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arc_swap::ArcSwap;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// The certificate and key that a listener answers with.
#[derive(Clone)]
pub struct Tls(Arc<ArcSwap<ServerConfig>>);

impl Tls {
    /// Reads the certificate and its key. Returns `None` if the settings name no certificate.
    pub fn load(home: &Home) -> Result<Option<Self>> {
        let (certificate, key) = match &home.settings.tls {
            TlsSettings { certificate: None, key: None } => return Ok(None),
            TlsSettings { certificate: Some(certificate), key: Some(key) } => (certificate, key),
            _ => bail!("set both tls.certificate and tls.key, or neither"),
        };
        let read = |setting, path| {
            let path = home.root.join(path);
            read_text(&path)?.with_context(|| format!("{setting}: there is no {}", path.display()))
        };
        let (chain, key) = (read("tls.certificate", certificate)?, read("tls.key", key)?);
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>().unwrap_or_default();
        ensure!(!chain.is_empty(), "tls.certificate must name a PEM file of certificates, the server's first");
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes());
        let key = key.context("tls.key must name a PEM file with a private key that has no passphrase")?;
        let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
        let config = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let config = config.with_no_client_auth().with_single_cert(chain, key);
        let mut config = config.context("tls.key cannot be used with tls.certificate")?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Some(Self(Arc::new(ArcSwap::from_pointee(config)))))
    }

    /// Reads both files again, for the connections that are still to come. If that fails, nothing changes.
    pub fn reload(&self, home: &Home) -> Result<()> {
        Self::load(home)?.iter().for_each(|new| self.0.store(new.0.load_full()));
        Ok(())
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.0.load_full().into()
    }
}
