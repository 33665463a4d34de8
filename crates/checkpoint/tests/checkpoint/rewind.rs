//! Going back, forward and back again.

use serde_json::json;
use windlass_checkpoint::{Error, Rewind};
use windlass_core::Answer;
use windlass_runtime::{Middleware, RunInfo, Scripted, async_trait};

use crate::world::{FILLER, World, files, script};

#[tokio::test]
async fn edits_deletions_and_modes_are_rewound_byte_for_byte() {
    let world = World::new(
        r"printf 'a\r\n\0' > a; echo b > b; echo c > 中文; mkdir -p d/e empty; echo f > d/e/f; ln -s a l",
    );
    let start = world.files();
    let run = world
        .run(&[
            "echo x >> a; rm b; chmod 751 中文; chmod 700 d",
            "rm -r d/e; rmdir empty; ln -sf nowhere l; mkdir -p n/o; echo p > n/p; chmod 555 n",
        ])
        .await;
    let end = world.files();
    assert_eq!(world.rewind(&run, 0), []);
    assert_eq!(world.files(), start);
    Rewind::undo(&world.store, &run, false).unwrap().apply().unwrap();
    assert_eq!(world.files(), end);
    world.sh("chmod 755 n");
}

#[tokio::test]
async fn a_mode_that_shuts_the_owner_out_is_rewound() {
    let world = World::new("echo a > a; mkdir d; echo b > d/b");
    let start = world.files();
    let run = world.run(&["chmod 0 a d"]).await;
    world.rewind(&run, 0);
    assert_eq!(world.files(), start);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn names_need_not_be_utf8_and_are_listed_safely() {
    let world = World::new(r#"echo a > "$(printf 'g\377\033[2J\nk')""#);
    let start = world.files();
    let run = world.run(&["rm g*"]).await;
    assert_eq!(world.plan(&run, 0).to_string(), "recreate g\\xff\\u{1b}[2J\\nk\n");
    world.rewind(&run, 0);
    assert_eq!(world.files(), start);
}

#[tokio::test]
async fn any_step_of_a_random_run_can_be_reached_from_any_other() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let filler = if seed % 2 == 0 { FILLER } else { "true" };
        let world = World::new(&format!(
            "{filler}; mkdir -p a/b ../copies; echo 1 > a/b/c; echo 2 > b; cp -a . ../copies/0"
        ));
        let steps: Vec<String> = (1..=8)
            .map(|step| {
                let mut path = || {
                    let parts = (0..random.usize(1..4)).map(|_| ["a", "b", "c"][random.usize(..3)]);
                    parts.collect::<Vec<_>>().join("/")
                };
                let (p, q) = (path(), path());
                let acts = [
                    format!("rm -rf {p}; echo {step} > {p}"),
                    format!("rm -rf {p}; mkdir -p {p}/a; echo {step} > {p}/b"),
                    format!("rm -rf {p}; ln -s {q} {p}"),
                    format!("rm -rf {p}"),
                    format!("mv {p} {q}"),
                    format!("chmod 7{}0 {p}", step % 8),
                    format!("echo {step} >> {q}"),
                ];
                let acts: Vec<_> = (0..3).map(|_| acts[random.usize(..7)].as_str()).collect();
                format!("(set +e; {}; true) 2>/dev/null; cp -a . ../copies/{step}", acts.join("; "))
            })
            .collect();
        let run = world.run(&steps.iter().map(String::as_str).collect::<Vec<_>>()).await;
        for step in (0..8).map(|_| random.u32(0..=8)) {
            assert_eq!(world.rewind(&run, step), [], "seed {seed}");
            let copy = files(&world.root.path().join(format!("copies/{step}")));
            assert_eq!(world.files(), copy, "seed {seed}, step {step}");
        }
    }
}

