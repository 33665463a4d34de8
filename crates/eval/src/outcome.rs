//! How one trial came out, and what each of its checks found.

use serde::{Deserialize, Serialize};
use windlass_core::{Reason, RunId, Totals};

use crate::{Case, Split};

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

    /// Whether the run stopped as done, so that `windlass run` would exit 0, and a check failed.
    pub fn is_wrong_with_exit_0(&self) -> bool {
        self.outcome == Outcome::Failed && self.reason == Some(Reason::Answered)
    }

    pub(crate) fn is_judged(&self) -> bool {
        self.checks.iter().any(|finding| finding.judged_by.is_some())
    }
}
