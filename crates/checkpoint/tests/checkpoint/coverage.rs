//! What snapshots leave out, and how they say so.

use std::sync::mpsc;

use serde_json::json;
use windlass_checkpoint::{Action, Bounds, Rewind};
use windlass_runtime::{Scripted, Store};

use crate::world::{FILLER, World, script};

#[tokio::test]
async fn a_file_that_was_ignored_at_the_time_is_never_deleted() {
    let world = World::new(
        "printf '.env\\nout/\\n' > .gitignore; echo key > .env; mkdir out; echo 0 > out/a",
    );
    let start = world.files();
    let run = world.run(&["rm .gitignore"]).await;
    Rewind::to(&world.store, &run, 0, true).unwrap().apply().unwrap();
    assert_eq!(world.files(), start);
}

#[tokio::test]
async fn a_file_that_the_run_starts_to_ignore_is_still_restored() {
    let world = World::new("mkdir d; echo 0 > d/a");
    let run = world.run(&["echo d > .gitignore", "echo 2 > d/a"]).await;
    world.rewind(&run, 0);
    assert_eq!(world.read("d/a"), "0");
}

#[tokio::test]
async fn ignored_files_and_small_ignored_directories_are_rewound() {
    let world = World::new(
        "printf '.env\\n*.env\\nconfig/\\n' > .gitignore; echo key > .env; mkdir config; echo 0 > config/a",
    );
    let start = world.files();
    let run = world.run(&["mv .env settings.txt", "sed -i s/0/1/ config/*"]).await;
    let end = world.files();
    assert!(world.history(&run).diff_of(2).unwrap().ends_with("b/config/a\n@@ -1 +1 @@\n-0\n+1\n"));
    assert_eq!((world.rewind(&run, 0), world.files()), (vec![], start));
    world.undo(&run);
    assert_eq!(world.files(), end);
}

#[tokio::test]
async fn an_ignored_inner_repository_is_covered_as_a_project_of_its_own() {
    let world = World::new(
        "printf 'repos/\\n*.c\\n' > .gitignore; mkdir -p repos/lib/.git repos/lib/src repos/junk
         echo 0 > repos/lib/src/a.c; cd repos/junk; touch $(seq 2100)",
    );
    let run = world.run(&["sed -i s/0/1/ repos/lib/src/*"]).await;
    assert!(world.history(&run).diff().unwrap().ends_with("a.c\n@@ -1 +1 @@\n-0\n+1\n"));
    world.rewind(&run, 0);
    assert_eq!(world.read("repos/lib/src/a.c"), "0");
}

#[tokio::test]
async fn a_file_that_a_tool_changes_is_saved_wherever_it_lies_and_whatever_its_size() {
    let world = World::new(
        "echo node_modules > .gitignore; seq 100 > big; mkdir -p node_modules/a/b node_modules/z
         echo 0 > node_modules/a/b/c; ln -s node_modules/a link; cd node_modules/z; touch $(seq 2100)",
    );
    let (start, mut bounds) = (world.files(), Bounds::default());
    bounds.file_bytes = 50;
    let write = |model: Scripted, path| model.call("write", json!({"path": path, "text": "1\n"}));
    let model =
        ["link/b/c", "node_modules/a/b/new", "big"].into_iter().fold(Scripted::new(), write);
    let run = world.run_with(world.checkpoints().bounds(bounds), model.answer("done")).await;
    let diff = world.history(&run).diff().unwrap();
    assert!(diff.contains("+++ b/node_modules/a/b/c\n@@ -1 +1 @@\n-0\n+1\n"), "{diff}");
    assert_eq!((world.rewind(&run, 0), world.files()), (vec![], start));
}

#[tokio::test]
async fn changes_to_large_and_special_files_are_listed_and_kept() {
    let world = World::new("seq 100 > big");
    let mut bounds = Bounds::default();
    bounds.file_bytes = 50;
    let model = script(&["seq 200 > big; seq 99 > new; mkfifo pipe"]);
    let run = world.run_with(world.checkpoints().bounds(bounds), model).await;
    let end = world.files();
    assert!(world.plan(&run, 0).to_string().contains("keep     big (not covered: too large)"));
    let kept = ["big", "new", "pipe"].map(|path| (path.to_owned(), Action::NotCovered));
    assert_eq!(world.rewind(&run, 0), kept);
    assert_eq!(world.files(), end);
}

