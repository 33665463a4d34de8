//! Jobs, with the sandbox and without it.

use serde_json::{Value, json};
use windlass_core::{ErrorCode, Event, NoticeKind, Observation, Stop};
use windlass_runtime::{Agent, AgentBuilder, Run, Scripted, Secrets, Store, Update};
use windlass_shell::{KeptJob, Shell};

use crate::harness::*;

/// Arguments with an `id` go to `job`, and others to `bash`.
fn driver(shell: &Shell, calls: impl IntoIterator<Item = Value>) -> AgentBuilder {
    let script = calls.into_iter().fold(Scripted::new(), |script, args| {
        script.call(if args["id"].is_null() { "bash" } else { "job" }, args)
    });
    let script = (0..4).fold(script, |script, _| script.answer("done"));
    Agent::builder(script).tool(shell.tool()).tool(shell.job_tool())
}

fn background(command: &str) -> Value {
    json!({"command": command, "background": true})
}

fn follow_up(agent: &Agent, stop: &Stop) -> Run {
    agent.resume(agent.store().open(&stop.run).unwrap()).with_message("is it up?")
}

/// A run's observations, its news in one text, and its stop.
async fn story(mut run: Run) -> (Vec<Observation>, String, Stop) {
    let (mut observations, mut news) = (vec![], String::new());
    while let Some(update) = run.next().await {
        match update {
            Update::Event(Event::Observed { observation, .. }) => observations.push(observation),
            Update::Event(Event::Notice { kind: NoticeKind::News, text }) => news += &text,
            _ => {}
        }
    }
    (observations, news, run.finish().await.unwrap())
}

#[tokio::test]
async fn a_job_is_waited_for_typed_into_and_read_only_once() {
    for (_workspace, shell) in both() {
        let calls = [
            background("echo ready on 80; while read -r it; do echo \"got $it\"; done; exit 3"),
            json!({"id": 1, "until": r"ready on \d+$"}),
            json!({"id": 1, "input": "一 sk-dummy-key\n", "until": "got"}),
            json!({"id": 1, "until": "got", "wait_s": 0.1}),
            json!({"id": 1, "input": "\u{4}", "wait_s": 600}),
            json!({"id": 1, "input": "late\n"}),
            json!({"id": 2}),
        ];
        let agent = driver(&shell, calls).secrets(Secrets::new(["sk-dummy-key"]));
        let [started, ready, got, again, ended, late, unknown] = observe(agent).await;
        assert_eq!(started.facts.job, Some(1));
        assert!(!ready.text.contains("did not appear"), "{}", ready.text);
        assert_eq!(got.text, "job 1 is running.\ngot 一 [REDACTED]\n");
        assert_has(&again.text, &["is running", "(no output)", "`got` did not appear"]);
        assert_eq!((ended.error, ended.facts.exit_code), (Some(ErrorCode::CommandFailed), Some(3)));
        assert_has(&late.text, &["TOOL_FAILED", "has ended with exit code 3"]);
        assert_has(&unknown.text, &["no job 2", "job 1 (`echo ready"]);
    }
}

#[tokio::test]
async fn stopping_a_job_ends_even_what_it_detached_and_spares_other_jobs() {
    for (_workspace, shell) in both() {
        let stubborn =
            "trap '' TERM; (setsid sleep 300 >/dev/null 2>&1 & echo $! >pid); echo up; sleep 300";
        let calls = [
            background(stubborn),
            background("sleep 301"),
            json!({"id": 1, "until": "up", "stop": true}),
            command("while kill -0 $(<pid) 2>/dev/null; do sleep 0.05; done"),
        ];
        let (seen, _, stop) =
            story(driver(&shell, calls).build().unwrap().start("go").unwrap()).await;
        assert_has(&seen[2].text, &["job 1 was stopped"]);
        assert_eq!((seen[2].error, seen[3].error), (None, None));
        assert_eq!(stop.ended, ["job 2 (`sleep 301`)"]);
    }
}

#[tokio::test]
async fn the_model_hears_once_of_a_job_that_ends_by_itself() {
    let [(workspace, shell), _] = both();
    let calls = [
        background("until [ -e go ]; do sleep 0.05; done; echo out of memory; exit 9"),
        command("touch go; until [ -e heard ]; do sleep 0.05; done"),
    ];
    let agent = driver(&shell, calls).build().unwrap();
    let run = agent.start("go").unwrap();
    let status = agent.store().dir(run.id()).join("jobs/1/status");
    let ((_, news, stop), ()) = tokio::join!(story(run), async {
        eventually("it ended", || status.exists()).await;
        std::fs::write(workspace.path().join("heard"), "").unwrap();
    });
    assert_has(&news, &["job 1 (`until", "exit code 9", "out of memory"]);
    assert_eq!((news.matches("job 1").count(), stop.ended.len()), (1, 0));
}

