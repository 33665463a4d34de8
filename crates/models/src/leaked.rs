//! Finds tool calls that a server's parser let through as text, in the model's own markup.
//!
//! Such text is never the answer. It is run if it can be read, and asked for again if not. Text
//! that only mentions a call must run nothing, so the markup has to be outside code, whole, the
//! last thing in the reply, and for tools on offer.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Deserializer, Map, Value};
use windlass_core::json::is_too_wide;
use windlass_core::{Block, Finish, Reply};

use crate::call::{self, as_text};
use crate::failure::says;
use crate::prose;
use crate::schema::Function;
use crate::stream::items;

/// What may precede a tag's name: DeepSeek's mark, whose bars vary, or a namespace.
const MARK: &str = r"(?:[|｜‖ ]+DSML[|｜‖ ]+|[a-z]+:)?";

/// Where each family's markup begins.
static OPENER: LazyLock<Regex> = LazyLock::new(|| {
    let openers = [
        // Hermes, Qwen, GLM, MiniMax and Claude.
        r"<MARK(?:tool_calls?|function_calls)>|<MARKinvoke name=|<function=|<parameter=|<arg_key>",
        // DeepSeek, since V3.2 and before.
        r"</?[|｜‖ ]+DSML|<[|｜ ]+tool[▁_](?:calls?[▁_]begin|sep)",
        // Kimi K2, also with its special tokens dropped, Kimi K3 and Gemma.
        r#"<\|tool_call|functions\.[a-zA-Z0-9_-]+:[0-9]+ *\{"|<\|open\|>(?:tools|call)"#,
        // OpenAI's models.
        r"<\|channel\|>commentary|(?:assistant ?)?(?:commentary )?to=(?:functions|multi_tool_use)\.",
        r#""recipient_name": *"functions\."#,
        // Gemini.
        r"^```tool_code|<tool_code>|(?:call:|print\()default_api[:.]",
        // Mistral and Llama.
        r"\[TOOL_CALLS\]|\[ARGS\]\{|<\|python_tag\|>",
    ];
    pattern(&openers.join("|"))
});

/// A tag that stands around one or more calls.
static WRAPPER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:\s*</?MARK(?:tool_calls?|function_calls|calls)>)*\s*"));

/// The markups that give each argument in a tag: a call's start, an argument, and the call's end.
static TAGGED: LazyLock<[[Regex; 3]; 3]> = LazyLock::new(|| {
    let qwen =
        [r"<function=([^>]+)>", r"<parameter=([^>]+)>\n?(?s:(.*?))\n?</parameter>", r"</function>"];
    let invoke = [
        r#"<MARKinvoke name="([^"]+)"\s*>"#,
        r#"<MARKparameter name="([^"]+)"[^>]*>(?s:(.*?))</MARKparameter>"#,
        r"</MARKinvoke>",
    ];
    let glm = [
        r"([A-Za-z0-9_-]+)",
        r"<arg_key>([^<]+)</arg_key>\s*<arg_value>(?s:(.*?))</arg_value>",
        r"</tool_call>",
    ];
    [qwen, invoke, glm].map(|parts| parts.map(|part| pattern(&format!(r"^\s*{part}"))))
});

fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace("MARK", MARK)).expect("the patterns are valid")
}

