//! The company's network: its outbound proxy and its private authority. Like the choice of TLS provider, they hold for
//! every HTTP client in the process.

use std::net::IpAddr;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use model::{AddressRange, NetworkSettings, is_loopback};
use reqwest::{Certificate, Client, ClientBuilder, NoProxy, Proxy};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;

use crate::PrivateAddress;
use crate::addresses::permitted;

static NETWORK: OnceLock<Network> = OnceLock::new();

#[derive(Default)]
pub struct Network {
    pub proxy: Option<Url>,
    /// Trusted beside the system's own.
    pub authorities: Vec<CertificateDer<'static>>,
    direct_domains: Vec<String>,
    direct_ranges: Vec<AddressRange>,
    /// The domains that only the proxy can look up.
    proxy_domains: Vec<String>,
}

/// How a plugin's request travels.
#[derive(Debug, PartialEq)]
pub(crate) enum Route {
    /// Its address is checked where the socket connects.
    Direct,
    /// The proxy is given the URL as it is.
    Proxy,
    /// The proxy is given this address in place of the URL's name.
    ProxyTo(IpAddr),
}

impl Network {
    /// Reads the settings, for all clients that are made afterwards. A path in them starts at `home`.
    pub fn configure(settings: &NetworkSettings, home: &Path) -> Result<()> {
        let mut network = Self::new(settings)?;
        if let Some(file) = settings.ca.as_ref().map(|file| home.join(file)) {
            let read = read_authorities(&file);
            network.authorities = read.with_context(|| format!("cannot use network.ca, {}", file.display()))?;
        }
        // A process has one home, so a second call would set the same.
        let _ = NETWORK.set(network);
        Ok(())
    }

