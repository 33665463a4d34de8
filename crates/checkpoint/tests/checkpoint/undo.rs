//! Undo and redo by message and by path, what the model is told, and rewinds that fail.

use std::fs;

use windlass_checkpoint::{DiffOptions, Error, Rewind};
use windlass_core::{Event, RunId};

use crate::world::World;

fn undo(world: &World, run: &RunId, paths: &[&str]) -> Result<(), Error> {
    Rewind::last_message(&world.store, run, false)?.only(paths)?.apply()
}

fn redo(world: &World, run: &RunId) -> Result<(), Error> {
    Rewind::redo(&world.store, run, false)?.apply()
}

#[tokio::test]
async fn undo_and_redo_walk_through_the_messages() {
    let world = World::new("echo 0 > a");
    let run = world.run(&["echo 1 > a"]).await;
    world.resume(&run, &["echo 2 > a", "echo 3 > a"]).await;
    world.resume(&run, &[]).await;
    let after = |done: Result<(), Error>| done.map(|()| world.read("a")).map_err(|e| e.to_string());
    for _ in 0..2 {
        assert_eq!(after(undo(&world, &run, &[])), Ok("1".into()));
        let standing = world.history(&run).diff_with(&DiffOptions::default().standing()).unwrap();
        assert!(standing.ends_with("-0\n+1\n"), "{standing}");
        assert_eq!(after(undo(&world, &run, &[])), Ok("0".into()));
        assert_eq!(after(undo(&world, &run, &[])), Err("there is no change to undo".into()));
        assert_eq!(after(redo(&world, &run)), Ok("1".into()));
        assert_eq!(after(redo(&world, &run)), Ok("3".into()));
        assert_eq!(after(redo(&world, &run)), Err("there is nothing to redo".into()));
    }
    undo(&world, &run, &[]).unwrap();
    world.resume(&run, &["echo 4 > a"]).await;
    assert_eq!(after(undo(&world, &run, &[])), Ok("1".into()));
}

#[tokio::test]
async fn an_undo_of_a_path_leaves_the_rest_and_tells_the_model() {
    let world = World::new("mkdir d; echo 0 > d/a; echo 0 > d/b");
    let run = world.run(&["rm -r d"]).await;
    world.resume(&run, &["echo 1 > c"]).await;
    undo(&world, &run, &["d/a"]).unwrap();
    assert_eq!(["d/a", "d/b", "c"].map(|path| world.read(path)), ["0", "(absent)", "1"]);
    let Event::Rewound { steps, paths, redo, text } =
        world.store.read(&run).unwrap().pop().unwrap().event
    else {
        panic!("the rewind is not the journal's last event");
    };
    assert_eq!((steps, paths, redo), (vec![1], vec!["d/".to_owned(), "d/a".to_owned()], false));
    assert!(text.contains("recreate d/a\n"), "{text}");
    assert!(matches!(undo(&world, &run, &["typo"]), Err(Error::NoSuchPath(_))));
    undo(&world, &run, &[]).unwrap();
    assert_eq!(["d/a", "d/b", "c"].map(|path| world.read(path)), ["0", "(absent)", "(absent)"]);
}

#[tokio::test]
async fn a_redo_of_a_path_leaves_the_rest_to_be_redone() {
    let world = World::new("true");
    let run = world.run(&["echo 1 | tee a > b"]).await;
    undo(&world, &run, &[]).unwrap();
    Rewind::redo(&world.store, &run, false).unwrap().only(["a"]).unwrap().apply().unwrap();
    assert_eq!(["a", "b"].map(|path| world.read(path)), ["1", "(absent)"]);
    redo(&world, &run).unwrap();
    assert_eq!(world.read("b"), "1");
}

#[tokio::test]
async fn a_rewind_that_was_killed_counts_for_nothing() {
    for repeat in [false, true] {
        let world = World::new("echo 0 > a; echo 0 > b; echo 0 > c; mkdir d; echo 0 > d/e");
        let run = world.run(&["echo 1 | tee a b c > new; rm -r d"]).await;
        let mut end = world.files();
        world.rewind(&run, 0);
        world.cut_log_after(&run, "intent");
        // It had not reached `b`, and the user has changed `c` since.
        world.sh("echo 1 > b; echo mine > c");
        end.get_mut(std::path::Path::new("c")).unwrap().1 = b"mine\n".into();
        if repeat {
            world.rewind(&run, 0);
            assert_eq!(
                ["a", "b", "c", "d/e"].map(|path| world.read(path)),
                ["0", "0", "mine", "0"]
            );
        }
        world.undo(&run);
        assert_eq!(world.files(), end);
    }
}

#[tokio::test]
async fn a_rewind_that_fails_half_way_changes_nothing() {
    let world = World::new("echo 0 > a; echo z > z");
    let run = world.run(&["echo 1 > a; echo 1 > new; rm z"]).await;
    // A directory takes the name under which `z` would be written.
    let digest = u64::from_le_bytes(*blake3::hash(b"z\n").as_bytes().first_chunk().unwrap());
    fs::create_dir(world.dir.join(format!(".windlass-{digest:016x}.tmp"))).unwrap();
    let end = world.files();
    assert!(matches!(world.plan(&run, 0).apply(), Err(Error::Abandoned(..))));
    assert_eq!(world.files(), end);
}
