//! Arguments as other harnesses spell them, and those that a tool does not have.
//!
//! A spelling counts for any tool whose schema has the name that it stands for, and lacks the
//! spelling itself.

use serde_json::{Map, Value};
use windlass_core::{ToolKind, ToolSpec, text};

/// A name or an enum's value, and its other spellings. Case, `_` and `-` make no difference.
const SPELLINGS: [(&str, &str); 22] = [
    ("path", "file_path file file_name target_file absolute_path dir_path dir directory"),
    ("content", "contents file_text text"),
    ("old", "old_string old_str old_text"),
    ("new", "new_string new_str new_text"),
    ("all", "replace_all"),
    ("more", "edits"),
    ("input", "patch patch_text chars"),
    ("offset", "start_line"),
    ("pattern", "query regex"),
    ("glob", "include pattern file_pattern"),
    ("command", "cmd"),
    ("workdir", "cwd working_dir working_directory dir_path dir directory"),
    ("timeout_s", "timeout timeout_ms timeout_seconds"),
    ("background", "run_in_background is_background"),
    ("id", "job_id session_id"),
    ("sql", "query"),
    ("plan", "todos"),
    ("step", "content"),
    ("done", "completed complete"),
    ("task", "prompt"),
    ("agent", "subagent_type"),
    ("choices", "options"),
];
/// These say why a call is made, and change nothing about it. To refuse one would waste a step.
const REMARKS: &str = "description explanation justification active_form";
/// Arguments, with a value in JSON, that only ask for what a kind of tool does anyway.
const GIVENS: [(ToolKind, &str, &str); 4] = [
    (ToolKind::List, "recursive", "true"),
    (ToolKind::Search, "-n", "true"),
    (ToolKind::Search, "output_mode", r#""content""#),
    (ToolKind::Delegate, "subagent_type", r#""general-purpose""#),
];
const MOST_NAMED: usize = 8;

fn is_among(spellings: &str, word: &str) -> bool {
    let gist = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    spellings.split(' ').any(|spelling| gist(spelling) == gist(word))
}

/// The one of `names` that `word` stands for.
fn meant<'a>(word: &str, mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    names.find(|name| {
        is_among(name, word)
            || SPELLINGS.iter().any(|(own, others)| own == name && is_among(others, word))
    })
}

/// The properties of an object that may have no others. Where a schema is silent on that, it may
/// not: nearly every tool would drop them.
fn closed(schema: &Value) -> Option<&Map<String, Value>> {
    let opens = ["patternProperties", "anyOf", "oneOf", "allOf", "$ref", "if"];
    let is_open = opens.iter().any(|keyword| schema.get(keyword).is_some())
        || schema.get("additionalProperties").is_some_and(|allowed| *allowed != false);
    schema["properties"].as_object().filter(|_| !is_open)
}

/// Gives `args` the spellings of the tool's schema.
pub(crate) fn respell(args: &mut Value, spec: &ToolSpec) {
    // Another system's words may look like ours, and mean something else.
    if spec.kind == ToolKind::External {
        return;
    }
    let known = &spec.parameters["properties"];
    let is_given = |key: &str, value: &Value| {
        let is_a_choice = known["agent"]["enum"].as_array().is_some_and(|own| own.contains(value));
        known.get(key).is_none()
            && !is_a_choice
            && GIVENS.contains(&(spec.kind, key, &value.to_string()))
    };
    args.as_object_mut().into_iter().for_each(|it| it.retain(|key, value| !is_given(key, value)));
    rename(args, &spec.parameters);
    let Some(fields) = args.as_object_mut() else { return };
    match spec.kind {
        ToolKind::Read if known.get("limit").is_some() && known.get("end_line").is_none() => {
            count_lines(fields);
        }
        ToolKind::Edit if !fields.contains_key("old") && !fields.contains_key("new") => {
            hoist_first_edit(fields);
        }
        ToolKind::Command if spec.parameters["properties"]["command"]["type"] == "string" => {
            let line = fields.get("command").and_then(command_line);
            fields.extend(line.map(|line| ("command".into(), line.into())));
        }
        _ => {}
    }
}

fn rename(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, &schema["items"])),
        Value::String(word) => {
            let values =
                || schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
            if let Some(own) = meant(word, values()).filter(|_| values().all(|own| own != word)) {
                *word = own.into();
            }
        }
        Value::Object(fields) => {
            let Some(known) = closed(schema) else { return };
            let odd =
                Vec::from_iter(fields.keys().filter(|key| !known.contains_key(*key)).cloned());
            for key in odd {
                let Some(name) = meant(&key, known.keys().map(String::as_str)) else { continue };
                let given = converted(&key, &fields[&key]);
                // Two spellings that disagree are left to be refused.
                if fields.get(name).is_none_or(|own| own.is_null() || *own == given) {
                    fields.shift_remove(&key);
                    fields.insert(name.into(), given);
                }
            }
            fields.iter_mut().for_each(|(key, field)| rename(field, &schema["properties"][key]));
        }
        _ => {}
    }
}

