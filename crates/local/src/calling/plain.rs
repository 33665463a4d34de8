//! Calls in plain words. Code in a block needs no escapes, and half the tokens of JSON.

use serde_json::{Map, Value};
use windlass_core::{Block, ToolKind};
use windlass_runtime::Choice;

pub(super) const OPENING: &str = "I will";

/// One argument of a call.
pub(super) struct Part<'a> {
    pub(super) name: &'a str,
    /// Its words, with the backticks that open it.
    pub(super) before: String,
    pub(super) is_block: bool,
}

pub(super) fn parts(choice: &Choice) -> impl Iterator<Item = Part<'_>> {
    let names = choice.tool.parameters["required"].as_array().into_iter().flatten();
    let mut gap = " ";
    choice.words.iter().zip(names.filter_map(Value::as_str)).map(move |(words, name)| {
        let is_block = words.ends_with(':');
        let before = format!("{gap}{words}{}", if is_block { "\n```" } else { " `" });
        gap = if is_block { "\n" } else { " " };
        Part { name, before, is_block }
    })
}

pub(super) fn before_json(choice: &Choice) -> String {
    format!(" call {} with ", choice.tool.name)
}

/// The call that `text` is.
pub(super) fn read(text: &str, choices: &[Choice]) -> Option<Block> {
    let text = text.strip_prefix(OPENING)?;
    choices.iter().find_map(|choice| {
        let arguments = match text.strip_prefix(&before_json(choice)) {
            Some(json) => serde_json::from_str(json).ok()?,
            None => arguments(text, choice)?,
        };
        Some(Block::call(&choice.tool.name, arguments))
    })
}

fn arguments(mut rest: &str, choice: &Choice) -> Option<Value> {
    // Any other block is a piece of something, and has no line break of its own.
    let is_whole_file = choice.tool.kind == ToolKind::Edit && choice.words.len() == 2;
    let mut arguments = Map::new();
    for Part { name, before, is_block } in parts(choice) {
        rest = rest.strip_prefix(&before)?;
        let value;
        (value, rest) = match is_block {
            true => rest[rest.find('\n')?..].split_once("\n```")?,
            false => rest.split_once('`')?,
        };
        let value = match is_block && is_whole_file {
            true => value.get(1..).map_or(String::new(), |lines| format!("{lines}\n")),
            false => value.trim_start_matches('\n').trim_end().into(),
        };
        arguments.insert(name.into(), value.into());
    }
    (!arguments.is_empty()).then_some(arguments.into())
}
