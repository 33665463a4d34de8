//! A user's own command as middleware. `docs/approvals.md` has the protocol.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use windlass_core::{Call, Decision, ErrorCode, Observation, Question, json, text};
use windlass_runtime::{Middleware, RunInfo};

use crate::pattern::wildcard;
use crate::subprocess;

/// The exit status by which a hook objects, with its reason on stderr.
const OBJECTION: i32 = 2;
const MOST_REASON: usize = 4000;

/// When a [`Hook`] runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum When {
    /// Before the call, to judge it.
    #[default]
    Before,
    /// After the call, to rewrite its observation.
    After,
    /// When a session first works, to tell the model something.
    SessionStart,
    /// At each message of the user's, to refuse it or to tell the model something.
    Message,
    /// At each stop. It may object to an answer.
    Stop,
}

/// What a hook made of a session's start, a message or a stop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookReply {
    /// It exited 0, having printed this, which may be nothing.
    Printed(String),
    /// It exited 2, for this reason.
    Objected(String),
    /// A sentence about how it failed.
    Failed(String),
}

/// Middleware that runs a shell command, outside any sandbox, with the call as JSON on its input.
///
/// A hook that fails denies the call, or withholds its observation.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Hook {
    name: String,
    command: String,
    #[serde(default = "every_tool")]
    tool: String,
    #[serde(default)]
    when: When,
    #[serde(
        default = "usual_timeout",
        rename = "timeout_s",
        alias = "timeout",
        deserialize_with = "seconds"
    )]
    timeout: Duration,
    #[serde(skip)]
    workspace: Option<PathBuf>,
}

fn every_tool() -> String {
    "*".into()
}

fn usual_timeout() -> Duration {
    Duration::from_secs(30)
}

fn seconds<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let time = Duration::try_from_secs_f64(f64::deserialize(input)?).ok().filter(|t| !t.is_zero());
    time.ok_or_else(|| serde::de::Error::custom("a hook's timeout is a number of seconds above 0"))
}

/// What a hook prints before a call.
#[derive(Deserialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
enum Verdict {
    Allow,
    Change { args: Map<String, Value> },
    Deny { reason: Option<String> },
    Ask { reason: Option<String> },
    Stop { reason: Option<String> },
}

/// What a hook prints after one.
#[derive(Deserialize)]
struct Rewrite {
    text: String,
}

enum Outcome<T> {
    Silent,
    Said(T),
    Objected(String),
}

impl Hook {
    /// A hook that runs `command` with `sh` before every call, for at most 30 seconds.
    pub fn new(name: impl Into<String>, command: impl Into<String>) -> Self {
        let (name, command, tool) = (name.into(), command.into(), every_tool());
        Self { name, command, tool, when: When::Before, timeout: usual_timeout(), workspace: None }
    }

    /// Limits it to the tools that fit `pattern`, such as `write_file|edit_file` or `mcp__*`.
    pub fn tool(self, pattern: impl Into<String>) -> Self {
        Self { tool: pattern.into(), ..self }
    }

    /// Sets when it runs.
    pub fn when(self, when: When) -> Self {
        Self { when, ..self }
    }

    /// Sets how long it may take.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets where it runs. The default is the current directory.
    pub fn workspace(self, dir: impl Into<PathBuf>) -> Self {
        Self { workspace: Some(dir.into()), ..self }
    }

    /// Whether it guards `write_file` or `edit_file`, and does not name `apply_patch`. It would
    /// then miss a patch, or find no `path` in one.
    pub fn overlooks_patches(&self) -> bool {
        matches!(self.when, When::Before | When::After)
            && ["write_file", "edit_file"].iter().any(|tool| self.is_for(tool))
            && !self.tool.split('|').any(|tool| tool.trim() == "apply_patch")
    }

    /// Whether it runs at this time.
    pub fn runs_at(&self, when: When) -> bool {
        self.when == when
    }

    /// Runs it with `input`, as a session does at the times that are not about a call.
    pub async fn run(&self, input: &Value) -> HookReply {
        let dir = self.workspace.as_deref().unwrap_or(".".as_ref());
        let output = subprocess::run(&self.command, dir, input, self.timeout).await;
        let (status, stdout, stderr) = match output {
            Ok(output) => output,
            Err(error) => return HookReply::Failed(self.failure(&error.to_string())),
        };
        let stderr = text::ends(text::printable(&stderr).trim(), MOST_REASON);
        match status.code() {
            Some(0) => HookReply::Printed(stdout),
            Some(OBJECTION) => HookReply::Objected(stderr),
            _ => HookReply::Failed(self.failure(&format!("{status}\n{stderr}"))),
        }
    }

