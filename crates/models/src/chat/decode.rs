//! Builds a reply from Chat Completions chunks.

use serde_json::{Value, json};
use windlass_core::{Block, Finish, Money, Reply, Usage};
use windlass_runtime::{Delta, Progress};

use crate::call::{PartialCall, as_text};
use crate::failure::Failure;
use crate::finish;
use crate::stream::{Flow, ReplyDecoder, items, parts, text, update};
use crate::think::ThinkTags;

#[derive(Default)]
pub(crate) struct ChatDecoder {
    content: ThinkTags,
    reasoning: String,
    /// The field that the reasoning came in, and goes back in.
    reasoning_field: Option<&'static str>,
    /// OpenRouter's `reasoning_details`.
    details: Vec<Value>,
    refusal: String,
    /// Each call with the index that the server gave it.
    calls: Vec<(Option<u64>, PartialCall)>,
    finish: Finish,
    meant_to_call: bool,
    usage: Usage,
}

impl ReplyDecoder for ChatDecoder {
    fn event(&mut self, chunk: &Value, progress: &Progress) -> Result<Flow, Failure> {
        let choice = &chunk["choices"][0];
        if choice["error"].is_object() {
            return Err(Failure::read(None, &choice.to_string()));
        }
        self.count(&chunk["usage"]);
        self.count(&choice["usage"]);
        // A server that does not stream sends the whole message.
        let whole = choice["delta"].is_null() && choice["message"].is_object();
        self.delta(&choice[if whole { "message" } else { "delta" }], progress);
        // DashScope has sent the word `null` for a reply that goes on.
        let Some(reason) = text(&choice["finish_reason"]).filter(|reason| *reason != "null") else {
            return Ok(if whole { Flow::Finished } else { Flow::Open });
        };
        // A later chunk may say `stop` again, which must not hide a cut.
        if self.finish == Finish::Complete {
            // OpenRouter says `stop` for some of the ways in which a model's own API fails.
            let native = text(&choice["native_finish_reason"]).and_then(finish::known);
            self.finish = match finish::read(reason)? {
                Finish::Complete => native.unwrap_or(Ok(Finish::Complete))?,
                other => other,
            };
        }
        self.meant_to_call |= finish::is_for_calls(reason);
        Ok(Flow::Finished)
    }

    fn len(&self) -> usize {
        let texts = [self.content.is_empty(), self.reasoning.is_empty()];
        self.calls.len() + self.details.len() + texts.iter().filter(|empty| !**empty).count()
    }

    fn ends_at_done(&self) -> bool {
        true
    }

    fn reply(self: Box<Self>, progress: &Progress) -> Reply {
        let mut blocks = Vec::new();
        let opaque = match self.details.is_empty() {
            true => self.reasoning_field.map(Value::from),
            false => Some(json!({"reasoning_details": self.details})),
        };
        if opaque.is_some() || !self.reasoning.is_empty() {
            blocks.push(Block::Reasoning { text: self.reasoning, opaque });
        }
        blocks.extend(self.content.finish(progress));
        let (count, cut) = (self.calls.len(), self.finish == Finish::Truncated);
        let calls = self.calls.into_iter().zip(1..);
        blocks.extend(calls.map(|((_, call), number)| call.finish(cut && number == count)));
        let mut reply = Reply::new(blocks);
        reply.usage = self.usage;
        reply.finish =
            if self.refusal.is_empty() { self.finish } else { Finish::Refused(self.refusal) };
        if self.meant_to_call {
            finish::expect_calls(&mut reply);
        }
        reply
    }
}

impl ChatDecoder {
    fn count(&mut self, given: &Value) {
        let (usage, input) = (&mut self.usage, &given["prompt_tokens_details"]);
        update(&mut usage.input_tokens, &[&given["prompt_tokens"]]);
        update(&mut usage.output_tokens, &[&given["completion_tokens"]]);
        let cached =
            [&input["cached_tokens"], &given["prompt_cache_hit_tokens"], &given["cached_tokens"]];
        update(&mut usage.cached_tokens, &cached);
        let written = [&input["cache_write_tokens"], &input["cache_creation_input_tokens"]];
        update(&mut usage.cache_write_tokens, &written);
        update(
            &mut usage.reasoning_tokens,
            &[&given["completion_tokens_details"]["reasoning_tokens"]],
        );
        usage.cost_usd = billed(given).or(usage.cost_usd);
        // Gemini and xAI charge for reasoning, yet count it only in the total.
        let mut total = 0;
        update(&mut total, &[&given["total_tokens"]]);
        let uncounted = total.saturating_sub(usage.input_tokens + usage.output_tokens);
        if usage.input_tokens > 0 && usage.output_tokens > 0 {
            usage.output_tokens += uncounted;
            usage.reasoning_tokens = usage.reasoning_tokens.max(uncounted);
        }
    }

