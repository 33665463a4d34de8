//! The places that a debugger runs on to.

use std::fmt;
use std::str::FromStr;

use crate::moment::Mark;
use crate::timeline::Frame;

/// Where to pause. It is written `7`, `tool:bash` or `error`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Breakpoint {
    /// Before the request of this step is sent.
    Step(u32),
    /// Before each call of this tool runs. `*` is any tool.
    Tool(String),
    /// After each failed call or request, unusable reply and rejected answer.
    Error,
}

impl Breakpoint {
    pub(super) fn hits(&self, frame: &Frame) -> bool {
        let moment = &frame.moment;
        match self {
            Self::Step(step) => {
                frame.step == *step && moment.kind == "request" && moment.subject.is_empty()
            }
            Self::Tool(name) => moment.kind == "call" && (name == "*" || moment.subject == *name),
            Self::Error => moment.mark == Some(Mark::Error),
        }
    }
}

impl FromStr for Breakpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        // A Chinese keyboard gives the wide colon.
        match (text.split_once([':', '：']), text.parse()) {
            (None, Ok(step @ 1..)) => Ok(Self::Step(step)),
            (None, _) if text == "error" => Ok(Self::Error),
            (Some(("tool", name)), _) if !name.is_empty() => Ok(Self::Tool(name.trim().into())),
            _ => Err(format!("`{text}` is no breakpoint; give a step from 1, tool:NAME or error")),
        }
    }
}

impl fmt::Display for Breakpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(step) => write!(f, "{step}"),
            Self::Tool(name) => write!(f, "tool:{name}"),
            Self::Error => write!(f, "error"),
        }
    }
}
