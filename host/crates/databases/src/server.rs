//! Where a database's server is, and how to reach it. Addresses are checked here, where the socket connects.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use egress::{PrivateAddress, permitted};
use model::{AddressRange, ServerUrl, is_loopback};
use rustls::pki_types::ServerName;
use rustls::{CertificateError, Error::InvalidCertificate};
use tokio_rustls::TlsConnector;
use url::Host;

use crate::error::{Error, Result};
use crate::wire::Wire;

pub struct Server {
    pub url: ServerUrl,
    pub tls: Option<TlsConnector>,
    /// The private addresses that its name may lead to. None if it may lead to any.
    pub private_addresses: Option<Vec<AddressRange>>,
    pub connect_timeout: Duration,
}

impl Server {
    /// Connects to the first of its addresses that answers.
    pub async fn dial(&self) -> Result<Wire> {
        let found = addresses_of(&self.url).await?;
        let allowed =
            allowed(found, &self.url.host, self.private_addresses.as_deref()).map_err(Error::PrivateAddress)?;
        let mut last_error = io::Error::other("the server's name leads to no address");
        for address in &allowed {
            match tokio::time::timeout(self.connect_timeout / allowed.len() as u32, Wire::connect(*address)).await {
                Ok(Ok(wire)) => return Ok(wire),
                Ok(Err(error)) => last_error = error,
                Err(_) => last_error = self.no_answer(),
            }
        }
        Err(last_error.into())
    }

    /// Starts TLS, once the server has agreed to.
    pub async fn secure(&self, wire: Wire, connector: &TlsConnector) -> io::Result<Wire> {
        let name = match &self.url.host {
            Host::Domain(name) => ServerName::try_from(name.clone()).map_err(io::Error::other)?,
            Host::Ipv4(address) => (*address).into(),
            Host::Ipv6(address) => (*address).into(),
        };
        wire.with_tls(connector, name).await.map_err(|error| {
            let advice = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                Some(InvalidCertificate(CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. })) => {
                    "the server's certificate is for another name. Use that name in the URL, or sslmode=verify-ca".to_owned()
                }
                Some(InvalidCertificate(cause)) => format!(
                    "the server's certificate is not trusted ({cause}). To trust whoever signed it, use `connect --ca FILE`"
                ),
                _ => return error,
            };
            io::Error::other(advice)
        })
    }

    pub fn no_answer(&self) -> io::Error {
        io::Error::new(io::ErrorKind::TimedOut, format!("the server did not answer in {:?}", self.connect_timeout))
    }
}

pub fn offers_no_tls() -> io::Error {
    io::Error::other("the server offers no TLS. To go without, add ?sslmode=disable to the URL")
}

pub async fn addresses_of(url: &ServerUrl) -> io::Result<Vec<SocketAddr>> {
    Ok(match &url.host {
        Host::Domain(name) => tokio::net::lookup_host((name.as_str(), url.port)).await?.collect(),
        Host::Ipv4(address) => vec![(*address, url.port).into()],
        Host::Ipv6(address) => vec![(*address, url.port).into()],
    })
}

/// `localhost` goes without TLS, so it may lead nowhere but to this machine, whatever a resolver says.
fn allowed(
    mut found: Vec<SocketAddr>,
    host: &Host,
    private_addresses: Option<&[AddressRange]>,
) -> Result<Vec<SocketAddr>, PrivateAddress> {
    if is_loopback(Some(host.clone())) {
        found.retain(|address| address.ip().is_loopback());
    }
    match private_addresses {
        Some(named) => permitted(found, named),
        None => Ok(found),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_was_public_follows_the_rules_for_http() {
        let granted = ["10.0.0.0/24".parse().unwrap()];
        for (host, leads_to, private_addresses, is_reached) in [
            ("db.internal", "10.9.9.9", None, true),
            ("db.example", "1.2.3.4", Some(&[][..]), true),
            ("db.example", "10.0.0.7", Some(&[][..]), false),
            ("db.example", "127.0.0.1", Some(&granted[..]), false),
            ("db.example", "10.0.0.7", Some(&granted[..]), true),
            ("localhost", "127.0.0.1", None, true),
            ("localhost", "1.2.3.4", None, false),
        ] {
            let found = vec![SocketAddr::new(leads_to.parse().unwrap(), 5432)];
            let kept = allowed(found.clone(), &Host::parse(host).unwrap(), private_addresses);
            assert_eq!(kept == Ok(found), is_reached, "{host} at {leads_to}");
        }
    }
}
