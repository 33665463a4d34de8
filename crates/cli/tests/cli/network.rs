//! `--allow-domain` and the limits through the binary, against servers that the tests start.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;

use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project};
use crate::sandbox::{Server, can_test, on_host};
use crate::shell::{assert_has, script, told};

/// `command` on a machine where `packages.test` is 127.0.0.1, so that no name server is asked.
fn with_own_hosts(project: &Project, command: &Command) -> Command {
    std::fs::write(project.outside("hosts"), "127.0.0.1 localhost packages.test\n").unwrap();
    let mount = "mount --bind ../hosts /etc/hosts && exec \"$@\"";
    project.through("unshare", &["-Urm", "sh", "-c", mount, "sh"], command)
}

#[test]
fn pip_installs_from_one_allowed_host_and_from_no_other() {
    if !can_test(&["python3 -m pip -V", "unshare -Urm true"]) {
        return;
    }
    let info = "../wheel/tiny-1.0.dist-info";
    let project = Project::new()
        .file("../wheel/tiny.py", "print('tiny works')")
        .file(&format!("{info}/METADATA"), "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        .file(&format!("{info}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        .file(&format!("{info}/RECORD"), "");
    let pack = "mkdir -p ../served/tiny; cd ../wheel
        python3 -m zipfile -c ../served/tiny/tiny-1.0-py3-none-any.whl *";
    assert!(on_host(&project, pack));
    let server = Server::start(&project.outside("served"));
    let install = |host: &str, allowed: &[&str]| {
        let fake = script(&[&format!(
            "rm -rf lib; python3 -m pip --isolated install -q --retries 0 --disable-pip-version-check \
             --trusted-host {host} -i http://{host}:{} -t lib tiny 2>&1 | tail -1; python3 lib/tiny.py",
            server.1
        )]);
        let flags: Vec<_> =
            allowed.iter().flat_map(|it| ["--allow-domain", it]).chain(["go"]).collect();
        with_own_hosts(&project, &project.run_command(&fake, &flags)).finish().exits(0);
        told(&fake).remove(0)
    };
    let port = server.1;
    assert_has(
        &install("localhost", &[&format!("localhost:{port}")]),
        &["exit code 0", "tiny works"],
    );
    assert_has(&install("packages.test", &["packages.test", "127.0.0.1"]), &["tiny works"]);
    let other = install("packages.test", &["other.test"]);
    assert_has(&other, &["COMMAND_FAILED", &format!("--allow-domain packages.test:{port}")]);
    let private = install("packages.test", &["packages.test"]);
    assert_has(&private, &["COMMAND_FAILED", "private address 127.0.0.1"]);
}

/// A proxy that answers every request itself, and hands over the heads that it got.
fn own_proxy() -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:dummy-password@{}", listener.local_addr().unwrap());
    let (heads, received) = mpsc::channel();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let mut head =
                || Vec::from_iter(lines.by_ref().take_while(|it| !it.is_empty())).join("\n");
            let first = head();
            if first.starts_with("CONNECT") {
                let _ = write!(&stream, "HTTP/1.1 200 OK\r\n\r\n");
                head();
            }
            let _ = heads.send(first);
            let _ = write!(&stream, "HTTP/1.0 200 OK\r\n\r\nfrom the user's proxy");
        }
    });
    (url, received)
}

#[test]
fn allowed_requests_go_through_the_users_proxy_and_the_loopback_never_does() {
    if !can_test(&["curl -V", "python3 -V", "unshare -Urm true"]) {
        return;
    }
    let own_server = "python3 -c 'import http.server as h, threading, urllib.request as r
s = h.HTTPServer((\"127.0.0.1\", 0), h.SimpleHTTPRequestHandler)
threading.Thread(target=s.handle_request, daemon=True).start()
print(r.urlopen(f\"http://localhost:{s.server_port}/page\").read())'";
    let (project, (url, heads)) = (Project::new().file("page", "from its own server"), own_proxy());
    let run = |commands: &[&str], flags: &[&str]| {
        let fake = script(commands);
        let mut command = with_own_hosts(&project, &project.run_command(&fake, flags));
        command.env("http_proxy", &url).env("HTTPS_PROXY", &url).finish().exits(0);
        told(&fake)
    };
    let commands =
        ["curl -s packages.test/a", "curl -sp packages.test/b", "curl -s other.test", own_server];
    let told =
        run(&commands, &["--allow-domain", "packages.test", "--allow-domain", "127.0.0.1", "go"]);
    assert_eq!(told[..2], ["exit code 0\nfrom the user's proxy"; 2]);
    assert_has(&told[2], &["--allow-domain other.test"]);
    assert_has(&told[3], &["from its own server"]);
    assert_has(&run(&[own_server], &["--allow-network", "go"])[0], &["from its own server"]);

    let [plain, tunnel] = &Vec::from_iter(heads.try_iter())[..] else { panic!("two got through") };
    let login = "Basic bWU6ZHVtbXktcGFzc3dvcmQ=";
    assert_has(plain, &["GET http://packages.test/a", login]);
    assert_has(tunnel, &["CONNECT packages.test:80", login]);
}

#[test]
fn an_allowed_host_is_open_to_http_get_and_a_bad_one_is_an_error() {
    if !can_test(&["python3 -V"]) {
        return;
    }
    let project = Project::new().file("../served/page.txt", "the page");
    let server = Server::start(&project.outside("served"));
    let host = format!("127.0.0.1:{}", server.1);
    let get = Turn::call("http_get", json!({"url": format!("http://{host}/page.txt")}));
    let fake = Fake::script([get, Turn::answer("done")]);
    project.run(&fake, &["--allow-domain", &host, "go"]).exits(0);
    assert_has(&told(&fake)[0], &["the page"]);
    project.run(&fake, &["--allow-domain", "a.test/path", "go"]).exits(2).says("is not a host");
}

#[test]
fn each_limit_has_an_option_and_doctor_lists_them() {
    if !can_test(&["python3 -V"]) {
        return;
    }
    let fake = script(&["python3 -c 'import time; held = b\"x\" * (64 << 20); time.sleep(60)'"]);
    let project = Project::new().config("max_processes = 77\nmin_free_disk = '3 MiB'");
    project.run(&fake, &["--max-memory", "48M", "go"]).exits(0);
    assert_has(&told(&fake)[0], &["COMMAND_FAILED", "Memory limit", "48 MiB"]);
    let doctor = project.windlass(&["doctor"]);
    assert_has(&doctor.stdout, &["of memory, 77 processes and threads, and 3 MiB of disk"]);
}
