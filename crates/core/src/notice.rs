//! What the harness itself tells the model.

use serde::{Deserialize, Serialize};

use crate::Reason;

/// Why the harness spoke.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoticeKind {
    /// This budget is nearly spent, and the next reply is the last.
    WrapUp(Reason),
    /// The limits were raised after that.
    LimitsRaised,
    /// The user said more while the run was working.
    Steer,
    /// The user ran a command of their own.
    UserCommand,
    /// The model is repeating itself.
    Stall,
    /// The last reply was empty, cut off or unreadable.
    BadReply,
    /// The answer came while the plan had open items.
    PlanOpen,
    /// The model may only read, and must propose a plan.
    PlanFirst,
    /// A person approved the plan.
    PlanApproved,
    /// A person wants another plan.
    PlanRejected,
    /// Something happened outside any call, such as the end of a job.
    News,
    /// The date, the machine or the workspace is no longer as the model was told.
    Surroundings,
}

impl NoticeKind {
    /// This notice, with `detail` in the place that its text leaves for it.
    pub(crate) fn text(self, detail: &str) -> String {
        let template = match self {
            Self::WrapUp(_) => include_str!("prompts/wrap_up.txt"),
            Self::LimitsRaised => include_str!("prompts/limits_raised.txt"),
            Self::Stall => include_str!("prompts/stall.txt"),
            Self::Steer => include_str!("prompts/steer.txt"),
            Self::UserCommand => include_str!("prompts/user_command.txt"),
            Self::BadReply | Self::News | Self::Surroundings => "{}",
            Self::PlanOpen => include_str!("prompts/plan_open.txt"),
            Self::PlanFirst => include_str!("prompts/plan_first.txt"),
            Self::PlanApproved => include_str!("prompts/plan_approved.txt"),
            Self::PlanRejected => include_str!("prompts/plan_rejected.txt"),
        };
        fill(template, &[detail])
    }
}

/// Puts `values` in the places of a prompt's `{}`s, in order. The values are not searched.
pub(crate) fn fill(template: &str, values: &[&str]) -> String {
    let mut values = values.iter();
    let mut parts = template.trim_end().split("{}");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + values.next().unwrap_or(&"") + part)
}
