//! The secrets in `.env` files.
//!
//! The libraries that read these files expand and unescape each value, and stop at a bad line.
//! Masking needs every value as it is written, also in a comment or in half a file.

use std::path::Path;

use super::recognise::{self, Secret};

const TEMPLATES: [&str; 5] = ["example", "sample", "template", "dist", "tpl"];
/// Of `.env.d.ts` and the like, which are code about the file.
const CODE: [&str; 6] = ["js", "ts", "mjs", "py", "rs", "md"];

pub(super) fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<&str> = name.trim_end_matches('~').split(['.', '_', '-']).collect();
    let is_named =
        matches!(words[..], ["", "env" | "envrc" | "flaskenv", ..] | ["", "dev", "vars"])
            || name.ends_with(".env");
    is_named
        && !words.iter().any(|word| TEMPLATES.contains(word))
        && !words.last().is_some_and(|word| CODE.contains(word))
}

pub(super) fn secrets(text: &str) -> Vec<Secret> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut found, mut rest) = (vec![], text.as_str());
    while !rest.is_empty() {
        found.extend(assignment(rest).into_iter().flatten());
        rest = rest.split_once('\n').map_or("", |(_, rest)| rest);
    }
    found
}

/// The secrets of the assignment that the first line of `text` starts, if it starts one.
fn assignment(text: &str) -> Option<Vec<Secret>> {
    let text = text.trim_start_matches([' ', '\t', '#']);
    let text = text.strip_prefix("export ").map_or(text, |rest| rest.trim_start_matches(' '));
    let line = text.lines().next()?;
    let (name, written) = line.split_once(['=', ':'])?;
    let (name, written) = (name.trim(), written.trim_start());
    if name.contains(char::is_whitespace) {
        return None;
    }
    let start = line.len() - written.len();
    let quote = written.chars().next().filter(|c| "\"'`".contains(*c));
    let lead = &text[..start + usize::from(quote.is_some())];
    let value = match quote {
        Some(quote) => quoted(&text[lead.len()..], quote).unwrap_or(&line[lead.len()..]),
        None => written.split(" #").next()?.split("\t#").next()?,
    };
    let mut found = recognise::in_assignment(name, value, lead);
    // As a program that has loaded the file would print it.
    let loaded = value.replace("\\n", "\n").replace("\\\"", "\"").replace("\\$", "$");
    found.extend(recognise::in_variable(name, &loaded));
    Some(found)
}

/// What `text` has before its closing `quote`, which may be on a later line.
fn quoted(text: &str, quote: char) -> Option<&str> {
    let mut ends = text.match_indices(quote).map(|(at, _)| &text[..at]);
    ends.find(|inside| !inside.ends_with('\\'))
}

/// The secrets on both sides of the `.env` files in a unified diff.
pub(super) fn secrets_in_diff(diff: &str) -> Vec<Secret> {
    let (mut sides, mut in_env_file) = ([String::new(), String::new()], false);
    let names_env_file = |name: &str| is_env_file(Path::new(name.trim_end().trim_matches('"')));
    for (line, next) in diff.lines().zip(diff.lines().skip(1).chain([""])) {
        if let Some((old, new)) = line.strip_prefix("--- ").zip(next.strip_prefix("+++ ")) {
            in_env_file = names_env_file(old) || names_env_file(new);
        }
        for (side, sign) in sides.iter_mut().zip(['-', '+']) {
            let kept = line.strip_prefix([sign, ' ']).filter(|_| in_env_file);
            side.extend(kept.into_iter().flat_map(|kept| [kept, "\n"]));
        }
    }
    sides.iter().flat_map(|side| secrets(side)).collect()
}
