//! What a provider's reason for stopping means.
//!
//! The protocols use different words, and gateways pass on the words of whatever is behind them,
//! so there is one list. A reply is whole only if its reason is known to say so.

use windlass_core::{Fault, Finish, Reply};

use crate::failure::{Failure, says};

const FOR_CALLS: &[&str] = &["tool_calls", "tool_call", "tool_use", "function_call"];
const WHOLE: &[&str] =
    &["stop", "end", "end_turn", "stop_sequence", "complete", "completed", "eos", "eos_token"];
const CUT: &[&str] = &["length", "max_tokens", "max_output_tokens", "model_length", "continuation"];
/// Found anywhere in a reason, since Gemini's read like `content_filter: RECITATION`.
const REFUSED: &[&str] = &[
    "refusal",
    "content_filter",
    "sensitive",
    "safety",
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
    "guardrail",
];
const BROKEN: &[&str] = &["malformed", "error", "unexpected_tool_call"];

/// How a reply that stopped for `reason` ended. An unknown reason is a fault that may pass.
pub(crate) fn read(reason: &str) -> Result<Finish, Failure> {
    known(reason).unwrap_or_else(|| Err(stopped(Fault::Transient, reason)))
}

/// As [`read`], but `None` for an unknown reason.
pub(crate) fn known(reason: &str) -> Option<Result<Finish, Failure>> {
    let word = &*reason.trim().to_ascii_lowercase();
    Some(match word {
        _ if WHOLE.contains(&word) || FOR_CALLS.contains(&word) => Ok(Finish::Complete),
        _ if CUT.contains(&word) => Ok(Finish::Truncated),
        "pause_turn" => Ok(Finish::Paused),
        "model_context_window_exceeded" => Err(stopped(Fault::Overflow, reason)),
        _ if says(word, BROKEN) => Err(stopped(Fault::Transient, reason)),
        _ if says(word, REFUSED) => {
            Ok(Finish::Refused(format!("the provider stopped the reply with `{reason}`")))
        }
        _ => return None,
    })
}

/// Whether `reason` says that the model stopped to have tools run.
pub(crate) fn is_for_calls(reason: &str) -> bool {
    FOR_CALLS.iter().any(|word| reason.eq_ignore_ascii_case(word))
}

/// Keeps the remark beside a call that the server lost from being taken for the answer.
pub(crate) fn expect_calls(reply: &mut Reply) {
    if reply.finish == Finish::Complete && reply.calls().next().is_none() {
        reply.finish = Finish::Unreadable(include_str!("prompts/lost_call.txt").into());
    }
}

fn stopped(fault: Fault, reason: &str) -> Failure {
    Failure::new(fault, format!("the reply ended with `{reason}`"))
}
