//! Which ports are in use on the host or in a sandbox, and by what.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use windlass_process::Process;

use crate::usage::Usage;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Protocol {
    Tcp,
    Udp,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Tcp { "tcp" } else { "udp" })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Listener {
    pub(crate) address: SocketAddr,
    pub(crate) inode: u64,
}

impl Listener {
    /// Whether it takes what is sent to `address`, and so is in the way of a socket bound there.
    pub(crate) fn overlaps(&self, address: SocketAddr) -> bool {
        let covers = |wide: IpAddr, other: IpAddr| {
            wide == other || wide.is_unspecified() && (wide.is_ipv6() || other.is_ipv4())
        };
        let (own, other) = (self.address.ip().to_canonical(), address.ip().to_canonical());
        self.address.port() == address.port() && (covers(own, other) || covers(other, own))
    }

    /// Such as "`node` (pid 4182 on the host)". Only root can tell for another user's process.
    pub(crate) fn holder(&self) -> String {
        let holds = |pid: &u32| sockets_of(*pid).any(|inode| inode == self.inode);
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let process = pids.find(holds).and_then(Usage::of);
        process.map_or("another user's process".into(), |Usage { name, pid, .. }| {
            format!("`{name}` (pid {pid} on the host)")
        })
    }
}

/// The TCP ports on which the process `root` and its descendants listen.
pub(crate) fn of_tree(root: u32) -> Vec<u16> {
    let tree = Process::find(root).map_or(vec![], |root| root.tree());
    let held: HashSet<_> = tree.iter().flat_map(|process| sockets_of(process.pid())).collect();
    let own = listeners(root, Protocol::Tcp).into_iter().filter(|it| held.contains(&it.inode));
    own.map(|it| it.address.port()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Their inodes.
fn sockets_of(pid: u32) -> impl Iterator<Item = u64> {
    let files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    files.filter_map(|file| {
        let target = file.path().read_link().ok()?;
        target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    })
}

/// The listeners in the network of the process `pid`, which may be "self".
pub(crate) fn listeners(pid: impl fmt::Display, protocol: Protocol) -> Vec<Listener> {
    let waiting = if protocol == Protocol::Tcp { "0A" } else { "07" };
    let parse = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, state, _, _, _, _, _, inode, ..] if state == waiting => {
            Some(Listener { address: address(local)?, inode: inode.parse().ok()? })
        }
        _ => None,
    };
    let tables =
        ["", "6"].map(|six| fs::read_to_string(format!("/proc/{pid}/net/{protocol}{six}")));
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(parse).collect()
}

/// The kernel prints an address as 32-bit words in its own byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let mut bytes = vec![];
    for start in (0..words.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(words.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let ip = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(four) => Ipv4Addr::from(four).into(),
        Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).into(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_is_in_the_way_of_every_address_of_its_kind() {
        for (held, wanted, expected) in [
            ("127.0.0.1:80", "0.0.0.0:80", true),
            ("0.0.0.0:80", "127.0.0.1:80", true),
            ("[::]:80", "127.0.0.1:80", true),
            ("127.0.0.1:80", "[::ffff:127.0.0.1]:80", true),
            ("127.0.0.1:80", "127.0.0.2:80", false),
            ("0.0.0.0:80", "[::1]:80", false),
            ("0.0.0.0:80", "0.0.0.0:81", false),
        ] {
            let listener = Listener { address: held.parse().unwrap(), inode: 0 };
            assert_eq!(listener.overlaps(wanted.parse().unwrap()), expected, "{held} {wanted}");
        }
    }
}
