//! What holds for commands with the sandbox and without it.

use serde_json::json;
use windlass_core::{ErrorCode, RunId};
use windlass_runtime::{Agent, RunInfo, Scripted, Secrets, Verifier};
use windlass_shell::Shell;

use crate::harness::*;

#[tokio::test]
async fn the_model_gets_both_streams_in_order_and_the_exit_code() {
    for (_workspace, shell) in both() {
        let commands =
            ["echo 一; echo 二 >&2; echo 三 >/dev/stderr", "echo no; exit 3", "true", "nonesuch"];
        let [good, bad, silent, unknown] = run(&shell, commands).await;
        assert_eq!(good, "exit code 0\n一\n二\n三\n");
        assert_eq!(bad, "COMMAND_FAILED: exit code 3\nno\n");
        assert_eq!(silent, "exit code 0\n(no output)");
        assert_has(&unknown, &["exit code 127", "nonesuch: command not found"]);
    }
}

#[tokio::test]
async fn a_failure_that_a_pipe_hides_is_a_fact_and_changes_nothing_else() {
    for (_workspace, shell) in both() {
        let calls = [
            command("set -eu; (echo no; exit 3) | tail -1"),
            json!({"command": "false | cat", "workdir": "/usr"}),
            command("yes | head -1"),
            command(
                "if false; then : | :; fi; echo $BASH_ENV /dev/fd/9* $TMPDIR/.windlass-* | wc -w",
            ),
            command("true | false"),
            command("false | cat )"),
        ];
        let seen: [_; 6] = observe(agent(&shell, calls)).await;
        let facts = seen.each_ref().map(|it| (it.facts.exit_code.unwrap(), it.facts.pipe_failed));
        assert_eq!(facts, [(0, true), (0, true), (0, false), (0, false), (1, false), (2, false)]);
        assert_eq!([&seen[0].text, &seen[3].text], ["exit code 0\nno\n", "exit code 0\n2\n"]);
        assert!(seen[5].text.ends_with("`false | cat )'\n"), "{}", seen[5].text);
    }
}

#[tokio::test]
async fn commands_get_our_limit_on_processes_and_none_of_the_keepers_variables() {
    let ours = rustix::process::getrlimit(rustix::process::Resource::Nproc).current;
    let ours = ours.map_or("unlimited".into(), |most| most.to_string());
    for (_workspace, shell) in both() {
        let command = "echo $(ulimit -Su) $WINDLASS_PROCESSES $WINDLASS_PIPES $WINDLASS_KEEPER";
        assert_eq!(run(&shell, [command]).await, [format!("exit code 0\n{ours}\n")]);
    }
}

#[tokio::test]
async fn nothing_waits_for_a_terminal_and_signals_are_as_usual() {
    for (_workspace, shell) in both() {
        let commands = [
            "cat; echo $PAGER $GIT_EDITOR $TERM",
            "read -r answer </dev/tty",
            "yes | head -1; kill -INT $$; echo survived",
            "echo /dev/fd/*",
        ];
        let [input, terminal, signals, descriptors] = run(&shell, commands).await;
        assert_eq!(input, "exit code 0\ncat true dumb\n");
        assert_has(&terminal, &["COMMAND_FAILED", "/dev/tty"]);
        assert_eq!(signals, "COMMAND_FAILED: exit code 130\ny\n");
        // The fourth is the directory that is being listed.
        assert_eq!(descriptors.matches("/dev/fd/").count(), 4, "{descriptors}");
    }
}

#[tokio::test]
async fn children_that_hold_the_pipe_delay_nothing_and_end_with_the_run() {
    for (workspace, shell) in both() {
        let commands = [
            "sleep 300 & echo ok",
            "(trap '' TERM; setsid sleep 300 &); echo ok",
            "echo ok; nohup env env sleep 300 >/dev/null 2>&1 &",
        ];
        for text in run(&shell, commands).await {
            assert_has(&text, &["exit code 0\nok\n", "left a process running"]);
        }
        assert!(!is_in_use(workspace.path()));
    }
}

#[tokio::test]
async fn a_timeout_kills_the_whole_tree_and_keeps_the_output() {
    for (_workspace, shell) in both() {
        let stubborn =
            "trap '' TERM; echo begun; timeout 300 sleep 300 & echo $! >pid; sleep 300 | cat";
        let gone = "while kill -0 $(<pid) 2>/dev/null; do sleep 0.05; done";
        let calls = [json!({"command": stubborn, "timeout_s": 1.5}), command(gone)];
        let [killed, waited] = observe(agent(&shell, calls)).await;
        assert_has(&killed.text, &["TIMEOUT", "after 1.5 s", "begun"]);
        assert_eq!(waited.error, None);
    }
}

