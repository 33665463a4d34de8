//! Diffs of a run and of its steps.

use std::process::Command;

use windlass_checkpoint::{Bounds, DiffOptions, Error};

use crate::world::{World, files, script};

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
async fn a_change_to_a_file_in_a_legacy_encoding_can_be_read_but_is_no_patch() {
    let world = World::new(r"printf 'un caf\351 au lait\n' > a");
    let run = world.run(&[r"printf 'un th\351 au lait\n' > a"]).await;
    let diff = world.history(&run).diff().unwrap();
    let end = "differ\nRead as windows-1252: @@ -1 +1 @@\n-un café au lait\n+un thé au lait\n";
    assert!(diff.ends_with(end), "{diff}");
}

#[tokio::test]
async fn git_refuses_a_patch_that_only_names_a_file() {
    if Command::new("git").arg("--version").output().is_err() {
        return windlass_fake::skip("git is not installed");
    }
    for change in [r"printf '\0b' > bin", "rm bin", r"printf '\0' > new", "seq 100 > new", "rm big"]
    {
        let world = World::new(r"printf '\0a' > bin; echo 0 > z; seq 99 > big; cp -a . ../copy");
        let mut bounds = Bounds::default();
        bounds.file_bytes = 50;
        let model = script(&[&format!("{change}; echo 1 > z")]);
        let run = world.run_with(world.checkpoints().bounds(bounds), model).await;
        std::fs::write(world.root.path().join("patch"), world.history(&run).diff().unwrap())
            .unwrap();
        world.sh(&format!(
            "cd ../copy; if git apply ../patch 2>/dev/null; then exit 1; fi # {change}"
        ));
    }
}

#[tokio::test]
async fn a_diff_of_over_16_mib_is_whole() {
    let world = World::new("true");
    let run = world.run(&["printf '%17000000s\\n' x > a; echo last > z"]).await;
    let history = world.history(&run);
    let whole = history.diff().unwrap();
    assert!(whole.len() > 17_000_000 && whole.ends_with("+last\n"));
    let short = history.diff_with(&DiffOptions::default().abridged()).unwrap();
    assert!(short.contains("Files a/a and b/a differ\n") && short.ends_with("+last\n"), "{short}");
}

#[tokio::test]
async fn the_work_comes_first_and_a_generated_tree_is_one_line() {
    let world = World::new("echo 0 > z.py; echo out > .gitignore");
    let make = "mkdir -p .venv/bin env/lib out a; touch .venv/bin/pip env/pyvenv.cfg env/lib/x out/$((2+3)) a/x
                cd a; touch $(seq 120)";
    let run = world.run(&[make, "echo 1 > z.py"]).await;
    let history = world.history(&run);
    let fix = "diff --git a/z.py b/z.py\n--- a/z.py\n+++ b/z.py\n@@ -1 +1 @@\n-0\n+1\n";
    let trees = "Not shown: env/ (generated): 2 added\nNot shown: out/ (ignored): 1 added\n";
    let venv = "Not shown: .venv/ (generated): 1 added\n";
    let whole = history.diff().unwrap();
    assert!(whole.starts_with(fix) && whole.ends_with(&format!("{venv}{trees}")), "{whole}");
    assert_eq!(whole.matches("new file").count(), 121);
    let short = history.diff_with(&DiffOptions::default().abridged()).unwrap();
    assert_eq!(
        short,
        format!("{fix}{venv}Not shown: a/ (a large new directory): 121 added\n{trees}")
    );

    let of = |path: &str| history.diff_with(&DiffOptions::default().paths([path]));
    assert_eq!(of("./a/../z.py").unwrap(), fix);
    assert!(of(".venv/").unwrap().starts_with("diff --git a/.venv/bin/pip"));
    assert!(!history.diff_with(&DiffOptions::default().sources()).unwrap().contains("Not shown"));
    assert!(matches!(of("z"), Err(Error::NoSuchPath(_))));
}
