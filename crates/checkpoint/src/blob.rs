//! The name of a file's saved contents, and reading them back.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Error;

/// Contents and where they are: digest, pack, offset and length. Equal contents are equal blobs.
#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
pub(crate) struct Blob(pub(crate) [u64; 2], pub(crate) u32, pub(crate) u64, pub(crate) u64);

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Blob {
    pub(crate) fn len(&self) -> u64 {
        self.3
    }

    /// The contents, checked against their digest.
    pub(crate) fn read(&self, dir: &Path) -> Result<Vec<u8>, Error> {
        let Self(expected, pack, offset, len) = *self;
        let path = pack_path(dir, pack);
        let read = || {
            let file = File::open(&path)?;
            let mut bytes = vec![0; len.min(file.metadata()?.len()) as usize];
            file.read_exact_at(&mut bytes, offset).map(|()| bytes)
        };
        let bytes = read().map_err(|error| Error::Damaged(path.clone(), error.to_string()))?;
        if digest(&bytes) != expected {
            return Err(Error::Damaged(path, "saved contents differ from their digest".into()));
        }
        Ok(bytes)
    }
}

pub(crate) fn digest(bytes: &[u8]) -> [u64; 2] {
    let hash = blake3::hash(bytes);
    let (words, _) = hash.as_bytes().as_chunks();
    [u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1])]
}

pub(crate) fn pack_path(dir: &Path, pack: u32) -> PathBuf {
    dir.join(format!("{pack:08x}.pack"))
}
