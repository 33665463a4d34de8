//! The files that a run has seen whole, as they stand after its edits.

use std::collections::BTreeMap;

use windlass_core::{ToolKind, text};

use super::done::{Done, command, is_change};

/// By its path, each text that a file has had since it was first shown, the latest last. After a
/// change that is not a replacement of text, no file is known.
pub(super) fn versions<'a>(done: &[Done<'a>]) -> BTreeMap<&'a str, Vec<String>> {
    let mut files = BTreeMap::<_, Vec<String>>::new();
    for entry @ &(call, tool, seen) in done {
        let path = call.args["path"].as_str().map(|path| path.trim_start_matches("./"));
        if let Some((old, new)) = replacement(entry) {
            if let Some(texts) = path.and_then(|path| files.get_mut(path)) {
                texts.extend(texts.last().map(|text| text.replacen(old, new, 1)));
            }
            continue;
        }
        if is_change(entry) {
            files.clear();
        }
        let is_whole = !seen.facts.cut
            && seen.error.is_none()
            && call.args.as_object().is_some_and(|arguments| arguments.len() == 1);
        let read = path.filter(|_| tool.is_some_and(|tool| tool.kind == ToolKind::Read));
        let printed = command(entry).and_then(|it| it.strip_prefix("cat "));
        let path = read
            .or(printed.filter(|it| it.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c))))
            .filter(|_| is_whole);
        let (own, related) = text::related_files(&seen.text);
        for (path, text) in path.map(|path| (path, own)).into_iter().chain(related) {
            files
                .entry(path.trim_start_matches("./"))
                .or_default()
                .push(text.replace("\r\n", "\n"));
        }
    }
    files
}

/// The text that a call has replaced, and what it put there.
fn replacement<'a>(&(call, tool, seen): &Done<'a>) -> Option<(&'a str, &'a str)> {
    let is_made = tool.is_some_and(|tool| tool.kind == ToolKind::Edit) && seen.error.is_none();
    call.args["old"].as_str().zip(call.args["new"].as_str()).filter(|_| is_made)
}
