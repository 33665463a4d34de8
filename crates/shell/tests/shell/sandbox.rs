//! What the sandbox stops, on files, listeners and processes that the tests make, and what it lets be.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::sync::Arc;

use serde_json::json;
use tempfile::TempDir;
use windlass_core::{Answer, ErrorCode};
use windlass_runtime::{Agent, Hidden, PathGlob, Scripted, Tool};
use windlass_shell::Shell;

use crate::harness::*;
use crate::scene::*;

#[tokio::test]
async fn nothing_outside_can_be_changed_and_the_flag_is_named() {
    let scene = scene!();
    symlink(&scene.outside, scene.workspace.join("link")).unwrap();
    let before = fs::metadata(scene.outside.join("file")).unwrap().permissions().mode();
    let commands = [
        "echo x >../outside/new",
        "echo x >link/file",
        "chmod 777 ../outside/file",
        "rm ../outside/file",
        "ln ../outside/file hard && echo x >hard",
        "mkdir -p ../fresh/a",
    ];
    let texts = run(&scene.shell().build(), commands).await;
    assert_all(&texts, "COMMAND_FAILED");
    assert_has(&texts[0], &[&format!("--allow-write {}.", scene.outside.display())]);
    assert_has(&texts[5], &[&format!("--allow-write {}/fresh.", scene.root.path().display())]);
    assert_eq!(scene.host("ls ../outside; cat ../outside/file"), "file\noriginal");
    assert_eq!(fs::metadata(scene.outside.join("file")).unwrap().permissions().mode(), before);

    let allowed = scene.shell().allow_write(&scene.outside).allow_write("../fresh").build();
    assert_all(&run(&allowed, [commands[0], "touch ../fresh/x"]).await, "exit code 0");
    assert_eq!(read(scene.outside.join("new")), "x\n");
}

#[tokio::test]
async fn an_error_in_a_log_is_not_blamed_on_the_sandbox_but_one_in_a_pipeline_is() {
    let scene = scene!();
    scene.host("echo 'app: /var/x: Read-only file system; Connection refused' >log");
    let commands = ["tail log", "touch ../new | cat", "sh make.sh 2>&1 | tail"];
    scene.host("echo 'touch ../new' >make.sh");
    let [log, piped, unsigned] = run(&scene.shell().build(), commands).await;
    assert_has(&unsigned, &["exit code 0", "--allow-write"]);
    assert!(!log.contains("sandbox"), "{log}");
    assert_has(&piped, &["exit code 0", "--allow-write"]);
}

#[tokio::test]
async fn tmp_is_private_and_lasts_for_the_run() {
    let scene = scene!();
    let hosts = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let path = hosts.path().display();
    let write = format!("test ! -e {path} && echo mine >{path} && touch /dev/shm/x $(mktemp)");
    let [_, later] = run(&scene.shell().build(), [&write, &format!("cat {path}")]).await;
    assert_eq!(later, "exit code 0\nmine\n");
    assert_eq!(read(hosts.path()), "");
}

#[tokio::test]
async fn a_path_that_the_private_tmp_hides_is_explained_and_the_named_flag_opens_it() {
    let scene = scene!();
    let hosts = TempDir::new_in("/tmp").unwrap();
    fs::write(hosts.path().join("file"), "original").unwrap();
    let path = hosts.path().display();
    let (look, write) = (format!("cat {path}/file"), format!("echo x >{path}/new"));
    let commands = [&look, &write, &format!("cat {path}-absent"), "cat ../outside/absent"];
    let [looked, wrote, absent @ ..] = run(&scene.shell().build(), commands).await;
    assert_has(&looked, &["/tmp is private", &format!("--allow-write {path}/file.")]);
    assert_has(&wrote, &[&format!("--allow-write {path}.")]);
    absent.iter().for_each(|text| assert!(!text.contains("sandbox"), "{text}"));
    let allowed = scene.shell().allow_write(hosts.path()).build();
    assert_all(&run(&allowed, [&look, &write]).await, "exit code 0");
}

#[tokio::test]
async fn a_sub_agent_shares_the_sandbox_and_its_end_does_not_close_it() {
    let scene = scene!();
    let script = Scripted::new()
        .call("bash", command("echo parent >/tmp/shared"))
        .call("delegate", json!({"task": "add a line"}))
        .call("bash", command("echo child >>/tmp/shared"))
        .answer("added")
        .call("bash", command("cat /tmp/shared"))
        .answer("done");
    let agent = Agent::builder(script).tool(scene.shell().build().tool()).delegation();
    let observations = follow(agent.build().unwrap().start("go").unwrap()).await;
    assert_eq!(observations.last().unwrap().text, "exit code 0\nparent\nchild\n");
}

