//! A project's secrets: found, masked, and never overwritten by their mask.

use std::process::Command;

use serde_json::{Value, json};
use windlass_core::ErrorCode::{Denied, NoMatch};
use windlass_core::Observation;
use windlass_runtime::{FnTool, Hidden, PathGlob, Secrets};
use windlass_tools::SecretGuard;

use crate::bench::{Bench, Calls, assert_fails, assert_says, observe};

const ENV: &str = "API_TOKEN=dummy-0123\nPORT=80\n";

fn guarded(bench: &Bench, hidden: Hidden, calls: Calls) -> Vec<Observation> {
    let root = bench.root.clone();
    let sh = FnTool::new("sh", "Runs a command.", move |args: Value| {
        let mut sh = Command::new("sh");
        let output = sh.args(["-c", args["command"].as_str().unwrap()]).current_dir(&root).output();
        async { Ok(String::from_utf8(output.unwrap().stdout).unwrap()) }
    });
    let secrets = Secrets::default();
    let guard = SecretGuard::new(&bench.root, secrets.clone(), hidden);
    observe(bench.agent(calls).tool(sh).secrets(secrets).observer(guard))
}

fn sh(command: &str) -> (&'static str, Value) {
    ("sh", json!({"command": command}))
}

#[test]
fn the_secrets_of_every_env_file_and_remote_are_masked_wherever_they_turn_up() {
    let bench = Bench::new(&[
        (".env", ENV),
        ("api/.env.local", "\u{feff}DATABASE_URL=postgres://app:dummy-4567@db/x\r\n"),
        (".git/config", "[remote \"origin\"]\n\turl = https://me:dummy-89ab@example.com/x\n"),
        ("node_modules/x/.env", "TOKEN=dummy-cdef\n"),
        ("notes", "dummy-0123 dummy-4567 dummy-89ab default\n"),
    ]);
    let calls = vec![
        ("read_file", json!({"path": "notes"})),
        ("search_files", json!({"pattern": "TOKEN", "path": "node_modules"})),
        sh("echo SECRET=dummy-$((6*7)) > late.env; cut -d= -f2 late.env"),
        ("edit_file", json!({"path": ".env", "old": "[REDACTED]\nPORT=80", "new": "x"})),
    ];
    let seen = guarded(&bench, Hidden::default(), calls);
    assert_eq!(seen[0].text, "[REDACTED] [REDACTED] [REDACTED] default\n");
    assert_eq!(seen[1].text, "node_modules/x/.env:1:TOKEN=[REDACTED]");
    assert_eq!(seen[2].text, "[REDACTED]\n");
    assert_fails(&seen[3], NoMatch, "stands for a secret");
}

#[test]
fn a_file_in_which_a_command_wrote_the_mask_over_a_secret_is_put_back() {
    let bench = Bench::new(&[(".env", ENV), ("app.yml", "token: dummy-0123\n")]);
    let calls = vec![
        sh("printf 'API_TOKEN=[REDACTED]\\nPORT=81\\n' > .env"),
        sh("echo 'token: [REDACTED]' >app.yml"),
        ("write_file", json!({"path": "draft", "content": "API_TOKEN=[REDACTED]\n"})),
        sh("rm .env"),
        sh("mv draft .e''nv"),
        sh("sed -i.old s/80/82/ .env; grep -cF '[REDACTED]' .env"),
    ];
    let seen = guarded(&bench, Hidden::default(), calls);
    [0, 1, 4].into_iter().for_each(|at| assert_fails(&seen[at], Denied, "put back"));
    assert_says(&seen[2], "not the value behind it");
    assert_eq!(seen[5].text, "0\n");
    assert_eq!(bench.get(".env"), ENV.replace("80", "82").as_bytes());
    assert_eq!(bench.get("app.yml"), b"token: dummy-0123\n");
}

#[test]
fn hidden_files_are_left_out_and_revealed_ones_are_not_masked() {
    let mut bench = Bench::new(&[(".env", ENV), ("a/b.pem", "key"), ("a/c", "key")]);
    bench.link("other", "a/b.pem");
    bench.link("alias.pem", "a/c");
    let glob = |pattern| PathGlob::new(&bench.root, pattern).unwrap();
    let hidden = Hidden::default().hide(glob("*.pem")).reveal(glob(".env"));
    bench.files = bench.files.clone().hidden(hidden.clone());
    let read = |path| ("read_file", json!({"path": path}));
    let search = ("search_files", json!({"pattern": "key", "path": "a"}));
    let write = ("write_file", json!({"path": "new.pem", "content": ""}));
    let calls =
        vec![read(".env"), search, read("a/b.pem"), read("other"), read("alias.pem"), write];
    let seen = guarded(&bench, hidden, calls);
    assert_eq!(seen[0].text, ENV);
    assert_eq!(seen[1].text, "a/c:1:key\n[Left out as private: 1 path.]");
    seen[2..].iter().for_each(|seen| assert_fails(seen, Denied, "is private"));
}

#[test]
fn a_new_env_file_is_found_in_a_directory_that_had_long_been_still() {
    let bench = Bench::new(&[("api/deep/notes", ""), ("venv/pyvenv.cfg", ""), ("venv/.env", ENV)]);
    let calls = vec![
        sh("sleep 2.2; cut -d= -f2 venv/.en?"),
        sh("cd api/deep; echo SECRET=dummy-$((6*7)) > .env; cut -d= -f2 .env"),
    ];
    let seen = guarded(&bench, Hidden::default(), calls);
    assert_eq!([&seen[0].text, &seen[1].text], ["dummy-0123\n80\n", "[REDACTED]\n"]);
}
