//! What a small model is shown: few words, and notes in place of a conversation.

use serde_json::{Value, json};
use windlass_core::{Access, Context, Finish, Message, ToolKind, ToolSpec, text};

use super::done::is_miss;
use super::wording::{replaces_text, retold, unique};
use crate::{Choice, Form};

/// The tool that stands for an answer. Left to end in prose, a small model ends at once.
pub(super) const FINISH: &str = "finish";
pub(super) const FIRST: &str = include_str!("prompts/first.txt");
const RULES: &str = include_str!("prompts/rules.txt");
const RESTATED_BYTES: usize = 600;
const DESCRIPTION_BYTES: usize = 160;

/// `messages` after a system prompt and tools that are alike in every run, so that their reading
/// can be cached. What the run's own system prompt adds comes before the first message.
///
/// For calls in plain words there are no tools, and only those without such words are described.
pub(super) fn with_start(context: &Context, messages: Vec<Message>, is_plain: bool) -> Context {
    let usual = include_str!("../prompts/system.txt").trim_end();
    let own = context.system().strip_prefix(usual).unwrap_or(context.system()).trim();
    let own = (!own.is_empty()).then(|| Message::Notice { text: own.into() });
    let tools = context.tools().iter().map(slim);
    if !is_plain {
        let (tools, messages) = (tools.chain([finish()]), own.into_iter().chain(messages));
        let rules = include_str!("prompts/with_tools.txt").trim_end();
        return Context::new(rules, tools.collect(), messages.collect());
    }
    let described = tools.filter(|tool| unique(tool, context).is_none()).map(|tool| {
        let ToolSpec { name, description, parameters, .. } = tool;
        let arguments = &parameters["properties"];
        Message::Notice { text: format!("The tool {name}: {description} Arguments: {arguments}") }
    });
    Context::new(RULES.trim_end(), vec![], described.chain(own).chain(messages).collect())
}

/// `question`, and nothing of the run.
pub(super) fn alone(question: Message) -> Context {
    Context::new(RULES.trim_end(), vec![], vec![question])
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
            Message::Step { reply, observations, .. }
                if observations.is_empty() && reply.finish != Finish::Complete => {}
            Message::Step { reply, observations, .. } if observations.is_empty() => {
                notes.push(Message::Notice { text: format!("You said: {}", reply.text()) });
            }
            Message::Step { reply, observations, .. } => {
                notes.extend(reply.calls().zip(observations).map(|(call, seen)| {
                    let tool = context.tools().iter().find(|tool| tool.name == call.name);
                    // Shown a query that missed, it writes the same again.
                    let is_query = tool.is_some_and(|tool| tool.kind == ToolKind::Query);
                    let head = match is_query && is_miss(&(call, tool, seen)) {
                        true => "A query of yours went wrong:".into(),
                        false => retold(call, tool),
                    };
                    let text = format!("{head}\n{}", seen.text.trim_end());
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

/// `prompt` with the steps that `tools` allow, and the form of the reply. It is the last thing that
/// the model reads, which is what it follows.
pub(super) fn offer(
    prompt: &str,
    context: &Context,
    tools: &[ToolSpec],
    is_plain: bool,
) -> (Message, Form) {
    let is_first = prompt == FIRST;
    let tools = tools.iter().filter(|tool| !is_plain || tool.name != FINISH);
    // In a block, a model would take a file's own fences for the block's.
    let verb = |tool: &ToolSpec| match tool.kind == ToolKind::Edit && !replaces_text(tool) {
        true => "create a file by calling",
        false => "call",
    };
    let step = |tool: &ToolSpec| match unique(tool, context) {
        _ if tool.name == FINISH => "answer, if the results above are enough".into(),
        // Offered a plain command at the start, it pipes files that it has not seen.
        Some(wording) if is_first && tool.kind == ToolKind::Command => {
            format!("{} to see how it fails", wording.step)
        }
        Some(wording) => wording.step.to_owned(),
        None => format!("{} {}", verb(tool), tool.name),
    };
    let steps: Vec<_> = tools.clone().map(step).collect();
    let has_query = tools.clone().any(|tool| tool.kind == ToolKind::Query);
    let choice = |tool: &ToolSpec| {
        let words = match unique(tool, context) {
            // It would "run" its SQL in the shell.
            Some(_) if has_query && tool.kind == ToolKind::Command => &["use the shell to run"],
            wording => wording.map_or(&[][..], |wording| wording.call),
        };
        Choice { words, verb: verb(tool), tool: tool.clone() }
    };
    let form = match is_plain {
        true => Form::Plain(tools.map(choice).collect()),
        false => Form::Call(tools.cloned().collect()),
    };
    (about(&prompt.replace("{steps}", &steps.join(", or ")), context.request()), form)
}

/// `prompt` with the task in it. A long one, such as one with piped input, is given by its two ends.
pub(super) fn about(prompt: &str, task: &str) -> Message {
    Message::Notice { text: prompt.trim_end().replace("{task}", &text::ends(task, RESTATED_BYTES)) }
}
