//! Diffs of a run and of its steps.

use std::process::Command;

use crate::world::{World, files};

#[tokio::test]
async fn a_diff_holds_the_net_change_of_the_run_or_of_one_step() {
    let world = World::new("echo 0 > a");
    let run = world.run(&["echo 1 > a; touch tmp", r"echo 2 > a; rm tmp; printf '\0' > bin"]).await;
    world.sh("echo mine > b");
    let history = world.history(&run);
    let a =
        |old, new| format!("diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-{old}\n+{new}\n");
    let whole = history.diff().unwrap();
    assert!(whole.starts_with(&a(0, 2)) && !whole.contains("tmp"), "{whole}");
    assert!(whole.ends_with("Binary files /dev/null and b/bin differ\n"), "{whole}");
    assert!(history.diff_of(2).unwrap().starts_with(&a(1, 2)));
    assert_eq!(history.diff_of(3).unwrap(), "");
}

#[tokio::test]
async fn git_can_apply_the_diff() {
    if Command::new("git").arg("--version").output().is_err() {
        return windlass_fake::skip("git is not installed");
    }
    let world = World::new("seq 20 > a; echo b > 'b \"b'; echo c > c; echo l > l; cp -a . ../copy");
    let change = "printf end >> a; rm b* l; ln -s a l; chmod +x c; mkdir d; echo 你好 > 'd/中 文'";
    let run = world.run(&[change]).await;
    std::fs::write(world.root.path().join("patch"), world.history(&run).diff().unwrap()).unwrap();
    world.sh("cd ../copy; git apply ../patch");
    assert_eq!(files(&world.root.path().join("copy")), world.files());
}

#[tokio::test]
async fn only_a_line_feed_ends_a_line() {
    let world = World::new(r"printf 'a\rb\nc\r' > log");
    let run = world.run(&[r"printf 'a\rB\nc\r' > log"]).await;
    let diff = world.history(&run).diff().unwrap();
    let hunk = "@@ -1,2 +1,2 @@\n-a\rb\n+a\rB\n c\r\n\\ No newline at end of file\n";
    assert!(diff.ends_with(hunk), "{diff:?}");
}

#[tokio::test]
async fn a_change_to_a_gbk_file_can_be_read_but_is_no_patch() {
    let world = World::new(r"printf '\304\343\n' > a");
    let run = world.run(&[r"printf '\272\303\n' > a"]).await;
    let diff = world.history(&run).diff().unwrap();
    assert!(diff.ends_with("differ\nRead as GB18030: @@ -1 +1 @@\n-你\n+好\n"), "{diff}");
}