#[tokio::test]
async fn a_command_that_stops_itself_times_out() {
    for (workspace, shell) in both() {
        let calls = [json!({"command": "kill -STOP $$", "timeout_s": 0.3}), command("true")];
        let [stopped, next] = observe(agent(&shell, calls)).await;
        assert_eq!([stopped.error, next.error], [Some(ErrorCode::Timeout), None]);
        assert!(!is_in_use(workspace.path()));
    }
}

#[tokio::test]
async fn an_interrupt_ends_the_command_and_keeps_the_output() {
    for (workspace, shell) in both() {
        let agent = agent(&shell, [command("echo begun; touch ready; sleep 300")]).build().unwrap();
        let run = agent.start("go").unwrap();
        let interrupter = run.remote();
        let (observations, ()) = tokio::join!(follow(run), async {
            eventually("it began", || workspace.path().join("ready").exists()).await;
            interrupter.interrupt();
        });
        assert_has(&observations[0].text, &["INTERRUPTED", "begun"]);
        assert!(!is_in_use(workspace.path()));
    }
}

#[tokio::test]
async fn a_flood_keeps_its_two_ends_and_is_capped_on_disk() {
    let [(_workspace, shell), _] = both();
    let flood = "echo first; yes 你好 | head -c 70000000; echo last; exit 4";
    let agent = agent(&shell, [command(flood)]).build().unwrap();
    let run = agent.start("go").unwrap();
    let outputs = agent.store().dir(run.id()).join("outputs");
    let observation = follow(run).await.remove(0);
    assert_has(&observation.text, &["exit code 4\nfirst\n你好", "bytes cut", "你好\nlast\n"]);
    assert!(observation.full_bytes.unwrap().abs_diff(70_000_011) < 100);
    let stored = outputs.read_dir().unwrap().next().unwrap().unwrap().path();
    let stored = std::fs::read_to_string(stored).unwrap();
    assert!(stored.len() < 17 << 20 && stored.ends_with("last\n"));
    assert!(stored.contains("bytes were not stored") && !stored.contains('\u{fffd}'));
}

#[tokio::test]
async fn gbk_colours_and_binary_data_become_clean_text() {
    let [(_workspace, shell), _] = both();
    let commands = [
        r"printf '\xc4\xe3\xba\xc3\xa3\xac\xca\xc0\xbd\xe7'",
        r"printf '\e[31mred\e[0m\r\n'",
        "head -c 90000 /dev/zero",
    ];
    let [gbk, colour, binary] = run(&shell, commands).await;
    assert_has(&gbk, &["你好", "GBK"]);
    assert_eq!(colour, "exit code 0\nred\n");
    assert_eq!(binary, "exit code 0\n[90000 bytes of binary data]\n");
}

#[tokio::test]
async fn a_command_may_be_longer_than_the_kernel_lets_an_argument_be() {
    for (workspace, shell) in both() {
        let body = "it's $HOME \\ 好\n".repeat(12_000);
        run(&shell, [&format!("cat >big <<'END'\n{body}END")]).await;
        assert_eq!(std::fs::read_to_string(workspace.path().join("big")).unwrap(), body);
    }
}

#[tokio::test]
async fn removed_variables_and_those_that_hold_a_secret_are_not_passed_on() {
    let workspace = tempfile::tempdir().unwrap();
    // Cargo sets these for every test.
    let shell = Shell::builder(&workspace).remove_env(["CARGO_PKG_VERSION"]).build();
    let show =
        command("echo ${CARGO_PKG_VERSION-none} ${CARGO_PKG_NAME-none} $CARGO_PKG_VERSION_MAJOR");
    let [shown] = observe(agent(&shell, [show]).secrets(Secrets::new(["ass-shell"]))).await;
    assert_eq!(shown.text, format!("exit code 0\nnone none {}\n", env!("CARGO_PKG_VERSION_MAJOR")));
}

