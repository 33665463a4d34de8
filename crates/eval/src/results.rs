//! What an evaluation found, as `results.json` holds it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, Summary, Trial, workspace};

pub(crate) const FILE_NAME: &str = "results.json";
/// The format that this release writes, and the newest that it reads.
pub(crate) const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 1 << 30;

/// What is read first, since the rest may have any form in a later version.
#[derive(Deserialize)]
struct Header {
    version: u64,
}

/// The trials of one evaluation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    /// The suite's name.
    pub suite: String,
    /// What was evaluated, in a few words.
    pub label: String,
    /// The same in full.
    pub settings: serde_json::Value,
    /// How many trials were asked for.
    pub planned: usize,
    /// Those that ended, by case and repeat.
    pub trials: Vec<Trial>,
}

impl Results {
    /// Reads a `results.json`, or the one in a folder.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let file = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        let bytes = workspace::read(&file, MAX_FILE_BYTES).map_err(Error::at(&file))?;
        let text = windlass_tools::decode_text(&bytes).unwrap_or_default();
        if let Ok(Header { version }) = serde_json::from_str(&text)
            && version > VERSION
        {
            let problem = format!("these results have format version {version}; upgrade Windlass");
            return Err(Error::unusable(&file, problem));
        }
        serde_json::from_str(&text).map_err(|error| Error::Mistake {
            file,
            line: error.line(),
            problem: format!("these are not results of `windlass eval` ({error})"),
        })
    }

    /// The figures over all trials.
    pub fn summary(&self) -> Summary {
        Summary::of(&self.trials)
    }

    /// How many of the planned trials have no score.
    pub fn missing(&self) -> usize {
        self.planned.saturating_sub(self.summary().scored)
    }

    /// The figures for each value of `key`.
    pub(crate) fn by(&self, key: impl Fn(&Trial) -> &str) -> BTreeMap<&str, Summary> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.trials.iter().for_each(|trial| groups.entry(key(trial)).or_default().push(trial));
        groups.into_iter().map(|(name, trials)| (name, Summary::of(trials))).collect()
    }
}
