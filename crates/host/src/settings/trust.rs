//! Which projects' configs the user has trusted, and what an untrusted one may still set.

use std::fs;
use std::path::{Path, PathBuf};

use windlass_approvals::Mode;

use super::options::on;
use super::{ConfigFile, Options};
use crate::{Error, Home};

/// These start no program, widen no permission, redirect no provider and raise no bill's ceiling.
const HARMLESS: [&str; 11] = [
    "max_steps",
    "max_tool_calls",
    "timeout",
    "stall_wait",
    "retries",
    "verify_rounds",
    "deny",
    "stop_on",
    "protocol",
    "assist",
    "reasoning",
];

impl Home {
    /// Lets the config of the project at `workspace` set anything, until it is edited. Gives the
    /// file, and what it sets.
    pub fn trust(&self, workspace: &Path) -> Result<(PathBuf, Options), Error> {
        let absent = || Error::NoProjectConfig(workspace.into());
        let path = ConfigFile::of_project(workspace).ok_or_else(absent)?;
        let file = ConfigFile::read(&path)?.ok_or_else(absent)?;
        let options = file.options()?;
        self.set_trust(&path, Some(&file.text))?;
        Ok((path, options))
    }

    /// Withdraws that trust, and gives the file.
    pub fn distrust(&self, workspace: &Path) -> Result<PathBuf, Error> {
        let path = ConfigFile::of_project(workspace);
        let path = path.ok_or_else(|| Error::NoProjectConfig(workspace.into()))?;
        self.set_trust(&path, None)?;
        Ok(path)
    }

    /// Trusts the file at `path` while it has this `text`, or no longer.
    pub(crate) fn set_trust(&self, path: &Path, text: Option<&str>) -> Result<(), Error> {
        let record = self.trust_record(path);
        let done = match text {
            Some(text) => fs::create_dir_all(self.config.join("trusted"))
                .and_then(|()| fs::write(&record, digest(text))),
            None if record.exists() => fs::remove_file(&record),
            None => Ok(()),
        };
        done.map_err(|why| Error::file(record, why))
    }

    pub(super) fn trusts(&self, file: &ConfigFile) -> bool {
        self.trusts_text(&file.path, &file.text)
    }

    pub(crate) fn trusts_text(&self, path: &Path, text: &str) -> bool {
        fs::read_to_string(self.trust_record(path)).is_ok_and(|known| known == digest(text))
    }

    /// The file that holds the digest of the trusted text of `config`.
    fn trust_record(&self, config: &Path) -> PathBuf {
        let name = blake3::hash(config.as_os_str().as_encoded_bytes()).to_hex();
        self.config.join("trusted").join(&name[..32])
    }
}

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_string()
}

/// Unsets the options that need trust, and gives their keys.
pub(super) fn confine(options: &mut Options) -> Vec<&'static str> {
    let narrows = |key: &&str| match *key {
        "require_evidence" => on(options.require_evidence),
        "review" => on(options.review),
        "plan" => on(options.plan),
        "no_memory" => on(options.no_memory),
        "hide" | "protect" => true,
        "stall_repeats" => options.stall_repeats != Some(0),
        "approval" => options.approval == Some(Mode::ReadOnly),
        key => HARMLESS.contains(&key),
    };
    let (kept, ignored): (Vec<_>, Vec<_>) = options.keys().partition(narrows);
    options.retain(|key| kept.contains(&key));
    ignored
}
