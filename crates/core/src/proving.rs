//! The two ends of a run's proof: the check before the work, and the receipt at the stop.

use crate::notice::fill;
use crate::planning::Planning;
use crate::proof::Proof;
use crate::turn::WrapUp;
use crate::{ChangedFile, CheckResult, Effect, Event, FileChange, Message, Reason, Receipt, State};

/// The part of the time left, as a divisor, that the check may take before the work. It may hang
/// on the very bug that is to be fixed.
const BASELINE_SHARE: u64 = 4;
const MOST_BASELINE_BYTES: usize = 4000;

impl Event {
    /// The event for a run of the check before the work.
    #[doc(hidden)]
    pub fn baseline(command: &str, result: CheckResult, output: &str) -> Self {
        let output = match output.trim() {
            "" => "It printed nothing.".into(),
            output => format!("It printed:\n{output}"),
        };
        let values: [&str; 3] = [command, &result.to_string(), &output];
        Self::Baseline { result, text: fill(include_str!("prompts/baseline.txt"), &values) }
    }
}

impl Message {
    /// Whether it tells the model that the check did not pass before the work.
    #[doc(hidden)]
    pub fn is_failed_baseline(&self) -> bool {
        let Self::Notice { text } = self else { return false };
        let mut words = include_str!("prompts/baseline.txt").split("{}");
        let (Some(start), Some(middle)) = (words.next(), words.next()) else { return false };
        let result = text.strip_prefix(start).and_then(|rest| rest.split_once(middle));
        let passed = CheckResult::new(true, Some(0)).to_string();
        result.is_some_and(|(_, result)| !result.starts_with(&passed))
    }
}

impl State {
    /// Whether a change came later than any command, if there has been either.
    #[doc(hidden)]
    pub fn ends_in_change(&self) -> Option<bool> {
        self.proof.ends_in_change
    }

    /// Runs the check once, before a message's first change. It may itself change files, so it
    /// waits for a plan's approval.
    pub(crate) fn take_baseline(&self, now: u64) -> Option<Effect> {
        let is_due = self.setup.check.is_some()
            && self.proof.before.is_none()
            && !self.turn.may_have_changed
            && self.planning == Planning::Off
            && self.turn.wrap_up == WrapUp::NotYet;
        is_due.then(|| Effect::Baseline {
            time_ms: self.left(now).time_ms / BASELINE_SHARE,
            max_bytes: self.window.observation_bytes(self.model(), 2).min(MOST_BASELINE_BYTES),
        })
    }

    /// The receipt of a stop. Where there are snapshots, the driver adds the files from them.
    pub(crate) fn receipt(&self, reason: Reason, detail: Option<&str>) -> Receipt {
        let Proof { before, after, before_is_late, ends_in_change, may_have_changed } = self.proof;
        let mut receipt = Receipt {
            command: self.setup.check.clone(),
            before,
            after: after.or(before.filter(|_| !may_have_changed)),
            nothing_run_afterwards: ends_in_change == Some(true),
            ..Receipt::default()
        };
        if self.setup.policy.attempts > 1 || self.attempt() > 1 {
            receipt.attempts.clone_from(&self.turn.failed);
            receipt.attempts.push(self.summary(reason, detail));
        }
        if before.is_some() && before_is_late {
            receipt
                .caveats
                .push("the check was first run after this run had begun its work".into());
        }
        if may_have_changed && !self.setup.snapshots {
            receipt.caveats.push(
                "this run has no checkpoints of its own, so what commands changed is not known"
                    .into(),
            );
        }
        if !self.setup.snapshots {
            let files = self.changed().map(|path| ChangedFile::new(path, FileChange::Modified));
            receipt.set_files(files.collect());
        }
        receipt
    }
}
