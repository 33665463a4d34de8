//! Shortening and cleaning text without ever splitting a character.

use serde_json::Value;

pub use crate::excerpt::excerpt;

/// At most the first `bytes` of `text`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` of `text`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The text of a search's `path:line:text`. Any other line is given whole.
pub fn of_hit(line: &str) -> &str {
    match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [path, number, text] if !path.contains(' ') && number.parse::<u64>().is_ok() => text,
        _ => line,
    }
}

/// How a result goes on to quote a file, before the file's name.
pub const QUOTING: &str = "\n\nThe file ";
/// What follows that name if the file is quoted whole.
pub const RELATED: &str = "may be related";

/// A result without the files that it goes on to quote, and the name and text of each related one.
pub fn related_files(result: &str) -> (&str, impl Iterator<Item = (&str, &str)>) {
    let mut parts = result.split(QUOTING);
    let own = parts.next().unwrap_or_default();
    let files = parts.filter_map(|part| {
        let (head, text) = part.split_once(":\n```\n")?;
        let name = head.split_once(' ').filter(|(_, what)| *what == RELATED)?.0;
        Some((name, text.split_once("\n```")?.0))
    });
    (own, files)
}

/// The start of `text` on one line of about `bytes`, with an ellipsis if there was more.
pub fn one_line(text: &str, bytes: usize) -> String {
    let start = head(text.trim(), bytes);
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if start.len() < text.trim().len() { line + "…" } else { line }
}

/// The start and end of `text` in about `bytes`.
pub fn ends(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}\n[…]\n{}", head(text, bytes / 2), tail(text, bytes / 2))
}

/// `text` made safe for a terminal: escape sequences are removed, and other control or invisible
/// characters, except newlines and tabs, are spelled out.
pub fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' if chars.next_if_eq(&'[').is_some() => {
                while chars.next_if(|c| (' '..='?').contains(c)).is_some() {}
                chars.next_if(|c| ('@'..='~').contains(c));
            }
            '\x1b' if chars.next_if_eq(&']').is_some() => {
                while chars.next_if(|c| !matches!(c, '\x07' | '\x1b' | '\n')).is_some() {}
                if chars.next_if(|c| *c != '\n') == Some('\x1b') {
                    chars.next_if_eq(&'\\');
                }
            }
            '\r' if chars.peek() == Some(&'\n') => {}
            _ => push_visible(&mut clean, c),
        }
    }
    clean
}

/// `text` with nothing removed and nothing hidden, for a person who must judge it.
pub fn revealed(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| push_visible(&mut shown, c));
    shown
}

/// A call's arguments by name, one to a line, with strings [`revealed`] so that a command or a file
/// reads as itself.
pub fn arguments(args: &Value) -> String {
    let field = |(name, value): (&String, &Value)| match value {
        Value::String(text) if text.contains('\n') => {
            format!("{name}:\n  {}", text.strip_suffix('\n').unwrap_or(text).replace('\n', "\n  "))
        }
        Value::String(text) if !text.trim().is_empty() => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    };
    revealed(&match args {
        Value::Object(fields) => fields.iter().map(field).collect::<Vec<_>>().join("\n"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    })
}

/// The same on one line, with each value cut to about `bytes`. A line break is spelt out too, since
/// it ends a comment or starts another command.
pub fn arguments_line(args: &Value, bytes: usize) -> String {
    let line = |text: &str| one_line(&revealed(text).replace('\n', "\\n"), bytes);
    let value = |value: &Value| match value {
        Value::String(text) if !text.trim().is_empty() => line(text),
        other => line(&other.to_string()),
    };
    let Value::Object(fields) = args else { return value(args) };
    let fields = fields.iter().map(|(name, field)| format!("{}: {}", line(name), value(field)));
    fields.collect::<Vec<_>>().join(" · ")
}

fn push_visible(text: &mut String, c: char) {
    let invisible = matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}'
        | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}');
    if invisible || (c.is_control() && !matches!(c, '\n' | '\t')) {
        text.extend(c.escape_default());
    } else {
        text.push(c);
    }
}
