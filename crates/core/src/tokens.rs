//! Estimates of token counts that err on the high side, for prose, code and Chinese alike.

use crate::{Block, Image, Observation, Reply, ToolSpec};

/// What a provider's framing adds to each message, call or tool.
pub(crate) const FRAME: u64 = 6;
/// Providers scale a picture down to about this many tokens.
const IMAGE: u64 = 1600;
/// Weights are in twentieths of a token.
const UNIT: u64 = 20;

/// The weight of a byte of UTF-8. A character outside ASCII is weighed at its first byte.
const fn weight(byte: u8) -> u64 {
    match byte {
        b'a'..=b'z' | b' ' => 6,
        b'A'..=b'Z' => 12,
        // Several tokenizers give every digit a token of its own.
        b'0'..=b'9' => 20,
        0x00..=0x7f => 12,
        0x80..=0xbf => 0,
        0xc0..=0xdf => 14,
        0xe0..=0xef => 24,
        0xf0..=0xff => 50,
    }
}

/// Looking a weight up is several times as quick as branching on every byte.
static WEIGHTS: [u64; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < table.len() {
        table[byte] = weight(byte as u8);
        byte += 1;
    }
    table
};

/// The tokens in `text`.
pub fn estimate(text: &str) -> u64 {
    text.bytes().map(|byte| WEIGHTS[usize::from(byte)]).sum::<u64>().div_ceil(UNIT)
}

/// The start and end of `text`, within `tokens`.
pub(crate) fn fit(text: &str, tokens: u64) -> String {
    let mut fitted = text.to_owned();
    let mut bytes = text.len() as u64;
    while bytes > 0 && estimate(&fitted) > tokens {
        bytes = bytes * tokens / estimate(&fitted) * 19 / 20;
        fitted = crate::text::ends(text, bytes as usize);
    }
    fitted
}

pub(crate) fn of_message(text: &str, images: &[Image]) -> u64 {
    FRAME + estimate(text) + IMAGE * images.len() as u64
}

pub(crate) fn of_observation(observation: &Observation) -> u64 {
    of_message(&observation.text, &observation.images)
}

/// The tokens in what `reply` says, thinks and calls.
pub fn of_reply(reply: &Reply) -> u64 {
    let blocks = reply.blocks.iter().map(|block| match block {
        Block::Text { text, .. } | Block::Reasoning { text, .. } => estimate(text),
        Block::Call(call) => 3 * FRAME + estimate(&call.name) + estimate(&call.args.to_string()),
    });
    blocks.sum()
}

pub(crate) fn of_tools(tools: &[ToolSpec]) -> u64 {
    let one = |tool: &ToolSpec| {
        let texts = [&tool.name, &tool.description, &tool.parameters.to_string()];
        3 * FRAME + texts.iter().map(|text| estimate(text)).sum::<u64>()
    };
    tools.iter().map(one).sum()
}
