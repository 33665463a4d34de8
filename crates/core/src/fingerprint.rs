//! When two calls count as the same: by tool, arguments and result, less what changes by itself.

use serde_json::Value;

use crate::{Call, CallId, ErrorCode, Observation};

/// Words before a number that make it a process, a moment or a duration.
const NOISY_LABELS: [&str; 12] = [
    "pid",
    "time",
    "timestamp",
    "ts",
    "now",
    "elapsed",
    "duration",
    "took",
    "latency",
    "seed",
    "耗时",
    "用时",
];
/// Words on a line that make a time on it a measure of progress.
const PROGRESS_WORDS: [&str; 6] = ["eta", "remaining", "left", "processed", "剩余", "还有"];
const UNITS: [&str; 16] = [
    "ns",
    "us",
    "µs",
    "ms",
    "s",
    "sec",
    "secs",
    "second",
    "seconds",
    "m",
    "min",
    "minute",
    "minutes",
    "milliseconds",
    "秒",
    "毫秒",
];
/// Arguments that tune how a call is made, and not what it does.
const KNOBS: [&str; 5] = ["timeout", "limit", "offset", "attempt", "retr"];

/// A failure is compared loosely: respelling a call that fails the same way is no progress.
pub(crate) fn of(call: &Call, observation: &Observation) -> u64 {
    let failed = observation.error.is_some();
    let mut text = call.name.clone();
    canonical(&call.args, failed, &mut text);
    let result = masked(&observation.text, failed);
    text += &if failed { loose(&result) } else { result };
    let mut hasher = blake3::Hasher::new();
    hasher.update(text.as_bytes());
    for image in &observation.images {
        hasher.update(image.data.as_bytes());
    }
    // Six bytes stay exact as a JSON number.
    hasher.finalize().as_bytes()[..6].iter().fold(0, |print, byte| print << 8 | u64::from(*byte))
}

/// Whether the call set out to let time pass, and did.
pub(crate) fn is_wait(call: &Call, observation: &Observation, took_ms: u64) -> bool {
    let text = format!("{} {}", call.name, call.args).to_lowercase().replace("\\n", " ");
    let named =
        text.split(|c: char| !c.is_alphabetic()).any(|word| matches!(word, "sleep" | "wait"));
    named && took_ms >= 40 && observation.error != Some(ErrorCode::Timeout)
}

fn canonical(value: &Value, failed: bool, out: &mut String) {
    match value {
        Value::Object(fields) => {
            let is_knob = |key: &str| failed && KNOBS.iter().any(|knob| key.contains(knob));
            let mut fields: Vec<_> =
                fields.iter().filter(|(k, v)| !v.is_null() && !is_knob(k)).collect();
            fields.sort_by_key(|(key, _)| *key);
            for (key, value) in fields {
                *out += &format!("\0{key}=");
                canonical(value, failed, out);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| canonical(item, failed, out)),
        Value::String(text) if failed => {
            let code = text.lines().map(|line| line.split(" #").next().unwrap_or(line));
            *out += &loose(&code.filter(|line| !line.starts_with("# ")).collect::<String>());
        }
        other => *out += &other.to_string(),
    }
    out.push('\0');
}

/// `text` without case, spacing, quoting and the ways of spelling one path.
fn loose(text: &str) -> String {
    let text = text.to_lowercase().replace("2>&1", "").replace("../", "^").replace("./", "");
    text.replace(|c: char| c.is_whitespace() || "'\"`;/\\".contains(c), "")
}

/// `text` without timestamps, durations, addresses and the like.
fn masked(text: &str, failed: bool) -> String {
    let mut kept = String::with_capacity(text.len());
    for line in text.lines() {
        let lower = line.to_lowercase();
        let words =
            lower.split(|c: char| c.is_whitespace() || "\"'()[]{}<>,;=，：（）".contains(c));
        let words: Vec<&str> =
            words.map(|w| w.trim_end_matches(['.', ':'])).filter(|w| !w.is_empty()).collect();
        let counts_down = words.iter().any(|word| PROGRESS_WORDS.contains(word));
        let noisy = |at: usize| {
            let (before, after) = (words.get(at.wrapping_sub(1)), words.get(at + 1));
            is_noise(words[at], before.copied(), after.copied(), counts_down)
                || (failed && is_random_name(words[at]))
        };
        if (0..words.len()).any(noisy) {
            (0..words.len()).for_each(|at| kept += if noisy(at) { "#" } else { words[at] });
        } else {
            kept += line;
        }
        kept.push('\n');
    }
    kept
}

fn is_noise(word: &str, before: Option<&str>, after: Option<&str>, counts_down: bool) -> bool {
    if !word.bytes().any(|byte| byte.is_ascii_digit()) {
        return false;
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let is_number = word.chars().all(numeric);
    let unit = word.rsplit(numeric).next().unwrap_or_default();
    let is_duration = match is_number {
        true => after.is_some_and(|unit| UNITS.contains(&unit)),
        // A bare "m" is as likely megabytes; in "1m30s" the last unit decides.
        false => word.starts_with(numeric) && unit != "m" && UNITS.contains(&unit),
    };
    let is_label = |label: &str| label.split(['_', '-']).any(|part| NOISY_LABELS.contains(&part));
    let whole = word.split('.').next().unwrap_or(word).len();
    let is_epoch = word.starts_with('1')
        && (matches!(whole, 13 | 16 | 19)
            || (whole == 10 && (before.is_none() || word.contains('.'))));
    (!counts_down && (is_duration || has_clock(word)))
        || (is_number && (is_epoch || before.is_some_and(is_label)) && after != Some("bytes"))
        || (word.starts_with("0x") && word.len() >= 10)
        || CallId::from_handle(word).is_some()
}

fn has_clock(word: &str) -> bool {
    let fits = |(byte, shape): (&u8, &u8)| {
        if *shape == b'0' { byte.is_ascii_digit() } else { byte == shape }
    };
    word.as_bytes().windows(7).any(|window| window.iter().zip(b"0:00:00").all(fits))
}

/// A request id or a temporary file. In a success it may be the very thing that was made.
fn is_random_name(word: &str) -> bool {
    let is_hex = word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let name = word.rsplit('/').find(|part| part.starts_with("tmp") || part.starts_with(".tmp"));
    (is_hex && word.len() >= 16) || name.is_some_and(|name| name.len() >= 9)
}
