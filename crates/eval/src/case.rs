//! One case, as its TOML file states it.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use windlass_core::{Limits, Money};

use crate::Error;
use crate::check::Check;
use crate::playback::Move;
use crate::workspace::{self, Inside};

/// The file that makes a folder one case.
pub(crate) const FILE_NAME: &str = "case.toml";
/// The extension of a folder that cases share as their workspace.
pub(crate) const SHARED: &str = "workspace";
const MAX_FILE_BYTES: u64 = 16 << 20;
const COMMAND_SECONDS: u64 = 120;

/// A task, its starting workspace, limits and checks.
#[derive(Debug)]
pub struct Case {
    pub(crate) name: String,
    pub(crate) split: Split,
    /// Changes with anything in the case, so that old trials are not taken for new ones.
    pub(crate) digest: String,
    pub(crate) file: PathBuf,
    pub(crate) spec: Spec,
}

/// Whether a case may be tuned on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Split {
    /// It may.
    Dev,
    /// It is below a folder named `held-out`, and is only measured.
    HeldOut,
}

impl std::fmt::Display for Split {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for Split {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut splits = [Self::Dev, Self::HeldOut].into_iter();
        splits.find(|split| split.to_string() == text).ok_or("write `dev` or `held-out`")
    }
}

/// There is no key for a permission or a provider: a suite may be a stranger's.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Spec {
    pub(crate) family: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) tags: Vec<String>,
    pub(crate) task: String,
    pub(crate) max_steps: Option<NonZeroU64>,
    pub(crate) max_tool_calls: Option<u64>,
    pub(crate) max_tokens: Option<NonZeroU64>,
    pub(crate) max_cost: Option<Money>,
    pub(crate) timeout_s: Option<NonZeroU64>,
    pub(crate) command_timeout_s: Option<NonZeroU64>,
    pub(crate) workspace: Option<String>,
    pub(crate) setup: Option<String>,
    pub(crate) verify: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) db: Vec<Inside>,
    pub(crate) playback: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) wrong_answers: Vec<String>,
    pub(crate) checks: Vec<Check>,
    pub(crate) reference: Vec<Move>,
    #[serde(skip_serializing)]
    pub(crate) files: BTreeMap<Inside, String>,
    #[serde(skip_serializing)]
    pub(crate) check_files: BTreeMap<Inside, String>,
}

impl Case {
    pub(crate) fn read(file: &Path, name: String, split: Split) -> Result<Self, Error> {
        let bytes = workspace::read(file, MAX_FILE_BYTES).map_err(Error::at(file))?;
        let text = windlass_tools::decode_text(&bytes)
            .ok_or_else(|| Error::unusable(file, "this is not text; a case is a TOML file"))?;
        // Git and Windows editors change line ends, and an inline script must still run.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mistake = |at: usize, problem: &str| Error::Mistake {
            file: file.to_owned(),
            line: 1 + text.bytes().take(at).filter(|byte| *byte == b'\n').count(),
            problem: problem.trim_end().into(),
        };
        let spec: Spec = toml::Deserializer::parse(&text)
            .and_then(windlass_core::json::check_depth)
            .and_then(|()| toml::from_str(&text))
            .map_err(|error| mistake(error.span().map_or(0, |span| span.start), error.message()))?;
        let mut case = Self { name, split, digest: String::new(), file: file.to_owned(), spec };
        if let Some((key, problem)) = case.gap() {
            let line = text.find(&format!("\n{key}")).map_or(0, |at| at + 1);
            return Err(mistake(line, problem));
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update(text.as_bytes());
        for folder in case.workspace().into_iter().chain(case.folder("checks")) {
            for (path, hash) in workspace::snapshot(&folder).map_err(Error::at(&folder))? {
                hasher.update(path.as_os_str().as_encoded_bytes()).update(hash.as_bytes());
            }
        }
        case.digest = hasher.finalize().to_hex()[..16].into();
        Ok(case)
    }

    /// The name of its file or folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The group that reports count it in.
    pub fn family(&self) -> &str {
        self.spec.family.as_deref().unwrap_or("other")
    }

    /// Whether it may be tuned on.
    pub fn split(&self) -> Split {
        self.split
    }

    /// What the agent is asked.
    pub fn task(&self) -> &str {
        self.spec.task.trim()
    }

    /// Whether its model's replies are played back, so that it needs no model.
    pub fn is_playback(&self) -> bool {
        self.spec.playback
    }

    /// Whether one of its checks asks a judging model.
    pub fn needs_judge(&self) -> bool {
        self.spec.checks.iter().any(|check| matches!(check, Check::Judge(_)))
    }

    /// The user's `limits`, lowered to the case's own.
    pub fn limits(&self, limits: Limits) -> Limits {
        let (spec, mut own) = (&self.spec, limits);
        own.steps = spec.max_steps.map_or(own.steps, u64::from);
        own.tool_calls = spec.max_tool_calls.unwrap_or(own.tool_calls);
        own.tokens = spec.max_tokens.map_or(own.tokens, u64::from);
        own.cost_usd = spec.max_cost.unwrap_or(own.cost_usd);
        own.time_ms = spec.timeout_s.map_or(own.time_ms, |time| time.get().saturating_mul(1000));
        limits.min(own)
    }

    pub(crate) fn command_timeout(&self) -> Duration {
        Duration::from_secs(self.spec.command_timeout_s.map_or(COMMAND_SECONDS, u64::from))
    }

    /// A folder beside its `case.toml`, if there is one.
    pub(crate) fn folder(&self, name: &str) -> Option<PathBuf> {
        let folder = self.file.with_file_name(name);
        (self.file.ends_with(FILE_NAME) && folder.symlink_metadata().is_ok()).then_some(folder)
    }

    /// The folder that each trial starts from: a shared one beside the case, or its own.
    pub(crate) fn workspace(&self) -> Option<PathBuf> {
        let Some(name) = &self.spec.workspace else { return self.folder("workspace") };
        let case = if self.file.ends_with(FILE_NAME) { self.file.parent()? } else { &self.file };
        Some(case.with_file_name(format!("{name}.{SHARED}")))
    }

    /// The key that is missing or makes no sense, and what to do about it.
    fn gap(&self) -> Option<(&'static str, &'static str)> {
        let spec = &self.spec;
        let is_lost = |name: &String| {
            name.contains(['/', '\\']) || !self.workspace().is_some_and(|folder| folder.is_dir())
        };
        if spec.task.trim().is_empty() {
            Some(("task", "the case has no task; add `task = \"...\"` above the first [table]"))
        } else if spec.workspace.as_ref().is_some_and(is_lost) {
            Some(("workspace", "`workspace = \"NAME\"` needs NAME.workspace/ beside the case"))
        } else if spec.workspace.is_some() && self.folder("workspace").is_some() {
            Some(("workspace", "the case also has a workspace/ of its own; keep one of the two"))
        } else if spec.checks.is_empty() {
            Some(("checks", "the case has no checks; add `checks = [...]` above the first [table]"))
        } else if spec.playback && spec.reference.is_empty() {
            Some(("playback", "there is no `reference` to play back"))
        } else {
            None
        }
    }
}
