//! Small models write a block of code from the margin, wherever it stands in its file.

use windlass_core::{Block, Context, Reply};

use super::done::{calls, lines_shown};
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
        let mut shown = done.iter().rev().map(lines_shown).filter(|_| is_edit);
        if let Some((old, new)) = shown.find_map(|lines| aligned(old, new, &lines)) {
            (call.args["old"], call.args["new"]) = (old.into(), new.into());
        }
    }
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
    let margin = &real[0][..real[0].len() - real[0].trim_start().len()];
    // Some leave out the first line's alone.
    let only_first = lines.len() > 1 && lines[1..] == real[1..] && lines[0] != real[0];
    let moved = new.lines().enumerate().map(|(at, line)| {
        let stays = new.starts_with([' ', '\t']) || line.is_empty() || (only_first && at > 0);
        if stays { line.to_owned() } else { format!("{margin}{line}") }
    });
    Some((real.join("\n"), moved.collect::<Vec<_>>().join("\n")))
}
