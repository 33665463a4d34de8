//! Checkpoints as each format left them still open. Those of format 1 are among the command's tests.

use std::fs;
use std::path::Path;

use windlass_checkpoint::Rewind;

use crate::world::{World, script};

#[tokio::test]
async fn checkpoints_of_format_2_give_their_diff_and_rewind() {
    // `a` held 0. Step 1 wrote 1. Step 2 wrote 2 and made a file of zeros, and was then rewound.
    let world = World::new("echo 1 > a; chmod 644 a");
    let run =
        world.agent(script(&["true", "true"])).build().unwrap().run("work").await.unwrap().run;
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/checkpoints-v2");
    let stored = world.store.dir(&run).join("checkpoints");
    world.sh(&format!("cp -R '{}' '{}'", fixture.display(), stored.display()));
    let here = serde_json::json!(world.dir.canonicalize().unwrap()).to_string();
    let log = fs::read_to_string(world.log(&run)).unwrap().replace("\"/tmp/shop\"", &here);
    fs::write(world.log(&run), log).unwrap();

    assert!(world.history(&run).diff_of(1).unwrap().ends_with("-0\n+1\n"));
    Rewind::redo(&world.store, &run, false).unwrap().apply().unwrap();
    assert!(world.read("a") == "2" && fs::read(world.dir.join("zeros")).unwrap() == [0; 270_000]);
    assert_eq!(world.rewind(&run, 0), []);
    assert_eq!(["a", "zeros"].map(|path| world.read(path)), ["0", "(absent)"]);
}
