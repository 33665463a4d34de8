//! Choosing the next token, and guessing those after it.

use llguidance::toktrie::SimpleVob;

/// What SmolLM3's and Qwen's makers advise, near enough.
const TEMPERATURE: f32 = 0.7;
/// A token that is less likely than this share of the likeliest is never drawn.
const LEAST_SHARE: f32 = 0.03;

/// The likeliest token that `mask` allows, or with `random`, one of the likely ones.
///
/// A model that wants to go on in a way that is forbidden, where it may end its line, ends it.
/// Its other choices there are noise.
pub(super) fn choose(
    logits: &[f32],
    mask: Option<&SimpleVob>,
    newline: Option<u32>,
    random: Option<&mut fastrand::Rng>,
) -> Option<u32> {
    let allowed = || {
        let tokens = (0..).zip(logits.iter().copied());
        tokens.filter(|(token, _)| mask.is_none_or(|mask| mask.is_allowed(*token)))
    };
    let by_score = |a: &(u32, f32), b: &(u32, f32)| a.1.total_cmp(&b.1);
    let (likeliest, best) = allowed().max_by(by_score)?;
    let is_thwarted = logits.iter().any(|logit| *logit > best);
    let may_end = |token: &u32| is_thwarted && mask.is_some_and(|mask| mask.is_allowed(*token));
    if let Some(newline) = newline.filter(may_end) {
        return Some(newline);
    }
    let Some(random) = random else { return Some(likeliest) };
    // The largest score after Gumbel noise is a fair draw from the softmax.
    let likely = allowed().filter(|(_, logit)| *logit >= best + LEAST_SHARE.ln());
    let noisy =
        likely.map(|(token, logit)| (token, logit / TEMPERATURE - (-random.f32().ln()).ln()));
    noisy.max_by(by_score).map(|(token, _)| token)
}

/// What followed the end of `tokens` where that was seen before. An agent's replies are full of
/// copies: paths, lines to replace, values to report.
///
/// Three more tokens add little to a pass. The longer the match, the more are worth the risk.
pub(super) fn draft(tokens: &[u32]) -> Vec<u32> {
    let matched = |end: usize| {
        let pairs = tokens[..end].iter().rev().zip(tokens.iter().rev()).take(8);
        pairs.take_while(|(a, b)| a == b).count()
    };
    let Some((length, end)) = (1..tokens.len()).map(|end| (matched(end), end)).max() else {
        return Vec::new();
    };
    let count = match length {
        0 => 0,
        1 => 1,
        2..8 => 3,
        _ => 7,
    };
    tokens[end..].iter().copied().take(count).collect()
}

/// Whether the output ends in one passage said four times, and over 256 tokens at least.
/// Greedy decoding all but never leaves such a loop, and each token costs real time.
pub(super) fn is_looping(output: &[u32]) -> bool {
    (1..=output.len() / 4).any(|period| {
        let start = output.len().checked_sub((period * 4).max(256));
        start.is_some_and(|start| output[start + period..] == output[start..output.len() - period])
    })
}
