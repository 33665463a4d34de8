//! On a worker too, the model and the user hear of all that happens around the calls.

use std::fs;
use std::path::Path;

use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::fleet::{Fleet, bash, by_step};

fn job(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command, "background": true}))
}

#[test]
fn the_end_of_a_job_is_news_and_the_stop_names_the_job_that_it_ends() {
    let fake = Fake::with(|request| match request.replies() {
        0 => job("sleep 600"),
        1 => job("until [ -e go ]; do sleep 0.1; done; exit 42"),
        _ if request.user_texts().iter().any(|text| text.contains("42")) => Turn::answer("Heard."),
        step => bash(&format!("touch go; sleep 0.2; echo {step}")),
    });
    let Some(fleet) = Fleet::new(fake) else { return };
    let _worker = fleet.worker(&["--price", "0,0"]);
    let outcome = fleet.client(&["run", "--json", "Work"]).exits(0).says("ended with the run");
    assert!(outcome.events().iter().any(|event| event["kind"] == "news"));
    let ended = outcome.stop()["ended"].clone();
    assert!(ended[0].as_str().unwrap().contains("sleep 600") && ended[1].is_null(), "{ended}");
    fleet.replay(&outcome.id());
}

#[test]
fn checkpoints_say_whether_a_call_changed_the_workspace() {
    let turns = [bash("echo a > a.txt"), bash("cat a.txt"), Turn::answer("Done.")];
    let Some(fleet) = Fleet::new(by_step(turns)) else { return };
    let _worker = fleet.worker(&[]);
    let events = fleet.client(&["run", "--json", "Work"]).exits(0).events();
    let facts = events.iter().filter_map(|event| event.pointer("/observation/facts"));
    let changes: Vec<_> = facts.map(|facts| facts["workspace_changed"].as_bool()).collect();
    assert_eq!(changes, [Some(true), Some(false)]);
}

#[test]
fn a_checkpoint_that_fails_stops_the_run_before_the_call() {
    let turns = [bash("echo a > a.txt"), Turn::answer("Done."), bash("rm a.txt")];
    let Some(fleet) = Fleet::new(by_step(turns)) else { return };
    let _worker = fleet.worker(&[]);
    let run = fleet.client(&["run", "--json", "Work"]).exits(0).id();
    let checkpoints = fleet.path(&format!("shared/runs/{run}/checkpoints"));
    fs::remove_dir_all(&checkpoints).unwrap();
    fs::write(checkpoints, "in the way").unwrap();
    let kinds = fleet.client(&["resume", &run, "--json", "Remove it"]).exits(1).kinds();
    assert!(kinds.contains(&"halted".into()), "{kinds:?}");
    assert_eq!(fleet.read("work/a.txt"), "a\n");
}

#[test]
fn a_resumed_run_follows_the_conventions_as_they_are_now() {
    let Some(fleet) = Fleet::new(Fake::with(|request| Turn::answer(request.system()))) else {
        return;
    };
    let _worker = fleet.worker(&[]);
    fs::write(fleet.path("work/AGENTS.md"), "Indent with tabs.").unwrap();
    let run = fleet.client(&["run", "--json", "Work"]).exits(0).id();
    fs::write(fleet.path("work/AGENTS.md"), "Indent with spaces.").unwrap();
    let system = fleet.client(&["resume", &run, "Again"]).exits(0).stdout;
    assert!(system.contains("with spaces") && !system.contains("with tabs"), "{system}");
}

#[test]
fn the_worker_and_the_workflow_import_nothing_from_the_command() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let dirs = ["worker", "workflow"].map(|dir| fs::read_dir(source.join(dir)).unwrap());
    let files = dirs.into_iter().flatten().map(|entry| entry.unwrap().path());
    for file in files.chain(["wire.rs", "server.rs"].map(|name| source.join(name))) {
        let code = fs::read_to_string(&file).unwrap();
        for foreign in ["windlass_cli", "crate::args", "crate::client"] {
            assert!(!code.contains(foreign), "{} uses {foreign}", file.display());
        }
    }
}
