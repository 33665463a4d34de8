//! Where config, runs and memory live.

use std::path::PathBuf;

use windlass_runtime::Store;

use crate::{Environment, Error};

/// The user's directories for Windlass: the usual XDG ones, or both `WINDLASS_HOME`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Home {
    /// Holds the user's config, and which projects they trust.
    pub config: PathBuf,
    /// Holds runs, memory and evaluations.
    pub data: PathBuf,
}

impl Home {
    /// The directories that `environment` names.
    pub fn find(environment: &Environment) -> Result<Self, Error> {
        let find = |variable, usual| {
            let own = environment.get("WINDLASS_HOME").map(|dir| environment.dir().join(dir));
            let base = environment.get(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
            let base = base.or_else(|| Some(environment.user_home()?.join(usual)));
            own.or(base.map(|dir| dir.join("windlass"))).ok_or(Error::NoHome)
        };
        Ok(Self {
            config: find("XDG_CONFIG_HOME", ".config")?,
            data: find("XDG_DATA_HOME", ".local/share")?,
        })
    }

    /// The user's config.
    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// The runs.
    pub fn store(&self) -> Store {
        Store::at(self.runs())
    }

    pub(crate) fn runs(&self) -> PathBuf {
        self.data.join("runs")
    }

    /// The directory of the copies that isolated runs work in.
    pub(crate) fn copies(&self) -> PathBuf {
        self.data.join("copies")
    }

    /// The directory of the remembered facts.
    pub fn memory(&self) -> PathBuf {
        self.data.join("memory")
    }

    /// The directory of the tokens for MCP servers, which no tool or command may read.
    pub fn mcp_logins(&self) -> PathBuf {
        self.data.join("mcp-logins")
    }

    /// The directories that no tool may change and no checkpoint holds.
    pub(crate) fn owned(&self) -> [PathBuf; 2] {
        [self.config.clone(), self.data.clone()]
    }
}
