//! A sound stream of any text and any arguments, parted by `|`, in deltas of any size.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::{Map, Value, json};
use windlass_core::{ModelError, Reply};
use windlass_models::{Api, fuzzing};
use windlass_runtime::Progress;

/// The events of a reply. Only the last says that it is finished.
fn events(api: Api, text: &[String], arguments: &[String]) -> Vec<Value> {
    let chunk = |delta| json!({"choices": [{"delta": delta}]});
    let start = |block| json!({"type": "content_block_start", "content_block": block});
    let more = |delta| json!({"type": "content_block_delta", "delta": delta});
    let added = |item| json!({"type": "response.output_item.added", "item": item});
    let part = |kind, piece| json!({"type": format!("response.{kind}.delta"), "delta": piece});
    let (text, arguments, mut events) = (text.iter(), arguments.iter(), vec![]);
    if api == Api::Chat {
        let call = |function| chunk(json!({"tool_calls": [{"index": 0, "function": function}]}));
        events.extend(text.map(|piece| chunk(json!({"content": piece}))));
        events.push(call(json!({"name": "read"})));
        events.extend(arguments.map(|piece| call(json!({"arguments": piece}))));
        events.push(json!({"choices": [{"finish_reason": "tool_calls"}]}));
    } else if api == Api::Messages {
        events.push(start(json!({"type": "text"})));
        events.extend(text.map(|piece| more(json!({"text": piece}))));
        events.push(start(json!({"type": "tool_use", "name": "read", "input": {}})));
        events.extend(arguments.map(|piece| more(json!({"partial_json": piece}))));
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}));
    } else {
        events.push(added(json!({"type": "message"})));
        events.extend(text.map(|piece| part("output_text", piece)));
        events.push(added(json!({"type": "function_call", "name": "read"})));
        events.extend(arguments.map(|piece| part("function_call_arguments", piece)));
        events.push(json!({"type": "response.completed"}));
    }
    events
}

fn framed(events: &[Value]) -> Vec<u8> {
    events.iter().flat_map(|event| format!("data: {event}\n\n").into_bytes()).collect()
}

fn decode(api: Api, bytes: &[u8]) -> Result<Reply, ModelError> {
    fuzzing::decode(api, [bytes], Progress::default())
}

fuzz_target!(|input: &str| {
    let (text, arguments) = input.split_once('|').unwrap_or((input, ""));
    // Two guesses at what a server means do depend on its deltas, by design.
    if arguments.starts_with("{}{") || text.len() - text.trim_start().len() > 200 {
        return;
    }
    let mut random = windlass_fuzz::random_for(input.as_bytes());
    let size = random.usize(1..12);
    let pieces = |text: &str| -> Vec<String> {
        text.chars().collect::<Vec<_>>().chunks(size).map(String::from_iter).collect()
    };
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        let whole =
            decode(api, &framed(&events(api, &[text.into()], &[arguments.into()]))).unwrap();
        let split = framed(&events(api, &pieces(text), &pieces(arguments)));
        assert_eq!(decode(api, &split).unwrap(), whole, "the size of the deltas changes nothing");
        let [call] = whole.calls().collect::<Vec<_>>()[..] else { panic!("one call stays one") };
        match serde_json::from_str::<Map<String, Value>>(arguments) {
            Ok(sent) => assert_eq!((&call.args, &call.defect), (&sent.into(), &None)),
            Err(_) if arguments.starts_with('{') => assert!(call.defect.is_some()),
            Err(_) => {}
        }
        let cut = &split[..random.usize(..split.len() - "\n\n".len())];
        assert!(decode(api, cut).is_err(), "a cut stream gives no reply");
    }
});
