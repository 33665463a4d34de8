//! What git did stays, and a repository that was wrecked comes back.

use std::process::Command;

use windlass_checkpoint::{Bounds, Rewind};

use crate::world::{World, files, script};

const COMMIT: &str = "git add -A; git -c user.name=a -c user.email=a@example.com commit -qm";

/// A repository with a packed commit and a loose one.
fn repository() -> Option<World> {
    if Command::new("git").arg("--version").output().is_err() {
        windlass_fake::skip("git is not installed");
        return None;
    }
    let commits = format!("echo 0 > a; {COMMIT} one; git gc -q; seq 500 > b; {COMMIT} two");
    Some(World::new(&format!("git init -qb main; {commits}")))
}

fn subjects(world: &World) -> String {
    world.sh("git fsck --no-dangling; git log --format=%s > ../log");
    world.read("../log").replace('\n', " ")
}

#[tokio::test]
async fn a_rewind_brings_back_a_history_however_it_was_destroyed() {
    for wreck in [
        "ls -A | xargs rm -rf",
        "find . -type f -delete",
        "mv .git ../elsewhere",
        "rm -rf .git/objects/??",
        "rm -rf .git/refs",
        "chmod -R u+w .; find . -type f -exec truncate -s 0 {} +",
        &format!("rm -rf .git; git init -qb main; {COMMIT} fresh"),
        &format!(
            "rm -rf .git/objects/* .git/refs/* .git/logs; : > .git/packed-refs; git init -q; rm .git/index; {COMMIT} fresh; git gc -q"
        ),
        "git reset -q --hard HEAD~; rm .git/ORIG_HEAD; git reflog expire --expire=now --all; git gc -q --prune=now",
        "echo x > .git/HEAD",
        ": > .git/refs/heads/main",
        ": > .git/index",
        "rm .git/index",
        "git update-ref -d refs/heads/main",
    ] {
        let Some(world) = repository() else { return };
        let run = world.run(&[wreck]).await;
        assert_eq!(world.rewind(&run, 0), [], "{wreck}");
        assert_eq!(subjects(&world), "two one", "{wreck}");
        world.sh("test -z \"$(git status --porcelain)\"");
    }
}

#[tokio::test]
async fn a_pack_that_is_too_large_to_copy_is_still_brought_back() {
    let Some(world) = repository() else { return };
    world.sh(&format!(
        "head -c 300000 /dev/urandom > c; {COMMIT} three; git rm -q c; {COMMIT} four; git gc -q"
    ));
    let mut bounds = Bounds::default();
    bounds.file_bytes = 20_000;
    let run = world
        .run_with(
            world.checkpoints().bounds(bounds),
            script(&["touch .git/objects/pack/*", "rm -rf .git"]),
        )
        .await;
    let stored = files(&world.store.dir(&run))
        .into_iter()
        .filter(|(path, _)| path.extension().is_some_and(|end| end == "pack"));
    assert!(
        stored.map(|(_, (_, bytes))| bytes.len()).sum::<usize>() < 450_000,
        "the pack was copied too"
    );
    assert_eq!(world.rewind(&run, 0), []);
    assert_eq!(subjects(&world), "four three two one");
}

#[tokio::test]
async fn commits_stay_with_a_warning_unless_git_is_named() {
    let Some(world) = repository() else { return };
    let run = world.run(&[&format!("echo 1 > a; {COMMIT} three; git gc -q"), "echo 2 > a"]).await;
    assert!(!world.plan(&run, 1).crosses_a_commit());
    assert!(!world.history(&run).diff().unwrap().contains(".git"));
    let rewind = world.plan(&run, 0);
    let listed = rewind.to_string();
    assert!(listed.starts_with("restore  a\nwarning: this crosses commit "), "{listed}");
    assert!(rewind.crosses_a_commit() && listed.contains("(commit: three)"), "{listed}");
    rewind.apply().unwrap();
    assert_eq!((subjects(&world), world.read("a")), ("three two one".into(), "0".into()));
    world.plan(&run, 0).only([".git"]).unwrap().apply().unwrap();
    assert_eq!(subjects(&world), "two one");
}

#[tokio::test]
async fn a_clone_goes_whole_unless_someone_has_committed_in_it() {
    let Some(world) = repository() else { return };
    let run = world.run(&["git clone -q . idle; git clone -q . used"]).await;
    world.sh(&format!("cd idle; touch a; git status -s; cd ../used; touch new; {COMMIT} mine"));
    world.rewind(&run, 0);
    assert!(!world.dir.join("idle").exists());
    world.sh("cd used; git fsck --no-dangling; git log --format=%s | grep -q mine");
}

#[tokio::test]
async fn an_undo_does_not_wreck_a_repository_that_was_used_after_it_came_back() {
    let Some(world) = repository() else { return };
    let run = world.run(&["rm -rf .git"]).await;
    world.rewind(&run, 0);
    world.sh(&format!("touch new; {COMMIT} mine"));
    Rewind::undo(&world.store, &run, false).unwrap().apply().unwrap();
    assert_eq!(subjects(&world), "mine two one");
}

#[tokio::test]
async fn what_the_user_pruned_after_the_run_packed_it_is_no_wreck() {
    let Some(world) = repository() else { return };
    let run = world.run(&["git gc -q"]).await;
    world.sh(
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    assert_eq!(world.plan(&run, 0).changed(), 0);
}
