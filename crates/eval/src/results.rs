//! What an evaluation found, as `results.json` holds it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use windlass_core::{Reason, RunId, Totals};

use crate::{Case, Error, Split, Summary, workspace};

pub(crate) const FILE_NAME: &str = "results.json";
const MAX_FILE_BYTES: u64 = 1 << 30;

/// How a trial came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// Every check held.
    Passed,
    /// A check did not.
    Failed,
    /// The model or the judge could not be reached. This is not scored.
    Outage,
    /// The case could not be set up. This is not scored.
    Error,
}

impl Outcome {
    /// Whether it says something about the agent.
    pub fn is_scored(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One try at one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The case's name.
    pub case: String,
    /// Its family.
    pub family: String,
    /// Its split.
    pub split: Split,
    /// A hash of the case as it then was.
    pub digest: String,
    /// Which try this is, from 1.
    pub repeat: u32,
    /// Whether the model's replies were played back.
    pub scripted: bool,
    /// How it came out.
    pub outcome: Outcome,
    /// Why it is not scored.
    pub problem: Option<String>,
    /// The run, if one started.
    pub run: Option<RunId>,
    /// Why the run stopped.
    pub reason: Option<Reason>,
    /// The run's answer.
    pub answer: Option<String>,
    /// Whether the agent answered though no tool had run.
    pub unobserved: bool,
    /// What the run spent.
    pub usage: Totals,
    /// What the judge read and wrote, which is not in `usage`.
    pub judge_tokens: u64,
    /// The run's working time, without the setup and the checks.
    pub time_ms: u64,
    /// What each check found.
    pub checks: Vec<Finding>,
}

/// What one check found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check, as a case writes it.
    pub check: String,
    /// What was wrong, if it did not hold.
    pub problem: Option<String>,
    /// The model, if this is model-judged.
    pub judged_by: Option<String>,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.check)?;
        if let Some(model) = &self.judged_by {
            write!(f, " (model-judged by {model})")?;
        }
        self.problem.iter().try_for_each(|problem| write!(f, ": {problem}"))
    }
}

impl Trial {
    pub(crate) fn of(case: &Case, repeat: u32) -> Self {
        Self {
            case: case.name.clone(),
            family: case.family().into(),
            split: case.split,
            digest: case.digest.clone(),
            repeat,
            scripted: case.spec.playback,
            outcome: Outcome::Error,
            problem: None,
            run: None,
            reason: None,
            answer: None,
            unobserved: false,
            usage: Totals::default(),
            judge_tokens: 0,
            time_ms: 0,
            checks: vec![],
        }
    }

    /// Why it did not pass, a line for each reason.
    pub fn why(&self) -> String {
        let failed = self.checks.iter().filter(|finding| finding.problem.is_some());
        let reasons = self.problem.iter().cloned().chain(failed.map(Finding::to_string));
        reasons.collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn is_judged(&self) -> bool {
        self.checks.iter().any(|finding| finding.judged_by.is_some())
    }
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
