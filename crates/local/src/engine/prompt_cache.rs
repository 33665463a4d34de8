//! The KV cache of a prompt's fixed start, kept on disk so that a new process need not read it again.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::transformer::Transformer;
use crate::error::Result;
use crate::reporter::Reporter;

/// Each takes some 70 MB with the default model.
const MOST_KEPT: usize = 4;

pub(super) struct PromptCache {
    folder: PathBuf,
    /// Tells these weights, and this layout of the cache, from all others.
    identity: DefaultHasher,
}

impl PromptCache {
    pub(super) fn new(folder: &Path, model: &Path) -> Self {
        let stamp = fs::metadata(model).ok().map(|file| (file.len(), file.modified().ok()));
        let mut identity = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), super::kernels::LANES, model.canonicalize().ok(), stamp)
            .hash(&mut identity);
        Self { folder: folder.into(), identity }
    }

    /// Brings `tokens` into the transformer's cache. A disk that fails only costs time.
    pub(super) fn prime(
        &self,
        transformer: &mut Transformer,
        tokens: &[u32],
        reporter: &Reporter,
    ) -> Result<()> {
        let mut name = self.identity.clone();
        tokens.hash(&mut name);
        let path = self.folder.join(format!("{:016x}.kv", name.finish()));
        let load = |transformer: &mut Transformer| {
            let mut file = File::open(&path)?;
            transformer.visit_cache(tokens, |list| file.read_exact(list))
        };
        if transformer.known(tokens) < tokens.len() && load(transformer).is_err() {
            transformer.logits(tokens, Vec::new, reporter)?;
            drop(self.save(transformer, tokens, &path));
        }
        Ok(())
    }

    fn save(&self, transformer: &mut Transformer, tokens: &[u32], path: &Path) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut old: Vec<_> = fs::read_dir(&self.folder)?.flatten().collect();
        old.sort_by_cached_key(|entry| entry.metadata().and_then(|file| file.modified()).ok());
        old.iter().rev().skip(MOST_KEPT - 1).try_for_each(|entry| fs::remove_file(entry.path()))?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        transformer.visit_cache(tokens, |list| draft.write_all(list))?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    }
}