    fn failure(&self, how: &str) -> String {
        format!("the hook `{}` failed: {}", self.name, how.trim())
    }

    fn is_for(&self, tool: &str) -> bool {
        self.tool.split('|').any(|pattern| wildcard(pattern.trim(), tool))
    }

    /// Runs the hook if it applies. An error is a sentence about how it failed.
    async fn consult<T: for<'de> Deserialize<'de>>(
        &self,
        call: &Call,
        observation: Option<&Observation>,
        run: &RunInfo,
    ) -> Result<Outcome<T>, String> {
        let when = if observation.is_some() { When::After } else { When::Before };
        if when != self.when || !self.is_for(&call.name) {
            return Ok(Outcome::Silent);
        }
        let mut input =
            json!({"run": run.id, "call": call.id, "tool": call.name, "args": call.args});
        if let Some(Observation { text, error, changed, .. }) = observation {
            input["observation"] = json!({"text": text, "error": error, "changed": changed});
        }
        match self.run(&input).await {
            HookReply::Printed(text) if text.trim_ascii().is_empty() => Ok(Outcome::Silent),
            HookReply::Printed(text) => {
                serde_json::from_str(&text).map(Outcome::Said).map_err(|error| {
                    self.failure(&format!(
                    "its output is not the expected JSON ({error}); other text belongs on stderr"
                ))
                })
            }
            HookReply::Objected(reason) => Ok(Outcome::Objected(reason)),
            HookReply::Failed(how) => Err(how),
        }
    }
}

#[async_trait]
impl Middleware for Hook {
    fn name(&self) -> &str {
        &self.name
    }

    async fn before(&self, call: &Call, run: &RunInfo) -> Decision {
        let by_hook = |does: &str, reason: Option<String>| match reason.filter(|r| !r.is_empty()) {
            Some(reason) => {
                format!("the hook `{}` {does}: {}", self.name, text::ends(&reason, MOST_REASON))
            }
            None => format!("the hook `{}` {does}", self.name),
        };
        match self.consult(call, None, run).await {
            Ok(Outcome::Silent | Outcome::Said(Verdict::Allow)) => Decision::Allow,
            Ok(Outcome::Said(Verdict::Change { args })) => match Value::from(args) {
                args if json::depth(&args) <= json::MAX_DEPTH => Decision::Change(args),
                _ => {
                    let why = format!("its `args` are nested over {} deep", json::MAX_DEPTH);
                    Decision::Deny(by_hook("failed", Some(why)))
                }
            },
            Ok(Outcome::Said(Verdict::Deny { reason })) => {
                Decision::Deny(by_hook("refused this", reason))
            }
            Ok(Outcome::Objected(reason)) => Decision::Deny(by_hook("refused this", Some(reason))),
            Ok(Outcome::Said(Verdict::Stop { reason })) => {
                Decision::Stop(by_hook("ended the run", reason))
            }
            Ok(Outcome::Said(Verdict::Ask { reason })) => {
                let detail = text::revealed(&format!("{} {:#}", call.name, call.args));
                Decision::Ask(Question::new(
                    text::one_line(&by_hook("asks", reason), MOST_REASON),
                    detail,
                ))
            }
            Err(failure) => Decision::Deny(failure),
        }
    }

    async fn after(&self, call: &Call, observation: &mut Observation, run: &RunInfo) {
        match self.consult(call, Some(observation), run).await {
            Ok(Outcome::Silent) => {}
            // The stored whole still has what the hook took out, so it goes too.
            Ok(Outcome::Said(Rewrite { text })) if text != observation.text => {
                (observation.text, observation.full_bytes) = (text, None);
            }
            Ok(Outcome::Said(_)) => {}
            Ok(Outcome::Objected(reason)) => {
                observation.text += &format!("\n[The hook `{}` objects] {reason}", self.name);
            }
            Err(failure) => {
                let message = format!("the call ran, but its result is withheld because {failure}");
                let Observation { text, error, .. } =
                    Observation::error(ErrorCode::ToolFailed, message);
                (observation.text, observation.error, observation.full_bytes) = (text, error, None);
                observation.images.clear();
            }
        }
    }
}
