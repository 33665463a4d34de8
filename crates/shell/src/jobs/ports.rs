//! The TCP ports on which a tree of processes listens.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use windlass_process::Process;

/// The state of a listening socket in `/proc/net/tcp`.
const LISTENING: &str = "0A";

pub(super) fn of(root: u32) -> Vec<u16> {
    let tree = Process::find(root).map_or(vec![], |root| root.tree());
    let files = tree.iter().flat_map(|process| fs::read_dir(format!("/proc/{}/fd", process.pid())));
    let targets = files.flatten().flatten().flat_map(|file| file.path().read_link());
    let targets: HashSet<_> = targets.map(|target| target.to_string_lossy().into_owned()).collect();
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(format!("/proc/{root}/net/{name}")));
    let port = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, address, _, LISTENING, _, _, _, _, _, inode, ..]
            if targets.contains(&format!("socket:[{inode}]")) =>
        {
            u16::from_str_radix(address.rsplit(':').next()?, 16).ok()
        }
        _ => None,
    };
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    rows.filter_map(port).collect::<BTreeSet<_>>().into_iter().collect()
}
