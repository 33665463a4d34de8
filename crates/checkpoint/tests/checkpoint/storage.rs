//! What snapshots cost on disk, and what damage to them does.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use windlass_checkpoint::{Error, Rewind};
use windlass_core::{Reason, RunId};

use crate::world::{World, files, script};

fn packs(world: &World, run: &RunId) -> Vec<PathBuf> {
    let paths = fs::read_dir(world.store.dir(run).join("checkpoints")).unwrap();
    let paths = paths.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|end| end == "pack")).collect()
}

#[tokio::test]
async fn the_store_grows_with_changes_and_is_private() {
    let world = World::new("for n in $(seq 300); do echo $n > $n; done; sleep 0.1");
    let run = world.run(&["echo a > 1"]).await;
    let size = || world.log(&run).metadata().unwrap().len();
    let before = size();
    world.resume(&run, &["echo b > 1", "echo c > 1", "echo d > 1", "echo e > 1"]).await;
    assert!(size() - before < before / 5, "{before} grew to {}", size());
    assert!(files(&world.store.dir(&run)).values().all(|(mode, _)| mode & 0o077 == 0));
}

#[tokio::test]
async fn a_run_that_never_writes_keeps_nothing() {
    let world = World::new("echo 0 > a");
    let run = world.run(&[]).await;
    assert_eq!(world.plan(&run, 0).to_string(), "");
    let dir = world.store.dir(&run).join("checkpoints");
    world.sh(&format!(
        "for n in $(seq 200); do [ -e {0} ] || exit 0; sleep 0.05; done; false",
        dir.display()
    ));
}

#[tokio::test]
async fn runs_share_contents_and_outlive_each_other() {
    let world = World::new("seq 10000 > big; sleep 0.1");
    let shared = || world.checkpoints().share_through(world.root.path().join("shared"));
    let first = world.run_with(shared(), script(&["echo 1 > a"])).await;
    let start = world.files();
    let second = world.run_with(shared(), script(&["rm big"])).await;
    let links =
        || packs(&world, &second).iter().map(|p| p.metadata().unwrap().nlink()).collect::<Vec<_>>();
    assert_eq!(links(), [2]);
    world.store.remove(&first).unwrap();
    assert_eq!(links(), [1]);
    world.rewind(&second, 0);
    assert_eq!(world.files(), start);
}

#[tokio::test]
async fn a_later_run_does_not_rely_on_a_damaged_pack() {
    let world = World::new("seq 100000 > big; seq 100 > small; sleep 0.1");
    let shared = || world.checkpoints().share_through(world.root.path().join("shared"));
    let first = world.run_with(shared(), script(&["true"])).await;
    let pack = &packs(&world, &first)[0];
    let mut bytes = fs::read(pack).unwrap();
    let last = bytes.len() - 1;
    [0, 100_000, last].into_iter().for_each(|at| bytes[at] ^= 1);
    fs::write(pack, bytes).unwrap();
    let start = world.files();
    let second = world.run_with(shared(), script(&["rm big small"])).await;
    assert_eq!((world.rewind(&second, 0), world.files()), (vec![], start));
}

#[tokio::test]
async fn a_large_file_that_changes_a_little_costs_little() {
    let world = World::new("seq 600000 > log");
    let (start, size) = (world.files(), world.dir.join("log").metadata().unwrap().len());
    let steps =
        ["echo 1 >> log", "sed -i '1i first' log", "echo 3 >> log", "mv log old", "echo 5 >> old"];
    let run = world.run(&steps).await;
    let stored: u64 = packs(&world, &run).iter().map(|pack| pack.metadata().unwrap().len()).sum();
    assert!(stored < size + size / 4, "{stored} bytes for a file of {size}");
    assert_eq!((world.rewind(&run, 0), world.files()), (vec![], start));
}

#[tokio::test]
async fn a_call_does_not_run_if_the_files_can_not_be_saved() {
    let world = World::new("echo 0 > a");
    let block = "cd ../runs/*; mv checkpoints gone; touch checkpoints";
    let run = world.run(&[block]).await;
    let agent = world.agent(script(&["rm a"])).observer(world.checkpoints()).build().unwrap();
    let resumed = agent.resume(world.store.open(&run).unwrap()).with_message("more");
    let stop = resumed.finish().await.unwrap();
    assert_eq!((stop.reason, world.read("a")), (Reason::Failed, "0".into()));
    assert!(stop.detail.unwrap().contains("could not be saved before a change"));
}

#[tokio::test]
async fn damage_and_a_newer_format_are_reported_before_any_file_changes() {
    let world = World::new("echo 0 > a");
    let run = world.run(&["echo 1 > a; touch b"]).await;
    let (end, log) = (world.files(), fs::read_to_string(world.log(&run)).unwrap());
    let rewind = |log: String| {
        fs::write(world.log(&run), log).unwrap();
        Rewind::to(&world.store, &run, 0, false).and_then(Rewind::apply)
    };
    assert!(matches!(
        rewind(log.replace("\"version\":2", "\"version\":3")),
        Err(Error::TooNew(_, 3))
    ));
    assert!(matches!(rewind(log.replace("[\"a\",", "[\"../a\",")), Err(Error::Damaged(..))));
    assert!(matches!(rewind(log.replace("begin", "???")), Err(Error::Damaged(..))));
    fs::write(&packs(&world, &run)[0], "9\n9\n").unwrap();
    assert!(matches!(rewind(log), Err(Error::Damaged(..))));
    assert_eq!(world.files(), end);
}
