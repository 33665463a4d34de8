//! What every provider rejects, whatever its protocol.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::request::{Entry, string};

/// `Err` holds the message of the 400.
pub(crate) type Verdict<T = ()> = Result<T, String>;

pub(crate) fn require(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

pub(crate) fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Checks a call in the history, whose arguments are JSON text.
pub(crate) fn call(name: &Value, arguments: &Value) -> Verdict {
    require(is_name(string(name)), "a call's name does not match '^[a-zA-Z0-9_-]{1,64}$'")?;
    let parsed = serde_json::from_str::<Value>(string(arguments));
    require(parsed.is_ok_and(|args| args.is_object()), "`arguments` must hold a JSON object")
}

/// A signature that only this provider would put on `data`.
pub(crate) fn sign(data: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    data.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

pub(crate) fn tools(tools: &[(String, Value)]) -> Verdict {
    let mut seen = HashSet::new();
    for (name, schema) in tools {
        require(is_name(name), "a tool's name does not match '^[a-zA-Z0-9_-]{1,64}$'")?;
        require(seen.insert(name), "tool names must be unique")?;
        let plain = ["anyOf", "oneOf", "allOf"].iter().all(|key| schema.get(key).is_none());
        require(schema["type"] == "object" && plain, "a tool's schema must be a plain object")?;
    }
    Ok(())
}

/// Each call has one result, straight after its message and in order.
pub(crate) fn pairs(entries: &[Entry]) -> Verdict {
    const UNANSWERED: &str = "tool calls were found without results immediately after";
    let (mut open, mut seen) = (VecDeque::new(), HashSet::new());
    for entry in entries {
        match entry {
            Entry::Result { id, .. } => {
                require(open.pop_front() == Some(id), &format!("unexpected result for `{id}`"))?;
            }
            _ if !open.is_empty() => return Err(UNANSWERED.into()),
            Entry::Assistant { calls, .. } => {
                let unique = calls.iter().all(|id| !id.is_empty() && seen.insert(id));
                require(unique, "tool call ids must be unique and not empty")?;
                open.extend(calls);
            }
            Entry::System(_) | Entry::User(_) => {}
        }
    }
    require(open.is_empty(), UNANSWERED)?;
    require(entries.iter().any(|entry| matches!(entry, Entry::User(_))), "no user message")
}
