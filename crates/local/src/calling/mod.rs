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
    async fn a_plain_call_is_read_back_and_edits_only_lines_that_were_shown() {
        let tool = |name, kind, arguments: &[&str]| {
            let each = arguments.iter().map(|name| (name.to_string(), json!({"type": "string"})));
            let properties = serde_json::Map::from_iter(each);
            let schema = json!({"type": "object", "properties": properties, "required": arguments});
            ToolSpec::new(name, "", schema, Access::Read).kind(kind)
        };
        let tools = vec![
            tool("read", ToolKind::Read, &["path"]),
            tool("edit", ToolKind::Edit, &["path", "old", "new"]),
            tool("write", ToolKind::Edit, &["path", "content"]),
        ];
        let line = r#"端口 = f("a/\n") * [2]"#;
        let reply = Reply::new(vec![Block::call("read", json!({}))]);
        let observations = vec![format!("if a:\n  {line}\n").into()];
        let step = Message::Step { step: 1, reply, observations };
        let context = Context::new("", tools, vec![Message::user("Go"), step]);
        let model = Assisted::new(Asked::default()).in_plain_words();
        model.reply(Request::new(&context, 100), &Progress::default()).await.unwrap();

        let (form, engine) = (model.model.0.lock().unwrap().take(), synthetic::engine("smollm3"));
        let Some(form @ Form::Plain(choices)) = &form else { panic!("{form:?}") };
        let call = |text: &str| {
            let mut grammar = grammar::compile(form, &engine).unwrap();
            let tokens = grammar.tok_env().unwrap().tokenize(text);
            grammar.consume_tokens(&tokens).ok().filter(|()| grammar.is_accepting().unwrap())?;
            Some(plain::read(text, choices).unwrap())
        };
        let edit = |old: &str, new: &str| {
            let blocks = format!("```python\n{old}\n```\nwith these:\n```\n{new}```");
            call(&format!("I will edit `a.py` and replace these lines:\n{blocks}"))
        };
        let edited = |old: &str, new: &str| {
            Some(Block::call("edit", json!({"path": "a.py", "old": old, "new": new})))
        };
        let both = format!("if a:\n  {line}");
        assert_eq!(edit(line, ""), edited(line, ""));
        assert_eq!(
            edit(&both, "  \"b\"\n```sh\nc\n```\n"),
            edited(&both, "  \"b\"\n```sh\nc\n```")
        );
        assert_eq!(
            (edit("端口", ""), edit("if b:", ""), call("I will read it")),
            (None, None, None)
        );
        assert_eq!(
            call("I will read `表.csv`"),
            Some(Block::call("read", json!({"path": "表.csv"})))
        );
        assert_eq!(
            call(r#"I will create a file by calling write with {"path": "a", "content": "```\n"}"#),
            Some(Block::call("write", json!({"path": "a", "content": "```\n"})))
        );
    }

    #[test]
    fn a_call_in_json_comes_after_one_sentence_that_holds_no_mark() {
        let form =
            Form::Call(vec![ToolSpec::new("go", "", json!({"type": "object"}), Access::Read)]);
        let takes = |said: &str, name: &str| {
            let call =
                format!("<tool_call>\n{{\"name\": \"{name}\", \"arguments\": {{}}}}\n</tool_call>");
            let mut grammar = grammar::compile(&form, &synthetic::engine("smollm3")).unwrap();
            let tokens =
                grammar.tok_env().unwrap().tokenize(&format!("Next, I will {said}.\n{call}"));
            grammar.validate_tokens(&tokens).unwrap() == tokens.len()
        };
        assert!(
            takes("see if a.b < 1", "go") && !takes("see", "stop") && !takes("<<tool_call>", "go")
        );
    }
}
