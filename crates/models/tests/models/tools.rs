//! Tools' names and schemas on the way out, and calls that come back as text.

use windlass_core::Finish;

use crate::*;

async fn offered(model: &str, schema: Value) -> Value {
    let mut talk = Talk::new();
    talk.tools[0].parameters = schema;
    talk.body(model).await["tools"][0]["function"]["parameters"].take()
}

#[tokio::test]
async fn odd_names_are_made_valid_without_collision_and_mapped_back() {
    let names = ["files.local/read", "files/local.read", "9lives", &"x".repeat(80)];
    for model in ALL {
        let fake = Fake::with(|request| {
            request
                .tool_names()
                .iter()
                .fold(Turn::default(), |turn, name| turn.and_call(name, json!({})))
        });
        let (model, mut talk) = (builder(model, &fake).build().unwrap(), Talk::new());
        talk.tools = names.map(|name| ToolSpec::new(name, "", json!({}), Access::Read)).into();
        for _ in 0..2 {
            assert!(talk.step(&model).await.unwrap().calls().map(|call| &call.name).eq(names));
        }
    }
}

#[tokio::test]
async fn references_are_inlined_and_a_choice_at_the_root_becomes_one_object() {
    let schema = json!({"$schema": "x", "$defs": {"list": {"type": "array"}}, "anyOf": [
        {"properties": {"$ref": {"$ref": "#/$defs/list"}, "kind": {"const": "a"}}, "required": ["kind"]},
        {"properties": {"kind": {"const": "b"}}}]});
    let expected = json!({"type": "object", "properties": {"$ref": {"type": "array", "items": {}},
        "kind": {"anyOf": [{"enum": ["a"]}, {"enum": ["b"]}]}}});
    assert_eq!(offered(CHAT, schema).await, expected);
}

#[tokio::test]
async fn a_schema_that_refers_to_itself_stays_small() {
    let properties: Value = (0..30).map(|at| (at.to_string(), json!({"$ref": "#"}))).collect();
    let text = offered(CHAT, json!({"properties": properties})).await.to_string();
    assert!(text.len() < 100_000 && !text.contains("$ref"));
}

#[tokio::test]
async fn gemini_gets_its_subset_and_a_property_named_like_a_keyword_survives() {
    let schema = json!({"type": "object", "additionalProperties": false, "properties": {
        "additionalProperties": true,
        "list": {"type": "array", "required": [], "items": {"type": ["object", "null"]}}}});
    let expected = json!({"type": "object", "properties": {"additionalProperties": {},
        "list": {"type": "array", "items": {"type": "object"}}}});
    assert_eq!(offered("gemini/scripted", schema).await, expected);
}

#[tokio::test]
async fn one_unusable_tool_is_skipped_with_a_warning() {
    let mut talk = Talk::new();
    talk.tools.push(ToolSpec::new("odd", "", json!({"type": "string"}), Access::Read));
    assert_eq!(talk.sent(CHAT, |builder| builder).await.tool_names(), ["read"]);
    assert!(talk.statuses()[0].contains("`odd`"));
}

const HERMES: &str = r#"<tool_call>{"name":"read","arguments":{"p":"7","n":7}}</tool_call>"#;
const QWEN: &str =
    "<function=read><parameter=p>\n7\n</parameter>\n<parameter=n>\n7\n</parameter></function>";

#[tokio::test]
async fn calls_leaked_as_text_are_recovered_with_the_types_of_the_schema() {
    for markup in
        [HERMES.into(), format!("<tool_call>\n{QWEN}\n</tool_call>"), format!("{QWEN}</tool_call>")]
    {
        let turn = Turn::answer(format!("Looking.\n{markup}\n{markup}\n"));
        let reply = Talk::new().meet(CHAT, turn).await.unwrap();
        let args: Value = reply.calls().map(|call| call.args.clone()).collect();
        assert_eq!(
            (args, &*reply.text()),
            (json!([{"p": "7", "n": 7}, {"p": "7", "n": 7}]), "Looking.")
        );
    }
}

#[tokio::test]
async fn markup_that_is_only_mentioned_runs_nothing() {
    let mentions = [
        format!("Like so:\n```xml\n{HERMES}\n```"),
        format!("Like so:\n````\n```\n{HERMES}"),
        format!("Write `{HERMES}`"),
        format!("It said:\n> {HERMES}"),
        format!("Models write {HERMES} to call a tool."),
        "Calls begin with <tool_call> or <function=NAME>.".into(),
    ];
    for text in mentions {
        let reply = Talk::new().meet(CHAT, Turn::answer(&text)).await.unwrap();
        assert_eq!(
            (reply.calls().count(), reply.text(), reply.finish),
            (0, text, Finish::Complete)
        );
    }
    let beside_native = Talk::new().meet(CHAT, read("a").saying(HERMES)).await.unwrap();
    assert_eq!(beside_native.calls().count(), 1);
}

#[tokio::test]
async fn a_broken_or_unknown_leaked_call_is_asked_for_again() {
    let broken = [HERMES.replace("read", "nope"), HERMES[..40].into()];
    let inline = broken.clone().map(|markup| format!("Looking: {markup}"));
    for text in broken.into_iter().chain(inline).chain([QWEN.replace("</function>", "")]) {
        let mut talk = Talk::new();
        let reply = talk.meet(CHAT, Turn::answer(text)).await.unwrap();
        assert!(matches!(reply.finish, Finish::Unreadable(_)) && reply.calls().count() == 0);
        assert!(talk.statuses()[0].contains("tool parser"));
    }
}
