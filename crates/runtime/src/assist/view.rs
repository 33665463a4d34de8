//! What a small model is shown: few words, and notes in place of a conversation.

use serde_json::{Value, json};
use windlass_core::{Access, Context, Message, ToolKind, ToolSpec, text};

use super::done::Done;
use crate::{Choice, Form};

/// The tool that stands for an answer. Left to end in prose, a small model ends at once.
pub(super) const FINISH: &str = "finish";
const RESTATED_BYTES: usize = 600;
const DESCRIPTION_BYTES: usize = 160;

/// `messages` after a system prompt and tools that are alike in every run, so that their reading
/// can be cached. What the run's own system prompt adds comes before the first message.
pub(super) fn with_start(context: &Context, messages: Vec<Message>) -> Context {
    let usual = include_str!("../prompts/system.txt").trim_end();
    let own = context.system().strip_prefix(usual).unwrap_or(context.system()).trim();
    let own = (!own.is_empty()).then(|| Message::Notice { text: own.into() });
    let tools = context.tools().iter().map(slim).chain([finish()]);
    let messages = own.into_iter().chain(messages);
    Context::new(include_str!("prompts/rules.txt").trim_end(), tools.collect(), messages.collect())
}

/// The history as notes on what was asked, called and seen, without the model's own remarks.
/// Shown its earlier replies, it says them again.
pub(super) fn notes(context: &Context) -> Vec<Message> {
    let mut notes = Vec::new();
    for message in context.messages() {
        match message {
            Message::User { text, images } => {
                notes.push(Message::User { text: format!("Task: {text}"), images: images.clone() });
            }
            Message::Notice { .. } => notes.push(message.clone()),
            Message::Step { reply, observations, .. } if observations.is_empty() => {
                notes.push(Message::Notice { text: format!("You said: {}", reply.text()) });
            }
            Message::Step { reply, observations, .. } => {
                notes.extend(reply.calls().zip(observations).map(|(call, seen)| {
                    let (name, args, result) = (&call.name, &call.args, seen.text.trim_end());
                    let text =
                        format!("You called {name} with {args}. Result:\n```\n{result}\n```");
                    Message::User { text, images: seen.images.clone() }
                }));
            }
        }
    }
    notes
}

/// The tool with only its required arguments: a small model fills the others with nonsense.
pub(super) fn slim(tool: &ToolSpec) -> ToolSpec {
    let mut slim = tool.clone();
    let sentence = tool.description.split_inclusive(". ").next().unwrap_or_default();
    slim.description = text::one_line(sentence.trim(), DESCRIPTION_BYTES);
    if tool.kind == ToolKind::Dispatch {
        // Its optional argument holds the required ones of the tool that it calls.
        return slim;
    }
    let required = tool.parameters["required"].as_array().cloned().unwrap_or_default();
    if let Some(Value::Object(arguments)) = slim.parameters.get_mut("properties") {
        // A choice, such as that of a database, has no room for nonsense.
        arguments
            .retain(|name, schema| required.contains(&json!(name)) || schema["enum"].is_array());
    }
    if let Some(schema) = slim.parameters.as_object_mut() {
        // Definitions that only the dropped arguments used would be read for nothing.
        let refers = schema.get("properties").is_some_and(|kept| kept.to_string().contains("$ref"));
        schema.retain(|key, _| key != "additionalProperties" && (refers || key != "$defs"));
    }
    slim
}

pub(super) fn finish() -> ToolSpec {
    let answer = json!({"answer": {"type": "string"}});
    let schema = json!({"type": "object", "properties": answer, "required": ["answer"]});
    ToolSpec::new(FINISH, "Give the user the final answer.", schema, Access::Notes)
}

pub(super) fn replaces_text(tool: &ToolSpec) -> bool {
    tool.kind == ToolKind::Edit && tool.parameters["properties"]["old"].is_object()
}

/// What a call of `tool` is in plain words, and the verbs that a sentence about it may start with.
fn words(tool: &ToolSpec) -> (Option<&'static str>, &'static [&'static str]) {
    match tool.kind {
        _ if tool.name == FINISH => (None, &["answer", "finish", "provide"]),
        ToolKind::GiveUp => (None, &["give up"]),
        ToolKind::Query => (Some("query the database"), &["query", "run a query", "write a query"]),
        ToolKind::List => (Some("list the files"), &["list"]),
        ToolKind::Read => (Some("read a file"), &["read"]),
        ToolKind::Search => (Some("search for a word"), &["search"]),
        ToolKind::Command | ToolKind::Check => (Some("run a command"), &["run"]),
        ToolKind::Edit if replaces_text(tool) => (Some("edit a file"), &["edit", "fix", "modify"]),
        ToolKind::Edit => (Some("create a file"), &["create"]),
        _ => (Some("call a tool"), &["call"]),
    }
}

/// How the model's sentences start. Asked only what a file shows, it says nothing in particular.
pub(super) fn openings(done: &[Done]) -> &'static [&'static str] {
    match done.last() {
        None => &["First, I will"],
        Some((_, Some(tool), seen))
            if tool.kind == ToolKind::Read && seen.error.is_none() && !seen.facts.cut =>
        {
            &["In that file, the line that matters is `", "This means that", "Next, I will"]
        }
        Some(_) => &["The last result shows that", "Next, I will"],
    }
}

/// The last thing that the model reads, which is what it follows.
pub(super) fn question(task: &str, tools: &[ToolSpec], is_first: bool) -> Message {
    let mut steps: Vec<_> = tools.iter().filter_map(|tool| words(tool).0).collect();
    steps.dedup();
    let template = match (steps.is_empty(), is_first) {
        (true, _) => include_str!("prompts/last.txt"),
        (false, true) => include_str!("prompts/first.txt"),
        (false, false) => include_str!("prompts/next.txt"),
    };
    about(&template.replace("{steps}", &steps.join(", or ")), task)
}

/// `prompt` with the task in it. A long one, such as one with piped input, is given by its two ends.
pub(super) fn about(prompt: &str, task: &str) -> Message {
    Message::Notice { text: prompt.trim_end().replace("{task}", &text::ends(task, RESTATED_BYTES)) }
}

pub(super) fn form(openings: &'static [&'static str], tools: &[ToolSpec]) -> Form {
    let choices = tools.iter().map(|tool| Choice { verbs: words(tool).1, tool: tool.clone() });
    Form::Call { openings, choices: choices.collect() }
}
