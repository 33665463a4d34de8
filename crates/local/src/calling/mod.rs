//! Tool calls as text: in the `<tool_call>` format that SmolLM and Qwen are trained on, or in plain words.

mod chat;
mod grammar;
mod plain;

use serde_json::Value;
use windlass_core::{Block, Context, Finish, Reply, ToolCall, Usage};
use windlass_runtime::{Delta, Form, Request};

use crate::engine::{CALL_MARKS, Engine, Job};
use crate::error::Result;
use crate::reporter::Reporter;

/// A [`Request`] that can go to another thread.
pub(crate) struct Ask {
    context: Context,
    form: Option<Form>,
    cap: usize,
    seed: u64,
}

impl From<Request<'_>> for Ask {
    fn from(request: Request<'_>) -> Self {
        Self {
            context: request.context.clone(),
            form: request.form.cloned(),
            cap: request.max_output_tokens as usize,
            seed: u64::from(request.attempt.saturating_sub(1)) << 8 | u64::from(request.redraws),
        }
    }
}

pub(crate) fn reply(engine: &mut Engine, ask: &Ask, reporter: &Reporter) -> Result<Reply> {
    let job = Job {
        chat: &chat::chat(&ask.context),
        has_fixed_start: ask.form.is_some(),
        grammar: ask.form.as_ref().map(|form| grammar::compile(form, engine)).transpose()?,
        cap: ask.cap,
        seed: ask.seed,
    };
    let may_call = !ask.context.tools().is_empty() || matches!(ask.form, Some(Form::Plain(_)));
    let delta = if may_call { Delta::Raw } else { Delta::Text };
    let generation = engine.generate(job, reporter, |text| reporter.send(delta(text.into())))?;
    let blocks = match &ask.form {
        _ if !may_call || generation.finish != Finish::Complete => None,
        Some(Form::Plain(choices)) => plain::read(&generation.text, choices).map(|call| vec![call]),
        _ => Some(read(&generation.text)),
    };
    let mut reply = Reply::new(blocks.unwrap_or_else(|| vec![Block::text(generation.text.trim())]));
    reply.finish = generation.finish;
    reply.usage = Usage::new(generation.prompt_tokens as u64, generation.output_tokens as u64);
    reply.usage.cached_tokens = generation.cached_tokens as u64;
    Ok(reply)
}

/// The words before the first call, and the calls. A mark inside a call's JSON is only text.
fn read(text: &str) -> Vec<Block> {
    let (said, mut rest) = text.split_at(text.find(CALL_MARKS[0]).unwrap_or(text.len()));
    let mut blocks = vec![Block::text(said.trim())];
    while let Some((_, json)) = rest.split_once(CALL_MARKS[0]) {
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
        let Some(Ok(call)) = values.next() else {
            let mut call = ToolCall::default();
            (call.args, call.defect) = (serde_json::json!({}), Some("the call is not JSON".into()));
            blocks.push(Block::Call(call));
            break;
        };
        let arguments = call.get("arguments").cloned().unwrap_or_else(|| serde_json::json!({}));
        blocks.push(Block::call(call["name"].as_str().unwrap_or_default(), arguments));
        rest = &json[values.byte_offset()..];
    }
    blocks
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use serde_json::json;
    use windlass_core::{Access, Message, ModelError, ModelInfo, ToolKind, ToolSpec};
    use windlass_runtime::{Assisted, Model, Progress, async_trait};

    use super::*;
    use crate::engine::synthetic;

    #[test]
    fn a_mark_inside_a_call_is_text_and_a_broken_call_is_a_defect() {
        let call = json!({"name": "write", "arguments": {"text": "</tool_call><tool_call>{}"}});
        let reply =
            Reply::new(read(&format!("Now.\n<tool_call>\n{call}\n</tool_call><tool_call>{{")));
        let calls: Vec<_> = reply.calls().collect();
        assert_eq!((reply.text().as_str(), calls.len()), ("Now.", 2));
        assert_eq!(calls[0].args, call["arguments"]);
        assert!(calls[0].defect.is_none() && calls[1].defect.is_some());
    }

    /// Keeps the form that it is asked for.
    #[derive(Default)]
    struct Asked(Mutex<Option<Form>>);

    #[async_trait]
    impl Model for Asked {
        fn info(&self) -> ModelInfo {
            ModelInfo::new("asked")
        }

        async fn reply(&self, request: Request<'_>, _: &Progress) -> Result<Reply, ModelError> {
            *self.0.lock().unwrap() = request.form.cloned();
            Ok(Reply::new(vec![Block::text("So.")]))
        }
    }

    #[tokio::test]
    async fn the_grammar_takes_only_the_call_that_was_announced_and_lines_that_were_shown() {
        let schema = json!({"properties": {"old": {"type": "string"}}, "required": ["old"], "type": "object"});
        let edit = ToolSpec::new("edit", "", schema.clone(), Access::Write).kind(ToolKind::Edit);
        let read = ToolSpec::new("read", "", schema, Access::Read).kind(ToolKind::Read);
        let line = r#"端口 = f("a\n") * [2]"#;
        let reply = Reply::new(vec![Block::call("read", json!({}))]);
        let observations = vec![format!("if a:\n  {line}\n").into()];
        let step = Message::Step { step: 1, reply, observations };
        let context = Context::new("", vec![read, edit], vec![Message::user("Go"), step]);
        let model = Assisted::new(Asked::default());
        model.reply(Request::new(&context, 100), &Progress::default()).await.unwrap();

        let (form, engine) = (model.model.0.lock().unwrap().take(), synthetic::engine("smollm3"));
        let takes = |said: &str, old: &str| {
            let text = format!(
                "In that file, the line that matters is `a.b`.\nThis means that a < 1.\nNext, I will {said}.\n\
                 <tool_call>\n{{\"name\": \"edit\", \"arguments\": {{\"old\": {}}}}}\n</tool_call>",
                json!(old)
            );
            let mut grammar = grammar::compile(form.as_ref().unwrap(), &engine).unwrap();
            let tokens = grammar.tok_env().unwrap().tokenize(&text);
            grammar.validate_tokens(&tokens).unwrap() == tokens.len()
        };
        assert!(takes("edit it", line) && takes("fix it", &format!("if a:\n  {line}")));
        assert!(!takes("edit it", "端口") && !takes("edit it", "if b:"));
        assert!(!takes("read it", line) && !takes("edit <<tool_call>{}", line));
    }
}
