//! What is too large to save: its loss is told, and a rewind never makes it worse.

use windlass_checkpoint::{Action, Bounds, Rewind};
use windlass_core::RunId;

use crate::world::{World, script};

/// A data set and packages that git ignores, and a file that is over the limit of [`run`].
fn world() -> World {
    World::new(
        "printf 'data\\nnode_modules\\n' > .gitignore; seq 2000 > big; echo 0 > a
         mkdir -p data/train node_modules/x node_modules/y; echo y > node_modules/y/index.js
         echo row > data/train/one; (cd data/train; touch $(seq 2001))
         (cd node_modules/x; touch $(seq 2001)); sleep 0.1",
    )
}

async fn run(world: &World, commands: &[&str]) -> RunId {
    let mut bounds = Bounds::default();
    bounds.file_bytes = 5000;
    world.run_with(world.checkpoints().bounds(bounds), script(commands)).await
}

#[tokio::test]
async fn a_deletion_is_told_to_the_model_and_listed_as_lost() {
    let world = world();
    let run =
        run(&world, &["rm -r node_modules; echo 1 > new", "rm data/train/1*", "echo >> big"]).await;
    let seen = world.observations(&run);
    let notes =
        ["saved: node_modules/. No rewind", "saved: files in data/train/. No", "saved: big. No"];
    for (seen, note) in seen.iter().zip(notes) {
        assert!(seen.text.contains(note), "{}", seen.text);
    }
    let listed = world.plan(&run, 0).to_string();
    assert!(
        listed.contains("lost     node_modules/ (3 paths; it can't be brought back"),
        "{listed}"
    );
    world.rewind(&run, 0);
    assert!(!world.dir.join("node_modules").exists() && !world.dir.join("new").exists());
}

#[tokio::test]
async fn a_move_is_taken_back_by_renaming_and_can_be_made_again() {
    let world = world();
    let start = world.files();
    let run =
        run(&world, &["mkdir old; mv big old/large; mv node_modules old/deps; touch new"]).await;
    let end = world.files();
    assert!(
        world.observations(&run)[0]
            .text
            .contains("Moved, and too large to have been saved: big, node_modules/.")
    );
    assert!(world.plan(&run, 0).to_string().contains("move     big (from old/large)\n"));
    for _ in 0..2 {
        assert_eq!(world.rewind(&run, 0), []);
        assert!(world.files() == start);
        world.undo(&run);
        assert!(world.files() == end);
    }
}

#[tokio::test]
async fn what_is_in_the_way_and_can_not_be_saved_is_moved_aside() {
    let world = world();
    let run = run(&world, &["seq 3000 >> a"]).await;
    let end = world.files();
    assert_eq!(world.plan(&run, 0).to_string(), "restore  a\nmove     a.kept (from a)\n");
    world.rewind(&run, 0);
    assert!(world.read("a") == "0" && world.read("a.kept").ends_with("\n3000"));
    world.rewind(&run, 1);
    assert!(world.files() == end);
}

#[tokio::test]
async fn what_may_be_the_only_copy_is_kept_unless_forced() {
    let world = world();
    world.sh("echo report > ../outside; sleep 0.1");
    let steps =
        ["gzip big", "mv big.gz moved.gz; echo 1 > new", "mv ../outside a2", "mv a b; echo 1 >> b"];
    let run = run(&world, &steps).await;
    let kept = [("a2", Action::OnlyCopy), ("big", Action::Lost), ("moved.gz", Action::OnlyCopy)];
    assert_eq!(world.rewind(&run, 0), kept.map(|(path, action)| (path.to_owned(), action)));
    Rewind::to(&world.store, &run, 0, true).unwrap().apply().unwrap();
    assert_eq!(world.read("a2"), "(absent)");
    world.undo(&run);
    world.sh("gunzip moved.gz; seq 2000 | cmp - moved");
}

#[tokio::test]
async fn a_large_generated_tree_that_the_run_made_is_not_deleted_in_part() {
    let world = World::new("true");
    let make = "mkdir -p env/bin env/lib/x; cd env; echo '*' > .gitignore; touch pyvenv.cfg bin/pip
                cd lib/x; touch $(seq 2001)";
    let run = world.run(&[make]).await;
    assert_eq!(
        world.plan(&run, 0).to_string(),
        "keep     env/ (7 paths; not covered: too large)\n"
    );
}
