//! The bodies of requests and responses. Their comments are the API's descriptions.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use windlass_checkpoint::Rewind;
use windlass_core::{Totals, Waiting};
use windlass_host::{Options, Served};

/// The options of `windlass run` by their config keys, within what the server was started with.
#[derive(Default, Deserialize)]
pub(crate) struct Asked(pub(crate) Map<String, Value>);

impl JsonSchema for Asked {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Options".into()
    }

    /// From the same declaration as the flags.
    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let command = <Options as clap::Args>::augment_args(clap::Command::new(""));
        let describe = |flag: &clap::Arg| {
            let is_list = matches!(flag.get_action(), clap::ArgAction::Append);
            let mut schema = match flag.get_value_names().map(|names| names[0].as_str()) {
                _ if is_list => serde_json::json!({"type": "array", "items": {"type": "string"}}),
                // A client can't name a file of the server's.
                _ if flag.get_id() == "output_schema" => serde_json::json!({"type": "object"}),
                Some("BOOL") => serde_json::json!({"type": "boolean"}),
                Some("N") => serde_json::json!({"type": "integer", "minimum": 0}),
                Some("DOLLARS") => serde_json::json!({"type": "number", "minimum": 0}),
                Some(words) if words.contains('|') => {
                    serde_json::json!({"type": "string", "enum": Vec::from_iter(words.split('|'))})
                }
                _ => serde_json::json!({"type": "string"}),
            };
            schema["description"] = flag.get_help().map(ToString::to_string).into();
            (flag.get_id().to_string(), schema)
        };
        schemars::json_schema!({
            "description": "The options of `windlass run`, within what the server was started with.",
            "type": "object",
            "properties": Map::from_iter(command.get_arguments().map(describe)),
        })
    }
}

/// A new run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Start {
    /// What to do.
    pub(crate) task: String,
    /// Where, if the server was started with `--workspace`. A relative path starts at the first.
    pub(crate) workspace: Option<PathBuf>,
    #[serde(default)]
    pub(crate) options: Asked,
}

/// A run that has been set going.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Going {
    /// Its id.
    pub(crate) run: String,
}

/// A follow-up.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Send {
    /// What to do next.
    pub(crate) message: String,
    #[serde(default)]
    pub(crate) options: Asked,
}

/// Changes for a run that goes on, such as a higher limit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Resume {
    #[serde(default)]
    pub(crate) options: Asked,
}

/// An addition to the request of a working run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Steer {
    /// What the model sees at its next step.
    pub(crate) message: String,
}

/// Consent to what a run is waiting on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Approve {
    /// The `id` of the call that is meant. If the run is waiting on another, nothing is answered.
    pub(crate) call: Option<String>,
    /// Also allow later calls under the question's `rule`.
    #[serde(default)]
    pub(crate) always: bool,
}

/// A refusal of what a run is waiting on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Deny {
    /// The `id` of the call that is meant. If the run is waiting on another, nothing is answered.
    pub(crate) call: Option<String>,
    /// What the model is told.
    #[serde(default)]
    pub(crate) reason: String,
}

/// How to take changes back, or bring them back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Undo {
    /// Also revert files that someone else has changed since.
    #[serde(default)]
    pub(crate) force: bool,
}

/// What an undo or a redo did.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Undone {
    /// The message whose changes an undo took back.
    message: Option<String>,
    /// The paths that were restored, made or deleted.
    changed: Vec<String>,
    /// The paths that differ but were left as they are, such as one that someone else has changed.
    kept: Vec<String>,
    /// The same in words, with the reasons.
    report: String,
}

impl Undone {
    pub(crate) fn of(plan: &Rewind) -> Self {
        let paths = |kept| {
            let paths = plan.paths().filter(|(_, action)| action.is_kept() == kept);
            paths.map(|(path, _)| path.to_string_lossy().into()).collect()
        };
        let (message, report) = (plan.message().map(String::from), plan.to_string());
        Self { message, changed: paths(false), kept: paths(true), report }
    }
}

/// What a run has changed.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Diff {
    /// A unified diff of the changes that still stand, with secrets masked.
    pub(crate) diff: String,
}

/// A session that has been closed.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Closed {
    /// The jobs that this ended.
    pub(crate) ended: Vec<String>,
}

/// A part of the list of runs.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Page {
    /// How many runs to give.
    pub(crate) limit: usize,
    /// How many to pass over first.
    pub(crate) offset: usize,
}

impl Default for Page {
    fn default() -> Self {
        Self { limit: 100, offset: 0 }
    }
}

/// The server's runs.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Runs {
    /// Those of the page, the latest first.
    pub(crate) runs: Vec<Run>,
    /// How many there are in all.
    pub(crate) total: usize,
}

/// A run as it stands.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Run {
    /// Its id.
    run: String,
    /// `running`, `unfinished`, or the reason for its stop, such as `answered` or `awaiting_approval`.
    status: String,
    /// Its first message.
    task: String,
    /// Its first model.
    model: String,
    /// The directory that it works in.
    workspace: Option<String>,
    /// When it last changed, as RFC 3339.
    updated: String,
    /// The answer or, after any other stop, the model's findings so far.
    answer: Option<String>,
    /// Why it stopped, or why it is unfinished.
    detail: Option<String>,
    /// The `question` that it awaits approval of, and the `call` unless that is about its plan.
    #[schemars(with = "Option<Map<String, Value>>")]
    waiting: Option<Box<Waiting>>,
    /// What a stopped run has spent: `steps`, `tool_calls`, `input_tokens`, `output_tokens`, `cost_usd`.
    #[schemars(with = "Option<Map<String, Value>>")]
    usage: Option<Totals>,
}

impl From<Served> for Run {
    fn from(Served { listing, failure, .. }: Served) -> Self {
        let (status, answer, detail, waiting, usage) = match listing.stop {
            Some(stop) => {
                (stop.reason.to_string(), stop.answer, stop.detail, stop.waiting, Some(stop.usage))
            }
            None if listing.running => ("running".into(), None, None, None, None),
            None => ("unfinished".into(), None, None, None, None),
        };
        Self {
            run: listing.id.to_string(),
            status,
            task: listing.task,
            model: listing.model,
            workspace: listing.workspace.map(|dir| dir.to_string_lossy().into()),
            updated: humantime::format_rfc3339_seconds(listing.updated).to_string(),
            answer,
            detail: failure.or(detail),
            waiting,
            usage,
        }
    }
}

/// An empty body.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nothing {}
