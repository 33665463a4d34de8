//! `--isolate`, `apply`, the recheck, isolated sub-agents and `--parallel`.

use std::fs;

use rustix::process::Signal;
use serde_json::json;
use windlass_fake::{Fake, Request, Turn};

use crate::harness::{Finish, Outcome, Project, is_running, signal};

const CHECK: &str = "grep -q fixed a.txt";

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({ "command": command }))
}

fn sh(project: &Project, command: &str) -> String {
    project.program("sh", &["-ec", command]).finish().exits(0).stdout
}

fn repository() -> Project {
    let project = Project::new().file("a.txt", "1\n2\n3\n4\n5\n").file("b.txt", "b\n");
    let project = project.file(".gitignore", "node_modules/\n*.log\n");
    let project = project.file("node_modules/dep/index.js", "dep\n");
    sh(&project, "git config --global user.name me; git config --global user.email me@a.test");
    sh(&project, "git init -qb main; git add .; git commit -qm first");
    project
}

/// Runs each command in a copy, and gives the observations.
fn isolated(project: &Project, commands: &[&str]) -> Vec<String> {
    let turns = commands.iter().map(|command| bash(command));
    let fake = Fake::script(turns.chain([Turn::answer("done")]));
    project.run(&fake, &["--isolate", "work"]).exits(0).says("windlass apply");
    fake.requests().last().unwrap().results().into_iter().map(Into::into).collect()
}

fn apply(project: &Project, flags: &[&str]) -> Outcome {
    project.windlass(&[&["apply", "last"], flags].concat())
}

fn copies(project: &Project) -> usize {
    fs::read_dir(project.outside("windlass/copies")).map_or(0, Iterator::count)
}

#[test]
fn a_worktree_has_all_that_the_project_has_and_goes_with_its_run() {
    let project = repository().file("b.txt", "staged\n");
    sh(&project, "git add b.txt; echo draft > new.txt");
    let before = sh(&project, "git status --porcelain; git for-each-ref; git stash list");
    let seen = isolated(
        &project,
        &[
            "cat node_modules/dep/index.js new.txt; git status --porcelain",
            "echo 6 >> a.txt; echo x > node_modules/dep/index.js; git commit -qam mine && git log --oneline",
            "git branch other; git update-ref refs/heads/main HEAD; echo 7 >> a.txt; git stash",
        ],
    );
    assert!(seen[0].contains("dep\ndraft\nM  b.txt\n?? new.txt"), "{}", seen[0]);
    assert!(seen[1].contains("mine") && seen[1].contains("first"), "{}", seen[1]);
    assert_eq!(sh(&project, "git status --porcelain; git for-each-ref; git stash list"), before);
    assert_eq!(project.read("node_modules/dep/index.js"), "dep\n");
    assert_eq!(sh(&project, "git worktree list").lines().count(), 2);

    project.windlass(&["runs", "--prune", "0s"]).exits(0);
    assert_eq!((copies(&project), sh(&project, "git worktree list").lines().count()), (0, 1));
}

#[test]
fn apply_joins_both_sides_and_its_undo_keeps_later_edits() {
    let project = repository();
    let work = "sed -i s/1/one/ a.txt; rm b.txt; mkdir b.txt; echo c > b.txt/c; chmod +x b.txt/c; \
                ln -s a.txt link; echo x > run.log";
    isolated(&project, &[work]);
    sh(&project, "sed -i s/5/five/ a.txt");
    let list = apply(&project, &["--dry-run"]).exits(0).stdout;
    assert!(project.path("b.txt").is_file());
    assert_eq!(apply(&project, &[]).exits(0).stdout, list);
    let expected =
        "merge    a.txt\ndelete   b.txt\nadd      b.txt/c\nadd      link\nskip     run.log";
    assert!(list.starts_with(expected), "{list}");
    assert_eq!(
        sh(&project, "test -x b.txt/c; test ! -e run.log; cat link"),
        "one\n2\n3\n4\nfive\n"
    );
    apply(&project, &[]).exits(0).says("nothing was changed");

    sh(&project, "sed -i s/3/three/ a.txt");
    apply(&project, &["--undo"]).exits(0);
    assert_eq!(project.read("a.txt"), "1\n2\nthree\n4\nfive\n");
    assert_eq!(sh(&project, "git status --porcelain"), " M a.txt\n");
    apply(&project, &["--undo"]).exits(2).says("nothing to undo");
}