#[tokio::test]
async fn a_run_resumed_after_a_rewind_keeps_both_lines_of_history() {
    let world = World::new("echo 0 > a");
    let run = world.run(&["echo 1 > a", "echo 2 > a; echo old > b"]).await;
    world.rewind(&run, 1);
    world.resume(&run, &["true", "echo 5 >> a"]).await;
    for (step, a, b) in
        [(4, "1", "(absent)"), (3, "2", "old"), (5, "1\n5", "(absent)"), (0, "0", "(absent)")]
    {
        assert_eq!(world.rewind(&run, step), []);
        assert_eq!((world.read("a"), world.read("b")), (a.into(), b.into()), "step {step}");
    }
}

#[tokio::test]
async fn a_rewrite_of_the_same_size_and_time_is_seen() {
    let world = World::new("echo 0 > a; touch -t 200001010000 a; sleep 0.1");
    let run = world.run(&["echo 1 > a; touch -t 200001010000 a", "echo 2 > a", "echo 3 > a"]).await;
    for step in [2, 1, 0] {
        world.rewind(&run, step);
        assert_eq!(world.read("a"), step.to_string());
    }
}

#[tokio::test]
async fn a_sub_agents_changes_belong_to_the_step_that_delegated() {
    let world = World::new("echo 0 > a");
    let model = Scripted::new()
        .call("bash", json!({"command": "echo 1 > a"}))
        .call("delegate", json!({"task": "go on"}))
        .call("bash", json!({"command": "echo 2 > a"}))
        .call("bash", json!({"command": "echo 3 > a"}))
        .answer("changed")
        .answer("done");
    let agent = world.agent(model).delegation().observer(world.checkpoints()).build().unwrap();
    let run = agent.run("work").await.unwrap().run;
    assert!(world.history(&run).diff_of(2).unwrap().ends_with("-1\n+3\n"));
    world.rewind(&run, 1);
    assert_eq!(world.read("a"), "1");
}

struct AlwaysAsk;

#[async_trait]
impl Middleware for AlwaysAsk {
    fn name(&self) -> &str {
        "ask"
    }

    async fn before(&self, _: &windlass_core::Call, _: &RunInfo) -> windlass_core::Decision {
        windlass_core::Decision::Ask(windlass_core::Question::new("may I?", ""))
    }
}

#[tokio::test]
async fn a_call_approved_days_later_starts_from_the_files_of_that_day() {
    let world = World::new("echo 0 > a");
    let agent = world.agent(script(&["echo run >> a"])).middleware(AlwaysAsk);
    let agent = agent.observer(world.checkpoints()).build().unwrap();
    let run = agent.run("work").await.unwrap().run;
    world.sh("echo mine > a");
    let resumed = agent.resume(world.store.open(&run).unwrap()).with_answer(Answer::Once);
    resumed.unwrap().finish().await.unwrap();
    assert!(world.history(&run).diff_of(1).unwrap().ends_with(" mine\n+run\n"));
    world.rewind(&run, 0);
    assert_eq!(world.read("a"), "mine");
}

#[tokio::test]
async fn a_wrong_step_an_undo_of_nothing_and_a_busy_run_are_refused() {
    let world = World::new("true");
    let run = world.run(&["touch a"]).await;
    assert!(matches!(Rewind::to(&world.store, &run, 3, false), Err(Error::NoSuchStep(3, 2))));
    assert!(matches!(Rewind::undo(&world.store, &run, false), Err(Error::NothingToUndo)));
    let _held = world.store.open(&run).unwrap();
    assert!(matches!(Rewind::to(&world.store, &run, 0, false), Err(Error::Run(_))));
}

#[tokio::test]
async fn a_fork_names_the_run_that_can_take_back_its_inherited_steps() {
    let world = World::new("echo 0 > a");
    let run = world.run(&["echo 1 > a"]).await;
    let fork = world.store.fork(&run, 1).unwrap().state().run().clone();
    world.resume(&fork, &["echo 2 > a"]).await;
    let listed = world.plan(&fork, 0).to_string();
    assert!(listed.contains(&format!("this fork took step 1 from run {run}")), "{listed}");
    world.rewind(&fork, 0);
    world.rewind(&run, 0);
    assert_eq!(world.read("a"), "0");
}
