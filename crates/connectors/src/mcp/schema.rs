//! A tool's JSON Schema, rewritten in the subset that every provider accepts.
//!
//! The result may accept more than the original. The server checks the rest.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use windlass_core::json::{MAX_DEPTH, depth};

type Fields = Map<String, Value>;

/// How many references are followed, one inside another.
const MOST_DEPTH: usize = 5;
/// How many schemas one tool's may grow to, since references multiply.
const MOST_NODES: usize = 2000;
const MOST_BYTES: usize = 1 << 20;
const TOO_LARGE: &str = "its schema has over 2,000 parts or 1 MiB, with its references filled in";
const TOO_DEEP: &str = "its schema is nested over 64 deep, with its references filled in";
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const KEPT: [&str; 12] = [
    "type",
    "description",
    "enum",
    "default",
    "required",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
];

pub(super) fn normalise(schema: &Value) -> Result<Value, &'static str> {
    if depth(schema) > MAX_DEPTH {
        return Err(TOO_DEEP);
    }
    let mut walk = Walk { root: schema, nodes: 0, bytes: 0 };
    let mut root = walk.rewrite(schema, 0)?;
    // The root may not be a choice, so it takes the properties of every branch, as optional.
    if let Some(Value::Array(branches)) = root.remove("anyOf") {
        for mut branch in branches.into_iter().filter_map(|branch| branch.as_object().cloned()) {
            branch.retain(|key, _| key == "properties");
            merge(&mut root, branch, widen);
        }
    }
    if root.entry("type").or_insert(json!("object")) != "object" {
        return Err("its arguments are not an object");
    }
    root.entry("properties").or_insert(json!({}));
    root.remove("enum");
    Some(root.into()).filter(|root| depth(root) <= MAX_DEPTH).ok_or(TOO_DEEP)
}

struct Walk<'a> {
    root: &'a Value,
    nodes: usize,
    bytes: usize,
}

impl Walk<'_> {
    fn rewrite(&mut self, schema: &Value, depth: usize) -> Result<Fields, &'static str> {
        self.nodes += 1;
        if self.nodes > MOST_NODES {
            return Err(TOO_LARGE);
        }
        let Some(given) = schema.as_object() else { return Ok(Fields::new()) };
        let kept =
            given.iter().filter(|(key, value)| KEPT.contains(&key.as_str()) && !value.is_null());
        let mut out: Fields = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
        if let Some(only) = given.get("const") {
            out.insert("enum".into(), json!([only]));
        }
        let names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
        self.bytes += json!(out).to_string().len() + names.map(String::len).sum::<usize>();
        if self.bytes > MOST_BYTES {
            return Err(TOO_LARGE);
        }
        if let Some(properties) = schema["properties"].as_object() {
            let each = properties
                .iter()
                .map(|(name, one)| Ok((name.clone(), self.rewrite(one, depth)?.into())));
            out.insert("properties".into(), each.collect::<Result<Fields, &str>>()?.into());
        }
        if schema["items"].is_object() {
            out.insert("items".into(), self.rewrite(&schema["items"], depth)?.into());
        }

        let mut parts = Vec::new();
        if let Some(reference) = schema["$ref"].as_str() {
            let target = reference.strip_prefix('#').and_then(|path| self.root.pointer(path));
            match target {
                Some(target) if depth < MOST_DEPTH => parts.push(self.rewrite(target, depth + 1)?),
                Some(target) => parts.push(self.rewrite(&json!({"type": target["type"]}), depth)?),
                None => {}
            }
        }
        for part in list(&schema["allOf"]) {
            parts.push(self.rewrite(part, depth)?);
        }
        let mut branches = Vec::new();
        for branch in list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"])) {
            branches.push(self.rewrite(branch, depth)?);
        }
        if let Some(Value::Array(types)) = out.get("type").cloned() {
            out.remove("type");
            // A type that is named twice would double all that is inside it.
            let mut seen = HashSet::new();
            let names = types.iter().filter_map(Value::as_str);
            for name in names.filter(|name| TYPES.contains(name) && seen.insert(*name)) {
                let mut branch = out.clone();
                branch.retain(|key, _| ["properties", "required", "items"].contains(&key.as_str()));
                branch.insert("type".into(), name.into());
                branches.push(tidy(branch));
            }
            out.retain(|key, _| !["properties", "required", "items"].contains(&key.as_str()));
        }
        // An optional value is left out, not sent as null.
        branches.retain(|branch| branch.get("type").is_none_or(|name| name != "null"));
        if branches.len() > 1 {
            out.insert("anyOf".into(), json!(branches));
        } else {
            parts.extend(branches);
        }
        parts.into_iter().for_each(|part| merge(&mut out, part, |_, _| ()));
        Ok(tidy(out))
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Makes `own` accept what `other` does too, and no deeper for each further choice.
fn widen(own: &mut Value, other: Value) {
    match own.as_object_mut().filter(|own| own.len() == 1).and_then(|own| own.get_mut("anyOf")) {
        Some(Value::Array(choices)) => choices.push(other),
        _ => *own = json!({"anyOf": [own, other]}),
    }
}

/// Adds to `out` what it lacks. `clash` settles a property that the two describe differently.
fn merge(out: &mut Fields, part: Fields, clash: fn(&mut Value, Value)) {
    for (key, value) in part {
        match (key.as_str(), out.get_mut(&key), value) {
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, other) in more {
                    match own.entry(name).or_insert(other.clone()) {
                        own if *own != other => clash(own, other),
                        _ => {}
                    }
                }
            }
            ("required", Some(Value::Array(own)), Value::Array(mut more)) => {
                let known: HashSet<&Value> = own.iter().collect();
                more.retain(|name| !known.contains(name));
                own.extend(more);
            }
            (_, None, value) => drop(out.insert(key, value)),
            _ => {}
        }
    }
}

/// Gives a schema the keywords that its type needs, and none that belong to another.
fn tidy(mut out: Fields) -> Fields {
    for (keyword, implied) in [("properties", "object"), ("items", "array")] {
        if out.contains_key(keyword) && out.entry("type").or_insert(json!(implied)) != implied {
            out.remove(keyword);
        }
    }
    if out.get("type").is_some_and(|name| name == "array") {
        out.entry("items").or_insert(json!({}));
    }
    if let Some(Value::Array(values)) = out.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(required) = out.remove("required") {
        let known = out.get("properties").unwrap_or(&Value::Null);
        let is_known = |name: &&Value| name.as_str().is_some_and(|name| known.get(name).is_some());
        let required: Vec<&Value> = list(&required).iter().filter(is_known).collect();
        if !required.is_empty() {
            out.insert("required".into(), json!(required));
        }
    }
    out
}