    fn delta(&mut self, delta: &Value, progress: &Progress) {
        let mut fields = ["reasoning_content", "reasoning"].into_iter();
        if let Some((field, piece)) = fields.find_map(|field| Some((field, text(&delta[field])?))) {
            self.reasoning_field.get_or_insert(field);
            self.think(piece, progress);
        }
        items(&delta["reasoning_details"]).iter().for_each(|detail| self.detail(detail));
        self.content.push(text(&delta["content"]).unwrap_or_default(), progress);
        // Mistral sends content as a list of parts.
        for part in items(&delta["content"]) {
            let thoughts = items(&part["thinking"]).iter().filter_map(|inner| text(&inner["text"]));
            thoughts.for_each(|piece| self.think(piece, progress));
            self.content.push(text(&part["text"]).unwrap_or_default(), progress);
        }
        self.refusal.extend(text(&delta["refusal"]));
        parts(&delta["tool_calls"]).for_each(|piece| self.call(piece, progress));
    }

    fn think(&mut self, piece: &str, progress: &Progress) {
        self.reasoning += piece;
        progress.send(Delta::Reasoning(piece.to_owned()));
    }

    /// A signature covers a whole text, so the pieces of one are joined.
    fn detail(&mut self, detail: &Value) {
        let Some(fields) = detail.as_object() else { return };
        let continued = self.details.last_mut().filter(|last| {
            matches!(text(&detail["type"]), Some("reasoning.text" | "reasoning.summary"))
                && (&last["type"], &last["index"]) == (&detail["type"], &detail["index"])
                && text(&last["signature"]).is_none()
        });
        let Some(last) = continued else { return self.details.push(detail.clone()) };
        for (key, value) in fields.iter().filter(|(_, value)| text(value).is_some()) {
            match (key.as_str(), &mut last[key]) {
                ("text" | "summary", Value::String(so_far)) => so_far.extend(text(value)),
                (_, field) => *field = value.clone(),
            }
        }
    }

    fn call(&mut self, piece: &Value, progress: &Progress) {
        let (index, id) = (piece["index"].as_u64(), text(&piece["id"]));
        let function = &piece["function"];
        let (name, arguments) = (text(&function["name"]), as_text(&function["arguments"]));
        // Some gateways end by sending the whole call again, which must not make it run twice.
        let repeats = |(given, call): &(_, PartialCall)| {
            (*given, Some(&*call.id), Some(&*call.name)) == (index, id, name)
                && call.arguments() == arguments
                && call.is_whole()
        };
        if self.calls.iter().any(repeats) {
            return;
        }
        let at = self.continued(index, id, name, &arguments).unwrap_or(self.calls.len());
        if at == self.calls.len() {
            if id.or(name).is_none() && arguments.is_empty() {
                return;
            }
            self.calls.push((index, PartialCall::default()));
        }
        let call = &mut self.calls[at].1;
        if call.id.is_empty() {
            call.id.extend(id);
        }
        // A name may be repeated in every piece, or come in pieces itself.
        call.name.extend(name.filter(|name| *name != call.name));
        if let Some(extra) = piece.get("extra_content").filter(|extra| !extra.is_null()) {
            call.opaque = Some(json!({"extra_content": extra}));
        }
        call.push(arguments, progress);
    }

    /// The call that a piece belongs to. Servers leave out, repeat and reuse both indexes and ids.
    fn continued(
        &self,
        index: Option<u64>,
        id: Option<&str>,
        name: Option<&str>,
        arguments: &str,
    ) -> Option<usize> {
        let at_index = |given: &Option<u64>| index.is_none() || *given == index;
        let with_id = |(given, call): &(_, PartialCall)| at_index(given) && Some(&*call.id) == id;
        let latest = self.calls.iter().rposition(|(given, _)| at_index(given));
        let at = self.calls.iter().rposition(with_id).or(latest)?;
        let call = &self.calls[at].1;
        let Some(name) = name else { return Some(at) };
        let other_id = id.is_some_and(|id| !call.id.is_empty() && id != call.id);
        let fresh_object = arguments.trim_start().starts_with('{');
        // The same id, name and `{}` again is a server that repeats itself as the arguments begin.
        let restated = id.is_some() && name == call.name && call.arguments() == "{}";
        let starts_over = (fresh_object || name != call.name) && !restated && call.is_whole();
        (!other_id && !starts_over).then_some(at)
    }
}

/// What OpenRouter says that the request cost. With the user's own key for the provider behind it,
/// `cost` is only OpenRouter's fee.
fn billed(usage: &Value) -> Option<Money> {
    let dollars = |value: &Value| value.as_f64().filter(|dollars| *dollars >= 0.0);
    let upstream = match usage["is_byok"] == true {
        true => dollars(&usage["cost_details"]["upstream_inference_cost"])?,
        false => 0.0,
    };
    Some(Money::from_dollars(dollars(&usage["cost"])? + upstream))
}