/// Turns leaked calls in `reply` into real ones. Returns true, and marks the reply unreadable, if
/// it tries to make a call that can't be recovered.
pub(crate) fn recover_calls(reply: &mut Reply, tools: &[Function<'_>]) -> bool {
    let is_whole = matches!(reply.finish, Finish::Complete | Finish::Unreadable(_));
    if tools.is_empty() || !is_whole || reply.calls().next().is_some() {
        return false;
    }
    let text = reply.text();
    let fenced = is_fenced_call(&text, tools).then_some(0);
    let Some(start) = fenced.or_else(|| markup(&text, tools)) else { return false };
    let Some(calls) = read_all(&text[start..], tools) else {
        reply.finish = Finish::Unreadable(include_str!("prompts/leaked_call.txt").into());
        return true;
    };
    let remark = Some(text[..start].trim_end()).filter(|remark| !remark.is_empty());
    reply.blocks.retain(|block| !matches!(block, Block::Text { .. }));
    reply.blocks.extend(remark.map(Block::text).into_iter().chain(calls));
    reply.finish = Finish::Complete;
    false
}

/// Where the first markup starts that is not in code, a quotation or the middle of a sentence.
fn markup(text: &str, tools: &[Function<'_>]) -> Option<usize> {
    // Most answers have nothing that could open markup, and need no pattern to be compiled.
    let signs = ["<", "to=", "functions.", "tool_code", "default_api", "[TOOL_CALLS]", "[ARGS]"];
    let (may_have_tags, may_have_json) = (says(text, &signs), !is_too_wide(text));
    prose::lines(text).find_map(|(offset, line)| {
        if may_have_json && starts_with_json_call(&text[offset..], tools) {
            return Some(offset);
        }
        let at = may_have_tags.then(|| OPENER.find(line))??.start();
        let is_talk = prose::is_in_code(line, at)
            || (prose::is_mid_sentence(&line[..at]) && !prose::is_mid_sentence(line));
        (!is_talk).then_some(offset + at)
    })
}

/// Whether `text` is nothing but a code block with a call in it, as small models write one.
fn is_fenced_call(text: &str, tools: &[Function<'_>]) -> bool {
    let inside = || text.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n');
    inside().is_some_and(|(_, code)| !code.contains("```") && markup(code, tools) == Some(0))
}

/// Whether `text` starts with a call, or a list of them, as JSON with no tag around it.
fn starts_with_json_call(text: &str, tools: &[Function<'_>]) -> bool {
    if !text.trim_start_matches(' ').starts_with(['{', '[']) {
        return false;
    }
    let Some(Ok(json)) = Deserializer::from_str(text).into_iter::<Value>().next() else {
        return false;
    };
    let call = json.get(0).unwrap_or(&json);
    let call = call.get("function").unwrap_or(call);
    // A tool's definition has a name and parameters too.
    call.get("arguments").or(call.get("parameters")).is_some()
        && call.get("description").is_none()
        && tools.iter().any(|tool| call["name"] == *tool.name)
}

/// The calls that make up all of `text`.
fn read_all(mut text: &str, tools: &[Function<'_>]) -> Option<Vec<Block>> {
    let mut calls = Vec::new();
    loop {
        text = &text[WRAPPER.find(text)?.end()..];
        if text.is_empty() {
            return Some(calls).filter(|calls| !calls.is_empty());
        }
        let tagged = || TAGGED.iter().find_map(|form| read_tagged(form, text, tools));
        let (call, rest) = read_json(text, tools).or_else(tagged)?;
        calls.push(call);
        text = rest;
    }
}

/// The Hermes call at the start of `text`, and what follows it.
fn read_json<'a>(text: &'a str, tools: &[Function<'_>]) -> Option<(Block, &'a str)> {
    let json = Some(text).filter(|json| json.starts_with('{') && !is_too_wide(json))?;
    let mut values = Deserializer::from_str(json).into_iter::<Value>();
    let value = values.next()?.ok()?;
    let rest = json[values.byte_offset()..].trim_start().strip_prefix("</tool_call>")?;
    let name = tools.iter().find(|tool| value["name"] == *tool.name)?.name.to_string();
    let arguments = as_text(value.get("arguments").unwrap_or(&value["parameters"]));
    Some((Block::Call(call::whole(String::new(), name, &arguments, false)), rest))
}

/// The call in one of the [`TAGGED`] forms at the start of `text`, and what follows it.
fn read_tagged<'a>(
    [start, argument, end]: &[Regex; 3],
    text: &'a str,
    tools: &[Function<'_>],
) -> Option<(Block, &'a str)> {
    let (head, [name]) = start.captures(text)?.extract();
    let tool = tools.iter().find(|tool| tool.name == name.trim())?;
    let (mut rest, mut args) = (&text[head.len()..], Map::new());
    while let Some((all, [key, value])) = argument.captures(rest).map(|found| found.extract()) {
        args.insert(key.to_owned(), convert(value, &tool.parameters["properties"][key]));
        rest = &rest[all.len()..];
    }
    Some((Block::call(&*tool.name, args.into()), &rest[end.find(rest)?.end()..]))
}

/// The markup has no types, so the schema says whether `1` is a number.
fn convert(text: &str, schema: &Value) -> Value {
    fn takes_text(schema: &Value) -> bool {
        schema["type"] == "string"
            || items(&schema["type"]).iter().any(|kind| kind == "string")
            || items(&schema["anyOf"]).iter().any(takes_text)
    }
    match text.trim() {
        _ if takes_text(schema) || is_too_wide(text) => text.into(),
        "True" => true.into(),
        "False" => false.into(),
        other => serde_json::from_str(other).unwrap_or_else(|_| text.into()),
    }
}
