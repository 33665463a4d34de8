//! The calls that a context holds.

use std::collections::HashSet;

use windlass_core::{
    Access, Context, ErrorCode, Message, Observation, ToolCall, ToolKind, ToolSpec,
};

/// A call, with its tool if there is one, and its result.
pub(super) type Done<'a> = (&'a ToolCall, Option<&'a ToolSpec>, &'a Observation);

/// The calls since the user last spoke, oldest first.
pub(super) fn done(context: &Context) -> Vec<Done<'_>> {
    let messages = context.messages();
    let start = messages.iter().rposition(|message| matches!(message, Message::User { .. }));
    calls(context, &messages[start.unwrap_or(0)..])
}

pub(super) fn calls<'a>(context: &'a Context, messages: &'a [Message]) -> Vec<Done<'a>> {
    let steps = messages.iter().filter_map(|message| match message {
        Message::Step { reply, observations, .. } => Some(reply.calls().zip(observations)),
        _ => None,
    });
    let tool = |call: &ToolCall| context.tools().iter().find(|tool| tool.name == call.name);
    steps.flatten().map(|(call, seen)| (call, tool(call), seen)).collect()
}

/// Whether a call showed nothing. A command that fails or is silent has said something.
pub(super) fn is_miss((_, _, seen): &Done) -> bool {
    let is_refused = matches!(seen.error, Some(ErrorCode::Denied | ErrorCode::NotRun));
    seen.facts.exit_code.is_none() && !is_refused && (seen.facts.silent || seen.error.is_some())
}

/// The lines of files that a call read, found or wrote, without their indentation.
pub(super) fn lines_shown<'a>(&(call, tool, seen): &Done<'a>) -> Vec<&'a str> {
    let lines: Vec<&str> = match tool.map(|tool| tool.kind).filter(|_| seen.error.is_none()) {
        Some(ToolKind::Read) => seen.text.lines().collect(),
        // A hit is `path:line:text`.
        Some(ToolKind::Search) => {
            seen.text.lines().filter_map(|hit| hit.splitn(3, ':').nth(2)).collect()
        }
        Some(ToolKind::Edit) => {
            let arguments = call.args.as_object().into_iter().flatten();
            arguments.filter_map(|(_, value)| value.as_str()).flat_map(str::lines).collect()
        }
        _ => Vec::new(),
    };
    lines.into_iter().map(str::trim_start).filter(|line| !line.is_empty()).collect()
}

/// How many reads and searches in a row, up to the last call, showed only lines that were known.
pub(super) fn stale_looks(done: &[Done]) -> usize {
    let mut known = HashSet::new();
    done.iter().enumerate().fold(0, |stale, (at, entry)| {
        let (lines, before) = (lines_shown(entry), known.len());
        let is_look = !lines.is_empty() && entry.1.is_some_and(|tool| tool.access == Access::Read);
        known.extend(lines);
        // That another file has the same lines is news.
        let is_new_file = entry.0.args["path"].as_str().is_some_and(|path| {
            let hit = format!("{path}:");
            !done[..at]
                .iter()
                .any(|(old, _, seen)| old.args["path"] == path || seen.text.contains(&hit))
        });
        if is_look && !is_new_file && known.len() == before { stale + 1 } else { 0 }
    })
}
