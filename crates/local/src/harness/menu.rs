//! What the model may do at this step.

use serde_json::{Value, json};
use windlass_core::{
    Access, Context, ErrorCode, Message, Observation, ToolCall, ToolKind, ToolSpec,
};

use super::ask::{Ask, calls};
use super::first_look;
use super::paths::Paths;

pub(super) struct Menu<'a> {
    /// The only reply allowed, if there is no choice.
    pub(super) forced: Option<Value>,
    /// The tools on offer, each with a schema that may be narrower than its own.
    pub(super) tools: Vec<(&'a str, Value)>,
    pub(super) may_finish: bool,
    /// Calls that would only show what they showed before.
    stale: Vec<(&'a ToolCall, &'a Observation)>,
}

impl<'a> Menu<'a> {
    pub(super) fn new(ask: &'a Ask) -> Self {
        let context = &ask.context;
        let mut menu =
            Self { forced: None, tools: vec![], may_finish: true, stale: stale(context) };
        if ask.must_answer {
            return menu;
        }
        let paths = Paths::seen(context);
        menu.forced = first_look::due(context);
        menu.tools =
            context.tools().iter().filter_map(|tool| menu.narrow(tool, paths.as_ref())).collect();
        let must_call = ask.must_call || first_look::is_all_so_far(context);
        menu.may_finish = !must_call || menu.tools.is_empty();
        menu
    }

    pub(super) fn is_repeat(&self, call: &ToolCall) -> bool {
        self.stale.iter().any(|(old, _)| old.name == call.name && old.args == call.args)
    }

    /// Takes a tool off the menu, unless nothing would be left.
    pub(super) fn withdraw(&mut self, name: &str) -> bool {
        let possible = self.may_finish || self.tools.len() > 1;
        self.tools.retain(|(tool, _)| !possible || *tool != name);
        possible
    }

    /// The tool with only real paths allowed, or nothing if it has no more to show.
    fn narrow(&self, tool: &'a ToolSpec, paths: Option<&Paths>) -> Option<(&'a str, Value)> {
        let mut schema = tool.parameters.clone();
        let is_whole = |(call, seen): &(&ToolCall, &Observation)| {
            call.name == "list_files"
                && call.args == json!({})
                && seen.error.is_none()
                && !seen.facts.cut
        };
        if tool.name == "list_files" && self.stale.iter().any(is_whole) {
            return None;
        }
        // A small model fills in whatever it is offered, mostly with nonsense.
        let paging = self.stale.iter().any(|(_, seen)| seen.facts.cut);
        let is_bare = tool.name == "bash" || (tool.name == "read_file" && !paging);
        if let Some(Value::Object(arguments)) = schema.get_mut("properties") {
            let required = tool.parameters["required"].as_array();
            let is_required = |name| required.is_none_or(|names| names.contains(&name));
            let is_rare = |name: &str| match tool.kind {
                ToolKind::Read => name == "encoding",
                ToolKind::Edit => name == "more",
                _ => false,
            };
            arguments.retain(|name, _| is_required(json!(name)) || !(is_bare || is_rare(name)));
        }
        let choices = paths.and_then(|paths| paths.for_tool(&tool.name));
        if let Some((mut choices, argument)) = choices.zip(schema.pointer_mut("/properties/path")) {
            if tool.name == "read_file" {
                choices.retain(|path| !self.has_read(path));
            }
            if choices.is_empty() {
                return None;
            }
            *argument = json!({"enum": choices});
        }
        Some((&tool.name, schema))
    }

    /// Whether the model has seen all of the file as it now is.
    fn has_read(&self, path: &str) -> bool {
        self.stale.iter().any(|(call, seen)| {
            let whole = seen.error.is_none()
                && !seen.facts.cut
                && call.args["path"] == path
                && call.args["offset"].is_null();
            let missing = seen.error == Some(ErrorCode::FileNotFound) && call.args["path"] == path;
            call.name == "read_file" && (whole || missing)
        })
    }
}

/// The calls since the user last spoke, back to the last that may have changed something.
fn stale(context: &Context) -> Vec<(&ToolCall, &Observation)> {
    let messages = context.messages();
    let start = messages.iter().rposition(|message| matches!(message, Message::User { .. }));
    let mut recent = calls(&messages[start.unwrap_or(0)..]);
    let changed = recent.iter().rposition(|(call, seen)| {
        let access =
            context.tools().iter().find(|tool| tool.name == call.name).map(|tool| tool.access);
        seen.error.is_none() && matches!(access, Some(Access::Write | Access::Delegate))
    });
    recent.drain(..changed.unwrap_or(0));
    recent
}