/// The value of the spelling `key`, in the unit of the name that it stands for.
fn converted(key: &str, value: &Value) -> Value {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    // A bare `timeout` is in seconds for some harnesses, and in milliseconds for others. These come
    // in whole thousands, as 7200 for two hours does not. In doubt, to wait on does less harm.
    let is_milliseconds = |&number: &f64| {
        let seems_so = (number >= 5000.0 && number % 1000.0 == 0.0) || number > 86_400.0;
        is_among("timeout_ms", key) || (is_among("timeout", key) && seems_so)
    };
    number.filter(is_milliseconds).map_or_else(|| value.clone(), |ms| (ms / 1000.0).into())
}

/// Other harnesses name the last line to read, where ours has the number of lines.
fn count_lines(fields: &mut Map<String, Value>) {
    let number = |key: &str| fields.get(key).filter(|value| !value.is_null()).map(Value::as_u64);
    if let (Some(first), Some(Some(last)), None) =
        (number("offset").unwrap_or(Some(1)), number("end_line"), number("limit"))
        && let Some(further) = last.checked_sub(first.max(1))
    {
        fields.shift_remove("end_line");
        fields.insert("limit".into(), (further + 1).into());
    }
}

/// Other harnesses list all of a call's edits, where ours has the first beside the path.
fn hoist_first_edit(fields: &mut Map<String, Value>) {
    let Some(first) = fields.get("more").and_then(|more| more[0].as_object()).cloned() else {
        return;
    };
    if first.keys().all(|key| !fields.contains_key(key))
        && let Some(Value::Array(more)) = fields.get_mut("more")
    {
        more.remove(0);
        fields.extend(first);
    }
}

/// A command that was given as a program and its arguments, as a line for the shell.
fn command_line(command: &Value) -> Option<String> {
    let words: Option<Vec<&str>> = command.as_array()?.iter().map(Value::as_str).collect();
    let quoted = |word: &&str| {
        let is_bare = |c: char| c.is_alphanumeric() || "-_./:,+@%".contains(c);
        match !word.is_empty() && word.chars().all(is_bare) {
            true => (*word).to_owned(),
            false => format!("'{}'", word.replace('\'', r"'\''")),
        }
    };
    Some(match &words?[..] {
        ["bash" | "sh", "-c" | "-lc", script] | [script] => (*script).into(),
        words => words.iter().map(quoted).collect::<Vec<_>>().join(" "),
    })
}

/// The arguments that the tool does not have, each with those that it has in that place.
fn unknown<'a>(args: &'a Value, spec: &'a ToolSpec) -> Vec<(&'a str, &'a Map<String, Value>)> {
    let (mut places, mut found) = (vec![(args, &spec.parameters)], vec![]);
    while let Some((value, schema)) = places.pop() {
        places.extend(value.as_array().into_iter().flatten().map(|item| (item, &schema["items"])));
        // No properties at all most often stands for any, unless it is our own tool that has none.
        let takes_none = std::ptr::eq(value, args) && spec.kind != ToolKind::External;
        let known = closed(schema).filter(|known| takes_none || !known.is_empty());
        let Some((fields, known)) = value.as_object().zip(known) else { continue };
        for (key, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
            match known.get(key) {
                Some(inner) => places.push((field, inner)),
                None if found.len() < MOST_NAMED && found.iter().all(|(seen, _)| seen != key) => {
                    found.push((key.as_str(), known));
                }
                None => {}
            }
        }
    }
    found
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(|name| format!("`{}`", text::one_line(name, 60))).collect::<Vec<_>>().join(", ")
}

/// Why the call must not run: it has an argument that the tool would drop.
pub(crate) fn refusal(args: &Value, spec: &ToolSpec) -> Option<String> {
    let mut unknown = unknown(args, spec);
    unknown.retain(|(key, _)| spec.kind == ToolKind::External || !is_among(REMARKS, key));
    let known = listed(unknown.first()?.1.keys().map(String::as_str));
    let known = if known.is_empty() { "none" } else { &known };
    let unknown = listed(unknown.iter().map(|(key, _)| *key));
    Some(format!("{} has no argument {unknown}, so nothing was done. It takes {known}", spec.name))
}

/// The note on a call that ran with remarks, which its tool does not read.
pub(crate) fn ignored(args: &Value, spec: &ToolSpec) -> Option<String> {
    let names = listed(unknown(args, spec).into_iter().map(|(key, _)| key));
    (!names.is_empty())
        .then(|| format!("\n[Ignored, as {} has no use for it: {names}.]", spec.name))
}