#[tokio::test]
async fn what_a_stop_ends_is_named_in_it_and_to_the_model_when_the_run_goes_on() {
    for (workspace, shell) in both() {
        let quiet =
            "nohup sleep 301 >/dev/null 2>&1 & until [ $(</proc/$!/comm) = sleep ]; do :; done";
        let agent =
            driver(&shell, [background("sleep 300 & echo up"), command(quiet)]).build().unwrap();
        let (seen, _, stop) = story(agent.start("go").unwrap()).await;
        assert_has(&seen[1].text, &["left a process running"]);
        assert_eq!(stop.ended, ["job 1 (`sleep 300 & echo up`)", "the process `sleep 301`"]);
        assert!(!is_in_use(workspace.path()));

        let (_, news, _) = story(follow_up(&agent, &stop)).await;
        assert_has(
            &news,
            &["job 1 (`sleep 300 & echo up`) is no longer", "`sleep 301` is no longer"],
        );
        assert_eq!(story(follow_up(&agent, &stop)).await.1, "");
    }
}

#[tokio::test]
async fn a_terminal_answers_prompts_takes_keys_and_shows_its_screen() {
    for (_workspace, shell) in both() {
        let program = r#"read -rsp 'Password: ' word </dev/tty; seq 100; printf '\e[31mwrong\r\e[Kright %s\e[0m\n' "${#word}"
            trap 'echo caught; exit 7' INT; echo waiting; while :; do sleep 0.1; done"#;
        let calls = [
            json!({"command": program, "tty": true}),
            json!({"id": 1, "until": "Password:"}),
            json!({"id": 1, "input": "hunter2\n", "until": "waiting"}),
            json!({"id": 1, "input": "\u{3}", "wait_s": 600}),
            json!({"command": "bash --norc", "tty": true}),
            json!({"id": 2, "input": "echo $((6 * 7)); sleep 300\n", "until": "42", "stop": true}),
        ];
        let [_, prompt, answered, ended, _, stopped] = observe(driver(&shell, calls)).await;
        assert_has(&prompt.text, &["Password:"]);
        assert_has(&answered.text, &["Password: 1\n2\n3\n", "\n100\nright 7\nwaiting"]);
        assert!(!["hunter2", "wrong", "\x1b"].iter().any(|part| answered.text.contains(part)));
        assert_has(&ended.text, &["exit code 7", "caught"]);
        assert_has(&stopped.text, &["job 2 was stopped", "\n42"]);
    }
}

#[tokio::test]
async fn a_log_is_bounded_and_says_what_it_lost() {
    let [_, (_workspace, shell)] = both();
    let flood =
        "until [ -e go ]; do sleep 0.05; done; yes $(seq -s. 300) | head -c 30000000; echo last";
    for how in ["background", "keep"] {
        let calls = [
            json!({"command": flood, how: true}),
            command("touch go"),
            json!({"id": 1, "wait_s": 600}),
            command("rm go"),
        ];
        let agent = driver(&shell, calls).build().unwrap();
        let (seen, _, stop) = story(agent.start("go").unwrap()).await;
        assert_has(&seen[2].text, &["exit code 0", "older output is lost", "last\n"]);
        let files = agent.store().dir(&stop.run).join("jobs/1").read_dir().unwrap().flatten();
        assert!(files.map(|file| file.metadata().unwrap().len()).sum::<u64>() < 25 << 20);
    }
}

#[tokio::test]
async fn a_kept_job_outlives_its_run_until_it_is_stopped_daemon_and_all() {
    let [(_sandboxed, confined), (workspace, shell)] = both();
    let keep = json!({"command": "echo up; trap '' HUP; setsid sleep 300 >/dev/null 2>&1 &", "keep": true});
    let [refused] = observe(driver(&confined, [keep.clone()])).await;
    assert_has(&refused.text, &["DENIED", "nobody is there"]);

    let home = tempfile::tempdir().unwrap();
    let calls = [
        json!({"command": "echo no; exit 4", "keep": true}),
        json!({"id": 1, "wait_s": 600}),
        keep,
    ];
    let agent = driver(&shell, calls).store(Store::at(home.path())).build().unwrap();
    let (seen, _, stop) = story(agent.start("go").unwrap()).await;
    assert_eq!((seen[1].facts.exit_code, stop.ended.len()), (Some(4), 0));

    let kept = KeptJob::find(agent.store(), stop.run.as_str()).unwrap();
    assert_eq!((kept.id(), kept.is_running()), (format!("{}:2", stop.run), true));
    assert!(is_in_use(workspace.path()));
    kept.stop().await.unwrap();
    assert_eq!([kept.state(), kept.log()], ["was stopped", "up\n"]);
    assert!(!is_in_use(workspace.path()));
    let (_, news, _) = story(follow_up(&agent, &stop)).await;
    assert_has(&news, &["job 2 (`echo up", "was stopped"]);
}
