//! The text of a patch, in the format that OpenAI's models are trained on.

use windlass_core::patch::{Header, header};
use windlass_core::text;
use windlass_runtime::ToolError;

use super::hunk::{Hunk, Line};
use crate::files::failures::invalid;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";

/// What a patch does with one file.
pub(super) struct Section<'a> {
    pub(super) path: &'a str,
    pub(super) action: Action<'a>,
}

pub(super) enum Action<'a> {
    Add(String),
    Delete,
    Update { hunks: Vec<Hunk<'a>>, move_to: Option<&'a str> },
}

pub(super) fn parse(patch: &str) -> Result<Vec<Section<'_>>, ToolError> {
    // Models also put the shell's here-document or a code fence around it.
    let is_wrapping = |line: &&str| {
        let line = line.trim();
        ["", "EOF", "PATCH"].contains(&line) || line.starts_with("```") || line.contains("<<")
    };
    let lines: Vec<&str> = patch.lines().collect();
    let start = lines.iter().position(|line| !is_wrapping(line)).unwrap_or(0);
    let end = lines.iter().rposition(|line| !is_wrapping(line)).unwrap_or(0);
    let is = |at: usize, marker| lines.get(at).is_some_and(|line| line.trim() == marker);
    if !is(start, BEGIN) || !is(end, END) {
        return Err(invalid(format!("a patch starts with `{BEGIN}` and ends with `{END}`.")));
    }
    let mut sections: Vec<Section<'_>> = vec![];
    let mut rest = &lines[start + 1..end];
    while let [line, after @ ..] = rest {
        let length = after.iter().position(|line| header(line).is_some()).unwrap_or(after.len());
        let (mut body, next) = after.split_at(length);
        while let [before @ .., ""] = body {
            body = before;
        }
        rest = next;
        let (action, path) = match (header(line), sections.last_mut().map(|it| &mut it.action)) {
            (None, _) if line.trim().is_empty() && body.is_empty() => continue,
            (Some((_, "")), _) => return Err(unexpected(line, "A path must follow")),
            (Some((Header::Add, path)), _) => (Action::Add(added(body)?), path),
            (Some((Header::Delete, path)), _) if body.is_empty() => (Action::Delete, path),
            (Some((Header::Delete, _)), _) => return Err(unexpected(line, "No lines may follow")),
            (Some((Header::Update, path)), _) => {
                (Action::Update { hunks: parse_hunks(body)?, move_to: None }, path)
            }
            (Some((Header::MoveTo, path)), Some(Action::Update { hunks, move_to: to @ None })) => {
                hunks.extend(parse_hunks(body)?);
                *to = Some(path);
                continue;
            }
            _ => {
                let wanted = "A file starts with `*** Update File: `, `*** Add File: ` or \
                              `*** Delete File: `";
                return Err(unexpected(line, wanted));
            }
        };
        sections.push(Section { path, action });
    }
    match sections.is_empty() {
        true => Err(invalid("the patch names no file.")),
        false => Ok(sections),
    }
}

fn unexpected(line: &str, wanted: &str) -> ToolError {
    invalid(format!("the patch can't be read at `{}`. {wanted}.", text::one_line(line, 100)))
}

fn added(body: &[&str]) -> Result<String, ToolError> {
    let line = |line: &&str| match line.strip_prefix('+') {
        None if !line.is_empty() => Err(unexpected(line, "Each line of a new file starts with +")),
        text => Ok(format!("{}\n", text.unwrap_or_default())),
    };
    body.iter().map(line).collect()
}

fn parse_hunks<'a>(body: &[&'a str]) -> Result<Vec<Hunk<'a>>, ToolError> {
    let (mut hunks, mut hunk) = (vec![], Hunk::default());
    for line in body {
        if let Some(heading) = line.strip_prefix("@@") {
            if !hunk.lines.is_empty() {
                hunks.push(std::mem::take(&mut hunk));
            }
            // A unified diff's line numbers say nothing that the lines themselves don't.
            let numbered = heading.strip_prefix(" -").and_then(|rest| rest.split_once("@@"));
            let heading = numbered.map_or(heading, |(_, rest)| rest).trim();
            hunk.headings.extend(Some(heading).filter(|it| !it.is_empty() && *it != "@@"));
            continue;
        }
        match line.split_at_checked(1) {
            _ if line.trim_end() == END_OF_FILE => hunk.ends_file = true,
            _ if line.is_empty() && hunk.lines.is_empty() => {}
            _ if line.is_empty() => hunk.lines.push(Line::Kept("")),
            Some((" ", text)) => hunk.lines.push(Line::Kept(text)),
            Some(("-", text)) => hunk.lines.push(Line::Removed(text)),
            Some(("+", text)) => hunk.lines.push(Line::Added(text)),
            _ => return Err(unexpected(line, "Each line of a hunk starts with a space, - or +")),
        }
    }
    hunks.extend(Some(hunk).filter(|hunk| !hunk.lines.is_empty()));
    Ok(hunks)
}
