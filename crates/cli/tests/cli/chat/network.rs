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