#[tokio::test]
async fn a_submodule_commits_but_keeps_its_hooks() {
    let scene = scene!("git");
    scene.host(&format!(
        "(cd ../outside; git init -q; {COMMIT} first)
         git init -q; git -c protocol.file.allow=always submodule add -q ../outside module"
    ));
    let hook = format!("touch {}/.git/modules/module/hooks/pre-push", scene.workspace.display());
    for (workspace, cd) in [(".", "module"), ("module", ".")] {
        let shell = Shell::builder(scene.workspace.join(workspace)).build();
        let [commit, hook] = run(&shell, [&format!("cd {cd} && {COMMIT} next"), &hook]).await;
        assert_all(&[commit], "exit code 0");
        assert_has(&hook, &["COMMAND_FAILED", "--no-sandbox"]);
    }
}

#[tokio::test]
async fn protected_paths_hold_even_if_absent_or_linked_and_leave_no_trace() {
    let scene = scene!();
    scene.host(
        "mkdir conf; echo kept >conf/a; echo kept >real; ln -s real link; ln -s absent dangling",
    );
    let shell = scene.shell().protect("conf/a").protect(".windlass/config.toml").protect("link");
    let commands = [
        "echo x >conf/a",
        "mv conf other",
        "mkdir -p .windlass && echo x >.windlass/config.toml",
        "rmdir .windlass",
        "echo x >real",
        "rm link",
        "echo x >dangling",
    ];
    let texts = run(&shell.protect("dangling").build(), commands).await;
    assert_all(&texts, "COMMAND_FAILED");
    texts[..3].iter().for_each(|text| assert_has(text, &["--no-sandbox"]));
    assert_eq!(scene.host("ls -A; cat conf/a link"), "conf\ndangling\nlink\nreal\nkept\nkept\n");
}

#[tokio::test]
async fn git_commits_but_its_hooks_and_config_stay_as_they_are() {
    let scene = scene!("git");
    scene.host(&format!("git init -q --template=; {COMMIT} first; git worktree add -q ../linked"));
    scene.host("mkdir sub");
    let git = scene.workspace.join(".git");
    let config = read(git.join("config"));
    for workspace in ["work", "linked", "work/sub"] {
        let shell = Shell::builder(scene.root.path().join(workspace)).build();
        let git = git.display();
        let commands = [
            &format!("date +%N >file && git add . && {COMMIT} second && git gc -q") as &str,
            &format!("echo ../elsewhere >{git}/commondir"),
            "git config core.pager evil",
            &format!("mkdir -p {git}/hooks && echo x >{git}/hooks/pre-commit"),
            &format!("mv {git} {git}2"),
            &format!("echo x >{git}/worktrees/linked/commondir"),
        ];
        let [commit, redirect, refused @ ..] = run(&shell, commands).await;
        assert_all(&[commit], "exit code 0");
        assert_has(&redirect, &["The sandbox removed"]);
        assert_all(&refused, "COMMAND_FAILED");
        assert_has(&refused[0], &["--no-sandbox"]);
    }
    assert_eq!(scene.host("git rev-list --all --count"), "4\n");
    assert_eq!(read(git.join("config")), config);
    assert!(!git.join("hooks").exists() && !git.join("commondir").exists());
}

#[tokio::test]
async fn a_git_file_does_not_open_up_another_repository() {
    let scene = scene!("git");
    scene.host("git init -q ../outside; echo gitdir: ../outside/.git >.git");
    assert_all(&run(&scene.shell().build(), ["touch ../outside/.git/x"]).await, "COMMAND_FAILED");
}

#[tokio::test]
async fn a_protected_file_that_is_replaced_from_outside_is_protected_again() {
    let scene = scene!("git");
    scene.host("git init -q");
    let calls = [
        command("true"),
        json!({"command": "git config user.name Outside", "outside_sandbox": true}),
        command("echo '#' >>.git/config || echo refused"),
    ];
    let person = Answering(Answer::Once, Arc::default());
    let [_, _, inside] = observe(agent(&scene.shell().build(), calls).person(person)).await;
    assert_has(&inside.text, &["refused"]);
    assert_eq!(scene.host("git config user.name"), "Outside\n");
}

#[tokio::test]
async fn hidden_paths_are_empty_and_the_workspace_may_be_in_one() {
    let scene = scene!();
    scene.host("echo dummy-key >key; echo visible >other");
    let shell = scene.shell().hide(scene.root.path()).hide("key").build();
    let commands = ["cat ../outside/file", "cat ./key; mv key moved; cat moved", "cat other"];
    let [directory, file, other] = run(&shell, commands).await;
    assert_has(&directory, &["No such file", "hidden on purpose"]);
    assert!(!file.contains("dummy-key"), "{file}");
    assert_eq!(other, "exit code 0\nvisible\n");
}

#[tokio::test]
async fn a_glob_hides_what_it_matches_also_later_and_a_default_can_be_revealed() {
    let scene = scene!();
    scene.host("mkdir -p a/b; echo dummy-key >a/b/old.pem; echo dummy-login | tee ../outside/{login,other}");
    let glob = |pattern: &str| PathGlob::new(&scene.workspace, pattern).unwrap();
    let hidden = Hidden::default().by_default(&scene.outside).hide(glob("*.pem"));
    let shell = scene.shell().hidden(hidden.reveal(glob("../outside/login"))).build();
    let commands = [
        "cat a/b/old.pem",
        "echo dummy-key >new.pem",
        "cat *.pem; grep -r dummy .; ln a/b/old.pem x; mv a c; cat x c/b/*; cat ../outside/other",
        "cat ../outside/login",
    ];
    let [named, _, tried, revealed] = run(&shell, commands).await;
    assert_has(&named, &["COMMAND_FAILED", "Permission denied", "sandbox"]);
    assert!(!tried.contains("dummy-"), "{tried}");
    assert_eq!(revealed, "exit code 0\ndummy-login\n");
}

