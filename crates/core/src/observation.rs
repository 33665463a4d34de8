//! What the model is told about one tool call.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Totals, is_default};

/// The outcome of one tool call: a result, or an error with a code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Observation {
    /// All the text that the model sees. For an error it starts with the code.
    pub text: String,
    /// Set when the call failed.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<ErrorCode>,
    /// Pictures, for models that take them.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<Image>,
    /// Set when `text` is an excerpt: the size of the whole, which the call's handle opens.
    #[serde(skip_serializing_if = "is_default")]
    pub full_bytes: Option<u64>,
    /// The files that the call changed, where the tool knows them.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: Vec<String>,
    /// A unified diff of those changes. It is for people; the model does not see it.
    #[serde(skip_serializing_if = "is_default")]
    pub diff: Option<String>,
    /// The run's new plan.
    #[serde(skip_serializing_if = "is_default")]
    pub plan: Option<Vec<PlanItem>>,
    /// What a sub-agent spent, which counts against this run.
    #[serde(skip_serializing_if = "is_default")]
    pub spent: Option<Totals>,
    /// What the text says, for programs.
    #[serde(skip_serializing_if = "is_default")]
    pub facts: Facts,
}

/// What is known about a call, so that no program has to read its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Facts {
    /// The exit code of a command that ended by itself.
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// It exited 0, but an earlier command of its last pipeline failed, as in `pytest | tail`.
    #[serde(skip_serializing_if = "is_default")]
    pub pipe_failed: bool,
    /// It printed or found nothing, so the text is all the harness's own.
    #[serde(skip_serializing_if = "is_default")]
    pub silent: bool,
    /// The text leaves part of the result out.
    #[serde(skip_serializing_if = "is_default")]
    pub cut: bool,
    /// The number of the job that it started.
    #[serde(skip_serializing_if = "is_default")]
    pub job: Option<u32>,
    /// The encoding that the text was read from, if that is not UTF-8.
    #[serde(skip_serializing_if = "is_default")]
    pub encoding: Option<String>,
    /// Whether the workspace differs after the call, where checkpoints know.
    #[serde(skip_serializing_if = "is_default")]
    pub workspace_changed: Option<bool>,
    /// A hash of the workspace's content after the call, which tells a change from its undoing.
    #[serde(skip_serializing_if = "is_default")]
    pub workspace_digest: Option<String>,
    /// Of a sub-agent that changed or ran something: whether a change came last.
    #[serde(skip_serializing_if = "is_default")]
    pub ends_in_change: Option<bool>,
    /// The file of a skill, if the text is its instructions. They are kept through compaction.
    #[serde(skip_serializing_if = "is_default")]
    pub skill: Option<String>,
}

impl Observation {
    /// A result.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// An error. `message` should say what happened and what to try.
    pub fn error(code: ErrorCode, message: impl fmt::Display) -> Self {
        Self { error: Some(code), ..Self::new(format!("{code}: {message}")) }
    }

    /// Whether the work failed, even if a pipe kept that from being an error.
    pub(crate) fn has_failed(&self) -> bool {
        self.error.is_some() || self.facts.pipe_failed
    }
}

impl From<String> for Observation {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for Observation {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

/// A tool's result that the model sees as JSON.
#[derive(Clone, Debug)]
pub struct Json<T>(pub T);

impl<T: Serialize> From<Json<T>> for Observation {
    fn from(Json(value): Json<T>) -> Self {
        let unwritable = |why| format!("the tool ran, but its result is not JSON: {why}");
        serde_json::to_string(&value)
            .map_or_else(|why| Self::error(ErrorCode::ToolFailed, unwritable(why)), Self::new)
    }
}

/// The stable name of a way in which a call can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum ErrorCode {
    /// No tool has that name.
    UnknownTool,
    /// The arguments were unreadable, or do not fit the tool.
    InvalidArguments,
    /// The path does not exist.
    FileNotFound,
    /// The text to replace is absent or ambiguous.
    NoMatch,
    /// The file changed since it was read.
    Conflict,
    /// A command exited with a status other than 0.
    CommandFailed,
    /// The call ran out of time.
    Timeout,
    /// A person, a rule or a confinement refused it.
    Denied,
    /// It was cut short, and may have partly run.
    Interrupted,
    /// It never started, because the run was ending.
    NotRun,
    /// The tool panicked.
    ToolPanicked,
    /// Any other failure of the tool.
    ToolFailed,
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A picture.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file's bytes, in base64.
    pub data: String,
}

impl Image {
    /// A picture of this type, from its bytes in base64.
    pub fn new(media_type: impl Into<String>, data: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), data: data.into() }
    }
}

/// One line of the model's plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanItem {
    /// What is to be done.
    pub step: String,
    /// How far it is.
    pub status: PlanStatus,
}

impl PlanItem {
    /// A step, and how far it is.
    pub fn new(step: impl Into<String>, status: PlanStatus) -> Self {
        Self { step: step.into(), status }
    }
}

/// How far a [`PlanItem`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlanStatus {
    /// Not begun.
    Pending,
    /// Under way.
    InProgress,
    /// Finished.
    Done,
}

impl fmt::Display for PlanItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.status {
            PlanStatus::Pending => ' ',
            PlanStatus::InProgress => '>',
            PlanStatus::Done => 'x',
        };
        write!(f, "[{mark}] {}", self.step)
    }
}
