//! The limits on memory, processes and disk, set very low. Each command also ends by itself.

use tempfile::TempDir;
use windlass_shell::Shell;

use crate::harness::*;
use crate::scene::*;

#[tokio::test]
async fn a_command_over_a_limit_is_killed_and_the_limit_is_named() {
    let scene = scene!("python3");
    for sandbox in [true, false] {
        let shell = scene.shell().sandbox(sandbox).max_memory(48 << 20).max_processes(30).build();
        assert_has(&shell.limits().unwrap(), &["48 MiB of memory", "30 processes"]);
        let commands = [
            "python3 -c 'import time; held = b\"x\" * (64 << 20); time.sleep(60)'",
            "for _ in {1..40}; do sleep 60 & done; wait",
            "python3 -c 'import mmap, time; unused = mmap.mmap(-1, 1 << 30); time.sleep(0.3)'",
        ];
        let [memory, processes, within] = run(&shell, commands).await;
        assert_has(&memory, &["COMMAND_FAILED", "Memory limit", "48 MiB", "--max-memory"]);
        assert_has(&processes, &["COMMAND_FAILED", "Process limit", "--max-processes"]);
        assert_all(&[within], "exit code 0");
    }
}

#[tokio::test]
async fn a_job_is_not_told_of_as_killed_when_another_command_was() {
    let scene = scene!();
    let script = windlass_runtime::Scripted::new()
        .call("bash", serde_json::json!({"command": "sleep 60", "background": true}))
        .call("bash", command("for _ in {1..40}; do sleep 60 & done; wait"))
        .call("job", serde_json::json!({"id": 1}))
        .answer("done");
    let shell = scene.shell().max_processes(30).build();
    let agent = windlass_runtime::Agent::builder(script).tool(shell.tool()).tool(shell.job_tool());
    let [_, killed, job] = observe(agent).await;
    assert_has(&killed.text, &["Process limit"]);
    assert!(job.text.contains("is running") && !job.text.contains("limit"), "{}", job.text);
}

#[tokio::test]
async fn a_writer_is_stopped_before_the_disk_is_full_and_can_clear_up() {
    let _ = scene!("fallocate");
    // Other tests write little to this file system.
    let workspace = TempDir::new_in("/dev/shm").unwrap();
    let free = rustix::fs::statvfs(workspace.path()).map(|it| it.f_bavail * it.f_frsize).unwrap();
    let shell = Shell::builder(&workspace).min_free_disk(free).build();
    let write = "for _ in {1..48}; do head -c 1M /dev/zero >>big; sleep 0.02; done
        for _ in {1..20}; do head -c 512K /dev/zero >>big; sleep 1; done; echo finished";
    let [stopped, cleared, at_once] = run(&shell, [write, "rm big", "fallocate -l 64M big"]).await;
    assert_has(&at_once, &["No space left", "Disk limit"]);
    assert_has(&stopped, &["COMMAND_FAILED", "Disk limit", "--min-free-disk"]);
    assert!(!stopped.contains("finished"), "{stopped}");
    assert_all(&[cleared], "exit code 0");
}
