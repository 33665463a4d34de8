//! A tool's JSON Schema, rewritten in the subset that providers accept.
//!
//! The result has no references, and may accept more than the original. The tool checks the rest.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::json::{MAX_DEPTH, depth};

type Fields = Map<String, Value>;

/// References may be circular, or multiply at each level. Fewer levels are followed until what
/// they add is within the two other limits.
const MOST_LEVELS: usize = 5;
const MOST_ADDED_NODES: usize = 2000;
const MOST_ADDED_BYTES: usize = 100_000;
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const KEPT: [&str; 8] =
    ["description", "enum", "default", "examples", "required", "format", "pattern", "uniqueItems"];
const BOUNDS: [&str; 9] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];
/// What Gemini's own schema type has no field for.
const NOT_PLAIN: [&str; 8] = [
    "additionalProperties",
    "patternProperties",
    "prefixItems",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "uniqueItems",
    "examples",
];

/// How much of JSON Schema a provider takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subset {
    /// What OpenAI, Anthropic and those that follow them take.
    Common,
    /// Gemini's smaller one.
    Plain,
}

/// Why a schema cannot be offered to a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    /// Providers take only named arguments.
    #[error("its arguments are not an object")]
    NotAnObject,
    /// The journal could not hold it.
    #[error("its schema is nested over {MAX_DEPTH} deep")]
    TooDeep,
}

/// `schema` as one object within `subset`.
pub fn rewrite(schema: &Value, subset: Subset) -> Result<Value, Unusable> {
    if depth(schema) > MAX_DEPTH {
        return Err(Unusable::TooDeep);
    }
    for levels in (0..=MOST_LEVELS).rev() {
        let mut walk = Walk { root: schema, subset, levels, added_nodes: 0, added_bytes: 0 };
        let Some(mut root) = walk.schema(schema, 0) else { continue };
        flatten(&mut root);
        if root.contains_key("type") && !allows(&root, "object") {
            return Err(Unusable::NotAnObject);
        }
        root.insert("type".into(), "object".into());
        root.entry("properties").or_insert(json!({}));
        root.shift_remove("enum");
        let root = root.into();
        if depth(&root) <= MAX_DEPTH {
            return Ok(root);
        }
    }
    Err(Unusable::TooDeep)
}

struct Walk<'a> {
    root: &'a Value,
    subset: Subset,
    levels: usize,
    added_nodes: usize,
    added_bytes: usize,
}

impl Walk<'_> {
    /// `level` counts the references that led here. Gives `None` once they have added too much.
    fn schema(&mut self, schema: &Value, level: usize) -> Option<Fields> {
        let mut out = own_keywords(schema);
        if level > 0 {
            let named = ["properties", "patternProperties"].map(|key| schema[key].as_object());
            let names = named.into_iter().flatten().flat_map(Map::keys).map(String::len);
            self.added_nodes += 1;
            self.added_bytes += json!(out).to_string().len() + names.sum::<usize>();
            if self.added_nodes > MOST_ADDED_NODES || self.added_bytes > MOST_ADDED_BYTES {
                return None;
            }
        }
        for (key, value) in schema.as_object().into_iter().flatten() {
            let mut inner = |schema| self.schema(schema, level).map(Value::from);
            let value = match (key.as_str(), value) {
                // The keys here are names of properties, whatever keywords they look like.
                ("properties" | "patternProperties", Value::Object(named)) => named
                    .iter()
                    .map(|(name, one)| Some((name.clone(), inner(one)?)))
                    .collect::<Option<_>>()?,
                ("prefixItems", Value::Array(all)) => {
                    all.iter().map(inner).collect::<Option<_>>()?
                }
                ("items" | "additionalProperties", Value::Object(_)) => inner(value)?,
                ("additionalProperties", Value::Bool(_)) => value.clone(),
                _ => continue,
            };
            out.insert(key.clone(), value);
        }

        let mut parts = Vec::new();
        let path = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
        match path.and_then(|path| self.root.pointer(path)) {
            Some(target) if level < self.levels => parts.push(self.schema(target, level + 1)?),
            Some(target) => {
                let name = TYPES.into_iter().find(|name| target["type"] == *name);
                parts.push(own_keywords(&json!({"type": name})));
            }
            None => {}
        }
        for part in list(&schema["allOf"]) {
            parts.push(self.schema(part, level)?);
        }
        let mut branches = Vec::new();
        for branch in list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"])) {
            branches.push(self.schema(branch, level)?);
        }
        // Where null is the default, leaving the value out says the same.
        if self.subset == Subset::Plain || schema.get("default") == Some(&Value::Null) {
            branches.retain(|branch| branch.get("type").is_none_or(|name| name != "null"));
        }
        if branches.len() > 1 {
            out.insert("anyOf".into(), branches.into());
        } else {
            parts.extend(branches);
        }
        parts.into_iter().for_each(|part| merge(&mut out, part, |_, _| ()));
        if self.subset == Subset::Plain {
            make_plain(&mut out);
        }
        Some(tidy(out))
    }
}

