//! Builds a reply from Messages events.

use serde_json::{Value, json};
use windlass_core::json::is_too_wide;
use windlass_core::{Block, Finish, Reply, Usage};
use windlass_runtime::{Delta, Progress};

use crate::call::{self, as_text};
use crate::failure::Failure;
use crate::finish;
use crate::stream::{Flow, ReplyDecoder, parts, text, update};

#[derive(Default)]
pub(crate) struct MessagesDecoder {
    slots: Vec<Slot>,
    finish: Finish,
    meant_to_call: bool,
    /// Its `input_tokens` leaves out what the cache served or stored, as the server's count does.
    usage: Usage,
}

#[derive(Default)]
struct Slot {
    index: Option<u64>,
    /// The block as it began.
    start: Value,
    /// Its text, thinking or arguments.
    body: String,
    signature: String,
}

impl ReplyDecoder for MessagesDecoder {
    fn event(&mut self, event: &Value, progress: &Progress) -> Result<Flow, Failure> {
        let (index, delta) = (event["index"].as_u64(), &event["delta"]);
        match text(&event["type"]).unwrap_or_default() {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => self.begin(index, &event["content_block"], progress),
            "content_block_delta" => {
                let slot =
                    self.slots.iter_mut().rfind(|slot| index.is_none() || slot.index == index);
                let orphan =
                    || Failure::transient("the server added to a block that it never began");
                slot.ok_or_else(orphan)?.extend(delta, progress);
            }
            "message_delta" => {
                self.count(&event["usage"]);
                return self.stop(delta);
            }
            // A server that does not stream sends the whole message.
            "message" if self.slots.is_empty() => {
                parts(&event["content"]).for_each(|block| self.begin(None, block, progress));
                self.count(&event["usage"]);
                return self.stop(event);
            }
            "message_stop" => return Ok(Flow::Closed),
            _ => {}
        }
        Ok(Flow::Open)
    }

    fn len(&self) -> usize {
        self.slots.len()
    }

    fn reply(self: Box<Self>, _: &Progress) -> Reply {
        let (count, cut) = (self.slots.len(), self.finish == Finish::Truncated);
        let slots = self.slots.into_iter().zip(1..);
        let mut reply =
            Reply::new(slots.filter_map(|(slot, at)| slot.block(cut && at == count)).collect());
        (reply.finish, reply.usage) = (self.finish, self.usage);
        reply.usage.input_tokens += self.usage.cached_tokens + self.usage.cache_write_tokens;
        if self.meant_to_call {
            finish::expect_calls(&mut reply);
        }
        reply
    }
}

impl MessagesDecoder {
    fn begin(&mut self, index: Option<u64>, start: &Value, progress: &Progress) {
        let mut slot = Slot { index, start: start.clone(), ..Slot::default() };
        slot.extend(start, progress);
        self.slots.push(slot);
    }

    fn stop(&mut self, message: &Value) -> Result<Flow, Failure> {
        let Some(reason) = text(&message["stop_reason"]) else { return Ok(Flow::Open) };
        (self.finish, self.meant_to_call) = (finish::read(reason)?, finish::is_for_calls(reason));
        let details = ["explanation", "category"].map(|name| text(&message["stop_details"][name]));
        if let (Finish::Refused(why), Some(given)) = (&mut self.finish, details[0].or(details[1])) {
            given.clone_into(why);
        }
        Ok(Flow::Finished)
    }

    fn count(&mut self, given: &Value) {
        let usage = &mut self.usage;
        update(&mut usage.input_tokens, &[&given["input_tokens"]]);
        update(&mut usage.output_tokens, &[&given["output_tokens"]]);
        update(&mut usage.cached_tokens, &[&given["cache_read_input_tokens"]]);
        update(&mut usage.cache_write_tokens, &[&given["cache_creation_input_tokens"]]);
        update(&mut usage.reasoning_tokens, &[&given["output_tokens_details"]["thinking_tokens"]]);
    }
}

impl Slot {
    fn extend(&mut self, delta: &Value, progress: &Progress) {
        let kinds = [
            ("text", Delta::Text as fn(_) -> _),
            ("thinking", Delta::Reasoning),
            ("partial_json", Delta::Arguments),
        ];
        for (field, kind) in kinds {
            if let Some(piece) = text(&delta[field]) {
                self.body += piece;
                progress.send(kind(piece.to_owned()));
            }
        }
        self.signature.extend(text(&delta["signature"]));
    }

    fn block(self, cut: bool) -> Option<Block> {
        let Self { mut start, body, signature, .. } = self;
        let string = |name| text(&start[name]).unwrap_or_default().to_owned();
        Some(match text(&start["type"])? {
            "text" => Block::text(body),
            // Thinking that the cap cut off has no signature, and is never sent back.
            "thinking" => {
                let opaque = (!signature.is_empty()).then(|| json!({"signature": signature}));
                Block::Reasoning { text: body, opaque }
            }
            "tool_use" => {
                // Every call starts with `{}`; only some gateways put the real arguments there.
                let given = body.is_empty() && start["input"] != json!({});
                let arguments = if given { as_text(&start["input"]) } else { body };
                Block::Call(call::whole(string("id"), string("name"), &arguments, cut))
            }
            // Redacted thinking, and whatever else has to go back as it came.
            _ => {
                if let Some(input) = start.get_mut("input").filter(|_| !is_too_wide(&body))
                    && let Ok(streamed) = serde_json::from_str(&body)
                {
                    *input = streamed;
                }
                Block::Reasoning { text: String::new(), opaque: Some(json!({"block": start})) }
            }
        })
    }
}