#[tokio::test]
async fn a_command_runs_in_its_workdir_and_its_facts_are_typed() {
    for (workspace, shell) in both() {
        std::fs::create_dir(workspace.path().join("it's here")).unwrap();
        let at = |dir| json!({"command": "touch made; exit 3", "workdir": dir});
        let [ran, missing, far] =
            observe(agent(&shell, ["it's here", "gone", "/gone"].map(at))).await;
        assert_eq!((ran.facts.exit_code, ran.facts.silent), (Some(3), true));
        assert_eq!(missing.error, Some(ErrorCode::FileNotFound));
        assert_has(&far.text, &["COMMAND_FAILED", "cd: /gone"]);
        assert!(
            workspace.path().join("it's here/made").exists()
                && !workspace.path().join("made").exists()
        );
    }
}

#[tokio::test]
async fn output_gives_the_stdout_of_a_command_that_succeeds() {
    let [(_workspace, shell), _] = both();
    let output = async |command| shell.output(command, std::time::Duration::from_secs(60)).await;
    assert_eq!(output("echo out; echo err >&2").await.as_deref(), Some("out\n"));
    assert_eq!(output("echo out; false").await, None);
    if shell.confinement() == windlass_shell::Confinement::Full {
        assert_eq!(output("touch new").await, None);
    }
}

#[tokio::test]
async fn a_command_that_kills_its_shell_costs_only_that_call() {
    let [_, (_workspace, shell)] = both();
    let keeper = "read -r _ _ _ keeper _ </proc/$PPID/stat; kill -9 $keeper";
    let [_, next] = run(&shell, [keeper, "echo again"]).await;
    assert_eq!(next, "exit code 0\nagain\n");
}

#[tokio::test]
async fn bad_arguments_and_a_missing_workspace_are_explained() {
    let workspace = tempfile::tempdir().unwrap();
    let shell = Shell::builder(workspace.path().join("gone")).build();
    let calls = [command(" "), json!({"command": "ls", "timeout_s": 0}), command("ls")];
    let [empty, instant, missing] = observe(agent(&shell, calls)).await;
    assert_eq!([empty.error, instant.error], [Some(ErrorCode::InvalidArguments); 2]);
    assert_has(&missing.text, &["TOOL_FAILED", "gone is not a directory"]);
}

#[tokio::test]
async fn the_verifier_and_run_test_pass_only_on_exit_0() {
    for (workspace, shell) in both() {
        let check = "echo checking; test -e fixed";
        let info = RunInfo::new(RunId::new("run"), workspace.path());
        let why = shell.verifier(check).check("", &info).await.unwrap_err();
        assert_has(&why, &["exit code 1", "checking"]);

        let script =
            Scripted::new().call("run_test", json!({})).call("bash", command("touch fixed"));
        let agent = Agent::builder(script.call("run_test", json!({})).answer("done"));
        let [before, _, after] =
            observe(agent.tool(shell.tool()).tool(shell.test_tool(check))).await;
        assert_eq!([before.error, after.error], [Some(ErrorCode::CommandFailed), None]);
        assert_eq!(shell.verifier(check).check("", &info).await, Ok(()));
    }
}

#[tokio::test]
async fn a_dropped_check_is_killed() {
    for (workspace, shell) in both() {
        let info = RunInfo::new(RunId::new("run"), workspace.path());
        let verifier = shell.verifier("touch ready; sleep 300");
        tokio::select! {
            _ = verifier.check("", &info) => panic!("the check ended by itself"),
            () = eventually("it began", || workspace.path().join("ready").exists()) => {}
        }
        eventually("it was killed", || !is_in_use(workspace.path())).await;
    }
}

#[test]
fn the_spec_is_short() {
    use windlass_runtime::Tool;
    let shell = Shell::builder(".").build();
    let specs = [shell.tool().spec(), shell.job_tool().spec()];
    assert!(serde_json::to_string(&specs).unwrap().len() <= 1200);
}

#[tokio::test]
async fn a_skill_that_a_command_prints_is_marked_to_be_kept() {
    for (_workspace, shell) in both() {
        let commands = [
            "cat a/SKILL.md",
            "mkdir a; echo rule | cat > a/SKILL.md",
            "cat 'a/SKILL.md'",
            "ls && sed -n 1,200p a/SKILL.md | head",
        ];
        let seen: [_; 4] = observe(agent(&shell, commands.map(command))).await;
        let skill = || Some("a/SKILL.md".to_owned());
        assert_eq!(seen.map(|seen| seen.facts.skill), [None, None, skill(), skill()]);
    }
}
