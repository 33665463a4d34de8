//! Asking in a terminal about a host that the sandbox would block.

use std::net::TcpListener;

use super::chat;
use crate::harness::Project;
use crate::sandbox::can_test;
use crate::shell::{assert_has, script, told};

#[test]
fn a_connection_waits_for_no_once_or_always() {
    if !can_test(&[]) {
        return;
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let commands =
        [1, 2, 3, 4].map(|n| format!(": </dev/tcp/127.0.0.1/{port} && echo reached {n}"));
    let (project, fake) = (Project::new(), script(&commands.each_ref().map(String::as_str)));
    let window = chat(&project, &fake, &[]);
    window.send("connect");
    for (asked, answer) in (1..).zip(["n not yet\r", "y\r", "a\r"]) {
        window.until("a question", |screen| screen.contents().matches("Approve?").count() == asked);
        window.shows(&format!("localhost:{port}")).press(answer);
    }
    window.until("the answer", |_| fake.requests().len() == 5);
    let told = told(&fake);
    assert_has(&told[0], &["COMMAND_FAILED", "The user said no. not yet"]);
    told[1..].iter().for_each(|text| assert_has(text, &["exit code 0\nreached"]));
}

#[test]
fn a_yes_to_a_host_opens_the_package_caches_and_nothing_else() {
    if !can_test(&[]) {
        return;
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    // To the proxy this is a name, and it resolves to the loopback with no name server.
    let host = format!("127.1:{}", listener.local_addr().unwrap().port());
    let write = "touch ~/.npm/entry && echo cached; touch ~/.npm/../other || echo refused";
    let connect = format!(
        "exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; \
         printf 'CONNECT {host} HTTP/1.1\\r\\n\\r\\n' >&3; head -1 <&3; {write}"
    );
    let (project, fake) = (Project::new(), script(&[&format!("({write}) 2>&-"), &connect]));
    std::fs::create_dir_all(project.outside("home/.npm")).unwrap();
    let window = chat(&project, &fake, &[]);
    window.send("install");
    for asked in 1..=2 {
        window.until("a question", |screen| screen.contents().matches("Approve?").count() == asked);
        window.press("y\r");
    }
    window.until("the answer", |_| fake.requests().len() == 3);
    let told = told(&fake);
    assert!(!told[0].contains("cached"), "{}", told[0]);
    assert_has(&told[1], &["200", "cached", "refused"]);
}
