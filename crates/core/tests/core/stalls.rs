//! Stalls and their look-alikes.

use serde_json::{Value, json};
use windlass_core::*;

use crate::bench::{Bench, setup};

/// A call, its result, and how long it took.
type Turn = (&'static str, Value, Observation, u64);
type Case = (&'static str, fn(usize) -> Turn);

fn ok(command: impl Into<String>, output: impl Into<String>) -> Turn {
    ("bash", json!({"command": command.into()}), Observation::new(output), 5)
}

fn bad(command: impl Into<String>, output: impl Into<String>) -> Turn {
    let failure =
        Observation::error(ErrorCode::CommandFailed, format!("exit code 1\n{}", output.into()));
    ("bash", json!({"command": command.into()}), failure, 5)
}

fn missing(args: Value) -> Turn {
    let failure = Observation::error(ErrorCode::FileNotFound, format!("no file {}", args["path"]));
    ("read_file", args, failure, 1)
}

fn edit(old: impl Into<String>, new: impl Into<String>) -> Turn {
    (
        "edit_file",
        json!({"path": "a.py", "old": old.into(), "new": new.into()}),
        "Edited a.py".into(),
        1,
    )
}

fn taking(ms: u64, turn: Turn) -> Turn {
    (turn.0, turn.1, turn.2, ms)
}

/// The call changed the workspace, to the state that `digest` names.
fn leaving(digest: impl ToString, mut turn: Turn) -> Turn {
    turn.2.facts.workspace_changed = Some(true);
    turn.2.facts.workspace_digest = Some(digest.to_string());
    turn
}

/// A number that wanders, as a duration does.
fn jitter(i: usize) -> usize {
    fastrand::Rng::with_seed(i as u64).usize(10..90)
}

fn either(i: usize, even: Turn, odd: Turn) -> Turn {
    if i.is_multiple_of(2) { even } else { odd }
}

const STALLS: &[Case] = &[
    ("a log's name", |i| bad("npm test", format!("see 2026-01-05T10_11_{i:02}_123Z-debug-0.log"))),
    ("a log that is written to the workspace", |i| {
        leaving(i, bad("npm test", format!("see logs/run-{i}.log")))
    }),
    ("a numbered directory", |i| bad("pytest", format!("no /tmp/pytest-of-a/pytest-{i}/a.csv"))),
    ("a numbered directory behind a pipe", |i| {
        let failure = "E assert False where False = exists() where exists = PosixPath";
        ok(
            "pytest | tail",
            format!("{failure}('/tmp/pytest-{i}/a')\nFAILED test_a\n1 failed in 1s"),
        )
    }),
    ("a failure behind a pipe, with a new log each time", |i| {
        let mut turn = leaving(i, ok("npm test | tail -1", format!("see logs/run-{i}.log")));
        turn.2.facts.pipe_failed = true;
        turn
    }),
    ("a random word", |i| {
        let word: String = format!("{}", 7919 * i).bytes().map(|it| char::from(it + 49)).collect();
        bad("deploy", format!("the server refused the request {word}"))
    }),
    ("lines in another order", |i| bad("make -j", ["a bad\nb bad", "b bad\na bad"][i % 2])),
    ("a file that is changed and changed back", |i| {
        leaving(i % 2, ok(format!("sed -i s/{}/{}/ f", i % 2, (i + 1) % 2), "ok"))
    }),
    ("a file that is only named like a wait", |_| {
        taking(300, bad("python3 test_wait.py", "AssertionError"))
    }),
    ("a crash", |i| {
        bad("./a.out && echo ok", format!("bash: line 1: {} Segmentation fault ./a.out", 7 + 3 * i))
    }),
    ("another description", |i| {
        (
            "bash",
            json!({"command": "cat a", "description": format!("try {i}")}),
            bad("", "none").2,
            5,
        )
    }),
    ("another replacement for a text that is not there", |i| {
        (
            "edit_file",
            edit("a", format!("b{i}")).1,
            Observation::error(ErrorCode::NoMatch, "not found"),
            1,
        )
    }),
    ("one failing call", |_| missing(json!({"path": "app.py"}))),
    ("one succeeding call", |_| ok("ls", "a.py")),
    ("an unknown tool", |_| ("search", json!({}), "".into(), 0)),
    ("two calls in turn", |i| either(i, ok("ls", "a.py"), bad("cat b.py", "no such file"))),
    ("a cycle of three", |i| ok(format!("cat {}.py", i % 3), "pass")),
    ("a cycle of five", |i| ok(format!("cat {}.py", i % 5), "pass")),
    ("a cycle of eight", |i| ok(format!("cat {}.py", i % 8), "pass")),
    ("a cycle that breaks after each warning", |i| ok(if i % 4 == 3 { "pwd" } else { "ls" }, "x")),
    ("an edit that is made and undone", |i| either(i, edit("a", "b"), edit("b", "a"))),
    ("keys in another order", |i| {
        let args = if i % 2 == 0 {
            json!({"path": "a", "limit": 1})
        } else {
            json!({"limit": 1, "path": "a"})
        };
        ("read_file", args, "x".into(), 1)
    }),
    ("a timestamp", |i| bad("./start", format!("2026-03-01T10:{i:02}:07Z refused"))),
    ("a clock", |i| ok("status", format!("[10:15:{i:02}] down"))),
    ("a duration", |i| bad("pytest", format!("1 failed in 0.{}s", jitter(i)))),
    ("a duration in words", |i| bad("curl x", format!("Failed to connect after {} ms", jitter(i)))),
    ("a duration in Chinese", |i| bad("make", format!("构建失败，耗时{}秒", jitter(i)))),
    ("a time since the epoch", |i| bad("date +%s%N; false", format!("17900000001234567{i:02}"))),
    ("an address", |i| {
        bad("python a.py", format!("<Job object at 0x7f3a2c{i:04x}> is not callable"))
    }),
    ("a process id", |i| bad("./server", format!("worker pid={} exited", 4000 + 5 * i))),
    ("a request id", |i| {
        bad("deploy", format!("denied, request 9f8b7c6d-1a2b-4c3d-8e9f-{i:012x}"))
    }),
    ("a temporary file", |i| bad("build", format!("cannot link /tmp/tmpk3j{i:04}x/a.o"))),
    ("a new handle each time", |i| {
        let mut turn = ok("cat big", format!("[cut; read_file \"output:{}.1\"]", i + 1));
        turn.2.facts.cut = true;
        turn
    }),
    ("more spaces each time", |i| {
        bad(format!("python{}main.py", " ".repeat(i + 1)), "ImportError")
    }),
    ("a comment", |i| bad(format!("python main.py # try {i}"), "ImportError")),
    ("a path spelled anew", |i| missing(json!({"path": format!("{}app.py", "./".repeat(i))}))),
    ("a longer timeout", |i| {
        (
            "bash",
            json!({"command": "sleep 999", "timeout_s": i + 1}),
            Observation::error(ErrorCode::Timeout, format!("after {} s", i + 1)),
            1000,
        )
    }),
    ("a wait that never ends", |_| taking(30_000, ok("sleep 30; cat status", "running"))),
];

const LOOK_ALIKES: &[Case] = &[
    ("a new file each time", |i| leaving(i, ok("./make-one", "ok"))),
    ("a new file each time, and a look", |i| {
        either(i, leaving(i, ok("./make-one", "ok")), ok("ls", "out"))
    }),
    ("searches that differ in case, spaces, quotes or a hash", |i| {
        let patterns = ["todo", "TODO", "to do", "to  do", "x #1", "x #2", "a\\.b", "a.b", "a/b"];
        bad(format!("grep -r '{}' .", patterns[i % 9]), "")
    }),
    ("a lag that shrinks", |i| ok("status", format!("replica lag: {} seconds", 99 - i))),
    ("a position in a film", |i| ok("status", format!("encoded 00:00:{i:02} of 00:09:00"))),
    ("a queue worked off in silence", |i| leaving(i, ok("mv \"$(ls in/* | head -1)\" out/", ""))),
    ("a conflict in the next commit", |i| {
        leaving(i, bad("git rebase --skip", format!("Rebasing ({i}/50)\ncould not apply a{i:x}f1")))
    }),
    ("a poll that advances", |i| ok("cat progress", format!("{i}%"))),
    ("a poll that advances beside a clock", |i| {
        ok("tail -1 log", format!("10:15:{i:02} copied {i} files"))
    }),
    ("a countdown", |i| ok("status", format!("{}s remaining", 99 - i))),
    ("an estimate that falls", |i| ok("status", format!("ETA 00:10:{:02}", 59 - i))),
    ("a growing file", |i| ok("ls -l a.iso", format!("-rw-r--r-- 1 u u 17900{i:02}000 a.iso"))),
    ("a growing directory", |i| ok("du -sh out", format!("{i}M out"))),
    ("a growing log", |i| ok("cat log", "10:00:00 tick\n".repeat(i + 1))),
    ("progress in Chinese", |i| ok("status", format!("已完成 {i}/40"))),
    ("a failing poll that advances", |i| {
        bad("check", format!("{i} of 40 replicas ready after 3s"))
    }),
    ("edit, test, edit, test", |i| {
        either(i, edit(format!("v{i}"), format!("v{}", i + 2)), bad("pytest", "1 failed"))
    }),
    ("fewer failures each time", |i| bad("pytest", format!("{} failed in 0.3s", 50 - i))),
    ("an error that moves down the file", |i| {
        leaving(i, bad("./mend && make", format!("a.c:{i}:1: error")))
    }),
    ("similar files with one content", |i| {
        ("read_file", json!({"path": format!("f{i}.txt")}), "same".into(), 1)
    }),
    ("similar files moved", |i| ok(format!("mv f{i}.txt done/"), "")),
    ("similar files that are missing", |i| missing(json!({"path": format!("f{i}.txt")}))),
    ("searches that find nothing", |i| bad(format!("grep key f{i}.txt"), "")),
    ("pages of one file", |i| {
        ("read_file", json!({"path": "a", "offset": i * 100}), "same".into(), 1)
    }),
    ("records that do not exist", |i| {
        ("read_file", json!({"id": i}), Observation::error(ErrorCode::ToolFailed, "none"), 1)
    }),
    ("a deliberate wait", |_| taking(5_000, ok("sleep 5; cat status", "running"))),
    ("a failing poll with a wait", |_| {
        taking(200, bad("sleep 0.2 && curl -f localhost", "refused"))
    }),
    ("a wait and a look in turn", |i| {
        either(i, taking(10_000, ok("sleep 10", "")), ok("cat status", "running"))
    }),
    ("new things made", |i| ok("create-user", format!("9f8b7c6d-1a2b-4c3d-8e9f-{i:012x}"))),
    ("a status check between real steps", |i| {
        either(i, ok("git status", "clean"), ok(format!("git cherry-pick c{i}"), ""))
    }),
    ("each call tried twice", |i| bad(format!("fetch part{}", i / 2), "reset")),
];

/// The numbers of requests before the warning and before the stop, within 48 steps.
fn judge(setup: Setup, turn: impl Fn(usize) -> Turn) -> (Option<usize>, Option<usize>) {
    judge_steps(setup, 48, turn)
}

fn judge_steps(
    setup: Setup,
    steps: usize,
    turn: impl Fn(usize) -> Turn,
) -> (Option<usize>, Option<usize>) {
    let mut bench = Bench::new(setup);
    let mut warned = None;
    for i in 0..steps {
        if let Effect::Stop(stop) = bench.next() {
            assert_eq!(stop.reason, Reason::Stalled);
            return (warned, Some(i));
        }
        warned = warned.or(bench.notices().contains(&NoticeKind::Stall).then_some(i));
        let (tool, args, observation, took_ms) = turn(i);
        bench.reply(vec![Block::text(format!("Thought {i}")), Block::call(tool, args)]);
        bench.run_call(observation, took_ms);
    }
    (warned, None)
}

#[test]
fn every_stall_is_warned_about_and_then_stopped() {
    for (name, turn) in STALLS {
        let (warned, stopped) = judge(setup(), turn);
        assert!(warned.is_some() && warned < stopped, "{name}: {warned:?}, {stopped:?}");
    }
}

#[test]
fn no_look_alike_is_even_warned_about() {
    for (name, turn) in LOOK_ALIKES {
        assert_eq!(judge(setup(), turn), (None, None), "{name}");
    }
}

/// One command, run again and again. A round is its exit code, output and time, whether it changed
/// the workspace, and the workspace's digest. `scripts/record_stalls.py` records them.
#[derive(serde::Deserialize)]
struct Recording {
    name: String,
    stall: bool,
    command: String,
    rounds: Vec<(i32, String, u64, bool, String)>,
}

#[test]
fn on_the_output_of_real_tools_it_errs_only_where_the_manual_says() {
    let mut wrong = vec![];
    for line in include_str!("../fixtures/repeated-commands.jsonl").lines() {
        let Recording { name, stall, command, rounds } = serde_json::from_str(line).unwrap();
        let (warned, stopped) = judge_steps(setup(), rounds.len(), |i| {
            let (code, output, took_ms, changed, digest) = rounds[i].clone();
            let turn = if code == 0 { ok(&command, output) } else { bad(&command, output) };
            let mut turn = leaving(digest, taking(took_ms, turn));
            turn.2.facts.workspace_changed = Some(changed);
            turn
        });
        println!("stall: {stall:5} warned: {warned:2?} stopped: {stopped:2?} {name}");
        wrong.extend((if stall { stopped.is_none() } else { warned.is_some() }).then_some(name));
    }
    let known = [
        "curl gets 503 with a request id, and exits 0",
        "curl gets 503 while rows load, with no total",
    ];
    assert_eq!(wrong, known);
}

#[test]
fn one_call_stops_after_five_requests_and_two_in_turn_after_ten() {
    assert_eq!(judge(setup(), |_| missing(json!({"path": "app.py"}))), (Some(3), Some(5)));
    assert_eq!(
        judge(setup(), STALLS.iter().find(|(name, _)| *name == "two calls in turn").unwrap().1),
        (Some(6), Some(10))
    );
}

#[test]
fn detection_can_be_tuned_or_turned_off() {
    for (repeats, expected) in [(0, (None, None)), (10, (Some(10), Some(12)))] {
        let mut setup = setup();
        setup.policy.stall_repeats = repeats;
        assert_eq!(judge(setup, |_| missing(json!({"path": "app.py"}))), expected);
    }
}

#[test]
fn a_model_that_heeds_the_warning_goes_on() {
    let heeding = |i| if i < 4 { ok("ls", "a") } else { ok(format!("cat {i}"), "b") };
    assert_eq!(judge(setup(), heeding), (Some(3), None));
}

#[test]
fn many_equal_calls_in_one_reply_earn_the_warning_first() {
    let mut bench = Bench::new(setup());
    bench.reply(vec![Block::call("bash", json!({})); 9]);
    (0..9).for_each(|_| bench.run_call("same".into(), 1));
    bench.ask();
    assert_eq!(bench.notices(), [NoticeKind::Stall]);
}

#[test]
fn three_empty_replies_in_a_row_stop_the_run_and_none_is_sent_back() {
    let mut bench = Bench::new(setup());
    (0..3).for_each(|_| _ = bench.say(" "));
    assert_eq!(bench.stop().reason, Reason::Stalled);
    assert_eq!(bench.notices(), [NoticeKind::BadReply; 2]);
    assert!(
        !bench.context.messages().iter().any(|message| matches!(message, Message::Step { .. }))
    );
}

#[test]
fn endless_text_is_told_from_long_text() {
    assert!(repeats_without_end(&format!("So. {}", "我再试一次。".repeat(1000))));
    assert!(!repeats_without_end(&"=".repeat(2000)));
    assert!(!repeats_without_end(&(0..3000).map(|i| format!("| row {i} |\n")).collect::<String>()));
}