#[tokio::test]
async fn git_state_and_windlasss_own_files_are_left_alone() {
    let mut world = World::new("mkdir .git home; echo 0 > .git/HEAD; echo 0 > home/config");
    world.store = Store::at(world.dir.join("runs"));
    let checkpoints = world.checkpoints().exclude(world.dir.join("home"));
    let model = script(&["echo 1 > .git/HEAD; echo 1 > home/config; echo 1 > a"]);
    let run = world.run_with(checkpoints, model).await;
    assert_eq!(world.plan(&run, 0).to_string(), "delete   a\n");
}

#[tokio::test]
async fn each_call_says_whether_the_workspace_changed() {
    for setup in ["true", FILLER] {
        let world = World::new(&format!("{setup}; mkdir -p d/e; echo 0 > d/e/a"));
        let commands = [
            "true",
            "echo 1 > d/e/a",
            "echo 1 > d/e/a; touch t; rm t",
            "mkdir __pycache__",
            "rm d/e/a",
        ];
        let run = world.run(&commands).await;
        let facts = world.observations(&run).into_iter().map(|seen| seen.facts.workspace_changed);
        assert_eq!(
            facts.collect::<Vec<_>>(),
            [false, true, false, false, true].map(Some),
            "{setup}"
        );
        world.resume(&run, &["echo 1 > d/e/a"]).await;
        let digests = world.observations(&run).into_iter().map(|seen| seen.facts.workspace_digest);
        let digests: Vec<_> = digests.collect();
        assert!(digests[1] == digests[5] && digests[0] != digests[1] && digests[4] != digests[5]);
    }
}

#[tokio::test]
async fn a_write_through_a_hard_link_is_rewound_at_all_its_names() {
    let world = World::new(&format!("{FILLER}; mkdir a b; echo 0 > a/f; ln a/f b/f"));
    let start = world.files();
    let run = world.run(&["true", "echo 1 >> a/f"]).await;
    assert_eq!((world.rewind(&run, 1), world.files()), (vec![], start));
}

#[tokio::test]
async fn a_huge_workspace_is_covered_from_the_top_and_says_so() {
    let world = World::new("echo 0 > a; mkdir deep; cd deep; touch $(seq 30)");
    let (mut bounds, (warn, warnings)) = (Bounds::default(), mpsc::channel());
    bounds.entries = 20;
    let checkpoints = world.checkpoints().bounds(bounds);
    let checkpoints = checkpoints.on_warning(move |text| warn.send(text.to_owned()).unwrap());
    let run = world.run_with(checkpoints, script(&["echo 1 > a", "rm deep/1* deep/2*"])).await;
    assert_eq!(warnings.try_iter().filter(|text| text.ends_with("do to: deep/")).count(), 1);
    assert!(world.plan(&run, 0).to_string().contains("too large to snapshot whole"));
    world.rewind(&run, 0);
    assert_eq!(["a", "deep/30"].map(|path| world.read(path)), ["0", ""]);
}

#[tokio::test]
async fn steps_beside_a_background_command_are_marked_inexact() {
    let world = World::new("true");
    let model = Scripted::new()
        .call("bash", json!({"command": "touch a"}))
        .call("bash", json!({"command": "touch b", "background": true}))
        .call("bash", json!({"command": "touch c"}))
        .answer("done");
    let run = world.run_with(world.checkpoints(), model).await;
    let caveat = "inexact: a background command ran beside 2 steps from 2 to 3";
    assert_eq!(world.history(&run).caveats(), [caveat]);
    assert_eq!(world.plan(&run, 1).to_string(), format!("delete   b\ndelete   c\n{caveat}\n"));
}

#[tokio::test]
async fn a_run_without_snapshots_does_not_claim_to_have_changed_nothing() {
    let world = World::new("true");
    let agent = world.agent(script(&["touch a"])).build().unwrap();
    let run = agent.run("work").await.unwrap().run;
    assert_eq!(world.plan(&run, 0).to_string(), "incomplete: this run has no snapshot of step 1\n");
}
