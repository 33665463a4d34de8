//! Names for runs and tool calls.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The name of a run, and of its directory.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(String);

impl RunId {
    /// Wraps a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// The name of the run that `call` delegates to. It is derived, so a resumed parent finds it.
    pub fn child(&self, call: CallId) -> Self {
        Self(format!("{self}-{call}"))
    }

    /// The run and the call that delegated to this one: the inverse of [`child`](Self::child).
    pub fn parent(&self) -> Option<(Self, CallId)> {
        let (parent, call) = self.0.rsplit_once('-')?;
        Some((Self::new(parent), call.parse().ok()?))
    }

    /// The run that the user started: this one, unless it is a sub-agent's.
    pub fn root(&self) -> Self {
        self.parent().map_or_else(|| self.clone(), |(parent, _)| parent.root())
    }

    /// 0, or how many sub-agents deep it is.
    pub fn depth(&self) -> u32 {
        self.parent().map_or(0, |(parent, _)| parent.depth() + 1)
    }

    /// Whether this names a sub-agent's run.
    pub fn is_child(&self) -> bool {
        self.0.contains('-')
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A tool call's place in its run, written `STEP.INDEX`.
///
/// Providers omit, repeat and reuse their own ids, so nothing inside Windlass relies on those.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct CallId {
    /// The step, counted from 1.
    pub step: u32,
    /// The position within the step's reply, counted from 1.
    pub index: u32,
}

const HANDLE_PREFIX: &str = "output:";

impl CallId {
    /// The path by which the model reads this call's whole output.
    pub fn handle(self) -> String {
        format!("{HANDLE_PREFIX}{self}")
    }

    /// The inverse of [`handle`](Self::handle).
    pub fn from_handle(path: &str) -> Option<Self> {
        path.strip_prefix(HANDLE_PREFIX)?.parse().ok()
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.step, self.index)
    }
}

impl FromStr for CallId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('.').map(|(step, index)| (step.parse(), index.parse()));
        match parts {
            Some((Ok(step), Ok(index))) => Ok(Self { step, index }),
            _ => Err(format!("`{text}` is not a call id such as 3.1")),
        }
    }
}

impl From<CallId> for String {
    fn from(id: CallId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CallId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