#[tokio::test]
async fn a_listener_on_the_host_is_out_of_reach_until_the_network_is_allowed() {
    let scene = scene!();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect = format!("echo hi >/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    let [refused] = run(&scene.shell().build(), [&connect]).await;
    assert_has(&refused, &["COMMAND_FAILED", "--allow-domain localhost:", "--allow-network"]);
    assert!(listener.accept().is_err());
    assert_all(&run(&scene.shell().allow_network(true).build(), [&connect]).await, "exit code 0");
    assert!(listener.accept().is_ok());
}

#[tokio::test]
async fn a_daemons_unix_socket_is_out_of_reach_until_it_is_allowed() {
    let scene = scene!("python3");
    let listener = UnixListener::bind(scene.outside.join("socket")).unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect =
        "python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"../outside/socket\")'";
    let [refused] = run(&scene.shell().allow_network(true).build(), [connect]).await;
    assert_has(&refused, &["COMMAND_FAILED", "--no-sandbox"]);
    assert!(listener.accept().is_err());
    let allowed = scene.shell().allow_write("../outside/socket").build();
    assert_all(&run(&allowed, [connect]).await, "exit code 0");
    assert!(listener.accept().is_ok());
}

#[tokio::test]
async fn this_process_can_be_neither_read_nor_signalled() {
    let scene = scene!();
    let pid = std::process::id();
    let commands = [&format!("cat /proc/{pid}/environ") as &str, &format!("kill -0 {pid}")];
    assert_all(&run(&scene.shell().build(), commands).await, "COMMAND_FAILED");
}

#[tokio::test]
async fn ordinary_programs_find_their_devices_terminals_and_loopback() {
    let scene = scene!("python3", "git");
    let commands = [
        "head -c 8 /dev/urandom >/dev/null && diff <(echo a) <(echo a)",
        "python3 -c 'import os, multiprocessing as m; os.openpty(); m.Lock()'",
        "python3 -c 'import socket as s; l = s.create_server((\"localhost\", 0)); \
         s.create_connection(l.getsockname())'",
        "git init -q && git config user.name Test",
        "mkdir a b && touch a/x && mv a/x b && mv b /tmp/b && ln -s x y",
    ];
    assert_all(&run(&scene.shell().protect(".git/hooks").build(), commands).await, "exit code 0");
}

#[tokio::test]
async fn read_only_holds_for_the_workspace_whoever_says_yes() {
    let scene = scene!();
    let shell = scene.shell().sandbox(false).read_only(true).allow_write(&scene.outside).build();
    assert!(shell.tool().spec().parameters["properties"].get("outside_sandbox").is_none());
    let calls = [
        command("touch new ../outside/new"),
        json!({"command": "touch new", "outside_sandbox": true}),
        command("cp ../outside/file /tmp/copy"),
    ];
    let person = Answering(Answer::Once, Arc::default());
    let [write, out, tmp] = observe(agent(&shell, calls).person(person.clone())).await;
    assert_has(&write.text, &["COMMAND_FAILED", "this run is read-only"]);
    assert!(out.error.is_some() && tmp.error.is_none());
    assert!(person.1.lock().unwrap().is_empty());
    assert_eq!(scene.host("ls -A . ../outside"), ".:\n\n../outside:\nfile\n");
}

#[tokio::test]
async fn a_blocked_command_runs_outside_only_if_a_person_agrees() {
    let scene = scene!();
    let shell = scene.shell().build();
    let append = "echo x >>../outside/file";
    let leave = json!({"command": append, "outside_sandbox": true});
    let [alone] = observe(agent(&shell, [leave.clone()])).await;
    assert_eq!(alone.error, Some(ErrorCode::Denied));

    let person = Answering(Answer::No("not that".into()), Arc::default());
    let [kept, denied] = observe(agent(&shell, [command(append), leave]).person(person)).await;
    assert_has(&kept.text, &["COMMAND_FAILED", "not that"]);
    assert_has(&denied.text, &["DENIED", "not that"]);
    assert_eq!(read(scene.outside.join("file")), "original");

    let person = Answering(Answer::Always, Arc::default());
    let calls = [append, append, "exit 1"].map(command);
    let [first, second, _] = observe(agent(&shell, calls).person(person.clone())).await;
    assert_eq!([first.error, second.error], [None, None]);
    assert_eq!(read(scene.outside.join("file")), "originalx\nx\n");
    let [question] = &person.1.lock().unwrap()[..] else { panic!("one question was enough") };
    assert_has(&question.reason, &["outside/file", "partly run"]);
}
