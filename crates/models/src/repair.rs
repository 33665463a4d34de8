//! Changes to a request that a provider's refusal asks for. They are remembered, so that one bad
//! message costs one request and not the run.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use windlass_core::{Block, Context, Fault, Image, Message, Reply};

use crate::failure::{Failure, says};
use crate::fields::Fields;

/// With less room than this for a reply, compacting is better than lowering the cap.
const LEAST_OUTPUT: u64 = 1024;
const MOST_REFUSED: usize = 1 << 16;
const BAD_SIGNATURE: &[&str] = &[
    "signature",
    "cannot be modified",
    "bound to a different conversation",
    "encrypted content",
    "encrypted_content",
    "items are not persisted",
    "without its required",
];

/// The fields that a request can do without, by their paths, and the words that refuse each.
const OPTIONAL: &[(&str, &[&str])] = &[
    ("stream_options", &["stream_options", "include_usage"]),
    ("parallel_tool_calls", &["parallel_tool_calls"]),
    ("tool_stream", &["tool_stream"]),
    ("prompt_cache_key", &["prompt_cache_key"]),
    ("include", &["'include", "\"include\"", "`include`", "encrypted content is not supported"]),
    ("reasoning.summary", &["reasoning.summary", "reasoning summaries"]),
];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Repairs {
    /// The server wants `max_completion_tokens`.
    pub(crate) renamed_cap: bool,
    /// The server wants `reasoning_content` in every assistant message.
    pub(crate) needs_reasoning: bool,
    /// The server's chat template wants user and assistant to take turns.
    pub(crate) alternate: bool,
    /// The most output that the model allows.
    pub(crate) most_output: Option<u64>,
    /// The paths of the optional fields that were refused.
    omitted: HashSet<&'static str>,
    /// Hashes of the signed data and images that were refused. Runs share a model, and compaction
    /// moves messages, so a place in the context would not do.
    refused: HashSet<u64>,
}

impl Repairs {
    pub(crate) fn refuses(&self, reply: &Reply) -> bool {
        !self.refused.is_empty() && opaque(reply).any(|data| self.refused.contains(&hash(data)))
    }

    pub(crate) fn refuses_image(&self, image: &Image) -> bool {
        !self.refused.is_empty() && self.refused.contains(&hash(&image.data))
    }

    pub(crate) fn omit_from(&self, fields: &mut Fields) {
        for path in &self.omitted {
            let (holder, name) = match path.split_once('.') {
                Some((outer, name)) => (fields.get_mut(outer).and_then(Value::as_object_mut), name),
                None => (Some(&mut *fields), *path),
            };
            if let Some(holder) = holder {
                holder.shift_remove(name);
            }
        }
    }

    /// Takes in the refusal of a request for `cap` tokens. Returns whether that changed anything.
    pub(crate) fn learn(&mut self, failure: &Failure, context: &Context, cap: u64) -> bool {
        // llama.cpp answers 500 to what its template or its model can't take.
        let refused = matches!(
            (failure.fault, failure.status),
            (Fault::Fatal, _) | (Fault::Transient | Fault::Overflow, Some(500))
        );
        if !refused || failure.status.is_none() {
            return false;
        }
        let words = failure.message.to_lowercase();
        let says = |fragments: &[&str]| says(&words, fragments);
        if self.refused.len() > MOST_REFUSED {
            self.refused.clear();
        }
        let before = self.clone();
        self.omitted.extend(OPTIONAL.iter().filter(|(_, words)| says(words)).map(|(path, _)| path));
        if says(&["max_tokens"]) && says(&["max_completion_tokens"]) && says(&["supported"]) {
            self.renamed_cap = true;
        } else if says(&["max_tokens", "max_completion_tokens", "max_output_tokens"]) {
            let allowed = numbers(&words).filter(|number| (LEAST_OUTPUT..cap).contains(number));
            self.most_output = allowed.max().or(self.most_output);
        } else if says(&["reasoning_content"]) && says(&["missing", "passed back"]) {
            self.needs_reasoning = true;
        } else if says(&["must alternate", "successive user"]) {
            self.alternate = true;
        } else if says(BAD_SIGNATURE) {
            for message in context.messages() {
                if let Message::Step { reply, .. } = message {
                    self.refused.extend(opaque(reply).map(hash));
                }
            }
        } else if says(&["image", "multimodal", " vision"]) {
            self.refused.extend(images(context).map(|image| hash(&image.data)));
        }
        *self != before
    }
}

/// The room for output, if an overflow says that the input fits and only `cap` does not.
pub(crate) fn room_for_output(failure: &Failure, cap: u64) -> Option<u64> {
    let words = failure.message.to_lowercase();
    let after = |marker: &str| numbers(words.split_once(marker)?.1).next();
    let counts_cap = numbers(&words).any(|number| number == cap);
    let window = after("maximum context length is").or_else(|| after(" > "))?;
    let input = (after("context limit:").or_else(|| after("request has")))
        .or_else(|| after("prompt contains"))
        .or_else(|| after("you requested")?.checked_sub(cap))?;
    let room = window.checked_sub(input)?;
    (failure.fault == Fault::Overflow && counts_cap && (LEAST_OUTPUT..cap).contains(&room))
        .then_some(room)
}

/// The numbers that stand alone in `text`, which leaves out the digits in a model's name.
fn numbers(text: &str) -> impl Iterator<Item = u64> {
    let words = text.split(|char: char| !char.is_ascii_alphanumeric() && !"-_".contains(char));
    words.filter_map(|word| word.parse().ok())
}

pub(crate) fn images(context: &Context) -> impl Iterator<Item = &Image> {
    context.messages().iter().flat_map(|message| {
        let (attached, observations) = match message {
            Message::User { images, .. } => (&images[..], &[][..]),
            Message::Step { observations, .. } => (&[][..], &observations[..]),
            Message::Notice { .. } => (&[][..], &[][..]),
        };
        attached.iter().chain(observations.iter().flat_map(|seen| &seen.images))
    })
}

/// The signed data in `reply`. A bare string only names the field that plain reasoning came in.
fn opaque(reply: &Reply) -> impl Iterator<Item = &Value> {
    let all = reply.blocks.iter().filter_map(|block| match block {
        Block::Text { opaque, .. } | Block::Reasoning { opaque, .. } => opaque.as_ref(),
        Block::Call(call) => call.opaque.as_ref(),
        _ => None,
    });
    all.filter(|data| !data.is_string())
}

fn hash(data: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    data.hash(&mut hasher);
    hasher.finish()
}
