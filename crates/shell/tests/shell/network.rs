//! The network by name, against servers that the tests open on the loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use windlass_core::Answer;

use crate::harness::*;
use crate::scene::*;

/// Answers each request with its first line.
fn echo_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = write!(
                stream,
                "HTTP/1.0 200 OK\r\n\r\nserved {}",
                head.first().map_or("", |it| it)
            );
        }
    });
    port
}

#[tokio::test]
async fn an_allowed_port_of_this_machine_is_reached_with_the_proxy_and_without() {
    let scene = scene!("curl");
    let (open, closed) = (echo_server(), echo_server());
    let shell = scene.shell().allow_domain(format!("localhost:{open}").parse().unwrap()).build();
    assert_has(&shell.describe(), &[&format!("localhost:{open}")]);
    let commands = [
        format!("curl -s localhost:{open}/a"),
        format!("curl -s --noproxy '' 127.0.0.1:{open}/a"),
        format!("curl -s --noproxy '' --proxytunnel localhost:{open}/a"),
        format!("curl -s localhost:{closed}/a"),
        format!("curl -s --noproxy '' localhost:{closed}/a"),
    ];
    let texts = run(&shell, commands.each_ref().map(String::as_str)).await;
    assert_eq!(texts[..3], ["exit code 0\nserved GET /a HTTP/1.1"; 3]);
    for text in &texts[3..] {
        assert_has(text, &[&format!("--allow-domain localhost:{closed}")]);
        assert!(!text.contains("served"), "{text}");
    }
}

#[tokio::test]
async fn a_blocked_host_is_named_though_the_command_says_nothing() {
    let scene = scene!("curl");
    let shell = scene.shell().allow_domain("other.invalid".parse().unwrap()).build();
    let commands =
        ["curl -s https://packages.invalid | tail", "curl -so /dev/null http://files.invalid:81"];
    let [secure, plain] = run(&shell, commands).await;
    assert_has(&secure, &["exit code 0", "--allow-domain packages.invalid,"]);
    assert_has(&plain, &["exit code 0", "--allow-domain files.invalid:81,"]);
}

#[tokio::test]
async fn a_person_allows_a_host_once_always_or_not_at_all() {
    let scene = scene!("curl");
    let twice = format!("curl -s localhost:{}/{{a,b}}", echo_server());
    for (answer, questions, told) in [
        (Answer::Once, 2, "served GET /b"),
        (Answer::Always, 1, "served GET /b"),
        (Answer::No("not that one".into()), 2, "The user said no. not that one"),
    ] {
        let person = Answering(answer, Arc::default());
        let calls = [&twice, &twice].map(|it| command(it));
        let both: [_; 2] =
            observe(agent(&scene.shell().build(), calls).person(person.clone())).await;
        both.iter().for_each(|observation| assert_has(&observation.text, &[told]));
        assert_eq!(person.1.lock().unwrap().len(), questions);
    }
}
