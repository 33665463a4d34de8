//! The name of a file's saved contents, and reading them back.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) type Digest = [u64; 2];

/// Contents and where they are. Equal contents are equal blobs. The log spells it as an array.
#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
#[serde(into = "(Digest, u32, u64, u64, u64)")]
pub(crate) struct Blob {
    pub(crate) digest: Digest,
    pub(crate) pack: u32,
    pub(crate) offset: u64,
    pub(crate) len: u64,
    /// If not 0, the length of the contents, and the pack holds the list of their chunks.
    #[serde(default)]
    pub(crate) chunked: u64,
}

impl From<Blob> for (Digest, u32, u64, u64, u64) {
    fn from(blob: Blob) -> Self {
        (blob.digest, blob.pack, blob.offset, blob.len, blob.chunked)
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl Blob {
    /// The length of the contents.
    pub(crate) fn size(&self) -> u64 {
        if self.chunked > 0 { self.chunked } else { self.len }
    }
}

/// Reads blobs from the packs in one directory.
pub(crate) struct BlobReader {
    dir: PathBuf,
    packs: HashMap<u32, File>,
    buffer: Vec<u8>,
}

impl BlobReader {
    pub(crate) fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), packs: HashMap::new(), buffer: vec![] }
    }

    /// Hands over the bytes at the blob's place, a piece at a time.
    fn stored(
        &mut self,
        blob: &Blob,
        mut each: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let file = match self.packs.entry(blob.pack) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(slot) => slot.insert(File::open(pack_path(&self.dir, blob.pack))?),
        };
        for done in (0..blob.len).step_by(1 << 18) {
            self.buffer.resize((blob.len - done).min(1 << 18) as usize, 0);
            file.read_exact_at(&mut self.buffer, blob.offset.saturating_add(done))?;
            each(&self.buffer)?;
        }
        Ok(())
    }

    /// The blobs whose bytes make up the contents.
    pub(crate) fn chunks(&mut self, blob: &Blob) -> io::Result<Vec<Blob>> {
        if blob.chunked == 0 {
            return Ok(vec![*blob]);
        }
        let mut list = vec![];
        self.stored(blob, |bytes| list.write_all(bytes))?;
        Ok(serde_json::from_slice(&list)?)
    }

    /// Writes out the contents, and fails at the end if they differ from their digest.
    pub(crate) fn copy(&mut self, blob: &Blob, out: &mut impl Write) -> io::Result<()> {
        let mut hasher = blake3::Hasher::new();
        for chunk in self.chunks(blob)? {
            self.stored(&chunk, |bytes| {
                hasher.update(bytes);
                out.write_all(bytes)
            })?;
        }
        match shorten(hasher.finalize()) == blob.digest {
            true => Ok(()),
            false => Err(io::Error::other("its saved contents differ from their digest")),
        }
    }

    pub(crate) fn check(&mut self, blob: &Blob) -> io::Result<()> {
        self.copy(blob, &mut io::sink())
    }
}

pub(crate) fn shorten(hash: blake3::Hash) -> Digest {
    let (words, _) = hash.as_bytes().as_chunks();
    [u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1])]
}

pub(crate) fn digest_of(file: impl io::Read) -> io::Result<Digest> {
    Ok(shorten(blake3::Hasher::new().update_reader(file)?.finalize()))
}

pub(crate) fn pack_path(dir: &Path, pack: u32) -> PathBuf {
    dir.join(format!("{pack:08x}.pack"))
}
