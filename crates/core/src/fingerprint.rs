//! When two calls count as the same, and when a call is a wait. `likeness.rs` compares results.

use serde_json::Value;

use crate::{Call, ErrorCode, Observation, ToolKind};

/// Arguments that tune or explain a call, and do not change what it does.
const KNOBS: [&str; 9] = [
    "timeout",
    "limit",
    "offset",
    "attempt",
    "retr",
    "description",
    "reason",
    "comment",
    "thought",
];

/// A hash of the tool and its arguments. Respelling a call that fails is no progress, so there it
/// leaves out the knobs, and whatever a shell would ignore.
pub(crate) fn of(call: &Call, observation: &Observation) -> u64 {
    let mut text = call.name.clone();
    let mut args = call.args.clone();
    if let (Some(ErrorCode::NoMatch), Some(args)) = (observation.error, args.as_object_mut()) {
        // The replacement plays no part in not finding the text.
        args.remove("new");
    }
    canonical(&args, observation.has_failed(), &mut text);
    // Six bytes stay exact as a JSON number.
    let hash = blake3::hash(text.as_bytes());
    hash.as_bytes()[..6].iter().fold(0, |print, byte| print << 8 | u64::from(*byte))
}

/// The words of a result that only repeat the call: its number, and a failure's knobs.
pub(crate) fn echoes(call: &Call, observation: &Observation) -> Vec<String> {
    let fields = call.args.as_object().into_iter().flatten();
    let knobs = fields.filter(|(key, _)| observation.has_failed() && is_knob(key));
    let handle = observation.facts.cut.then(|| call.id.to_string());
    knobs.map(|(_, value)| value.to_string()).chain(handle).collect()
}

/// Whether the call set out to let time pass, and did.
pub(crate) fn is_wait(call: &Call, observation: &Observation, took_ms: u64) -> bool {
    if took_ms < 40 || observation.error == Some(ErrorCode::Timeout) {
        return false;
    }
    let args = call.args.to_string().to_lowercase().replace("\\n", " ");
    let words = args.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c));
    let keys = call.args.as_object().into_iter().flatten().map(|(key, _)| key);
    let names = keys.chain([&call.name]).flat_map(|name| name.split('_'));
    words.chain(names).any(|word| matches!(word, "sleep" | "wait" | "--wait" | "time.sleep"))
        || call.kind == ToolKind::Job
}

fn is_knob(key: &str) -> bool {
    KNOBS.iter().any(|knob| key.contains(knob))
}

fn canonical(value: &Value, failed: bool, out: &mut String) {
    match value {
        Value::Object(fields) => {
            let counts = |key: &str, value: &Value| !(value.is_null() || failed && is_knob(key));
            let mut fields: Vec<_> = fields.iter().filter(|(k, v)| counts(k, v)).collect();
            fields.sort_by_key(|(key, _)| *key);
            for (key, value) in fields {
                *out += &format!("\0{key}=");
                canonical(value, failed, out);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| canonical(item, failed, out)),
        Value::String(text) if failed => {
            let words = shlex::split(text).filter(|words| !words.is_empty());
            for word in words.unwrap_or_else(|| vec![text.clone()]) {
                if word != "2>&1" {
                    out.extend([word.trim_start_matches("./"), "\0"]);
                }
            }
        }
        other => *out += &other.to_string(),
    }
    out.push('\0');
}
