//! Which addresses are public.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether `address` is on the open internet, and not private, loopback, link-local or reserved.
pub fn is_public(address: IpAddr) -> bool {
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
}
