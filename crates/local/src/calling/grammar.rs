//! A [`Form`] as a grammar, in llguidance's dialect of Lark.

use llguidance::Matcher;
use serde_json::{Map, Value, json};
use windlass_core::ToolSpec;
use windlass_runtime::Form;

use super::plain;
use crate::engine::{CALL_MARKS, Engine};
use crate::error::Result;

/// The rest of a sentence and its line. A dot ends it unless a word goes on, and it holds no mark.
/// More room only lets a small model wander.
const SENTENCE: &str = r"([^\n.<]|\.+[^\s.<]|<+[^<t\n]){1,300}\.?\n";
const LINE: &str = r"[^`\n]{1,400}";
/// Lines. Two backticks are a token, and must lead to the third that ends the block.
const BLOCK: &str = r"(`?[^`\n][^\n]*\n|\n)*";

pub(super) fn compile(form: &Form, engine: &Engine) -> Result<Matcher> {
    // The runtime checks the arguments anyway, so a schema beyond llguidance costs no tool.
    let usable = |exact: String, loose: String| match engine.compile(format!("start: {exact}")) {
        Ok(_) => exact,
        Err(_) => loose,
    };
    let arguments =
        |tool: &ToolSpec| usable(value(tool.parameters.clone()), value(json!({"type": "object"})));
    let either = |rules: Vec<String>| format!("({})", rules.join("\n  | "));
    let start = match form {
        Form::OneOf(texts) => either(texts.iter().map(|text| literal(text)).collect()),
        Form::Call(tools) => {
            let [open, close] = CALL_MARKS;
            let calls = tools.iter().map(|tool| {
                let start = format!("{open}\n{{\"name\": {}, \"arguments\": ", json!(tool.name));
                format!("{} {}", literal(&start), arguments(tool))
            });
            let end = literal(&format!("}}\n{close}"));
            format!("\"Next, I will\" /{SENTENCE}/ {} {end}", either(calls.collect()))
        }
        Form::Plain(choices) => {
            let mut calls = Vec::new();
            for choice in choices {
                let parts = plain::parts(choice).map(|part| {
                    let before = literal(&part.before);
                    let (free, end) = match (part.is_block, part.is_last) {
                        (false, _) => (LINE.into(), ""),
                        (true, true) => {
                            (format!("{BLOCK}(```[a-z]+\\n{BLOCK}```\\n{BLOCK})*"), "\\n?")
                        }
                        (true, false) => (BLOCK.into(), ""),
                    };
                    let quoted = |text: &str| match part.is_block {
                        true => format!("{before} /[a-z]*\\n/ /{text}```{end}/"),
                        false => format!("{before} /{text}/ \"`\""),
                    };
                    let pattern =
                        choice.tool.parameters["properties"][part.name]["pattern"].as_str();
                    let pattern = pattern.and_then(|it| it.strip_prefix('^')?.strip_suffix('$'));
                    pattern.map_or(quoted(&free), |pattern| {
                        let end = if part.is_block { "\\n" } else { "" };
                        usable(
                            quoted(&format!("({}){end}", pattern.replace('/', "\\/"))),
                            quoted(&free),
                        )
                    })
                });
                calls.extend(Some(Vec::from_iter(parts).join(" ")).filter(|it| !it.is_empty()));
                let all = choice.tool.parameters["properties"].as_object().map_or(0, Map::len);
                if choice.words.is_empty() || all > choice.words.len() {
                    let start = literal(&plain::before_json(choice));
                    calls.push(format!("{start} {}", arguments(&choice.tool)));
                }
            }
            format!("{} {}", literal(plain::OPENING), either(calls))
        }
    };
    engine.compile(format!("start: {start}"))
}

fn literal(text: &str) -> String {
    json!(text).to_string()
}

/// JSON that fits `schema`, spaced as the history is written, and with no invented keys.
fn value(mut schema: Value) -> String {
    if let Some(keywords) = schema.as_object_mut() {
        if keywords.contains_key("properties") {
            keywords.entry("additionalProperties").or_insert(json!(false));
        }
        let options = json!({
            "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ",
            "coerce_one_of": true, "lenient": true,
        });
        keywords.insert("x-guidance".into(), options);
    }
    format!("%json {schema}")
}