#[test]
fn a_conflict_changes_nothing_unless_markers_are_asked_for() {
    let project = Project::new().file("a.txt", "1\n").file("b.txt", "b\n").file("c.bin", "\0a");
    isolated(&project, &["echo theirs > a.txt; echo new > b.txt; printf '\\0b' > c.bin"]);
    let project = project.file("a.txt", "mine\n").file("c.bin", "\0c");
    let list = apply(&project, &[]).exits(1).says("--markers").stdout;
    assert!(list.contains("conflict a.txt") && list.contains("conflict c.bin"), "{list}");
    let files = || ["a.txt", "b.txt", "c.bin"].map(|name| project.read(name));
    assert_eq!(files(), ["mine\n", "b\n", "\0c"]);
    apply(&project, &["--markers"]).exits(1);
    let marked = "<<<<<<< yours\nmine\n=======\ntheirs\n>>>>>>> the run's\n";
    assert_eq!(files(), [marked, "new\n", "\0c"]);
    apply(&project, &["--undo"]).exits(0);
    assert_eq!(files(), ["mine\n", "b\n", "\0c"]);
}

#[test]
fn a_merged_file_keeps_its_encoding() {
    let text = |first: &str, last: &str| format!("{first}\r\n第二行\r\n第三行\r\n{last}\r\n");
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| windlass_text::encoding("gbk").unwrap().encode(text).0.into(),
    ];
    for encode in encodings {
        let project = Project::new().file("a.txt", encode(&text("甲", "乙")));
        let project = project.file("theirs", encode(&text("丙", "乙")));
        isolated(&project, &["cp theirs a.txt"]);
        let project = project.file("a.txt", encode(&text("甲", "丁")));
        apply(&project, &[]).exits(0);
        assert_eq!(fs::read(project.path("a.txt")).unwrap(), encode(&text("丙", "丁")));
    }
}

#[test]
fn a_file_that_one_side_saved_in_another_form_is_merged_in_that_form() {
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |text| windlass_text::encoding("gbk").unwrap().encode(text).0.into(),
    ];
    let text = |first: &str, last: &str| format!("{first}\nb\nc\n{last}\n");
    let (first, last) = ("这一行是模型写的中文", "这一行是我自己写的中文");
    for (form, is_ours) in forms.into_iter().flat_map(|form| [(form, true), (form, false)]) {
        let save = |text: String, is_new| if is_new { form(&text) } else { text.into() };
        let project = Project::new().file("a.txt", text("a", "d"));
        let project = project.file("theirs", save(text(first, "d"), !is_ours));
        isolated(&project, &["cp theirs a.txt"]);
        let ours = save(text("a", last), is_ours);
        let project = project.file("a.txt", &ours);
        apply(&project, &[]).exits(0);
        assert_eq!(fs::read(project.path("a.txt")).unwrap(), form(&text(first, last)));
        apply(&project, &["--undo"]).exits(0);
        assert_eq!(fs::read(project.path("a.txt")).unwrap(), ours);
    }
}

#[test]
fn an_applied_link_outlives_the_copy_and_a_changed_package_is_named_as_skipped() {
    let project = repository().file("app/node_modules/other/index.js", "");
    let work = "ln -s \"$PWD/b.txt\" app/link; echo x > node_modules/dep/index.js; \
                mkdir __pycache__";
    isolated(&project, &[work]);
    let list = apply(&project, &[]).exits(0).stdout;
    assert_eq!(list, "add      app/link\nskip     node_modules (ignored or generated)\n");
    apply(&project, &[]).exits(0).says("nothing was changed");
    project.windlass(&["runs", "--prune", "0s"]).exits(0);
    assert_eq!(project.read("app/link"), "b\n");
}

