//! Which projects' configs the user has trusted, and what an untrusted one may still set.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use crate::home::Home;

/// These start no program, widen no permission, redirect no provider and raise no bill's ceiling.
const HARMLESS: [&str; 10] = [
    "max_steps",
    "max_tool_calls",
    "timeout",
    "stall_wait",
    "retries",
    "verify_rounds",
    "deny",
    "stop_on",
    "protocol",
    "reasoning",
];

/// The file that holds the digest of the trusted text of `config`. Any edit ends the trust.
fn record(home: &Home, config: &Path) -> PathBuf {
    let name = blake3::hash(config.as_os_str().as_encoded_bytes()).to_hex();
    home.config.join("trusted").join(&name[..32])
}

/// Unless `config` is trusted with this very `text`, removes and returns the keys that need trust.
pub(crate) fn confine(
    layer: &mut Map<String, Value>,
    home: &Home,
    config: &Path,
    text: &str,
) -> Vec<String> {
    if std::fs::read_to_string(record(home, config)).is_ok_and(|trusted| trusted == digest(text)) {
        return vec![];
    }
    let narrows = |key: &str, value: &Value| match key {
        "require_evidence" | "review" | "plan" | "no_memory" => value == true,
        "stall_repeats" => value != 0,
        "approval" => value == "read-only",
        _ => HARMLESS.contains(&key),
    };
    let ignored = layer
        .iter()
        .filter(|(key, value)| !narrows(key, value))
        .map(|(key, _)| key.clone())
        .collect();
    layer.retain(|key, value| narrows(key, value));
    ignored
}

pub(crate) fn grant(home: &Home, config: &Path, text: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(home.config.join("trusted"))?;
    std::fs::write(record(home, config), digest(text))
}

pub(crate) fn revoke(home: &Home, config: &Path) -> std::io::Result<()> {
    let record = record(home, config);
    if record.exists() { std::fs::remove_file(record) } else { Ok(()) }
}

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_string()
}
