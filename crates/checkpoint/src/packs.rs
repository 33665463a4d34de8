//! File contents, stored once each in append-only packs. A large file is stored by chunks, so that
//! a small change to it costs little.
//!
//! A pack has one writer, ever. That lets a later run adopt it by a hard link, and the file system
//! frees it when the last run that holds it is removed.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use fastcdc::v2020::StreamCDC;

use crate::blob::{Blob, BlobReader, Digest, digest_of, pack_path, shorten};
use crate::tree::Tree;

/// The most packs that a run adopts, so that a long line of runs does not pile them up.
const MOST_ADOPTED: usize = 32;
/// The largest chunk. The average one is a quarter of this.
const CHUNK: usize = 256 << 10;
/// After this much, the disk is set to work, so that the sync before a change finds little to do.
const WRITE_AHEAD: u64 = 4 << 20;
/// The fewest adopted files that are worth a thread to check.
const CHECKED_BY_A_THREAD: usize = 1000;

/// Adds contents to a run's packs.
pub(crate) struct Packs {
    dir: PathBuf,
    /// What the packs hold, and whether that was written or checked since they were opened.
    known: HashMap<Digest, (Blob, bool)>,
    reader: BlobReader,
    id: u32,
    file: Option<BufWriter<File>>,
    len: u64,
    /// How much of the pack the log refers to.
    committed: u64,
    synced: u64,
}

impl Packs {
    pub(crate) fn new(dir: &Path) -> Self {
        let (known, reader, id) = (HashMap::new(), BlobReader::new(dir), new_id());
        Self { dir: dir.to_owned(), known, reader, id, file: None, len: 0, committed: 0, synced: 0 }
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Notes that the packs already hold these contents.
    pub(crate) fn note(&mut self, blob: &Blob, is_sound: bool) {
        if !self.known.contains_key(&blob.digest) {
            let chunks = self.reader.chunks(blob).unwrap_or_default();
            for blob in chunks.into_iter().chain([*blob]) {
                self.known.entry(blob.digest).or_insert((blob, is_sound));
            }
        }
    }

    /// A sound copy of these contents, if there is one.
    fn find(&mut self, digest: Digest) -> Option<Blob> {
        let (blob, is_sound) = self.known.get_mut(&digest)?;
        *is_sound = *is_sound || self.reader.check(blob).is_ok();
        is_sound.then_some(*blob)
    }

    /// Saves the first `len` bytes of `file`, or gives `None` if they can't be read.
    pub(crate) fn save(
        &mut self,
        file: &File,
        len: u64,
        cancel: &AtomicBool,
    ) -> io::Result<Option<Blob>> {
        let mut file = file.take(len);
        if len <= CHUNK as u64 {
            let mut bytes = Vec::with_capacity(len as usize);
            return file.read_to_end(&mut bytes).ok().map(|_| self.put(&bytes)).transpose();
        }
        let (mut hasher, mut chunks) = (blake3::Hasher::new(), vec![]);
        for chunk in StreamCDC::new(file, CHUNK / 16, CHUNK / 4, CHUNK) {
            if cancel.load(Ordering::Relaxed) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let Ok(chunk) = chunk else { return Ok(None) };
            hasher.update(&chunk.data);
            chunks.push(self.put(&chunk.data)?);
        }
        let digest = shorten(hasher.finalize());
        match self.find(digest) {
            Some(known) => Ok(Some(known)),
            None if chunks.is_empty() => self.put(&[]).map(Some),
            None => self.append(digest, &serde_json::to_vec(&chunks)?, hasher.count()).map(Some),
        }
    }

    /// Makes a file that nobody writes to a pack of its own, without copying it.
    pub(crate) fn link(&mut self, path: &Path, file: &File, len: u64) -> Option<Blob> {
        let pack = new_id();
        let linked = pack_path(&self.dir, pack);
        fs::hard_link(path, &linked).ok()?;
        let digest = digest_of(file.take(len)).ok();
        let known = digest.and_then(|digest| self.find(digest));
        let (Some(digest), None) = (digest, known) else {
            let _ = fs::remove_file(linked);
            return known;
        };
        let blob = Blob { digest, pack, offset: 0, len, chunked: 0 };
        self.known.insert(digest, (blob, true));
        Some(blob)
    }

    /// Whether `blob` is this very file, by [`link`](Self::link).
    pub(crate) fn is_link(&self, blob: &Blob, file: &Metadata) -> bool {
        let pack = pack_path(&self.dir, blob.pack).metadata();
        pack.is_ok_and(|pack| {
            (pack.dev(), pack.ino(), blob.len) == (file.dev(), file.ino(), file.len())
        })
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<Blob> {
        let digest = shorten(blake3::hash(bytes));
        self.find(digest).map_or_else(|| self.append(digest, bytes, 0), Ok)
    }

    fn append(&mut self, digest: Digest, bytes: &[u8], chunked: u64) -> io::Result<Blob> {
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
        let blob =
            Blob { digest, pack: self.id, offset: self.len, len: bytes.len() as u64, chunked };
        self.len += blob.len;
        let (from, to) = (blob.offset / WRITE_AHEAD, self.len / WRITE_AHEAD);
        if from < to {
            start_writing(file.get_ref(), from * WRITE_AHEAD);
        }
        self.known.insert(digest, (blob, true));
        Ok(blob)
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), Write::flush)
    }

