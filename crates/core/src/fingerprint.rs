//! When two calls count as the same: by tool, arguments and result, less what changes by itself.

use std::cell::LazyCell;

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
const PROGRESS_WORDS: [&str; 10] =
    ["eta", "remaining", "left", "processed", "lag", "behind", "until", "剩余", "还有", "落后"];
/// How a shell reports a crash, after the number of the process.
const CRASHES: [&str; 7] =
    ["segmentation", "aborted", "killed", "terminated", "illegal", "bus", "floating"];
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

/// A failure is compared loosely: respelling a call that fails the same way is no progress.
pub(crate) fn of(call: &Call, observation: &Observation) -> u64 {
    let failed = observation.error.is_some();
    let mut text = call.name.clone();
    let mut args = call.args.clone();
    if let (Some(ErrorCode::NoMatch), Some(args)) = (observation.error, args.as_object_mut()) {
        // The replacement plays no part in not finding the text.
        args.remove("new");
    }
    canonical(&args, failed, &mut text);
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

/// Whether repeating the call may be the point: it set out to let time pass and did, or it silently
/// acted on whatever it found, as in `mv "$(ls in/* | head -1)" out/`.
pub(crate) fn is_patient(call: &Call, observation: &Observation, took_ms: u64) -> bool {
    let args = call.args.to_string().to_lowercase().replace("\\n", " ");
    let is_pause = |word: &str| matches!(word, "sleep" | "wait" | "--wait" | "time.sleep");
    let words = args.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c));
    let named = words.chain(call.name.split('_')).any(is_pause);
    let waited = named && took_ms >= 40 && observation.error != Some(ErrorCode::Timeout);
    let looks_first = ["$(", "`", "xargs"].iter().any(|sign| args.contains(sign));
    waited
        || (looks_first && observation.error.is_none() && observation.text.ends_with("(no output)"))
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
    let (lower, mut words) = (text.to_lowercase(), Vec::new());
    for (line, lower) in text.lines().zip(lower.lines()) {
        words.clear();
        // Most lines have no digit, and a resume reads every line of the run.
        if failed || has_digit(line) {
            let all = lower.split(parts_words).map(|word| word.trim_end_matches(['.', ':']));
            words.extend(all.filter(|word| !word.is_empty()));
        }
        let counts_down = LazyCell::new(|| counts_down(&words));
        let noisy = |at: usize| {
            let (before, after) = (words.get(at.wrapping_sub(1)), words.get(at + 1));
            is_noise(words[at], before.copied(), after.copied(), || *counts_down)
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

fn parts_words(c: char) -> bool {
    match c {
        'a'..='z' => false,
        '"' | '\'' | '(' | ')' | '[' | ']' | '{' | '}' | '<' | '>' | ',' | ';' | '=' => true,
        '，' | '：' | '（' | '）' => true,
        _ => c.is_whitespace(),
    }
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether the times among the words of a line measure progress.
fn counts_down(words: &[&str]) -> bool {
    let is_share = |three: &[&str]| matches!(three, [done, "of" | "/", all] if has_clock(done) && has_clock(all));
    words.iter().any(|word| PROGRESS_WORDS.contains(word)) || words.windows(3).any(is_share)
}

fn is_noise(
    word: &str,
    before: Option<&str>,
    after: Option<&str>,
    counts_down: impl Fn() -> bool,
) -> bool {
    if !has_digit(word) {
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
    ((is_duration || has_clock(word)) && !counts_down())
        || (is_number && (is_epoch || before.is_some_and(is_label)) && after != Some("bytes"))
        || (is_number
            && before.is_some_and(|line| line.parse::<u32>().is_ok())
            && after.is_some_and(|how| CRASHES.contains(&how)))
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
    // Forty digits are a commit.
    (is_hex && word.len() >= 16 && word.len() != 40) || name.is_some_and(|name| name.len() >= 9)
}
