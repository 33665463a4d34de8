//! Recognising a secret later, when whatever held it is gone, without storing it.

use std::fmt;

use super::recognise::Secret;

/// What is kept of a secret. It is written as one line.
pub(super) struct Fingerprint {
    length: usize,
    /// Spares hashing nearly every place in a text.
    check: u8,
    hash: blake3::Hash,
}

impl Fingerprint {
    pub(super) fn of(secret: &str, salt: &str) -> Self {
        let bytes = secret.as_bytes();
        Self { length: bytes.len(), check: check(bytes), hash: hash(bytes, salt) }
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ');
        let (length, check) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some(Self { length, check, hash: words.next()?.parse().ok()? }).filter(|_| length > 0)
    }

    pub(super) fn find(&self, text: &str, salt: &str) -> Option<Secret> {
        let is_it = |bytes: &&[u8]| check(bytes) == self.check && hash(bytes, salt) == self.hash;
        let found = text.as_bytes().windows(self.length).find(is_it)?;
        str::from_utf8(found).ok().map(Secret::anywhere)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.length, self.check, self.hash)
    }
}

fn check(bytes: &[u8]) -> u8 {
    bytes[0] ^ bytes[bytes.len() / 2].rotate_left(3) ^ bytes[bytes.len() - 1].rotate_left(5)
}

fn hash(bytes: &[u8], salt: &str) -> blake3::Hash {
    blake3::Hasher::new().update(salt.as_bytes()).update(bytes).finalize()
}
