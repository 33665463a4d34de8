//! `http_get` through the binary: which hosts it reaches, and pages that are costly to read.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project};

/// Serves `page` at every path, and gives its host and port.
fn site(page: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
            let response = format!("HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}");
            socket.write_all(response.as_bytes()).unwrap();
        }
    });
    host
}

fn fetching(hosts: &[String]) -> Fake {
    let get = |host| Turn::call("http_get", json!({"url": format!("http://{host}/")}));
    Fake::script(hosts.iter().map(get).chain([Turn::answer("Done.")]))
}

#[test]
fn an_allowed_domain_is_fetched_and_another_host_is_not() {
    let hosts = [site("<p>open".into()), site("<p>shut".into())];
    let (project, fake) = (Project::new(), fetching(&hosts));
    project.run(&fake, &["--allow-domain", &hosts[0], "Fetch both."]).exits(0);
    let request = fake.requests().pop().unwrap();
    let seen = request.results();
    assert!(seen[0].ends_with("open") && seen[1].starts_with("DENIED"), "{seen:?}");
    let wrong = ["--allow-network", "--allow-host", "a.test/path", "Go."];
    project.run(&fake, &wrong).exits(2).says("`a.test/path` is not a host");
}

#[test]
fn vast_spans_and_deep_nesting_are_read_in_half_a_gigabyte() {
    let spanned = format!("<table>{}", "<tr><td rowspan=9999 colspan=1000>a".repeat(4000));
    let hosts = [spanned, "<b>".repeat(600_000)].map(|page| site(page + "bottom"));
    let (project, fake) = (Project::new(), fetching(&hosts));
    let run = project.run_command(&fake, &["--allow-domain", "127.0.0.1", "Fetch both."]);
    project.through("prlimit", &["--data=536870912"], &run).finish().exits(0);
    let request = fake.requests().pop().unwrap();
    assert_eq!(request.results().iter().filter(|seen| seen.ends_with("bottom")).count(), 2);
}
