//! The calls that a context holds.

use std::collections::HashSet;

use serde_json::json;
use windlass_core::{
    Access, Context, ErrorCode, Finish, Message, Observation, ToolCall, ToolKind, ToolSpec, text,
};

use crate::Request;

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

/// Whether a call showed nothing. A command has said something unless it fails in silence, as
/// `grep` does.
pub(super) fn is_miss((_, _, seen): &Done) -> bool {
    let is_refused = matches!(seen.error, Some(ErrorCode::Denied | ErrorCode::NotRun));
    match seen.facts.exit_code {
        Some(code) => code != 0 && seen.facts.silent,
        None => !is_refused && (seen.facts.silent || seen.error.is_some()),
    }
}

/// Whether a call that may do more than read has succeeded.
pub(super) fn has_acted((_, tool, seen): &Done) -> bool {
    tool.is_some_and(|tool| tool.access != Access::Read) && seen.error.is_none()
}

/// Whether a call changed the workspace, or may have.
pub(super) fn is_change(entry: &Done) -> bool {
    entry.2.facts.workspace_changed.unwrap_or(has_acted(entry))
}

/// Whether the model's latest reply was an answer, which a check has then turned down.
pub(super) fn was_refused(context: &Context) -> bool {
    let mut latest = context.messages().iter().rev();
    let latest = latest.find(|message| !matches!(message, Message::Notice { .. }));
    latest.is_some_and(is_answer)
}

fn is_answer(message: &Message) -> bool {
    matches!(message, Message::Step { reply, observations, .. }
        if observations.is_empty() && reply.finish == Finish::Complete)
}

/// How many replies since the last call were cut off.
pub(super) fn cut_replies(context: &Context) -> u32 {
    let replies = context.messages().iter().rev().filter_map(|message| match message {
        Message::Step { reply, .. } => Some(reply),
        _ => None,
    });
    replies.take_while(|reply| reply.finish != Finish::Complete).count() as u32
}

/// The command line of a call, which is its one required argument.
pub(super) fn command<'a>(&(call, tool, _): &Done<'a>) -> Option<&'a str> {
    let tool = tool.filter(|tool| tool.kind == ToolKind::Command)?;
    call.args[tool.parameters["required"][0].as_str()?].as_str()
}

fn has_failed(entry: &Done) -> bool {
    entry.2.error == Some(ErrorCode::CommandFailed) && !is_miss(entry)
}

/// Whether a command or a check has failed since the user last spoke.
pub(super) fn has_failure(context: &Context, done: &[Done]) -> bool {
    let latest = context.messages().iter().rev();
    let mut latest = latest.take_while(|it| !matches!(it, Message::User { .. }));
    done.iter().any(has_failed) || latest.any(|it| it.is_failed_baseline() || is_answer(it))
}

/// The first command that `task` quotes, and that has run and failed.
pub(super) fn failed_command<'a>(done: &[Done<'a>], task: &str) -> Option<&'a str> {
    let has_run = |it: &&Done| has_failed(it) && !matches!(it.2.facts.exit_code, Some(126 | 127));
    // One word, such as `make`, may be in the task by chance.
    done.iter().filter(has_run).filter_map(command).find(|command| {
        task.contains(&format!("`{command}`"))
            || (command.contains([' ', '/']) && task.contains(command))
    })
}

/// Whether a command has printed the whole of the file that `call` reads.
pub(super) fn has_printed(entry: &Done, call: &ToolCall) -> bool {
    let printed = command(entry).and_then(|command| command.strip_prefix("cat "));
    entry.2.error.is_none()
        && !entry.2.facts.cut
        && printed.is_some_and(|path| call.args == json!({"path": path}))
}

/// How a task that asks for a change stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    Unchanged,
    /// The last call was denied, as it is before a plan is approved.
    Denied,
    /// A command failed before the last change, and has not been tried since.
    Untested,
    /// A change has been made, and nothing has failed since.
    Changed,
    /// Since the last change, a command or the check of an answer has failed.
    Failing,
}

