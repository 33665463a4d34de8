//! Planning first: only reading, until a person has approved a plan.

use serde::{Deserialize, Serialize};

use crate::{Effect, NoticeKind, Question};

/// Where a run that must plan first stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Planning {
    #[default]
    Off,
    Unannounced,
    Exploring,
    Asking(Question),
    Approved,
    Rejected(String),
}

impl Planning {
    pub(crate) fn new(plan_first: bool) -> Self {
        if plan_first { Self::Unannounced } else { Self::Off }
    }

    pub(crate) fn question(&self) -> Option<&Question> {
        match self {
            Self::Asking(question) => Some(question),
            _ => None,
        }
    }

    /// A new message in place of an answer is a comment on the plan, and no approval.
    pub(crate) fn superseded(&mut self) {
        if matches!(self, Self::Asking(_) | Self::Rejected(_)) {
            *self = Self::Unannounced;
        }
    }

    pub(crate) fn next(&self) -> Option<Effect> {
        match self {
            Self::Off | Self::Exploring => None,
            Self::Unannounced => Some(NoticeKind::PlanFirst.give("")),
            Self::Asking(question) => Some(Effect::Approve(question.clone())),
            Self::Approved => Some(NoticeKind::PlanApproved.give("")),
            Self::Rejected(why) => Some(NoticeKind::PlanRejected.give(why)),
        }
    }
}
