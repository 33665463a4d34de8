//! Replay: what it accepts, and what it names when a journal was changed.

use std::fs;

use windlass_core::{Event, Reason, RunId};
use windlass_runtime::Store;
use windlass_trace::{Error, Trace};

use crate::{bug_fix, child, runs, store};

fn edit(store: &Store, run: &RunId, old: &str, new: &str) {
    let path = store.dir(run).join("journal.jsonl");
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains(old));
    fs::write(path, text.replacen(old, new, 1)).unwrap();
}

fn mismatch(store: &Store, run: &RunId) -> (RunId, u32, String) {
    match Trace::load(store, run).unwrap().replay() {
        Err(Error::Mismatch { run, step, request, .. }) => (run, step, request),
        other => panic!("expected a mismatch, not {other:?}"),
    }
}

#[tokio::test]
async fn a_run_replays_with_its_retry_its_compaction_and_its_sub_agent() {
    let (_dir, store) = store();
    let (_, trace) = bug_fix(&store).await;
    assert!(trace.records().iter().any(|record| matches!(record.event, Event::Compacted { .. })));
    let is_request =
        |record: &&windlass_core::Record| matches!(record.event, Event::Requested { .. });
    let own = trace.records().iter().filter(is_request).count() as u64;
    let replay = trace.replay().unwrap();
    assert_eq!((replay.steps, replay.sub_agents, replay.requests), (12, 1, own + 2));
    assert_eq!(replay.reason, Some(Reason::Answered));
}

#[tokio::test]
async fn a_journal_cut_at_any_event_replays_and_shows() {
    let (_dir, store) = store();
    let (_, whole) = bug_fix(&store).await;
    for end in 0..whole.records().len() {
        let trace = Trace::new(whole.records()[..end].to_vec());
        assert_eq!(trace.replay().unwrap().reason, None);
        assert!(trace.text().contains("Not stopped"));
    }
}

#[tokio::test]
async fn a_changed_observation_is_named_at_the_first_step_that_saw_it() {
    let (_dir, store) = store();
    let (run, _) = bug_fix(&store).await;
    edit(&store, &run, "billing/rates.py does not exist", "billing/rates.py is empty");
    assert_eq!(mismatch(&store, &run), (run, 4, "request".into()));
}

#[tokio::test]
async fn a_change_in_a_sub_agent_is_named_before_a_later_one_in_its_parent() {
    let (_dir, store) = store();
    let (run, _) = bug_fix(&store).await;
    edit(&store, &run, "Edited billing", "Deleted billing");
    edit(&store, &child(&run), "invoice.py:7", "invoice.py:8");
    assert_eq!(mismatch(&store, &run), (child(&run), 2, "request".into()));
}

#[tokio::test]
async fn a_changed_prompt_for_a_summary_is_noticed() {
    let (_dir, store) = store();
    let run = runs::long(&store, 60).await.unwrap();
    Trace::load(&store, &run).unwrap().replay().unwrap();
    edit(&store, &run, r#""prompt":""#, r#""prompt":"x"#);
    assert_eq!(mismatch(&store, &run).2, "request for the summary");
}

#[tokio::test]
async fn a_sub_agent_whose_run_is_gone_is_reported_as_unchecked() {
    let (_dir, store) = store();
    let (run, _) = bug_fix(&store).await;
    fs::remove_dir_all(store.dir(&child(&run))).unwrap();
    let trace = Trace::load(&store, &run).unwrap();
    assert!(trace.replay().unwrap().to_string().contains("A sub-agent was not checked"));
    assert!(trace.text().contains("The sub-agent can't be shown"));
}

#[tokio::test]
async fn a_fork_of_a_fork_finds_the_sub_agents_in_its_history() {
    let (_dir, store) = store();
    let (run, _) = bug_fix(&store).await;
    let fork = |run: &RunId, step| store.fork(run, step).unwrap().state().run().clone();
    let replay = Trace::load(&store, &fork(&fork(&run, 10), 9)).unwrap().replay().unwrap();
    assert_eq!((replay.steps, replay.sub_agents, replay.unchecked.len()), (9, 1, 0));
}