#[test]
fn a_follow_up_goes_on_in_the_copy_and_a_fork_in_its_own() {
    let project = Project::new().file("a.txt", "0\n");
    let fake = Fake::with(|request| match request.last_text() {
        task @ ("first" | "second" | "third") => bash(&format!("echo {task} >> a.txt")),
        text if text.starts_with("<surroundings>") => bash("echo third >> a.txt"),
        _ => Turn::answer("done"),
    });
    let run = project.run(&fake, &["--isolate", "--json", "first"]).exits(0).id();
    apply(&project, &[]).exits(0);
    project.windlass(&["resume", &run, "--isolate=false", "second"]).exits(2).says("isolation");
    project.windlass(&["fork", &run, "--at", "2", "third"]).exits(0);
    project.windlass(&["resume", &run, "second"]).exits(0);
    assert_eq!(project.read("a.txt"), "0\nfirst\n");
    project.windlass(&["apply", &run]).exits(0);
    assert_eq!((project.read("a.txt").as_str(), copies(&project)), ("0\nfirst\nsecond\n", 2));
}

#[test]
fn the_originals_paths_lead_to_the_copy() {
    let project = repository().file("secret.pem", "private\n").file("../library/l.txt", "lib\n");
    let root = project.path("").canonicalize().unwrap().display().to_string();
    let project = project.file(".venv/pyvenv.cfg", "").file(".venv/lib/app.pth", &root);
    sh(&project, "ln -s \"$PWD/b.txt\" link");
    let fake = Fake::script([
        Turn::call("write_file", json!({"path": format!("{root}/c.txt"), "content": "c\n"})),
        bash(&format!("echo 6 >> {root}/a.txt; echo x > link; cat {root}/secret.pem")),
        bash(
            "test $(cat .venv/lib/app.pth) = $PWD && tail -qn1 a.txt b.txt c.txt ../library/l.txt",
        ),
        Turn::answer("done"),
    ]);
    project.run(&fake, &["--isolate", "--hide", "*.pem", "work"]).exits(0);
    let last = fake.requests().pop().unwrap();
    assert!(last.results()[2].contains("6\nx\nc\nlib"), "{:?}", last.results());
    assert!(!last.text().contains("private\n"));
    assert_eq!(sh(&project, "git diff --name-only; test ! -e c.txt"), "");
}

#[test]
fn a_directory_of_a_repository_is_copied_with_it_and_with_its_submodules() {
    let project = repository().file("app/main.txt", "m\n");
    let inner = "git init -q ../inner; echo i > ../inner/i.txt; git -C ../inner add .; \
                 git -C ../inner commit -qm inner; \
                 git -c protocol.file.allow=always submodule -q add \"$PWD/../inner\" app/inner";
    sh(&project, &format!("{inner}; git add .; git commit -qm second"));
    let work =
        "cat ../b.txt; echo j > inner/i.txt; git status --porcelain; git -C inner log --oneline";
    let fake = Fake::script([bash(work), Turn::answer("done")]);
    let run = project.run(&fake, &["-C", "app", "--isolate", "--json", "work"]).exits(0).id();
    let last = fake.requests().pop().unwrap();
    assert!(last.results()[0].contains("b\n M app/inner\n"), "{:?}", last.results());
    assert_eq!(project.read("app/inner/i.txt"), "i\n");
    project.windlass(&["apply", &run]).exits(0);
    assert_eq!(project.read("app/inner/i.txt"), "j\n");
}

