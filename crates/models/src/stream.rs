//! From a response's bytes to a reply: the part that all three protocols share.

#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::Value;
use windlass_core::json::{MAX_VALUES, depth, is_too_wide};
use windlass_core::{Block, Finish, Reply};
use windlass_runtime::{Delta, Progress};

use crate::failure::Failure;
use crate::sse::{Framer, SseEvent};
use crate::think;

/// Several times what the largest output cap takes, at one event a token.
const MAX_STREAM_BYTES: usize = 128 << 20;
const MAX_BLOCKS: usize = 1024;
/// Deeper data would make a journal line that a JSON parser refuses to read back.
const MAX_OPAQUE_DEPTH: usize = 32;
const CUT: &str = "the stream was cut before the reply was finished";

/// Builds a reply from one protocol's events. Every field of an event may be absent, null or of
/// an odd type, so events are read as plain JSON.
pub(crate) trait ReplyDecoder: Send {
    fn event(&mut self, event: &Value, progress: &Progress) -> Result<Flow, Failure>;

    /// How many blocks it holds.
    fn len(&self) -> usize;

    /// Whether `[DONE]` alone shows that the reply is whole. Gateways add it to the streams of
    /// other protocols too, also after one was cut.
    fn ends_at_done(&self) -> bool {
        false
    }

    fn reply(self: Box<Self>, progress: &Progress) -> Reply;
}

/// How far a stream is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flow {
    Open,
    /// The reply is whole, though its usage may follow.
    Finished,
    Closed,
}

pub(crate) struct Stream {
    framer: Framer,
    decoder: Box<dyn ReplyDecoder>,
    progress: Progress,
    flow: Flow,
    bytes: usize,
    /// How many pieces of content have come.
    pieces: Arc<AtomicUsize>,
}

impl Stream {
    pub(crate) fn new(decoder: Box<dyn ReplyDecoder>, progress: Progress) -> Self {
        let pieces = Arc::new(AtomicUsize::new(0));
        let counted = pieces.clone();
        let progress = Progress::new(move |delta: Delta| {
            counted.fetch_add(1, Relaxed);
            progress.send(delta);
        });
        Self { framer: Framer::default(), decoder, progress, flow: Flow::Open, bytes: 0, pieces }
    }

    /// Grows when the reply does. Comments, `ping` events and empty chunks leave it as it is.
    pub(crate) fn advance(&self) -> usize {
        self.pieces.load(Relaxed) + self.decoder.len() + self.flow as usize
    }

    /// Whether any content has come. Some servers send an empty event before they read the prompt.
    pub(crate) fn has_begun(&self) -> bool {
        self.decoder.len() > 0
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.flow >= Flow::Finished
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.flow == Flow::Closed
    }

    pub(crate) fn feed(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        self.bytes += bytes.len();
        while !self.is_closed()
            && let Some(event) = self.framer.next(&mut bytes)?
        {
            self.take(&event, "the server sent an unreadable event")?;
        }
        match self.bytes > MAX_STREAM_BYTES {
            true => {
                Err(Failure::oversized(format!("a stream of over {} MiB", MAX_STREAM_BYTES >> 20)))
            }
            false => Ok(()),
        }
    }

    /// The reply, if the stream held a whole one.
    pub(crate) fn end(mut self) -> Result<Reply, Failure> {
        if !self.is_closed()
            && let Some(event) = self.framer.end()
        {
            let plain = !self.framer.has_events();
            let taken =
                self.take(&event, if plain { "the server sent no event stream" } else { CUT });
            if !self.is_finished() {
                taken?;
            }
            if plain && !self.is_finished() {
                return Err(Failure::read(None, &event.data));
            }
        }
        if !self.is_finished() {
            return Err(Failure::transient(CUT));
        }
        let mut reply = self.decoder.reply(&self.progress);
        reply.blocks = reply.blocks.into_iter().flat_map(think::separate).collect();
        for block in &mut reply.blocks {
            let opaque = match block {
                Block::Text { opaque, .. } | Block::Reasoning { opaque, .. } => opaque,
                Block::Call(call) => &mut call.opaque,
                _ => continue,
            };
            opaque.take_if(|data| depth(data) > MAX_OPAQUE_DEPTH);
        }
        if matches!(reply.finish, Finish::Refused(_)) {
            reply.blocks.clear();
        }
        Ok(reply)
    }

    fn take(&mut self, event: &SseEvent, if_unreadable: &str) -> Result<(), Failure> {
        let data = event.data.trim();
        if data == "[DONE]" {
            if !self.is_finished() && !self.decoder.ends_at_done() {
                return Err(Failure::transient(CUT));
            }
            self.flow = Flow::Closed;
            return Ok(());
        }
        if is_too_wide(data) {
            return Err(Failure::oversized(format!("an event of over {MAX_VALUES} values")));
        }
        if event.is_error {
            return Err(Failure::read(None, data));
        }
        // Skipping it could drop a piece of a command.
        let unreadable = |_| Failure::transient(format!("{if_unreadable}: {data}"));
        let value: Value = serde_json::from_str(data).map_err(unreadable)?;
        let error = &value.get(0).unwrap_or(&value)["error"];
        let has_error = error.as_object().is_some_and(|fields| !fields.is_empty());
        if has_error
            || text(error).is_some()
            || value["type"] == "error"
            || value["object"] == "error"
        {
            return Err(Failure::read(None, data));
        }
        self.flow = self.flow.max(self.decoder.event(&value, &self.progress)?);
        match self.decoder.len() > MAX_BLOCKS {
            true => Err(Failure::oversized(format!("a reply of over {MAX_BLOCKS} parts"))),
            false => Ok(()),
        }
    }
}

/// A string that is not empty.
pub(crate) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The elements of an array; nothing for any other value.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The [`items`] that may each become a part of the reply, up to the first that is too many.
pub(crate) fn parts(value: &Value) -> impl Iterator<Item = &Value> {
    items(value).iter().take(MAX_BLOCKS + 1)
}

/// Sets `count` to the first of `values` that is above zero. Counts in a stream are totals so far.
pub(crate) fn update(count: &mut u64, values: &[&Value]) {
    let given = values.iter().filter_map(|value| value.as_u64()).find(|count| *count > 0);
    // No true count comes near this, and sums of such counts can't overflow.
    *count = given.map_or(*count, |count| count.min(u32::MAX.into()));
}
