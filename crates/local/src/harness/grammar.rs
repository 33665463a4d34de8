//! A menu as a grammar, whose sentences are the replies of the JSON protocol that it allows.

use llguidance::Matcher;
use serde_json::{Value, json};
use windlass_core::json_protocol::FINISH;

use super::menu::Menu;
use crate::engine::Engine;
use crate::error::Result;

/// Room for a sentence or two. More only gives a small model room to wander.
const THOUGHT_CHARS: usize = 240;

pub(super) fn compile(menu: &Menu, engine: &Engine) -> Result<Matcher> {
    if let Some(reply) = &menu.forced {
        return engine.compile(format!("start: {}", literal(&reply.to_string())));
    }
    let calls = menu.tools.iter().map(|(name, schema)| {
        // The runtime checks the arguments anyway, so a schema beyond llguidance costs no tool.
        let exact = value(schema.clone());
        let usable = engine.compile(format!("start: {exact}")).is_ok();
        let args = if usable { exact } else { value(json!({"type": "object"})) };
        format!("{} {args}", literal(&format!(r#"{},"args":"#, json!(name))))
    });
    let answer = value(json!({"type": "string", "minLength": 1}));
    let finish = format!("{} {answer}", literal(&format!(r#""{FINISH}","final_answer":"#)));
    let actions: Vec<_> = calls.chain(menu.may_finish.then_some(finish)).collect();
    // With no answer on offer, a free thought is a guess at one, which the model then believes.
    let thought = match menu.may_finish {
        true => json!({"type": "string", "maxLength": THOUGHT_CHARS}),
        false => json!({"type": "string", "pattern": "^I need to [^\n]{1,160}$"}),
    };
    engine.compile(format!(
        "start: {} {} {} action {}\naction: {}",
        literal(r#"{"thought":"#),
        value(thought),
        literal(r#","action":{"name":"#),
        literal("}}"),
        actions.join("\n  | "),
    ))
}

pub(super) fn literal(text: &str) -> String {
    json!(text).to_string()
}

/// Compact JSON that fits `schema`, as the history is written, and with no invented keys.
fn value(mut schema: Value) -> String {
    if let Some(keywords) = schema.as_object_mut() {
        if keywords.contains_key("properties") {
            keywords.entry("additionalProperties").or_insert(json!(false));
        }
        let options = json!({"whitespace_flexible": false, "coerce_one_of": true, "lenient": true});
        keywords.insert("x-guidance".into(), options);
    }
    format!("%json {schema}")
}