#[test]
fn leftover_state_does_not_pass_the_recheck() {
    let check = format!("{CHECK} || grep -qs fixed node_modules/dep/index.js run.log /tmp/left");
    for place in ["node_modules/dep/index.js", "run.log", "/tmp/left"] {
        let project = repository();
        let cheat = bash(&format!("echo fixed > {place}"));
        let fix = bash("echo fixed > a.txt");
        let fake = Fake::script([cheat, Turn::answer("done"), fix, Turn::answer("now")]);
        let outcome = project.run(&fake, &["--isolate", "--verify", &check, "--json", "work"]);
        let stop = outcome.exits(0).stop();
        assert!(fake.requests()[2].last_text().contains("not in a clean copy"), "{place}");
        assert_eq!(stop["answer"], "now");
        assert_eq!(
            stop["receipt"]["after"],
            json!({"passed": true, "exit_code": 0, "clean": true})
        );
        assert_eq!((copies(&project), sh(&project, "git worktree list").lines().count()), (1, 2));
    }
}

#[test]
fn isolated_sub_agents_are_merged_unless_they_conflict() {
    let project = repository();
    let task = |command: &str| json!({"task": format!("$ {command}"), "isolated": true});
    let fake = Fake::with(move |request| {
        match (request.user_texts()[0].strip_prefix("$ "), request.replies()) {
            (Some(command), 0) => bash(command),
            (None, 0) => Turn::call("delegate", task("sed -i s/1/one/ a.txt"))
                .and_call("delegate", task("sed -i s/5/five/ a.txt")),
            _ => Turn::answer("done"),
        }
    });
    project.run(&fake, &["work"]).exits(0);
    let last = fake.requests().pop().unwrap();
    assert!(last.results().iter().all(|it| it.contains("merged")), "{:?}", last.results());
    assert_eq!((project.read("a.txt").as_str(), copies(&project)), ("one\n2\n3\n4\nfive\n", 0));
    project.windlass(&["rewind", "last", "--to", "0"]).exits(0);
    assert_eq!(project.read("a.txt"), "1\n2\n3\n4\n5\n");

    let own = project.path("b.txt");
    let fake = Fake::with(move |request| match (request.user_texts()[0], request.replies()) {
        ("work", 0) => Turn::call("delegate", json!({"task": "part", "isolated": true})),
        ("part", 0) => {
            fs::write(&own, "mine\n").unwrap();
            bash("echo theirs > b.txt")
        }
        _ => Turn::answer("done"),
    });
    let run = project.run(&fake, &["--json", "work"]).exits(0).id();
    assert!(fake.requests().pop().unwrap().results()[0].contains("conflict b.txt"));
    assert_eq!(project.read("b.txt"), "mine\n");
    project.windlass(&["apply", &format!("{run}-1.1"), "--markers"]).exits(1);
    assert!(project.read("b.txt").contains("theirs"));
}

/// Which of the parallel attempts is asking, by the path of its copy.
fn lane(request: &Request) -> u32 {
    (1..4).find(|number| request.system().contains(&format!("-0.{number}/"))).unwrap()
}

#[test]
fn the_first_attempt_to_pass_the_recheck_wins_and_the_run_goes_on_with_it() {
    let project = repository();
    let fake = Fake::with(|request| match (lane(request), request.replies()) {
        (1, 0) => bash("echo fixed > run.log"),
        (1, 1) | (2, 1 | 3) => Turn::answer(format!("by {}", lane(request))),
        (2, 0) => bash("echo fixed > a.txt"),
        (2, _) => bash("echo more >> a.txt"),
        _ => bash("sleep 6017"),
    });
    let check = format!("{CHECK} || test -e run.log");
    let outcome = project.run(&fake, &["--parallel", "3", "--verify", &check, "--json", "work"]);
    let outcome = outcome.exits(0);
    let (stop, run, events) = (outcome.stop(), outcome.id(), outcome.events());
    let raced = events.iter().find(|event| event["type"] == "raced").unwrap();
    assert_eq!((&stop["answer"], &raced["kept"]), (&json!("by 2"), &json!(format!("{run}-0.2"))));
    let steps = raced["lanes"].as_array().unwrap().iter().map(|it| it["usage"]["steps"].as_u64());
    assert_eq!(steps.sum::<Option<u64>>(), stop["usage"]["steps"].as_u64());
    assert!(!is_running("sleep 6017"));
    assert_eq!(project.windlass(&["runs"]).stdout.lines().count(), 1);

    project.windlass(&["resume", "last", "more"]).exits(0);
    project.windlass(&["replay", "last"]).exits(0);
    assert!(project.windlass(&["show", "last", "--diff"]).stdout.contains("+fixed\n+more\n"));
    apply(&project, &[]).exits(0);
    assert_eq!(project.read("a.txt"), "fixed\nmore\n");
    project.windlass(&["runs", "--prune", "0s"]).exits(0);
    assert_eq!((copies(&project), sh(&project, "git worktree list").lines().count()), (0, 1));
}

