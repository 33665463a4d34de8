//! Where config, runs and memory live.

use std::path::PathBuf;

use anyhow::Context;
use etcetera::BaseStrategy;
use windlass::Store;

/// The user's directories for Windlass: the platform's usual ones, or both `WINDLASS_HOME`.
#[derive(Clone, Debug)]
pub(crate) struct Home {
    pub(crate) config: PathBuf,
    pub(crate) data: PathBuf,
}

impl Home {
    pub(crate) fn find() -> anyhow::Result<Self> {
        if let Some(dir) = std::env::var_os("WINDLASS_HOME").filter(|dir| !dir.is_empty()) {
            let dir = std::path::absolute(dir)?;
            return Ok(Self { config: dir.clone(), data: dir });
        }
        let base = etcetera::choose_base_strategy().context("set HOME or WINDLASS_HOME")?;
        Ok(Self {
            config: base.config_dir().join("windlass"),
            data: base.data_dir().join("windlass"),
        })
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub(crate) fn store(&self) -> Store {
        Store::at(self.data.join("runs"))
    }

    /// The directories that no tool may change and no checkpoint holds.
    pub(crate) fn owned(&self) -> [PathBuf; 2] {
        [self.config.clone(), self.data.clone()]
    }

    pub(crate) fn memory(&self) -> PathBuf {
        self.data.join("memory")
    }
}
