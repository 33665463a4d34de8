//! A [`Form`] as a grammar, in llguidance's dialect of Lark.

use llguidance::Matcher;
use serde_json::{Value, json};
use windlass_runtime::{Choice, Form};

use crate::engine::{CALL_MARKS, Engine};
use crate::error::Result;

/// The rest of a sentence and its line. A dot ends it unless a word goes on, and it holds no mark.
/// More room only lets a small model wander.
const SENTENCE: &str = r"([^\n.<]|\.+[^\s.<]|<+[^<t\n]){1,300}\.?\n";

pub(super) fn compile(form: &Form, engine: &Engine) -> Result<Matcher> {
    let literals = |texts: &[&str]| texts.iter().map(|text| literal(text)).collect::<Vec<_>>();
    let (openings, choices) = match form {
        Form::OneOf(texts) => {
            return engine.compile(format!("start: {}", literals(texts).join(" | ")));
        }
        Form::Call { openings, choices } => (literals(openings), choices),
    };
    let [open, close] = CALL_MARKS;
    let calls = choices.iter().map(|Choice { verbs, tool, .. }| {
        // The runtime checks the arguments anyway, so a schema beyond llguidance costs no tool.
        let exact = value(tool.parameters.clone());
        let usable = engine.compile(format!("start: {exact}")).is_ok();
        let arguments = if usable { exact } else { value(json!({"type": "object"})) };
        let verbs: Vec<_> = verbs.iter().map(|verb| literal(&format!(" {verb}"))).collect();
        let start = format!("{open}\n{{\"name\": {}, \"arguments\": ", json!(tool.name));
        format!("({}) SENTENCE {} {arguments}", verbs.join(" | "), literal(&start))
    });
    engine.compile(format!(
        "start: {} call {}\ncall: {}\nSENTENCE: /{SENTENCE}/",
        openings.join(" SENTENCE "),
        literal(&format!("}}\n{close}")),
        calls.collect::<Vec<_>>().join("\n  | "),
    ))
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
