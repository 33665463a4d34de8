//! Builds a reply from Responses events.

use serde_json::{Value, json};
use windlass_core::{Block, Finish, Reply, Usage};
use windlass_runtime::{Delta, Progress};

use crate::call::{self, as_text};
use crate::failure::Failure;
use crate::finish;
use crate::stream::{Flow, ReplyDecoder, items, text, update};

#[derive(Default)]
pub(crate) struct ResponsesDecoder {
    slots: Vec<Slot>,
    finish: Finish,
    usage: Usage,
}

/// An item of output. Once it is `done`, the item wins over what its deltas said.
#[derive(Default)]
struct Slot {
    index: Option<u64>,
    item: Value,
    deltas: String,
    done: bool,
}

impl ReplyDecoder for ResponsesDecoder {
    fn event(&mut self, event: &Value, progress: &Progress) -> Result<Flow, Failure> {
        let kind = text(&event["type"]).unwrap_or_default().trim_start_matches("response.");
        let (item_type, delta): (_, fn(String) -> Delta) = match kind {
            "output_text.delta" => ("message", Delta::Text),
            "function_call_arguments.delta" => ("function_call", Delta::Arguments),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                ("reasoning", Delta::Reasoning)
            }
            "reasoning_summary_part.done" => {
                progress.send(Delta::Reasoning("\n\n".into()));
                return Ok(Flow::Open);
            }
            "output_item.added" | "output_item.done" => {
                let slot = self.slot(event, &event["item"]["type"], kind.ends_with("added"));
                (slot.item, slot.done) = (event["item"].clone(), kind.ends_with("done"));
                return Ok(Flow::Open);
            }
            "completed" | "incomplete" | "failed" => return self.close(kind, &event["response"]),
            // A server that does not stream sends the whole response.
            "" if matches!(text(&event["status"]), Some("completed" | "incomplete")) => {
                return self.close(kind, event);
            }
            _ => return Ok(Flow::Open),
        };
        if let Some(piece) = text(&event["delta"]) {
            self.slot(event, &item_type.into(), false).deltas += piece;
            progress.send(delta(piece.to_owned()));
        }
        Ok(Flow::Open)
    }

    fn len(&self) -> usize {
        self.slots.len()
    }

    fn reply(self: Box<Self>, _: &Progress) -> Reply {
        let refusal: String =
            self.slots.iter().map(|slot| joined(&slot.item["content"], "refusal", "")).collect();
        let (count, cut) = (self.slots.len(), self.finish == Finish::Truncated);
        let last_message = self.slots.iter().rfind(|slot| slot.item["type"] == "message");
        let is_remark = last_message.is_some_and(|slot| slot.item["phase"] == "commentary");
        let slots = self.slots.into_iter().zip(1..);
        let mut reply =
            Reply::new(slots.filter_map(|(slot, at)| slot.block(cut && at == count)).collect());
        reply.usage = self.usage;
        reply.finish = if refusal.is_empty() { self.finish } else { Finish::Refused(refusal) };
        if is_remark {
            finish::expect_calls(&mut reply);
        }
        reply
    }
}

impl ResponsesDecoder {
    /// The slot that `event` is about. Compatible servers leave out the id, the index or both.
    fn slot(&mut self, event: &Value, item_type: &Value, is_new: bool) -> &mut Slot {
        let id = text(&event["item_id"]).or(text(&event["item"]["id"]));
        let index = event["output_index"].as_u64();
        let open = |slot: &Slot| !is_new && slot.item["type"] == *item_type && !slot.done;
        // An item that is reported done twice must not become two calls.
        let repeated = |slot: &Slot| !is_new && slot.item == event["item"];
        let by_id = |slot: &Slot| {
            id.is_some() && text(&slot.item["id"]) == id && (open(slot) || repeated(slot))
        };
        let by_index = |slot: &Slot| open(slot) && (index.is_none() || slot.index == index);
        let found =
            self.slots.iter().rposition(by_id).or_else(|| self.slots.iter().rposition(by_index));
        let at = found.unwrap_or_else(|| {
            self.slots.push(Slot { index, item: json!({"type": item_type}), ..Slot::default() });
            self.slots.len() - 1
        });
        &mut self.slots[at]
    }

    fn close(&mut self, kind: &str, response: &Value) -> Result<Flow, Failure> {
        if kind == "failed" || response["status"] == "failed" {
            return Err(Failure::read(None, &json!({"error": response["error"]}).to_string()));
        }
        if kind == "incomplete" || response["status"] == "incomplete" {
            let reason = text(&response["incomplete_details"]["reason"]);
            self.finish = match reason.map(finish::read).transpose()? {
                None | Some(Finish::Complete) => Finish::Truncated,
                Some(other) => other,
            };
        } else if let Some(status) = text(&response["status"]) {
            self.finish = finish::read(status)?;
        }
        let output = items(&response["output"]);
        if self.slots.is_empty() || self.slots.len() == output.len() {
            self.slots.resize_with(output.len(), Slot::default);
            for (slot, item) in self.slots.iter_mut().zip(output).filter(|(slot, _)| !slot.done) {
                (slot.item, slot.done) = (item.clone(), true);
            }
        }
        let (usage, given) = (&mut self.usage, &response["usage"]);
        update(&mut usage.input_tokens, &[&given["input_tokens"]]);
        update(&mut usage.output_tokens, &[&given["output_tokens"]]);
        update(&mut usage.cached_tokens, &[&given["input_tokens_details"]["cached_tokens"]]);
        update(
            &mut usage.cache_write_tokens,
            &[&given["input_tokens_details"]["cache_write_tokens"]],
        );
        update(&mut usage.reasoning_tokens, &[&given["output_tokens_details"]["reasoning_tokens"]]);
        Ok(Flow::Closed)
    }
}

impl Slot {
    fn block(self, cut: bool) -> Option<Block> {
        let Self { item, deltas, done, .. } = self;
        let best = |whole: String| {
            if deltas.is_empty() || (done && !whole.is_empty()) { whole } else { deltas }
        };
        let string = |name| text(&item[name]).unwrap_or_default().to_owned();
        let kept = ["id", "phase"].into_iter().filter_map(|name| Some((name, text(&item[name])?)));
        let opaque = Some(Value::from_iter(kept));
        match text(&item["type"])? {
            "message" => {
                Some(Block::Text { text: best(joined(&item["content"], "text", "")), opaque })
            }
            "function_call" => {
                let arguments = best(as_text(&item["arguments"]));
                let mut call = call::whole(string("call_id"), string("name"), &arguments, cut);
                call.opaque = opaque;
                Some(Block::Call(call))
            }
            "reasoning" => {
                let thoughts = joined(&item["content"], "text", "\n\n");
                // With neither, the item is only a reference to something that was not stored.
                let whole =
                    done && (text(&item["encrypted_content"]).is_some() || !thoughts.is_empty());
                let text = best(joined(&item["summary"], "text", "\n\n") + &thoughts);
                (whole || !text.is_empty())
                    .then(|| Block::Reasoning { text, opaque: whole.then_some(item) })
            }
            _ => None,
        }
    }
}

fn joined(parts: &Value, field: &str, between: &str) -> String {
    items(parts).iter().filter_map(|part| text(&part[field])).collect::<Vec<_>>().join(between)
}
