//! A child takes all that it started with it.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a test's own setup may panic")]

use std::process::Command;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use windlass_process::{Child, Process};

fn sh(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

#[tokio::test]
async fn ending_or_dropping_it_kills_orphans_and_other_sessions_that_ignore_term() {
    for ends in [true, false] {
        let script = "trap '' TERM; (sleep 300 &); setsid sh -c 'echo $$; exec sleep 300' & wait";
        let (child, pipes) = Child::spawn(sh(script)).unwrap();
        let (mut output, mut line) = (BufReader::new(pipes.stdout), String::new());
        output.read_line(&mut line).await.unwrap();
        let detached = Process::find(line.trim().parse().unwrap()).unwrap();
        assert!(detached.command_line().contains("sleep 300"));
        if ends {
            child.end(Duration::from_millis(50)).await;
        } else {
            drop(child);
        }
        // Each of them holds the pipe.
        let closed =
            tokio::time::timeout(Duration::from_secs(60), output.read_to_string(&mut line));
        assert_eq!(closed.await.unwrap().unwrap(), 0);
    }
}

#[tokio::test]
async fn a_process_keeps_its_name_and_variables_while_it_becomes_other_programs() {
    let mut command = sh(&format!("echo $$; exec {} sleep 300", "env ".repeat(100)));
    command.env("MARK", "1");
    let (_child, pipes) = Child::spawn(command).unwrap();
    let mut line = String::new();
    BufReader::new(pipes.stdout).read_line(&mut line).await.unwrap();
    let process = Process::find(line.trim().parse().unwrap()).unwrap();
    while process.command_line() != "sleep 300" {
        assert!(process.has_variable("MARK=1") && !process.command_line().is_empty());
    }
}

#[tokio::test]
async fn the_exit_status_is_kept_and_a_missing_program_is_an_error() {
    let (child, _pipes) = Child::spawn(sh("exit 3")).unwrap();
    assert_eq!(child.exited().await.unwrap().code(), Some(3));
    assert_eq!(child.status().unwrap().code(), Some(3));
    let missing = Child::spawn(Command::new("no-such-program")).err().unwrap();
    assert_eq!(missing.kind(), std::io::ErrorKind::NotFound);
}
