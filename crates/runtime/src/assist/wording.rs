//! The usual tools in plain words.

use windlass_core::{Context, ToolCall, ToolKind, ToolSpec};

pub(super) struct Wording {
    /// As a step that is offered.
    pub(super) step: &'static str,
    /// As [`Choice::words`](crate::Choice::words).
    pub(super) call: &'static [&'static str],
    /// Of a call that was made, before its first argument.
    past: &'static str,
}

/// The wording of `tool`, unless an earlier tool of `context` has it too.
pub(super) fn unique(tool: &ToolSpec, context: &Context) -> Option<Wording> {
    let mut earlier = context.tools().iter().take_while(|other| other.name != tool.name);
    wording(tool)
        .filter(|own| !earlier.any(|other| wording(other).is_some_and(|it| it.call == own.call)))
}

/// `None` for a tool of another kind, or with other arguments than its kind usually has.
fn wording(tool: &ToolSpec) -> Option<Wording> {
    let (step, call, past): (_, &[_], _) = match tool.kind {
        ToolKind::Query => ("query the database", &["run this query:"], "ran the query"),
        ToolKind::Read => ("read a file", &["read"], "read"),
        ToolKind::Search => {
            ("search all files for a word", &["search for"], "searched all files for")
        }
        ToolKind::Command => ("run a command", &["run"], "ran"),
        ToolKind::Edit if replaces_text(tool) => {
            ("edit a file", &["edit", "and replace these lines:", "with these:"], "edited")
        }
        ToolKind::GiveUp => ("give up", &["give up, and tell the user"], "gave up, saying"),
        _ => return None,
    };
    let required = tool.parameters["required"].as_array()?;
    let is_text = |name: &str| tool.parameters["properties"][name]["type"] == "string";
    let fits = required.iter().all(|name| name.as_str().is_some_and(is_text));
    (fits && required.len() == call.len()).then_some(Wording { step, call, past })
}

pub(super) fn replaces_text(tool: &ToolSpec) -> bool {
    tool.kind == ToolKind::Edit && tool.parameters["properties"]["old"].is_object()
}

/// What comes before the result of `call` in the notes.
pub(super) fn retold(call: &ToolCall, tool: Option<&ToolSpec>) -> String {
    let plain = tool.and_then(|tool| {
        let (wording, names) = (wording(tool)?, tool.parameters["required"].as_array()?);
        let mut values = names.iter().map(|name| call.args[name.as_str()?].as_str());
        let mut text = format!("You {} `{}`", wording.past, values.next()??);
        if replaces_text(tool) {
            text += &format!(" to replace `{}`", values.next()??);
        }
        (call.args.as_object()?.len() == names.len()).then_some(text)
    });
    plain.unwrap_or_else(|| format!("You called {} with {}", call.name, call.args)) + ":"
}
