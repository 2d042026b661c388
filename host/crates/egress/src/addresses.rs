//! Which addresses a plugin's request may reach.

use model::AddressRange;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::Url;

/// IANA's special-purpose ranges that are not globally reachable, with multicast and the reserved block.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
    192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
    ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("{0} is not a public address")]
pub struct PrivateAddress(pub IpAddr);

/// Keeps the addresses that are public or were named by the operator. Fails if that leaves none.
pub fn permitted(found: Vec<SocketAddr>, named: &[AddressRange]) -> Result<Vec<SocketAddr>, PrivateAddress> {
    let may_reach =
        |socket: &SocketAddr| is_public(socket.ip()) || named.iter().any(|range| range.contains(socket.ip()));
    let (kept, refused): (Vec<_>, Vec<_>) = found.into_iter().partition(may_reach);
    match refused.first() {
        Some(socket) if kept.is_empty() => Err(PrivateAddress(socket.ip().to_canonical())),
        _ => Ok(kept),
    }
}

/// The addresses that are not public among those that a URL leads to now.
pub async fn private_addresses_of(url: &Url) -> Vec<AddressRange> {
    if crate::Network::current().route_by_name(url) == Some(crate::network::Route::Proxy) {
        return Vec::new();
    }
    let found = addresses_of(url).await.into_iter().map(|address| address.to_canonical());
    found.filter(|address| !is_public(*address)).map(AddressRange::from).collect()
}

/// The addresses that a URL leads to now. A name that cannot be looked up has none.
pub async fn addresses_of(url: &Url) -> Vec<IpAddr> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    tokio::net::lookup_host((host, 0)).await.into_iter().flatten().map(|socket| socket.ip()).collect()
}

fn is_public(address: IpAddr) -> bool {
    static RANGES: LazyLock<Vec<IpNet>> =
        LazyLock::new(|| NOT_PUBLIC.split_whitespace().map(|range| range.parse().expect("a valid range")).collect());
    let address = match address.to_canonical() {
        // A NAT64 address is judged by the IPv4 address in its last bits.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        address => address,
    };
    !RANGES.iter().any(|range| range.contains(&address))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sockets(addresses: &str) -> Vec<SocketAddr> {
        addresses.split_whitespace().map(|address| (address.parse::<IpAddr>().unwrap(), 443).into()).collect()
    }

    #[test]
    fn only_public_addresses_pass() {
        let public = sockets("1.2.3.4 172.32.0.1 100.128.0.1 2a00:1::1 ::ffff:1.2.3.4 64:ff9b::1.2.3.4");
        assert_eq!(permitted(public.clone(), &[]), Ok(public));
        let private = "0.0.0.0 10.1.1.1 100.64.0.1 127.0.0.2 169.254.1.1 172.31.0.1 192.168.0.1 224.0.0.1 255.255.255.255 \
                       :: ::1 fe80::1 fd00::1 ff02::1 2002:a00:1:: 2001::1 64:ff9b:1::1";
        for socket in sockets(private) {
            assert!(permitted(vec![socket], &[]).is_err(), "{socket}");
        }
    }

    #[test]
    fn a_name_with_both_kinds_keeps_the_public_and_the_named() {
        let named = ["10.0.0.0/24".parse().unwrap()];
        assert_eq!(permitted(sockets("10.0.1.1 10.0.0.7 1.2.3.4"), &named), Ok(sockets("10.0.0.7 1.2.3.4")));
    }

    #[test]
    fn wrapping_an_ipv4_address_in_ipv6_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..20_000 {
            let address = Ipv4Addr::from_bits(random.u32(..));
            let nat64 = format!("64:ff9b::{address}").parse().unwrap();
            let public = is_public(address.into());
            assert_eq!((is_public(address.to_ipv6_mapped().into()), is_public(nat64)), (public, public), "{address}");
            assert!(!public || !(address.is_private() || address.is_loopback() || address.is_link_local()));
        }
    }
}