/// The keywords of `schema` that hold no other schema.
fn own_keywords(schema: &Value) -> Fields {
    let mut out = Fields::new();
    for (key, value) in schema.as_object().into_iter().flatten() {
        let (key, value) = match key.as_str() {
            "type" => {
                let is_named =
                    |name: &&str| value == name || list(value).iter().any(|it| it == name);
                match TYPES.into_iter().filter(is_named).collect::<Vec<_>>()[..] {
                    [] => continue,
                    [only] => ("type", json!(only)),
                    ref several => ("type", json!(several)),
                }
            }
            "const" => ("enum", json!([value])),
            key if KEPT.contains(&key) && !value.is_null() => (key, value.clone()),
            key if BOUNDS.contains(&key) && value.is_number() => (key, value.clone()),
            _ => continue,
        };
        out.insert(key.into(), value);
    }
    out
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn allows(schema: &Fields, name: &str) -> bool {
    schema.get("type").is_some_and(|given| given == name || list(given).iter().any(|it| it == name))
}

fn make_plain(schema: &mut Fields) {
    if let Some(Value::Array(names)) = schema.get("type") {
        let chosen = names.iter().rfind(|name| *name != "null").cloned();
        schema.insert("type".into(), chosen.unwrap_or_default());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    schema.retain(|key, value| match key.as_str() {
        "format" => value == "date-time",
        key => !NOT_PLAIN.contains(&key),
    });
}

/// The root may not be a choice, so it takes the properties of every branch, as optional.
fn flatten(root: &mut Fields) {
    let Some(Value::Array(branches)) = root.shift_remove("anyOf") else { return };
    for branch in branches {
        let Value::Object(mut branch) = branch else { continue };
        flatten(&mut branch);
        branch.retain(|key, _| key == "properties");
        merge(root, branch, widen);
    }
}

/// Makes `own` accept what `other` does too, and no deeper for each further choice.
fn widen(own: &mut Value, other: Value) {
    match own.as_object_mut().filter(|own| own.len() == 1).and_then(|own| own.get_mut("anyOf")) {
        Some(Value::Array(choices)) => choices.push(other),
        _ => *own = json!({"anyOf": [own.take(), other]}),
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
            ("required", Some(Value::Array(own)), Value::Array(more)) => own.extend(more),
            (_, None, value) => drop(out.insert(key, value)),
            _ => {}
        }
    }
}

/// Gives a schema the keywords that its type needs, and none that belong to another.
fn tidy(mut out: Fields) -> Fields {
    for (keyword, implied) in [("properties", "object"), ("items", "array")] {
        if out.contains_key(keyword) {
            out.entry("type").or_insert(json!(implied));
        }
        if !allows(&out, implied) {
            out.shift_remove(keyword);
        }
    }
    if allows(&out, "array") {
        out.entry("items").or_insert(json!({}));
    }
    if let Some(required) = out.shift_remove("required") {
        let (known, mut seen) = (out.get("properties").unwrap_or(&Value::Null), HashSet::new());
        let names = list(&required).iter().filter_map(Value::as_str);
        let required: Vec<&str> =
            names.filter(|name| known.get(name).is_some() && seen.insert(*name)).collect();
        if !required.is_empty() {
            out.insert("required".into(), json!(required));
        }
    }
    out
}
