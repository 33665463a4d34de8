//! What a command is told of the host's processes and ports, which the tests themselves hold.

use std::net::{TcpListener, UdpSocket};

use windlass_core::Observation;
use windlass_runtime::{Agent, FnTool, Scripted, ToolError};

use crate::harness::*;
use crate::scene::*;

fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

fn python(code: &str) -> String {
    format!("python3 -c 'import os, socket as s; {code}'")
}

#[tokio::test]
async fn every_way_to_look_says_that_it_sees_only_the_sandbox() {
    let scene = scene!("python3", "ps", "ss");
    let ((_held, port), pid) = (listen(), std::process::id());
    scene.host(&format!("echo {pid} >pid; echo '[ -d /proc/$(cat pid) ] || echo gone' >alive.sh"));
    let commands = [
        "ps aux | wc -l",
        "ps -p $(cat pid)",
        "pgrep -c nothing",
        "ss -ltn",
        "cd /proc; grep -c 0A net/tcp",
        &python("os.listdir(\"/pr\" + \"oc\")"),
        "kill -0 $(cat pid) 2>/dev/null || echo gone",
        "sh alive.sh",
        &format!("(: </dev/tcp/127.0.0.1/{port}) 2>/dev/null || echo free"),
        "echo nothing of the kind; grep -c . /proc/cpuinfo; sleep 9 & kill $!; wait",
    ];
    let [looks @ .., plain] = run(&scene.shell().build(), commands).await;
    looks.iter().for_each(|text| assert_has(text, &["sandbox", "`outside_sandbox: true`"]));
    assert_has(&looks[8], &[&format!("port {port}"), &format!("pid {pid}")]);
    assert!(!plain.contains("sandbox"), "{plain}");
}

#[tokio::test]
async fn a_signal_to_a_commands_own_process_is_never_interrupted() {
    let scene = scene!("python3");
    // Like `sh`, Python does not restart a call that one of its handlers interrupts.
    let signals = python(
        "import signal; signal.signal(14, lambda *_: 0); signal.setitimer(0, 1e-4, 1e-4); \
         [os.kill(os.getpid(), 0) for _ in range(20000)]; signal.setitimer(0, 0)",
    );
    let several = "sh -c 'for _ in 1 2 3; do sleep 9 & a=$!; sleep 9 & kill $a $! || exit; done'";
    assert_all(&run(&scene.shell().build(), [&signals, several]).await, "exit code 0");
}

#[tokio::test]
async fn what_a_job_saw_is_explained_with_its_output_though_a_command_ran_meanwhile() {
    let scene = scene!("ps");
    let job = "until [ -e go ]; do sleep 0.05; done; ps; touch looked";
    let script = Scripted::new()
        .call("bash", serde_json::json!({"command": job, "background": true}))
        .call("bash", command("touch go; until [ -e looked ]; do sleep 0.05; done"))
        .call("job", serde_json::json!({"id": 1}))
        .answer("done");
    let shell = scene.shell().build();
    let [_, beside, read] =
        observe(Agent::builder(script).tool(shell.tool()).tool(shell.job_tool())).await;
    assert_has(&beside.text, &["or one in the background"]);
    assert_has(&read.text, &["[Commands see only the sandbox's"]);
}

#[tokio::test]
async fn a_port_that_is_busy_on_the_host_is_busy_in_the_sandbox() {
    let scene = scene!("python3");
    let ((_held, port), udp) = (listen(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let udp_port = udp.local_addr().unwrap().port();
    let commands = [
        &python(&format!("s.create_server((\"\", {port}))")) as &str,
        &python(&format!("s.socket(type=s.SOCK_DGRAM).bind((\"127.0.0.1\", {udp_port}))")),
        &python(&format!("s.create_server((\"127.0.0.2\", {port}))")),
    ];
    let [tcp, udp, other_address] = run(&scene.shell().build(), commands).await;
    let holder = format!("pid {}", std::process::id());
    [tcp, udp].iter().for_each(|text| assert_has(text, &["Address already in use", &holder]));
    assert_all(&[other_address], "exit code 0");
}

#[tokio::test]
async fn a_check_does_not_pass_on_a_server_whose_port_the_host_has_taken_since() {
    let scene = scene!("python3");
    // No other test is handed a port this low.
    let port =
        (20_000..30_000).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
    let taken = std::sync::Arc::new(std::sync::OnceLock::new());
    let take = FnTool::new("take", "Takes the port", move |_: serde_json::Map<String, _>| {
        taken.get_or_init(|| TcpListener::bind(("127.0.0.1", port)).unwrap());
        async { Ok::<_, ToolError>(Observation::new("taken")) }
    });
    let connect = format!(": </dev/tcp/127.0.0.1/{port}");
    let start = format!(
        "python3 -m http.server -b 127.0.0.1 {port} &>/dev/null & until ({connect}) 2>/dev/null; do sleep 0.1; done"
    );
    let script = Scripted::new().call("bash", command(&start)).call("take", serde_json::json!({}));
    let script = (0..9).fold(script, |script, _| script.answer("it answers"));
    let shell = scene.shell().build();
    let agent =
        Agent::builder(script).tool(shell.tool()).tool(take).verifier(shell.verifier(&connect));
    let (is_done, told) = checked(agent).await;
    assert!(!is_done);
    assert_has(&told, &[&format!("port {port}, which is in use on the host")]);
}

#[tokio::test]
async fn a_check_that_passes_by_not_seeing_the_host_never_counts() {
    let (scene, pid) = (scene!(), std::process::id());
    let (shell, server) = (scene.shell().build(), TcpListener::bind("127.0.0.1:0").unwrap());
    for check in [
        format!("! kill -0 {pid}"),
        format!("! ls /proc | grep -x {pid}"),
        format!("! (: </dev/tcp/127.0.0.1/{})", server.local_addr().unwrap().port()),
    ] {
        let script = (0..9).fold(Scripted::new(), |script, _| script.answer("it is gone"));
        let (is_done, told) =
            checked(Agent::builder(script).verifier(shell.verifier(&check))).await;
        assert_has(&told, &["passed, but that does not count"]);
        assert!(!is_done, "{check}");
    }
}

#[tokio::test]
async fn a_test_suite_that_lists_processes_says_so_before_it_counts() {
    let scene = scene!();
    let shell = scene.shell().build();
    let agent =
        agent(&shell, [command("echo 'ls /proc' >suite")]).verifier(shell.verifier("sh suite"));
    let (is_done, told) = checked(agent).await;
    assert_has(&told, &["passed in the sandbox", "only the sandbox's own processes"]);
    assert!(is_done);
}

/// Whether the run ends well, and all its events.
async fn checked(agent: windlass_runtime::AgentBuilder) -> (bool, String) {
    let (mut run, mut told) = (agent.build().unwrap().start("go").unwrap(), String::new());
    while let Some(update) = run.next().await {
        told += &format!("{update:?}");
    }
    (run.finish().await.unwrap().reason == windlass_core::Reason::Answered, told)
}
