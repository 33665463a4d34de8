//! Small models write a block of code from the margin, wherever it stands in its file.

use windlass_core::{Block, Context, Reply, ToolKind};

use super::done::{Done, calls, lines_shown};
use super::wording::replaces_text;

/// Gives the edits of `reply` the indentation that their lines were last shown with.
pub(super) fn restore(reply: &mut Reply, context: &Context) {
    for block in &mut reply.blocks {
        let Block::Call(call) = block else { continue };
        let is_edit = context.tools().iter().any(|it| it.name == call.name && replaces_text(it));
        let (Some(old), Some(new)) = (call.args["old"].as_str(), call.args["new"].as_str()) else {
            continue;
        };
        let done = calls(context, context.messages());
        let latest = done.iter().rev().filter(|_| is_edit);
        let mut shown = latest.clone().map(lines_of_files).chain(latest.map(lines_shown));
        if let Some((old, new)) = shown.find_map(|lines| aligned(old, new, &lines)) {
            (call.args["old"], call.args["new"]) = (old.into(), new.into());
        }
    }
}

/// A command may indent a line otherwise than its file does, as a traceback does. So of its result,
/// this has only the passages that are quoted in fences.
fn lines_of_files<'a>(entry: &Done<'a>) -> Vec<&'a str> {
    match entry.1.is_some_and(|tool| tool.kind == ToolKind::Command) {
        true => entry.2.text.split("\n```").skip(1).step_by(2).flat_map(str::lines).collect(),
        false => lines_shown(entry),
    }
}

pub(super) fn margin(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

fn aligned(old: &str, new: &str, shown: &[&str]) -> Option<(String, String)> {
    let lines: Vec<_> = old.lines().collect();
    let is_same =
        |real: &&[&str]| real.iter().map(|it| it.trim()).eq(lines.iter().map(|it| it.trim()));
    let found: Vec<_> = shown.windows(lines.len().max(1)).filter(is_same).collect();
    let real = *found.first()?;
    if found.iter().any(|real| **real == lines) {
        return Some((old.into(), new.into()));
    }
    let (own, margin) = (margin(lines[0]), margin(real[0]));
    // Some leave out the first line's alone.
    let only_first = lines.len() > 1 && lines[1..] == real[1..] && lines[0] != real[0];
    let is_level = new.strip_prefix(own).is_some_and(|rest| !rest.starts_with([' ', '\t']));
    let moved = new.lines().enumerate().map(|(at, line)| {
        let stays = !is_level || line.is_empty() || (only_first && at > 0);
        match line.strip_prefix(own).filter(|_| !stays) {
            Some(rest) => format!("{margin}{rest}"),
            None => line.to_owned(),
        }
    });
    Some((real.join("\n"), moved.collect::<Vec<_>>().join("\n")))
}
