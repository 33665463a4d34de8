//! Changes that meet: from several runs, or from the user while a call waits for consent.

use std::fs;
use std::thread;

use serde_json::{Value, json};
use windlass_core::{Access, Answer, Call, Decision, ErrorCode, Event, Observation, Question};
use windlass_runtime::{Middleware, RunInfo, async_trait};

use crate::bench::{Bench, assert_fails, block_on};

#[test]
fn every_edit_of_runs_side_by_side_is_in_the_file() {
    let slots = || (0..4).flat_map(|run| (0..20).map(move |slot| (run, slot)));
    let file = |state: &str| -> String {
        slots().map(|(run, slot)| format!("{run}.{slot} {state}\n")).collect()
    };
    let bench = Bench::new(&[("f", &file("open"))]);
    thread::scope(|scope| {
        for run in 0..4 {
            let edit = |slot| {
                let (old, new) = (format!("{run}.{slot} open"), format!("{run}.{slot} done"));
                ("edit_file", json!({"path": "f", "old": old, "new": new}))
            };
            let (calls, bench) = ((0..20).map(edit).collect(), &bench);
            scope.spawn(move || assert!(bench.run(calls).iter().all(|seen| seen.error.is_none())));
        }
    });
    assert_eq!(String::from_utf8(bench.get("f")).unwrap(), file("done"));
}

#[test]
fn of_runs_that_create_one_file_only_the_one_that_did_is_told_so() {
    let bench = &Bench::new(&[]);
    let write =
        |run: usize| bench.call("write_file", json!({"path": "a/f", "content": run.to_string()}));
    let errors: Vec<_> = thread::scope(|scope| {
        let runs: Vec<_> = (0..6).map(|run| scope.spawn(move || write(run).error)).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    let winner: usize = String::from_utf8(bench.get("a/f")).unwrap().parse().unwrap();
    let expected: Vec<_> =
        (0..6).map(|run| (run != winner).then_some(ErrorCode::Conflict)).collect();
    assert_eq!(errors, expected);
}

struct AskForChanges;

#[async_trait]
impl Middleware for AskForChanges {
    fn name(&self) -> &str {
        "ask"
    }

    async fn before(&self, call: &Call, _: &RunInfo) -> Decision {
        match call.access {
            Access::Write => Decision::Ask(Question::new("a change", "")),
            _ => Decision::Allow,
        }
    }
}

/// The observation of a call that a second agent approves, after what happens `meanwhile`.
fn approved(bench: &Bench, call: (&'static str, Value), meanwhile: impl FnOnce()) -> Observation {
    let agent = |calls| {
        let agent = bench.agent(calls).middleware(bench.files.consent_guard());
        agent.middleware(AskForChanges).build().unwrap()
    };
    block_on(async {
        let run = agent(vec![("read_file", json!({"path": "f"})), call]).start("the task").unwrap();
        let id = run.id().clone();
        assert!(run.finish().await.unwrap().waiting.is_some());
        meanwhile();
        let run = agent(vec![]).resume(bench.store().open(&id).unwrap());
        run.with_answer(Answer::Once).unwrap().finish().await.unwrap();
        let last =
            bench.store().read(&id).unwrap().into_iter().rev().find_map(|record| {
                match record.event {
                    Event::Observed { observation, .. } => Some(observation),
                    _ => None,
                }
            });
        last.unwrap()
    })
}

#[test]
fn consent_is_for_the_state_that_was_shown() {
    let bench = Bench::new(&[("f", "a\n")]);
    let write = |path| ("write_file", json!({"path": path, "content": "mine\n"}));
    let edit = ("edit_file", json!({"path": "f", "old": "a", "new": "b", "all": true}));
    let refused = [
        approved(&bench, write("new"), || bench.put("new", "the user's\n")),
        approved(&bench, edit.clone(), || bench.put("f", "a\na\n")),
        approved(&bench, write("link"), || bench.link("link", "elsewhere")),
    ];
    refused.iter().for_each(|seen| assert_fails(seen, ErrorCode::Conflict, "waited for approval"));
    assert_eq!((bench.get("new"), bench.get("f")), (b"the user's\n".into(), b"a\na\n".into()));
    assert_eq!(approved(&bench, edit, || bench.put("other", "")).error, None);
    let deleted = approved(&bench, write("f"), || fs::remove_file(bench.root.join("f")).unwrap());
    assert_eq!(deleted.error, Some(ErrorCode::Conflict));
}
