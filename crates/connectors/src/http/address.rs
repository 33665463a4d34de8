//! Which addresses are public, and which hosts the user has allowed.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

pub(super) fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

/// 198.18.0.0/15 passes: VPN clients hand it out in place of every public address.
fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special =
        matches!(address.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _]);
    !(is_special || address.is_private() || address.is_loopback() || address.is_link_local())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let v4 = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address in them.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => is_public_v4(v4(high, low)),
        // So does Teredo, which hides it.
        [0x2001, 0, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Whether `rule`, a host with or without a port, names the host of `url`.
pub(super) fn allows(rule: &str, url: &Url) -> bool {
    let rule = rule.trim().trim_end_matches('/');
    let rule = rule.split_once("://").map_or(rule, |(_, rest)| rest);
    let (host, port) = match rule.rsplit_once(':') {
        _ if rule.parse::<Ipv6Addr>().is_ok() => (format!("[{rule}]"), None),
        Some((host, port)) if !rule.ends_with(']') => (host.into(), Some(port.parse().ok())),
        _ => (rule.into(), None),
    };
    Host::parse(&host).is_ok_and(|host| Some(host) == url.host().map(|host| host.to_owned()))
        && port.is_none_or(|port| port == url.port_or_known_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_of_the_open_internet_are_public() {
        let inner = "0.0.0.0 127.8.0.1 10.1.2.3 172.31.0.1 192.168.0.1 169.254.1.1 100.100.1.1 \
            192.0.0.8 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 \
            ::10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 2002:c0a8:1:: 2001::1";
        for address in inner.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["203.0.113.7", "172.32.0.1", "2001:db8::1", "64:ff9b::cb00:7107"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn a_rule_allows_its_host_and_port_and_no_other() {
        let allowed = |rule, url: &str| allows(rule, &url.parse().unwrap());
        assert!(allowed("Wiki.test", "http://wiki.test:81/"));
        assert!(allowed("wiki.test:443", "https://wiki.test/"));
        assert!(allowed("http://wiki.test:81/", "http://wiki.test:81/a"));
        assert!(allowed("::1", "http://[::1]:81/") && allowed("[::1]:81", "http://[::1]:81/"));
        assert!(!allowed("wiki.test:80", "http://wiki.test:81/"));
        assert!(!allowed("wiki.test:http", "http://wiki.test/"));
        assert!(!allowed("wiki.test", "http://a.wiki.test/"));
        assert!(!allowed("wiki.test", "http://wiki.test@other.test/"));
    }
}
