//! What a run's events show of its check, and of what ran after a change.

use serde::{Deserialize, Serialize};

use crate::{Call, CheckResult, ErrorCode, Observation, ToolKind};

/// What is known of the check, and of what ran after the files changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proof {
    pub(crate) before: Option<CheckResult>,
    /// Whether the run had changed files before that.
    pub(crate) before_is_late: bool,
    pub(crate) after: Option<CheckResult>,
    /// Whether a change came later than any command; unknown until there has been either.
    pub(crate) ends_in_change: Option<bool>,
    /// Whether anything has started that may change files.
    pub(crate) may_have_changed: bool,
}

impl Proof {
    pub(crate) fn baseline(&mut self, result: CheckResult) {
        (self.before, self.before_is_late) = (Some(result), self.may_have_changed);
    }

    pub(crate) fn checked(&mut self, result: CheckResult) {
        (self.after, self.ends_in_change, self.may_have_changed) =
            (Some(result), Some(false), true);
    }

    pub(crate) fn changed(&mut self) {
        (self.after, self.ends_in_change) = (None, Some(true));
    }

    /// Takes in the observation of a call that really started.
    pub(crate) fn observed(&mut self, call: &Call, observation: &Observation) {
        let Observation { facts, error, changed, .. } = observation;
        let is_cut = *error == Some(ErrorCode::Interrupted) && call.kind != ToolKind::Job;
        let has_changed = facts.workspace_changed.unwrap_or(
            !changed.is_empty()
                || (is_cut && matches!(call.kind, ToolKind::Edit | ToolKind::Command)),
        );
        match (call.kind, facts.ends_in_change) {
            (ToolKind::Check, _) => self.checked(CheckResult::new(
                error.is_none() && facts.exit_code == Some(0),
                facts.exit_code,
            )),
            (_, Some(true)) => self.changed(),
            (_, Some(false)) => (self.after, self.ends_in_change) = (None, Some(false)),
            _ if has_changed => self.changed(),
            (ToolKind::Command, _) if facts.exit_code.is_some() => {
                self.ends_in_change = Some(false)
            }
            _ => {}
        }
    }
}
