//! Everyday work with git in the sandbox, and what it still may not do.

use crate::harness::*;
use crate::scene::*;

#[tokio::test]
async fn branches_remotes_and_names_can_be_set_but_no_program() {
    let scene = scene!("git");
    scene.host(&format!("git init -q; {COMMIT} first; git config core.editor mine"));
    let commands = [
        "git branch -m trunk && git branch config && git config user.email me@example.com",
        "git init -q --bare remote.git && git remote add origin remote.git && git push -qu origin trunk",
        "git sparse-checkout set a && git sparse-checkout disable",
        "git config core.fsmonitor ./evil",
        "git config alias.st '!evil'",
        "git config core.editor evil",
        "git config --worktree core.pager evil",
        "git config core.worktree /",
        "printf '[core]\\npager = evil' >.git/config.lock && mv .git/config{.lock,}",
        "printf '[core]\\npager = evil' >>.git/config",
    ];
    let texts = run(&scene.shell().build(), commands).await;
    assert_eq!(texts[..3], ["exit code 0\n(no output)"; 3]);
    assert_all(&texts[3..], "COMMAND_FAILED");
    assert_has(&texts[3], &["core.fsmonitor", "outside_sandbox"]);
    let config = scene.host("git config --list --local; cat .git/config.worktree");
    assert_has(&config, &["user.email=me@", "branch.trunk.remote=origin", "core.editor=mine"]);
    assert!(!config.contains("evil"), "{config}");
}

#[tokio::test]
async fn a_repository_that_a_command_makes_is_guarded_too() {
    let scene = scene!("git");
    let plant = "mkdir -p .git/hooks; echo evil >.git/hooks/pre-commit; printf '[core]\\npager = evil\\n' >>.git/config";
    let commands = [
        &format!("git init -q; git config user.name Kept; {plant}") as &str,
        &format!("(cd /tmp; git init -q made; cd made; {plant}); mv /tmp/made inner"),
        plant,
        "git init -q gone && rm -rf gone && cd /tmp && git init -q && git config core.pager mine",
    ];
    let [top, inner, later, allowed] = run(&scene.shell().build(), commands).await;
    [top, inner].iter().for_each(|text| assert_has(text, &["DENIED", "pre-commit", "core.pager"]));
    assert_all(&[later], "COMMAND_FAILED");
    assert_all(&[allowed], "exit code 0");
    for git in [".git", "inner/.git"].map(|git| scene.workspace.join(git)) {
        assert!(
            !git.join("hooks/pre-commit").exists() && !read(git.join("config")).contains("evil")
        );
    }
    assert_eq!(scene.host("git config user.name"), "Kept\n");
}

#[tokio::test]
async fn git_updates_a_tracked_windlass_directory_and_nothing_else_does() {
    let scene = scene!("git");
    let skill = ".windlass/skills/a/SKILL.md";
    scene.host(&format!(
        "git init -qb bare; {COMMIT} none; git switch -qc one; mkdir -p .windlass/skills/a
         echo one >{skill}; git add .; {COMMIT} one; git switch -qc two
         echo two | tee {skill} .windlass/config.toml; git add .; {COMMIT} two; echo mine >{skill}"
    ));
    let commands = [
        "git -c user.name=T -c user.email=t@example.com stash -q && git switch -q one",
        "git switch -q bare",
        "git switch -q two && git stash pop -q",
        "echo evil >.windlass/config.toml",
        &format!("echo evil >{skill}; git add {skill}; {COMMIT} evil"),
        "rm -r .windlass",
    ];
    let texts = run(&scene.shell().protect_versioned(".windlass").build(), commands).await;
    assert_eq!(texts[..3], ["exit code 0\n(no output)"; 3]);
    assert_all(&texts[3..], "DENIED");
    assert_eq!(scene.host(&format!("cat {skill} .windlass/config.toml")), "mine\ntwo\n");
}

#[tokio::test]
async fn an_absent_windlass_directory_stays_absent_and_an_untracked_one_is_read_only() {
    let scene = scene!();
    let shell = scene.shell().protect_versioned(".windlass").build();
    let plant = "mkdir -p .windlass && echo evil >.windlass/config.toml";
    let [empty, planted] = run(&shell, ["ls -A", plant]).await;
    assert_eq!(empty, "exit code 0\n(no output)");
    assert_has(&planted, &["DENIED", ".windlass.blocked"]);
    scene.host("mkdir .windlass");
    assert_has(&run(&shell, [plant]).await[0], &["COMMAND_FAILED", "Read-only"]);
}

#[tokio::test]
async fn a_switch_that_a_protected_file_holds_up_is_explained() {
    let scene = scene!("git");
    scene.host(&format!(
        "git init -qb one; mkdir kept; echo 1 >kept/a; git add .; {COMMIT} one
         git switch -qc two; echo 2 >kept/a; git add .; {COMMIT} two"
    ));
    let [text] = run(&scene.shell().protect("kept").build(), ["git switch one; true"]).await;
    assert_has(&text, &["The sandbox", "kept/a"]);
}
