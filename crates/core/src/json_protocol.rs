//! Tool use as JSON text, for models without native tool calls.
//!
//! This is a wire encoding: the journal holds ordinary calls, so a run can change protocol.

use serde_json::{Map, Value, json};

use crate::{Block, Context, Finish, Message, Reply, json};

/// The action that ends a run.
pub const FINISH: &str = "FINISH";
/// How many opening braces are tried, which keeps reading linear in the reply's length.
const MOST_STARTS: usize = 64;

/// `context` with its tools described in the system prompt, and calls and results as text.
///
/// Give the result to [`keep`], and the next step converts only its own messages.
pub fn encode(context: &Context) -> Context {
    let Kept(mut encoded, done) =
        context.take_encoded().unwrap_or_else(|| Kept(opening(context), 0));
    encoded.extend(as_text(&context.messages()[done..]));
    encoded
}

/// Keeps what [`encode`] made of `context`, for as long as that only grows.
pub fn keep(context: &Context, encoded: Context) {
    context.keep_encoded(Kept(encoded, context.messages().len()));
}

/// An encoded context, and how many messages it stands for.
struct Kept(Context, usize);

fn opening(context: &Context) -> Context {
    let mut system =
        format!("{}\n\n{}", context.system(), include_str!("prompts/json_protocol.txt"));
    for tool in context.tools() {
        system += &format!("- {}: {} {}\n", tool.name, tool.description, tool.parameters);
    }
    Context::new(system.trim(), vec![], vec![])
}

fn as_text(history: &[Message]) -> Vec<Message> {
    let mut messages = Vec::new();
    for message in history {
        let Message::Step { step, reply, observations } = message else {
            messages.push(message.clone());
            continue;
        };
        for (at, text) in write(reply).into_iter().enumerate() {
            let said = Reply { model: reply.model.clone(), ..Reply::new(vec![Block::text(text)]) };
            messages.push(Message::Step { step: *step, reply: said, observations: vec![] });
            messages.extend(observations.get(at).map(|seen| Message::User {
                text: format!("Observation:\n{}", seen.text),
                images: seen.images.clone(),
            }));
        }
    }
    messages
}

/// `reply` as the model would have written it: one text for each call, or one for an answer.
pub fn write(reply: &Reply) -> Vec<String> {
    let turn = |thought: &str, action| json!({"thought": thought, "action": action}).to_string();
    let text = reply.text();
    let calls = reply.calls().enumerate().map(|(at, call)| {
        turn(if at == 0 { &text } else { "" }, json!({"name": call.name, "args": call.args}))
    });
    let calls: Vec<String> = calls.collect();
    if !calls.is_empty() {
        return calls;
    }
    if reply.finish != Finish::Complete {
        return vec![text];
    }
    let thought = reply.blocks.iter().find_map(|block| match block {
        Block::Reasoning { text, opaque: None } => Some(text.as_str()),
        _ => None,
    });
    vec![turn(thought.unwrap_or_default(), json!({"name": FINISH, "final_answer": text}))]
}

/// Turns the text of `reply` into a call or an answer, or marks it unreadable and says why.
pub fn decode(mut reply: Reply) -> Reply {
    let text = reply.text();
    if text.is_empty()
        || !matches!(reply.finish, Finish::Complete | Finish::Truncated)
        || reply.calls().next().is_some()
    {
        return reply;
    }
    match find(&text) {
        Ok(blocks) => {
            reply.blocks.retain(|block| matches!(block, Block::Reasoning { .. }));
            reply.blocks.extend(blocks);
            reply.finish = Finish::Complete;
        }
        Err(_) if reply.finish == Finish::Truncated => {}
        Err(why) => {
            let format =
                include_str!("prompts/json_protocol.txt").lines().take(3).collect::<Vec<_>>();
            let complaint = format!("Your reply could not be read: {why}.\n{}", format.join("\n"));
            reply.finish = Finish::Unreadable(complaint);
        }
    }
    reply
}

/// The first object with a readable `action`, whatever prose or code fences stand around it.
fn find(text: &str) -> Result<Vec<Block>, String> {
    let mut problem = None;
    let mut from = 0;
    for _ in 0..MOST_STARTS {
        let Some(start) = text[from..].find('{').map(|at| from + at) else { break };
        let rest = &text[start..];
        if json::is_too_wide(rest) {
            return Err(format!("its JSON has over {} values", json::MAX_VALUES));
        }
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Map<String, Value>>();
        match values.next() {
            Some(Ok(object)) => {
                match read(&object) {
                    Ok(blocks) => return Ok(blocks),
                    Err(why) if object.contains_key("action") || problem.is_none() => {
                        problem = Some(why)
                    }
                    Err(_) => {}
                }
                from = start + values.byte_offset();
            }
            // An action inside a broken reply may be data, such as a file's content: never run it.
            Some(Err(error)) if is_attempt(rest) => {
                return Err(format!("its JSON is invalid ({error})"));
            }
            _ => from = start + 1,
        }
    }
    Err(problem.unwrap_or_else(|| "it holds no JSON object".to_owned()))
}

fn is_attempt(object: &str) -> bool {
    let key = object[1..].trim_start().trim_start_matches(['"', '\'']);
    key.starts_with("thought") || key.starts_with("action")
}

fn read(object: &Map<String, Value>) -> Result<Vec<Block>, String> {
    let thought = object.get("thought").and_then(Value::as_str).unwrap_or_default().to_owned();
    let action = object.get("action").ok_or("its JSON object has no \"action\"")?;
    let name = action["name"].as_str().ok_or("\"action\" must be an object with a \"name\"")?;
    let args = action.get("args").or(action.get("arguments")).filter(|args| !args.is_null());
    let mut blocks = if name.eq_ignore_ascii_case(FINISH) {
        let places = [
            action.get("final_answer"),
            args.and_then(|args| args.get("final_answer")),
            object.get("final_answer"),
        ];
        let answer = match places.into_iter().flatten().find(|answer| !answer.is_null()) {
            Some(Value::String(text)) if !text.trim().is_empty() => text.clone(),
            Some(Value::String(_)) | None => {
                return Err(format!("{FINISH} needs a \"final_answer\""));
            }
            Some(other) => other.to_string(),
        };
        vec![Block::Reasoning { text: thought.clone(), opaque: None }, Block::text(answer)]
    } else {
        vec![Block::text(&thought), Block::call(name, args.cloned().unwrap_or_else(|| json!({})))]
    };
    if thought.trim().is_empty() {
        blocks.remove(0);
    }
    Ok(blocks)
}
