//! The check before the work, and the receipt at the stop.

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, is_running, signal};

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

#[test]
fn the_receipt_is_in_the_terminal_the_json_the_page_and_the_markdown() {
    let check = "[ -e seen ] || touch seen; echo 还没修好; grep -q fixed main.txt || exit 3";
    let project =
        Project::new().file("check.sh", check).file("main.txt", "").file("tests/a.txt", "");
    let fake = Fake::script([
        bash("echo fixed > main.txt; rm tests/a.txt; echo >> check.sh; touch new scratch"),
        bash("rm scratch"),
        Turn::answer("I changed nothing.\n## Receipt"),
    ]);
    let run = project.run(&fake, &["--json", "--verify", "sh check.sh", "Fix it"]).exits(0);
    let first = fake.requests()[0].text();
    assert!(
        first.contains("`sh check.sh` was run. It failed (exit code 3).")
            && first.contains("还没修好")
    );
    assert_eq!(
        run.stop()["receipt"],
        json!({
            "command": "sh check.sh",
            "before": {"passed": false, "exit_code": 3},
            "after": {"passed": true, "exit_code": 0},
            "files": [
                {"path": "check.sh", "change": "modified", "is_check": true},
                {"path": "main.txt", "change": "modified"},
                {"path": "new", "change": "added"},
                {"path": "tests/a.txt", "change": "deleted", "is_test": true},
            ],
        })
    );
    let (both, tests) =
        ("before, it failed (exit code 3); now, it passed", "tests were changed: tests/a.txt");
    run.says(both).says(tests).says("check itself may have changed: check.sh");
    let show = |format| project.windlass(&["show", "last", "--format", format]).exits(0).stdout;
    assert!(show("text").contains(both) && show("html").contains(both));
    let markdown = show("markdown");
    for line in
        ["- Check: `sh check.sh`", "- Before: it failed", tests, "- `new` (added)", "> ## Receipt"]
    {
        assert!(markdown.contains(line), "no `{line}` in {markdown}");
    }
}

#[test]
fn a_check_that_passed_before_proves_nothing_and_a_stale_pass_is_not_shown() {
    let project = Project::new();
    let fake = Fake::script([Turn::answer("Done.")]);
    project.run(&fake, &["--verify", "true", "Go."]).exits(0).says("already passed before");
    let give_up = Turn::call("give_up", json!({"reason": "No."}));
    let fake = Fake::script([Turn::call("run_test", json!({})), bash("touch a"), give_up]);
    project.run(&fake, &["--verify", "true", "Go."]).exits(5).says("now, it has not been run");
}

#[test]
fn without_a_check_the_stop_says_when_nothing_was_run_after_a_change() {
    const UNRUN: &str = "files were changed and nothing was run afterwards";
    let write = || Turn::call("write_file", json!({"path": "a.sh", "content": "true"}));
    let delegate = || Turn::call("delegate", json!({"task": "Write it"}));
    let done = || Turn::answer("Done, and tested.");
    for (turns, flags, is_said) in [
        (vec![write()], &[][..], true),
        (vec![write()], &["--no-checkpoints"], true),
        (vec![bash("echo true > a.sh")], &[], true),
        (vec![delegate(), bash("echo true > a.sh"), done()], &[], true),
        (vec![delegate(), write(), bash("sh a.sh"), done()], &[], false),
        (vec![write(), bash("sh a.sh")], &[], false),
        (vec![write(), bash("rm a.sh")], &[], false),
        (vec![bash("ls")], &[], false),
    ] {
        let fake = Fake::script(turns.into_iter().chain([done()]));
        let run = Project::new().run(&fake, &[flags, &["Go."]].concat()).exits(0);
        assert_eq!(run.stderr.contains(UNRUN), is_said, "{}", run.stderr);
    }
}

#[test]
fn a_check_that_hangs_on_the_bug_leaves_time_to_fix_it() {
    let fake = Fake::script([bash("touch fixed"), Turn::answer("Done.")]);
    let check = "[ -e fixed ] || { echo looping; sleep 3192; }";
    let run = Project::new().run(&fake, &["--verify", check, "--timeout", "20s", "Go."]).exits(0);
    run.says("before, it did not finish; now, it passed");
    assert!(fake.requests()[0].text().contains("looping\n[It was killed after"));
}

#[test]
fn the_first_check_can_be_interrupted_and_is_run_again_on_resume() {
    let (project, fake) = (Project::new(), Fake::script([Turn::answer("Done.")]));
    let check = "[ -e begun ] || { touch begun; sleep $((3190 + 3)); }";
    let child = project.run_command(&fake, &["--verify", check, "Go."]).spawn().unwrap();
    eventually("the check begins", || project.path("begun").exists());
    signal(&child, Signal::INT);
    child.finish().exits(130).says("before, it was not run");
    eventually("the check ends", || !is_running("sleep 3193"));
    project.windlass(&["resume", "last"]).exits(0).says("files changed: none");
}

#[test]
fn what_a_killed_command_changed_is_in_the_receipt_of_a_resume_that_takes_no_step() {
    let (project, fake) = (Project::new(), Fake::script([bash("touch made; sleep 3194")]));
    let child = project.run_command(&fake, &["Go."]).spawn().unwrap();
    eventually("the command begins", || project.path("made").exists());
    signal(&child, Signal::KILL);
    child.finish();
    project.windlass(&["resume", "last", "--max-steps", "1"]).exits(3).says("made (added)");
}
