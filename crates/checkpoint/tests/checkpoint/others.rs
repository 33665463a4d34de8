//! Changes that are not the run's.

use std::fs;
use std::io::Write;
use std::time::{Duration, SystemTime};

use windlass_checkpoint::{Action, Error, Rewind};
use windlass_core::{Event, Record};
use windlass_runtime::{Observer, RunInfo};

use crate::world::{World, script, sh};

#[tokio::test]
async fn a_file_changed_since_is_kept_unless_forced_and_an_undo_brings_it_back() {
    let world = World::new("echo 0 > a; echo 0 > b; echo 0 > c");
    let run = world.run(&["echo 1 > a; echo 1 > b"]).await;
    world.sh("echo mine > b; echo mine > c; echo mine > d");
    assert_eq!(world.rewind(&run, 0), [("b".into(), Action::Conflict)]);
    assert_eq!(["a", "b", "c", "d"].map(|path| world.read(path)), ["0", "mine", "mine", "mine"]);
    Rewind::to(&world.store, &run, 0, true).unwrap().apply().unwrap();
    assert_eq!(["b", "c", "d"].map(|path| world.read(path)), ["0", "mine", "mine"]);
    Rewind::undo(&world.store, &run, false).unwrap().apply().unwrap();
    assert_eq!(world.read("b"), "mine");
    assert_eq!(world.rewind(&run, 0), [("b".into(), Action::Conflict)]);
}

#[tokio::test]
async fn an_edit_made_while_the_run_was_stopped_survives_even_if_the_run_built_on_it() {
    let world = World::new("echo 0 > a; echo 0 > b");
    let run = world.run(&["echo 1 > a"]).await;
    world.sh("echo mine >> a; echo mine > b");
    world.resume(&run, &["echo 3 >> a"]).await;
    assert_eq!(world.rewind(&run, 0), [("a".into(), Action::Conflict)]);
    assert_eq!(world.rewind(&run, 2), []);
    assert_eq!((world.read("a"), world.read("b")), ("1\nmine".into(), "mine".into()));
}

/// Edits files while the model thinks about step 2.
struct Meddler(std::path::PathBuf);

impl Observer for Meddler {
    fn record(&self, _: &RunInfo, record: &Record) {
        if let Event::Replied { step: 2, .. } = record.event {
            // The snapshot of step 1 must be over.
            let log = "../runs/*/checkpoints/log.jsonl";
            let wait =
                format!("until tail -n 1 {log} | grep -q '.open.:false'; do sleep 0.02; done");
            sh(&self.0, &format!("{wait}; echo mine > b; rm d/1; echo mine > c"));
        }
    }
}

#[tokio::test]
async fn an_edit_made_while_the_model_thinks_is_not_the_runs() {
    let world = World::new("echo 0 > a; mkdir d; cd d; touch $(seq 300)");
    let agent =
        world.agent(script(&["echo 1 > a", "echo 2 > a; rm c"])).observer(world.checkpoints());
    let agent = agent.observer(Meddler(world.dir.clone())).build().unwrap();
    let run = agent.run("work").await.unwrap().run;
    world.rewind(&run, 0);
    assert_eq!(
        ["a", "b", "c", "d/1"].map(|path| world.read(path)),
        ["0", "mine", "mine", "(absent)"]
    );
}

#[tokio::test]
async fn old_files_in_a_directory_that_the_run_moved_are_the_runs() {
    let world = World::new("mkdir -p a/b; echo 0 > a/b/c; sleep 0.1");
    let start = world.files();
    let run = world.run(&["mv a z"]).await;
    world.rewind(&run, 0);
    assert_eq!(world.files(), start);
}

