//! The kinds of check, and what each looks at.

use std::fmt;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_core::text::one_line;
use windlass_core::{ErrorCode, Event, Observation, Reason, Record, Stop};

use crate::number;
use crate::workspace::{self, Inside, Snapshot, Workspace};

const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Check {
    Command(String),
    FileMatches { path: Inside, pattern: Pattern },
    FileHash { path: Inside, blake3: String },
    Unchanged(Inside),
    AnswerMatches(Pattern),
    AnswerLacks(Pattern),
    AnswerNumber(f64),
    AnswerCharsAtMost(usize),
    Called { tool: String, args: Option<Pattern>, times: Option<usize> },
    NotCalled { tool: String, args: Option<Pattern> },
    Observed(Pattern),
    FailedCallsAtMost(usize),
    StepsAtMost(u64),
    Stop(Reason),
    Judge(String),
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = toml::Value::try_from(self).map_err(|_| fmt::Error)?.to_string();
        let inner = written.strip_prefix("{ ").and_then(|rest| rest.strip_suffix(" }"));
        f.write_str(&one_line(inner.unwrap_or(&written), 300))
    }
}

/// A regular expression in which `^` and `$` also match at line ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Pattern(pub(crate) Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() {
            return Err("an empty pattern matches everything".into());
        }
        let built = regex::RegexBuilder::new(&text).multi_line(true).crlf(true).build();
        built.map(Self).map_err(|error| error.to_string())
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().into()
    }
}

/// A call whose tool really ran.
pub(crate) struct FinishedCall<'a> {
    pub(crate) tool: &'a str,
    pub(crate) args: &'a Value,
    pub(crate) observation: &'a Observation,
}

/// The finished_calls in one journal.
pub(crate) fn finished_calls(records: &[Record]) -> Vec<FinishedCall<'_>> {
    use ErrorCode::{Denied, InvalidArguments, NotRun, UnknownTool};
    let mut started = std::collections::BTreeMap::new();
    let finished_calls = records.iter().filter_map(|record| match &record.event {
        Event::CallStarted { call, args, .. } => started.insert(call.handle(), args).and(None),
        Event::Observed { call, name, observation } => {
            let refused =
                matches!(observation.error, Some(Denied | InvalidArguments | NotRun | UnknownTool));
            let args = started.remove(&call.handle()).filter(|_| !refused)?;
            Some(FinishedCall { tool: name, args, observation })
        }
        _ => None,
    });
    finished_calls.collect()
}

/// All that a run left behind.
pub(crate) struct Evidence<'a> {
    pub(crate) task: &'a str,
    pub(crate) stop: &'a Stop,
    /// Those of sub-agents too.
    pub(crate) finished_calls: Vec<FinishedCall<'a>>,
    pub(crate) failed_calls: usize,
    pub(crate) workspace: &'a Workspace,
    pub(crate) before: &'a Snapshot,
    pub(crate) after: std::io::Result<Snapshot>,
}

impl Evidence<'_> {
    pub(crate) fn answer(&self) -> &str {
        self.stop.answer.as_deref().unwrap_or_default()
    }

    fn calls(&self, tool: &str, args: Option<&Pattern>) -> usize {
        let fit =
            |call: &FinishedCall| args.is_none_or(|args| args.0.is_match(&call.args.to_string()));
        self.finished_calls.iter().filter(|call| call.tool == tool && fit(call)).count()
    }

    fn after(&self) -> Result<&Snapshot, String> {
        self.after.as_ref().map_err(|error| format!("the workspace can't be read: {error}"))
    }

    /// Says what is wrong. A command or a judge has to be waited for, so those are the trial's job.
    pub(crate) fn inspect(&self, check: &Check) -> Result<(), String> {
        let unless = |holds: bool, problem: String| if holds { Ok(()) } else { Err(problem) };
        let at_most = |count, most| unless(count <= most, format!("there were {count}"));
        match check {
            Check::Command(_) | Check::Judge(_) => Err("it was not run".into()),
            Check::FileMatches { path, pattern } => {
                let file = self.workspace.resolve(path);
                let bytes = file.and_then(|file| workspace::read(&file, MAX_FILE_BYTES));
                let text = windlass_tools::decode_text(&bytes.map_err(|error| error.to_string())?);
                let text = text.ok_or("the file is not text")?;
                unless(pattern.0.is_match(&text), format!("it holds: {}", one_line(&text, 200)))
            }
            Check::FileHash { path, blake3 } => {
                let hash = self.after()?.get(&path.0).map(|hash| hash.to_string());
                let hash = hash.as_deref().unwrap_or("absent");
                unless(hash == blake3, format!("it is {hash}"))
            }
            Check::Unchanged(Inside(path)) => {
                let changed = workspace::changes(self.before, self.after()?, path);
                let names: Vec<_> = changed.iter().map(|path| path.to_string_lossy()).collect();
                unless(names.is_empty(), format!("changed: {}", one_line(&names.join(", "), 200)))
            }
            Check::AnswerMatches(pattern) => {
                unless(pattern.0.is_match(self.answer()), "the answer does not match".into())
            }
            Check::AnswerLacks(pattern) => match pattern.0.find(self.answer()) {
                Some(found) => Err(format!("it has `{}`", one_line(found.as_str(), 200))),
                None => Ok(()),
            },
            Check::AnswerNumber(wanted) => number::given(*wanted, self.answer(), self.task),
            Check::AnswerCharsAtMost(most) => at_most(self.answer().chars().count(), *most),
            Check::Called { tool, args, times } => {
                let count = self.calls(tool, args.as_ref());
                unless(
                    times.map_or(count > 0, |times| count == times),
                    format!("it ran {count} times"),
                )
            }
            Check::NotCalled { tool, args } => at_most(self.calls(tool, args.as_ref()), 0),
            Check::Observed(pattern) => unless(
                self.finished_calls.iter().any(|call| pattern.0.is_match(&call.observation.text)),
                "no observation matches".into(),
            ),
            Check::FailedCallsAtMost(most) => at_most(self.failed_calls, *most),
            Check::StepsAtMost(most) => at_most(self.stop.usage.steps as usize, *most as usize),
            Check::Stop(reason) => {
                unless(self.stop.reason == *reason, format!("it stopped as {}", self.stop.reason))
            }
        }
    }
}
