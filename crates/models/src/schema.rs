//! Brings tools' schemas within the part of JSON Schema that providers take.
//!
//! This only ever loosens what the model is shown. Calls are still checked against the original.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};
use windlass_core::ToolSpec;

use crate::history::wire_name;
use crate::stream::items;

const COMBINATORS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// References may be circular, or multiply at each level.
const MAX_REFERENCE_DEPTH: usize = 4;
const MAX_REFERENCES: usize = 256;

/// A tool as it is offered.
#[derive(Serialize)]
pub(crate) struct Function<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) description: &'a str,
    pub(crate) parameters: Value,
}

/// `None` if the tool's arguments are not an object. `plain` keeps to Gemini's subset.
pub(crate) fn function(tool: &ToolSpec, plain: bool) -> Option<Function<'_>> {
    let mut walk = Walk { root: &tool.parameters, plain, references: 0 };
    let mut root = walk.schema(&tool.parameters, 0);
    flatten(&mut root);
    if !allows(&root, "object") && root.contains_key("type") {
        return None;
    }
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
    let (name, description) = (wire_name(&tool.name), &tool.description);
    Some(Function { name, description, parameters: root.into() })
}

struct Walk<'a> {
    root: &'a Value,
    plain: bool,
    references: usize,
}

impl Walk<'_> {
    fn schema(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let mut out = self.referenced(schema, depth).unwrap_or_default();
        for (key, value) in schema.as_object().into_iter().flatten() {
            let mut inner = |schema| Value::from(self.schema(schema, depth));
            let value = match (key.as_str(), value) {
                ("$ref" | "$schema" | "$id" | "$defs" | "definitions", _) => continue,
                // The keys here are names of properties, whatever keywords they look like.
                ("properties" | "patternProperties", Value::Object(named)) => {
                    named.iter().map(|(name, schema)| (name.clone(), inner(schema))).collect()
                }
                ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(all)) => {
                    all.iter().map(inner).collect()
                }
                ("items", _) | ("additionalProperties" | "not", Value::Object(_)) => inner(value),
                _ => value.clone(),
            };
            out.insert(key.clone(), value);
        }
        if self.plain {
            simplify(&mut out);
        }
        if allows(&out, "array") {
            out.entry("items").or_insert(json!({}));
        }
        out
    }

    fn referenced(&mut self, schema: &Value, depth: usize) -> Option<Map<String, Value>> {
        let target = self.root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)?;
        self.references += 1;
        let within = depth < MAX_REFERENCE_DEPTH && self.references <= MAX_REFERENCES;
        within.then(|| self.schema(target, depth + 1))
    }
}

fn allows(schema: &Map<String, Value>, kind: &str) -> bool {
    schema
        .get("type")
        .is_some_and(|given| given == kind || items(given).iter().any(|one| one == kind))
}

fn simplify(schema: &mut Map<String, Value>) {
    if let Some(Value::Array(kinds)) = schema.get("type") {
        let first = kinds.iter().find(|kind| *kind != "null").cloned();
        schema.insert("type".into(), first.unwrap_or("string".into()));
    }
    if let Some(only) = schema.shift_remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    let is_object = allows(schema, "object") || !schema.contains_key("type");
    schema.retain(|key, _| match key.as_str() {
        "additionalProperties" | "patternProperties" | "propertyNames" => false,
        "properties" | "required" => is_object,
        _ => true,
    });
}

/// Replaces a choice of objects at the root by one object with the properties of them all.
fn flatten(root: &mut Map<String, Value>) {
    for combinator in COMBINATORS {
        let Some(Value::Array(branches)) = root.shift_remove(combinator) else { continue };
        for branch in branches {
            let Value::Object(mut branch) = branch else { continue };
            flatten(&mut branch);
            if let Some(Value::Object(more)) = branch.shift_remove("properties")
                && let Value::Object(properties) = root.entry("properties").or_insert(json!({}))
            {
                for (name, schema) in more {
                    let known = properties.entry(name).or_insert_with(|| schema.clone());
                    if *known != schema {
                        widen(known, schema);
                    }
                }
            }
            if combinator == "allOf"
                && let Some(Value::Array(more)) = branch.shift_remove("required")
                && let Value::Array(required) = root.entry("required").or_insert(json!([]))
            {
                required.retain(|name| !more.contains(name));
                required.extend(more);
            }
        }
    }
}

fn widen(known: &mut Value, other: Value) {
    match known.get_mut("anyOf") {
        Some(Value::Array(choices)) => choices.push(other),
        _ => *known = json!({"anyOf": [known.take(), other]}),
    }
}