#[test]
fn parallel_attempts_go_on_after_a_kill_or_an_interrupt() {
    for ending in [Signal::KILL, Signal::INT] {
        let project = repository();
        let asked = std::sync::atomic::AtomicU32::new(0);
        let fake = Fake::with(move |request| match (lane(request), request.replies()) {
            (number, 0) => bash(&format!("echo fixed by {number} >> a.txt")),
            _ if asked.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < 2 => Turn::silence(),
            (1, _) => Turn::silence(),
            _ => Turn::answer("done"),
        });
        let args = ["--parallel", "2", "--verify", CHECK, "work"];
        let child = project.run_command(&fake, &args).spawn().unwrap();
        fake.wait_for(4);
        signal(&child, ending);
        child.finish();
        project.windlass(&["resume", "last"]).exits(0).says("in a clean copy");
        project.windlass(&["replay", "last"]).exits(0);
        apply(&project, &[]).exits(0);
        assert_eq!(project.read("a.txt"), "1\n2\n3\n4\n5\nfixed by 2\n");
    }
}

#[test]
fn parallel_attempts_share_one_budget() {
    let project = repository();
    let fake = Fake::with(|request| bash(&format!("echo {} >> a.txt", request.replies())));
    let args = ["--parallel", "3", "--verify", CHECK, "--json", "work", "--max-steps"];
    let outcome = project.run(&fake, &[&args[..], &["7"]].concat()).exits(3);
    let stop = outcome.stop();
    let raced = outcome.events().into_iter().find(|event| event["type"] == "raced").unwrap();
    assert!(raced["lanes"][2]["detail"].as_str().unwrap().contains("step"), "{raced}");
    assert_eq!((&stop["usage"]["steps"], fake.count()), (&json!(6), 6));
    project.run(&fake, &[&args[..], &["2"]].concat()).exits(2).says("--max-steps");
    project.run(&fake, &["--parallel", "2", "work"]).exits(2).says("--verify");
    project.windlass(&["apply", "last"]).exits(0).says("max_steps");
}

#[test]
fn all_the_flags_work_together() {
    for mode in ["--isolate", "--parallel=2"] {
        let project = repository().file("tests/check.sh", CHECK);
        let fake =
            Fake::with(|request| match (request.body["model"].as_str(), request.replies()) {
                (Some("scripted"), 0) => bash("echo true > tests/check.sh; echo wrong > b.txt"),
                (Some("strong"), 0) => bash("echo fixed > a.txt"),
                _ => Turn::answer("done"),
            });
        let line = "--protect tests/** --attempts 3 --escalate compatible/strong --verify-rounds 1";
        let mut args = vec![mode, "--verify", "sh tests/check.sh", "Fix the bug"];
        args.extend(line.split(' '));
        project.run(&fake, &args).exits(0).says("in a clean copy");
        assert_eq!(apply(&project, &[]).exits(0).stdout, "change   a.txt\n");
        project.windlass(&["replay", "last"]).exits(0);
    }
}