    pub fn current() -> &'static Self {
        static PLAIN: OnceLock<Network> = OnceLock::new();
        NETWORK.get().unwrap_or_else(|| PLAIN.get_or_init(Self::default))
    }

    pub(crate) fn new(settings: &NetworkSettings) -> Result<Self> {
        // The error never repeats the URL, which may hold a password.
        ensure!(
            settings.proxy.as_ref().is_none_or(|proxy| ["http", "https"].contains(&proxy.scheme())),
            "network.proxy must start with http:// or https://, as in http://proxy.example.com:3128"
        );
        let mut network = Self { proxy: settings.proxy.clone(), ..Self::default() };
        for entry in settings.no_proxy.iter().filter(|entry| !entry.trim().is_empty()) {
            match entry.parse() {
                Ok(range) => network.direct_ranges.push(range),
                Err(_) => network.direct_domains.push(domain(entry, "network.no_proxy")?),
            }
        }
        for entry in settings.proxy_resolves.iter().filter(|entry| !entry.trim().is_empty()) {
            network.proxy_domains.push(domain(entry, "network.proxy_resolves")?);
        }
        Ok(network)
    }

    /// What is reached without the proxy, as the variable `NO_PROXY` would list it.
    pub fn no_proxy_list(&self) -> String {
        let loopback = ["localhost", "127.0.0.0/8", "::1"].map(str::to_owned).into_iter();
        let ranges = self.direct_ranges.iter().map(AddressRange::to_string);
        Vec::from_iter(loopback.chain(self.direct_domains.clone()).chain(ranges)).join(",")
    }

    /// The settings that every HTTP client in the host starts from.
    pub(crate) fn client_builder(&self) -> ClientBuilder {
        let authorities = self.authorities.iter().filter_map(|authority| Certificate::from_der(authority).ok());
        Client::builder()
            .user_agent(concat!("mortise/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            .tls_certs_merge(authorities)
    }

    /// The proxy, for all that `no_proxy` does not list.
    pub(crate) fn proxy_unless_listed(&self) -> Option<Proxy> {
        Some(self.proxy_for_all()?.no_proxy(NoProxy::from_string(&self.no_proxy_list())))
    }

    pub(crate) fn proxy_for_all(&self) -> Option<Proxy> {
        self.proxy.as_ref().map(|proxy| Proxy::all(proxy.as_str()).expect("its scheme was checked"))
    }

    /// The route of a URL whose name decides it, so that the host need not look it up.
    pub(crate) fn route_by_name(&self, url: &Url) -> Option<Route> {
        let is_in = |domains: &[String]| url.domain().is_some_and(|name| domains.iter().any(|it| is_within(name, it)));
        if self.proxy.is_none() || is_loopback(url.host()) || is_in(&self.direct_domains) {
            return Some(Route::Direct);
        }
        is_in(&self.proxy_domains).then_some(Route::Proxy)
    }

    /// The route of a URL that leads to `found`, for a plugin that was granted the `named` private addresses.
    pub(crate) fn route_by_addresses(
        &self,
        url: &Url,
        found: &[IpAddr],
        named: &[AddressRange],
    ) -> Result<Route, PrivateAddress> {
        // To the proxy, loopback would mean its own machine.
        let is_direct = |address: &IpAddr| {
            address.to_canonical().is_loopback() || self.direct_ranges.iter().any(|range| range.contains(*address))
        };
        if found.iter().any(is_direct) {
            return Ok(Route::Direct);
        }
        // The proxy may pick any of the addresses, so each of them must pass.
        found.iter().try_for_each(|address| permitted(vec![(*address, 0).into()], named).map(drop))?;
        // The proxy looks the name up again, and may be told another address. With TLS, a server there would fail the
        // check of its certificate. Without, nothing would notice, so the proxy is not given the name.
        let pinned = found.iter().find(|address| address.is_ipv4()).or(found.first());
        Ok(pinned.filter(|_| url.scheme() == "http").map_or(Route::Proxy, |address| Route::ProxyTo(*address)))
    }
}

/// A client for a server that the operator names. Loopback is reached without a proxy. Any other server must use HTTPS,
/// in its redirects too. Without `network.proxy`, the variable `HTTPS_PROXY` applies.
pub fn client_builder_for(url: &Url) -> ClientBuilder {
    let network = Network::current();
    match network.proxy_unless_listed() {
        _ if is_loopback(url.host()) => network.client_builder().no_proxy(),
        Some(proxy) => network.client_builder().https_only(true).proxy(proxy),
        None => network.client_builder().https_only(true),
    }
}

fn read_authorities(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = std::fs::read(file)?;
    let found: Vec<_> = CertificateDer::pem_slice_iter(model::without_bom(&text)).collect::<Result<_, _>>()?;
    ensure!(!found.is_empty(), "it must hold certificates as PEM, from -----BEGIN CERTIFICATE-----");
    let (_, unreadable) = rustls::RootCertStore::empty().add_parsable_certificates(found.iter().cloned());
    ensure!(unreadable == 0, "a certificate in it is damaged");
    Ok(found)
}

/// Reads `example.com`, `.example.com` or `*.example.com`. Each stands for the domain and all below it.
fn domain(entry: &str, setting: &str) -> Result<String> {
    let bare = entry.trim().trim_start_matches("*.").trim_matches('.').to_ascii_lowercase();
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    ensure!(!bare.is_empty() && bare.bytes().all(is_plain), "{entry:?} in {setting} is no domain: write example.com");
    Ok(bare)
}

fn is_within(name: &str, domain: &str) -> bool {
    name.trim_end_matches('.').strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn network(proxy: &str, no_proxy: &[&str]) -> Result<Network> {
        Network::new(&NetworkSettings {
            proxy: Some(proxy.parse().unwrap()),
            no_proxy: no_proxy.iter().map(|entry| (*entry).to_owned()).collect(),
            proxy_resolves: vec!["vendor.example".to_owned()],
            ..NetworkSettings::default()
        })
    }

    #[test]
    fn the_address_rules_hold_behind_a_proxy() {
        let network = network("http://proxy.example:3128", &[" *.Corp.example", "10.1.0.0/16"]).unwrap();
        let (address, named) = (|text: &str| text.parse::<IpAddr>().unwrap(), ["10.2.0.7".parse().unwrap()]);
        let cases = [
            ("https://a.example", "1.2.3.4", Ok(Route::Proxy)),
            ("http://a.example", "2a00:1::1 1.2.3.4", Ok(Route::ProxyTo(address("1.2.3.4")))),
            ("https://a.example", "10.2.0.7", Ok(Route::Proxy)),
            ("https://a.example", "10.2.0.8", Err("10.2.0.8")),
            ("https://a.example", "1.2.3.4 10.2.0.8", Err("10.2.0.8")),
            ("https://10.2.0.8", "10.2.0.8", Err("10.2.0.8")),
            ("https://a.example", "1.2.3.4 127.0.0.1", Ok(Route::Direct)),
            ("https://a.example", "10.1.0.1", Ok(Route::Direct)),
            ("https://localhost", "", Ok(Route::Direct)),
            ("https://git.corp.example", "", Ok(Route::Direct)),
            ("https://api.vendor.example", "", Ok(Route::Proxy)),
            ("https://othervendor.example", "10.2.0.8", Err("10.2.0.8")),
        ];
        for (url, found, expected) in cases {
            let (url, found) = (url.parse().unwrap(), Vec::from_iter(found.split_whitespace().map(address)));
            let route =
                network.route_by_name(&url).map_or_else(|| network.route_by_addresses(&url, &found, &named), Ok);
            assert_eq!(route, expected.map_err(|refused| PrivateAddress(address(refused))), "{url} {found:?}");
        }
    }

    #[test]
    fn a_setting_that_cannot_be_applied_is_refused_without_its_password() {
        for (proxy, entry, cause) in
            [("socks5://me:hunter2@a.example", "", "http://"), ("http://a.example", "*", "no domain")]
        {
            let error = network(proxy, &[entry]).err().unwrap().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