impl Work {
    pub(super) fn of(request: &Request, done: &[Done]) -> Self {
        let last = done.iter().rposition(is_change);
        let is_last = |seen: &Observation| last.is_some_and(|at| std::ptr::eq(seen, done[at].2));
        let messages = request.context.messages().iter().rev();
        let mut messages = messages.take_while(|it| !matches!(it, Message::User { .. }));
        let is_refused = messages.find_map(|message| match message {
            _ if is_answer(message) => Some(true),
            Message::Step { observations, .. } => observations.iter().any(is_last).then_some(false),
            _ => None,
        });
        let since = &done[last.unwrap_or(done.len())..];
        let code = since.iter().rev().find_map(|(.., seen)| seen.facts.exit_code);
        // Another command that passes says nothing of the one that the user spoke of.
        let is_untested = match failed_command(done, request.context.request()) {
            Some(failed) => !since.iter().filter_map(command).any(|ran| ran.contains(failed)),
            None => code.is_none() && done.iter().any(has_failed),
        };
        // JSON may have been refused for its form alone.
        if (is_refused == Some(true) && !request.wants_json) || code.is_some_and(|code| code != 0) {
            Self::Failing
        } else if done.last().is_some_and(|(.., seen)| seen.error == Some(ErrorCode::Denied)) {
            Self::Denied
        } else if last.is_some() && is_untested {
            Self::Untested
        } else {
            last.map_or(Self::Unchanged, |_| Self::Changed)
        }
    }
}

/// The lines of files that a call read, found, printed or wrote.
pub(super) fn lines_shown<'a>(&(call, tool, seen): &Done<'a>) -> Vec<&'a str> {
    let has_run = seen.error.is_none() || seen.facts.exit_code.is_some();
    match tool.map(|tool| tool.kind).filter(|_| has_run) {
        Some(ToolKind::Read | ToolKind::Command) => seen.text.lines().collect(),
        Some(ToolKind::Search) => seen.text.lines().map(text::of_hit).collect(),
        Some(ToolKind::Edit) => {
            let arguments = call.args.as_object().into_iter().flatten();
            arguments.filter_map(|(_, value)| value.as_str()).flat_map(str::lines).collect()
        }
        _ => Vec::new(),
    }
}

/// Those that an edit can name, without their indentation.
pub(super) fn lines_known<'a>(entry: &Done<'a>) -> Vec<&'a str> {
    let lines = lines_shown(entry).into_iter().map(str::trim_start);
    lines.filter(|line| !line.is_empty() && !line.starts_with("```")).collect()
}

/// Whether `plan` quotes both code that the calls have shown and code that they have not.
pub(super) fn spells_out_edit(plan: &str, task: &str, done: &[Done]) -> bool {
    let quoted = plan.split('`').skip(1).step_by(2).flat_map(str::lines).map(str::trim);
    let code = quoted.filter(|text| text.contains(|c| " =<>(:".contains(c)));
    let is_given =
        |code: &str| done.iter().filter_map(command).chain([task]).any(|it| it.contains(code));
    let is_shown = code
        .filter(|code| !is_given(code))
        .map(|code| done.iter().any(|(.., seen)| seen.text.contains(code)));
    is_shown.collect::<HashSet<_>>().len() == 2
}

/// How many reads and searches in a row, up to the last call, showed only lines that were known.
pub(super) fn stale_looks(done: &[Done]) -> usize {
    let mut known = HashSet::new();
    done.iter().enumerate().fold(0, |stale, (at, entry)| {
        let (lines, before) = (lines_known(entry), known.len());
        let is_look = !lines.is_empty() && entry.1.is_some_and(|tool| tool.access == Access::Read);
        known.extend(lines);
        // That another file has the same lines is news.
        let is_new_file = entry.0.args["path"].as_str().is_some_and(|path| {
            !done[..at].iter().any(|(old, _, seen)| {
                old.args["path"] == path || seen.text.contains(&format!("{path}:"))
            })
        });
        if is_look && !is_new_file && known.len() == before { stale + 1 } else { 0 }
    })
}
