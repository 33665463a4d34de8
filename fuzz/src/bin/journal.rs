//! Any bytes as a journal: read, torn, opened, folded and carried on.
#![no_main]

use std::fs;
use std::path::Path;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use windlass_core::{Context, Effect, Event, Record, RunId, State};
use windlass_runtime::Store;

/// More decisions in a row than a journal of this size can call for.
const MOST_DECISIONS: usize = 500;

fuzz_target!(|bytes: &[u8]| {
    let dir = tempfile::tempdir().unwrap();
    let (store, run) = (Store::at(dir.path()), RunId::new("run"));
    let file = store.dir(&run).join("journal.jsonl");
    fs::create_dir(store.dir(&run)).unwrap();
    fs::write(&file, bytes).unwrap();
    let (read, opened) = (store.read(&run), store.open(&run));
    let Ok(journal) = opened else {
        return assert_eq!(fs::read(&file).unwrap(), bytes, "a damaged journal is left as it is");
    };
    let records = read.expect("what can be resumed can be read");
    assert!(fs::read(&file).unwrap().ends_with(b"\n"), "the next record starts a line");
    assert_eq!(store.read(&run).unwrap(), records, "the repair loses no record");
    for record in &records {
        let line = serde_json::to_string(record).unwrap();
        serde_json::from_str::<Record>(&line).expect("a fork can copy each record");
    }
    torn_reads_as_a_prefix(&store, &run, &file, &records);
    carry_on(journal.state().clone(), journal.context().clone(), records.last().unwrap().work_ms);
});

fn torn_reads_as_a_prefix(store: &Store, run: &RunId, file: &Path, records: &[Record]) {
    let bytes = fs::read(file).unwrap();
    // The first line appears whole or not at all.
    let first = bytes.iter().position(|byte| *byte == b'\n').unwrap();
    let torn = &bytes[..windlass_fuzz::random_for(&bytes).usize(first..bytes.len())];
    fs::write(file, torn).unwrap();
    let kept = store.read(run).expect("a torn journal can be read");
    let lines = torn.split_inclusive(|byte| *byte == b'\n');
    let whole = lines.filter(|line| line.ends_with(b"\n") && line.contains(&b'{')).count();
    assert!(records.starts_with(&kept) && kept.len() >= whole);
}

/// Resumes the run as far as it gets without a model, a tool or a person.
fn carry_on(mut state: State, mut context: Context, now: u64) {
    let mut event = Event::Resumed;
    for _ in 0..MOST_DECISIONS {
        assert!(state.admits(&event), "the core decides on what it would refuse: {event:?}");
        context.apply(&event);
        state.apply(&Record::new(event, 0, now));
        event = match state.next(now) {
            Effect::Record(event) => event,
            Effect::Compact(compaction) => context.compact(&compaction),
            effect => return check(&state, &context, &effect, now),
        };
    }
    panic!("the core decides without end, last on {event:?}");
}

fn check(state: &State, context: &Context, effect: &Effect, now: u64) {
    let copy: State = serde_json::from_str(&serde_json::to_string(state).unwrap()).unwrap();
    let kind = std::mem::discriminant;
    assert_eq!(kind(&copy.next(now)), kind(effect), "a stored state decides alike");
    if let Effect::Ask(ask) = *effect {
        let asked = ask.input_tokens.saturating_add(ask.max_output_tokens);
        assert!(asked <= state.left(now).tokens, "no request passes the budget");
        let (digest, prompt) = (context.digest(), context.prompt_for(&ask, "output"));
        assert!(state.admits(&Event::Requested { ask, digest, prompt }));
    }
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    windlass_fuzz::mutate_lines(data, size, max_size, seed)
});
