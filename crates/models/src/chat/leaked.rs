//! Recovers tool calls that a server's parser let through as text, in the Hermes or Qwen form.
//!
//! Text that only mentions a call must run nothing. So the markup has to be outside code, whole,
//! the last thing in the reply, and for tools on offer.

use serde_json::{Map, Value};
use windlass_core::json::is_too_wide;
use windlass_core::{Block, Finish, Reply};

use crate::call::{self, as_text};
use crate::schema::Function;
use crate::stream::items;

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const FUNCTION: &str = "<function=";

/// Turns leaked calls in `reply` into real ones. Returns true, and marks the reply unreadable, if
/// it tries to make a call that can't be recovered.
pub(crate) fn recover_calls(reply: &mut Reply, tools: &[Function<'_>]) -> bool {
    if tools.is_empty() || reply.finish != Finish::Complete || reply.calls().next().is_some() {
        return false;
    }
    let Some(Block::Text { text, .. }) = reply.blocks.last_mut() else { return false };
    let Some(start) = markup(text) else { return false };
    let (before, mut rest) = text.split_at(start);
    let mut calls = Vec::new();
    while let Some((call, after)) = read(rest, tools) {
        calls.push(call);
        rest = after.trim_start();
    }
    if rest.is_empty() {
        text.truncate(before.trim_end().len());
        reply.blocks.retain(|block| *block != Block::text(""));
        reply.blocks.extend(calls);
        return false;
    }
    let attempted = before.is_empty() || before.ends_with('\n') || ends_in_call(rest);
    if attempted {
        reply.finish = Finish::Unreadable(include_str!("../prompts/leaked_call.txt").into());
    }
    attempted
}

/// Whether `text` opens a call and has nothing after it, as a sentence about one would.
fn ends_in_call(text: &str) -> bool {
    let inner = text.strip_prefix(OPEN).unwrap_or_default().trim_start();
    (inner.starts_with('{') || inner.starts_with(FUNCTION))
        && inner.rsplit_once(CLOSE).is_none_or(|(_, after)| after.trim().is_empty())
}

/// Where the first markup starts that is not in code or a quotation.
fn markup(text: &str) -> Option<usize> {
    let (mut offset, mut fence) = (0, None);
    for line in text.split_inclusive('\n') {
        let trimmed = line.trim_start();
        let run = trimmed.len() - trimmed.trim_start_matches(['`', '~']).len();
        match fence {
            Some(opened) if trimmed.starts_with(opened) => fence = None,
            Some(_) => {}
            None if run >= 3 => fence = Some(&trimmed[..run]),
            None if trimmed.starts_with('>') || line.starts_with("    ") => {}
            None => {
                let found = [OPEN, FUNCTION].into_iter().filter_map(|tag| line.find(tag)).min();
                if let Some(at) = found.filter(|at| line[..*at].matches('`').count() % 2 == 0) {
                    return Some(offset + at);
                }
            }
        }
        offset += line.len();
    }
    None
}

/// The call at the start of `text`, and what follows it.
fn read<'a>(text: &'a str, tools: &[Function<'_>]) -> Option<(Block, &'a str)> {
    let tool = |name: &str| tools.iter().find(|tool| tool.name == name.trim());
    let inner = text.strip_prefix(OPEN).unwrap_or(text).trim_start();
    let Some(function) = inner.strip_prefix(FUNCTION) else {
        let json = text.strip_prefix(OPEN).filter(|json| !is_too_wide(json))?;
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
        let value = values.next()?.ok()?;
        let rest = json[values.byte_offset()..].trim_start().strip_prefix(CLOSE)?;
        let name = tool(value["name"].as_str()?)?.name.to_string();
        let arguments = as_text(value.get("arguments").unwrap_or(&value["parameters"]));
        return Some((Block::Call(call::whole(String::new(), name, &arguments, false)), rest));
    };
    let (name, mut rest) = function.split_once('>')?;
    let (tool, mut args) = (tool(name)?, Map::new());
    while let Some(parameter) = rest.trim_start().strip_prefix("<parameter=") {
        let (key, after) = parameter.split_once('>')?;
        let (value, after) = after.split_once("</parameter>")?;
        args.insert(key.to_owned(), convert(value, &tool.parameters["properties"][key]));
        rest = after;
    }
    let rest = rest.trim_start().strip_prefix("</function>")?.trim_start();
    Some((Block::call(&*tool.name, args.into()), rest.strip_prefix(CLOSE).unwrap_or(rest)))
}

/// The markup has no types, so the schema says whether `1` is a number.
fn convert(text: &str, schema: &Value) -> Value {
    fn takes_text(schema: &Value) -> bool {
        schema["type"] == "string"
            || items(&schema["type"]).iter().any(|kind| kind == "string")
            || items(&schema["anyOf"]).iter().any(takes_text)
    }
    let text = text.strip_prefix('\n').unwrap_or(text);
    let text = text.strip_suffix('\n').unwrap_or(text);
    match text.trim() {
        _ if takes_text(schema) || is_too_wide(text) => text.into(),
        "True" => true.into(),
        "False" => false.into(),
        other => serde_json::from_str(other).unwrap_or_else(|_| text.into()),
    }
}
