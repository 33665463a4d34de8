//! Calls in plain words. Code in a block needs no escapes, and half the tokens of JSON.

use serde_json::{Map, Value};
use windlass_core::Block;
use windlass_runtime::Choice;

pub(super) const OPENING: &str = "I will";

/// One argument of a call.
pub(super) struct Part<'a> {
    pub(super) name: &'a str,
    /// Its words, with the backticks that open it.
    pub(super) before: String,
    pub(super) is_block: bool,
    /// The last block may have others in it, if they name their language.
    pub(super) is_last: bool,
}

pub(super) fn parts(choice: &Choice) -> impl Iterator<Item = Part<'_>> {
    let names = choice.tool.parameters["required"].as_array().into_iter().flatten();
    let mut gap = " ";
    choice.words.iter().zip(names.filter_map(Value::as_str)).map(move |(words, name)| {
        let is_block = words.ends_with(':');
        let before = format!("{gap}{words}{}", if is_block { "\n```" } else { " `" });
        gap = if is_block { "\n" } else { " " };
        Part { name, before, is_block, is_last: Some(words) == choice.words.last() }
    })
}

pub(super) fn before_json(choice: &Choice) -> String {
    format!(" {} {} with ", choice.verb, choice.tool.name)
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
    let mut arguments = Map::new();
    for Part { name, before, is_block, is_last } in parts(choice) {
        rest = rest.strip_prefix(&before)?;
        let value;
        (value, rest) = match is_block {
            true if is_last => rest[rest.find('\n')?..].rsplit_once("\n```")?,
            true => rest[rest.find('\n')?..].split_once("\n```")?,
            false => rest.split_once('`')?,
        };
        arguments.insert(name.into(), value.trim_start_matches('\n').trim_end().into());
    }
    (!arguments.is_empty()).then_some(arguments.into())
}
