//! File contents, stored once each in append-only packs.
//!
//! A pack has one writer, ever. That lets a later run adopt it by a hard link, and the file system
//! frees it when the last run that holds it is removed.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::blob::{Blob, digest, pack_path};
use crate::tree::{Node, Tree};

/// The most packs that a run adopts, so that a long line of runs does not pile them up.
const MOST_ADOPTED: usize = 32;

/// Adds contents to a run's packs.
pub(crate) struct Packs {
    dir: PathBuf,
    known: HashMap<[u64; 2], Blob>,
    id: u32,
    file: Option<BufWriter<File>>,
    len: u64,
}

impl Packs {
    pub(crate) fn new(dir: &Path) -> Self {
        let id = RandomState::new().hash_one(dir) as u32;
        Self { dir: dir.to_owned(), known: HashMap::new(), id, file: None, len: 0 }
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Notes that the packs already hold this node's contents.
    pub(crate) fn note(&mut self, node: &Node) {
        if let Node::File(_, blob) = node {
            self.known.insert(blob.0, *blob);
        }
    }

    pub(crate) fn put(&mut self, bytes: &[u8]) -> io::Result<Blob> {
        let blob = Blob(digest(bytes), self.id, self.len, bytes.len() as u64);
        if let Some(known) = self.known.get(&blob.0) {
            return Ok(*known);
        }
        let file = match &mut self.file {
            Some(file) => file,
            empty => {
                let path = pack_path(&self.dir, self.id);
                let file =
                    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
                empty.insert(BufWriter::with_capacity(1 << 16, file))
            }
        };
        file.write_all(bytes)?;
        self.len += blob.len();
        self.known.insert(blob.0, blob);
        Ok(blob)
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), Write::flush)
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| file.get_ref().sync_data())
    }

    /// Links the packs in `from` that `tree` mostly uses, and keeps only the files that they hold.
    pub(crate) fn adopt(&mut self, from: &Path, tree: &mut Tree) {
        let mut used: HashMap<u32, (u64, u64)> = HashMap::new();
        for entry in tree.0.values() {
            if let Node::File(_, Blob(_, pack, offset, len)) = entry.0 {
                let (live, end) = used.entry(pack).or_default();
                (*live, *end) = (live.saturating_add(len), offset.saturating_add(len).max(*end));
            }
        }
        let mut used: Vec<_> = used.into_iter().collect();
        used.sort_by_key(|(_, (live, _))| std::cmp::Reverse(*live));
        used.truncate(MOST_ADOPTED);
        used.retain(|&(pack, (live, end))| {
            let path = pack_path(from, pack);
            path.metadata().is_ok_and(|meta| meta.len() >= end && live >= meta.len() / 2)
                && fs::hard_link(&path, pack_path(&self.dir, pack)).is_ok()
        });
        let linked = |blob: Blob| used.iter().any(|(pack, _)| *pack == blob.1);
        tree.0.retain(|_, entry| matches!(entry.0, Node::File(_, blob) if linked(blob)));
        tree.0.values().for_each(|entry| self.note(&entry.0));
    }
}