#[tokio::test]
async fn nothing_is_written_through_a_link_that_replaced_a_directory() {
    let world = World::new("mkdir d ../outside; echo 0 > d/a");
    let run = world.run(&["rm d/a"]).await;
    world.sh("rmdir d; ln -s ../outside d");
    let rewind = Rewind::to(&world.store, &run, 0, true).unwrap();
    assert_eq!(rewind.paths().map(|(_, action)| action).collect::<Vec<_>>(), [Action::Blocked]);
    rewind.apply().unwrap();
    assert_eq!(world.read("../outside/a"), "(absent)");
}

#[tokio::test]
async fn a_directory_that_the_run_made_stays_if_it_holds_someone_elses_file() {
    let world = World::new("true");
    let run = world.run(&["mkdir d; touch d/run"]).await;
    world.sh("echo mine > d/mine");
    assert_eq!(world.rewind(&run, 0), [("d".into(), Action::Blocked)]);
    assert_eq!(["d/run", "d/mine"].map(|path| world.read(path)), ["(absent)", "mine"]);
}

#[tokio::test]
async fn an_edit_between_listing_and_applying_stops_the_rewind() {
    let world = World::new("echo 0 > a");
    let run = world.run(&["echo 1 > a"]).await;
    let rewind = world.plan(&run, 0);
    world.sh("echo mine > a");
    assert!(matches!(rewind.apply(), Err(Error::Stale)));
    assert_eq!(world.read("a"), "mine");
}

#[tokio::test]
async fn after_a_kill_the_steps_changes_are_told_from_later_ones() {
    let world = World::new("echo 0 > a; echo 0 > b");
    let run = world.run(&["echo 1 > a"]).await;
    let killed = SystemTime::now();
    // As a kill in the middle of writing the step's snapshot leaves it.
    world.cut_log_after(&run, "begin");
    let mut log = fs::File::options().append(true).open(world.log(&run)).unwrap();
    log.write_all(b"{\"snapsh").unwrap();
    log.set_modified(killed).unwrap();
    std::thread::sleep(Duration::from_millis(1100));
    world.sh("echo mine > b");
    assert!(world.plan(&run, 0).to_string().contains("inexact: Windlass was killed in step 1"));
    world.rewind(&run, 0);
    assert_eq!(["a", "b"].map(|path| world.read(path)), ["0", "mine"]);
}

#[test]
fn what_a_second_run_did_at_the_same_time_is_kept_and_named() {
    let world = World::new("true");
    let wait = |mark| format!("until [ -e ../{mark} ]; do sleep 0.02; done");
    let run = |command: &str| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.unwrap().block_on(world.run(&[command]))
    };
    let (first, second) = std::thread::scope(|threads| {
        let first =
            threads.spawn(|| run(&format!("echo 1 > one; touch ../started; {}", wait("done"))));
        world.sh(&wait("started"));
        let second = run("echo 2 > two; seq 1 > $((1+2))");
        world.sh("touch ../done");
        (first.join().unwrap(), second)
    });
    let diff = world.history(&first).diff().unwrap();
    assert!(diff.contains("b/one") && !diff.contains("b/two"), "{diff}");
    let listed = world.plan(&first, 0).to_string();
    assert!(listed.contains(&format!("keep     two (run {second} may have made")), "{listed}");
    world.rewind(&first, 0);
    assert_eq!(["one", "two", "3"].map(|path| world.read(path)), ["(absent)", "2", "1"]);
    // Neither call named this file, so it stays in doubt.
    assert_eq!(world.rewind(&second, 0), [("3".into(), Action::Conflict)]);
    assert_eq!(world.read("two"), "(absent)");
}

#[tokio::test]
async fn the_draft_of_another_runs_write_is_neither_shown_nor_brought_back() {
    let world = World::new("echo 0 > .windlass-8kWmvT.tmp");
    let run = world.run(&["rm .windlass-8kWmvT.tmp; echo 1 > .windlass-Wsrt3J.tmp"]).await;
    assert_eq!(world.plan(&run, 0).to_string(), "");
    assert_eq!(world.history(&run).diff().unwrap(), "");
}