    /// Notes that the log now refers to all that was saved.
    pub(crate) fn commit(&mut self) {
        self.committed = self.len;
    }

    /// Gives back the room that a failed snapshot took, and goes on in a new pack.
    pub(crate) fn abandon(&mut self) {
        let (id, committed) = (self.id, self.committed);
        self.known.retain(|_, (blob, _)| blob.pack != id || blob.offset < committed);
        if let Some((file, _unwritten)) = self.file.take().map(BufWriter::into_parts) {
            let _ = file.set_len(committed);
            if self.synced < committed {
                let _ = file.sync_data();
            }
        }
        (self.id, self.len, self.committed, self.synced) = (new_id(), 0, 0, 0);
    }

    pub(crate) fn sync(&mut self) -> io::Result<()> {
        if let Some(file) = self.file.as_ref().filter(|_| self.synced < self.committed) {
            file.get_ref().sync_data()?;
            self.synced = self.committed;
        }
        Ok(())
    }

    /// Links the packs in `from` that `tree` mostly uses, and keeps only the files that they hold
    /// undamaged.
    pub(crate) fn adopt(&mut self, from: &Path, tree: &mut Tree, cancel: &AtomicBool) {
        let mut theirs = BlobReader::new(from);
        let mut blobs: Vec<Blob> = tree.0.values().filter_map(|e| e.node.blob()).copied().collect();
        blobs.sort_by_key(|blob| (blob.pack, blob.offset));
        blobs.dedup();
        let mut used: HashMap<u32, u64> = HashMap::new();
        for blob in &blobs {
            let list = (blob.chunked > 0).then_some(*blob);
            for part in theirs.chunks(blob).unwrap_or_default().into_iter().chain(list) {
                let live = used.entry(part.pack).or_default();
                *live = live.saturating_add(part.len);
            }
        }
        let mut used: Vec<_> = used.into_iter().collect();
        used.sort_by_key(|(_, live)| std::cmp::Reverse(*live));
        for (pack, live) in used.into_iter().take(MOST_ADOPTED) {
            let path = pack_path(from, pack);
            if path.metadata().is_ok_and(|meta| live >= meta.len() / 2) {
                let _ = fs::hard_link(&path, pack_path(&self.dir, pack));
            }
        }
        let mut sound = HashSet::new();
        self.known.reserve(blobs.len());
        for (blob, is_sound) in check_all(&self.dir, &blobs, cancel) {
            sound.extend(is_sound.then_some((blob.digest, blob.pack, blob.offset)));
            // The other chunks of a damaged file can still be used, once each is checked.
            self.note(&blob, is_sound);
        }
        let is_sound = |blob: &Blob| sound.contains(&(blob.digest, blob.pack, blob.offset));
        tree.0.retain(|_, entry| entry.node.blob().is_some_and(is_sound));
    }
}

/// Each blob that was checked before `cancel`, and whether it is sound. It uses every processor.
fn check_all(dir: &Path, blobs: &[Blob], cancel: &AtomicBool) -> Vec<(Blob, bool)> {
    let check = |share: &[Blob]| -> Vec<_> {
        let mut reader = BlobReader::new(dir);
        let share = share.iter().take_while(|_| !cancel.load(Ordering::Relaxed));
        share.map(|blob| (*blob, reader.check(blob).is_ok())).collect()
    };
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let mut shares = blobs.chunks(blobs.len().div_ceil(threads).max(CHECKED_BY_A_THREAD));
    let own = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let start = |share| thread::Builder::new().spawn_scoped(scope, move || check(share));
        // A share that no thread checks is not adopted, and so is saved anew.
        let others: Vec<_> = shares.flat_map(start).collect();
        check(own)
            .into_iter()
            .chain(others.into_iter().flat_map(|it| it.join()).flatten())
            .collect()
    })
}

/// Has the kernel begin to put `file` on disk from `offset` on, and does not wait. This advice does
/// that for new pages, and leaves them in the cache.
pub(crate) fn start_writing(file: &File, offset: u64) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, offset, None, rustix::fs::Advice::DontNeed);
    #[cfg(not(target_os = "linux"))]
    let _ = (file, offset);
}

fn new_id() -> u32 {
    RandomState::new().hash_one(()) as u32
}
