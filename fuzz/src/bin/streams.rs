//! Any bytes as a response, through the framer and each of the three decoders, and as a refusal.
#![no_main]

use std::sync::{Arc, Mutex};

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::json;
use windlass_core::{Block, Event, ModelError, Purpose, Record, Reply, json};
use windlass_models::{Api, fuzzing};
use windlass_runtime::{Delta, Progress};

fn decode(api: Api, bytes: &[u8], read: usize) -> (Result<Reply, ModelError>, Vec<Delta>) {
    let deltas = Arc::new(Mutex::new(Vec::new()));
    let sink = deltas.clone();
    let progress = Progress::new(move |delta| sink.lock().unwrap().push(delta));
    let reply = fuzzing::decode(api, bytes.chunks(read), progress);
    (reply, std::mem::take(&mut deltas.lock().unwrap()))
}

fuzz_target!(|bytes: &[u8]| {
    let read = windlass_fuzz::random_for(bytes).usize(1..40);
    for api in [Api::Chat, Api::Responses, Api::Messages] {
        let whole = decode(api, bytes, usize::MAX);
        assert_eq!(decode(api, bytes, read), whole, "the size of the reads changes nothing");
        let Ok(mut reply) = whole.0 else { continue };
        for call in reply.calls() {
            assert!(call.args.is_object());
            assert!(
                call.defect.is_none() || call.args == json!({}),
                "no part of a bad call is kept"
            );
        }
        // The runtime refuses these, whichever model they come from.
        reply.blocks.retain(
            |block| !matches!(block, Block::Call(call) if json::depth(&call.args) > json::MAX_DEPTH),
        );
        let record = Record::new(Event::Replied { purpose: Purpose::Step, step: 1, reply }, 0, 0);
        let line = serde_json::to_string(&record).unwrap();
        assert!(line.len() <= 1000 + 20 * bytes.len(), "a reply grows only with its stream");
        assert_eq!(serde_json::from_str::<Record>(&line).unwrap(), record, "a journal can hold it");
    }
    for status in [400, 500] {
        let cap = fuzzing::cap_after_refusal(status, &String::from_utf8_lossy(bytes), 8192);
        assert!((1024..=8192).contains(&cap), "a repair leaves a usable cap, and never raises it");
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    windlass_fuzz::mutate_lines(data, size, max_size, seed)
});
