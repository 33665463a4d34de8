//! The top-level fields of a request, which config lays over each other.

use serde_json::{Map, Value};

pub(crate) type Fields = Map<String, Value>;

/// Adds `more` to `fields`, table by table.
pub(crate) fn merge(fields: &mut Fields, more: &Fields) {
    for (key, value) in more {
        match (fields.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            _ => drop(fields.insert(key.clone(), value.clone())),
        }
    }
}
