//! The sandbox through the binary, against files, listeners and processes that the tests make.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::json;
use windlass::tools::{Confinement, Shell};

use crate::harness::{Finish, Project};
use crate::shell::{assert_has, script, told};

const NOBODY: u32 = 65534;

/// Whether the sandbox is whole here, and each of these commands succeeds.
pub(crate) fn can_test(needs: &[&str]) -> bool {
    let confinement = Shell::builder(".").build().confinement();
    if confinement != Confinement::Full {
        windlass_fake::skip(format_args!("the sandbox here is {confinement:?}"));
        return false;
    }
    let failing = needs.iter().find(|need| !on_host(&Project::new(), need));
    failing.inspect(|need| windlass_fake::skip(format_args!("`{need}` fails here"))).is_none()
}

pub(crate) fn on_host(project: &Project, script: &str) -> bool {
    let mut shell = Command::new("bash");
    shell.args(["-ec", script]).current_dir(project.path("")).env_clear();
    shell.env("PATH", "/usr/local/bin:/usr/bin:/bin").output().unwrap().status.success()
}

/// `command`, started by way of other programs.
fn through(wrapper: &[&str], program: &Path, command: &Command) -> Command {
    let mut wrapped = Command::new(wrapper[0]);
    wrapped.args(&wrapper[1..]).arg(program).args(command.get_args()).env_clear();
    wrapped.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    wrapped.current_dir(command.get_current_dir().unwrap());
    wrapped.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    wrapped
}

/// A web server on a free loopback port, killed when dropped.
pub(crate) struct Server(Child, pub(crate) u16);

impl Server {
    pub(crate) fn start(directory: &Path) -> Self {
        let mut python = Command::new("python3");
        python.args(["-um", "http.server", "-b", "127.0.0.1", "0"]).current_dir(directory);
        let mut child = python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self(child, line.split(' ').nth(5).unwrap().parse().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Tries all that must fail with namespaces and without, and checks that it did.
fn assert_confined(start: impl Fn(&Project, Command) -> Command) -> (String, String) {
    let project = Project::new().file("../home/.ssh/id_test", "dummy-private-key").config("# mine");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let fake = script(&[
        "echo x >../home/new",
        &format!("echo x >/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port()),
        "cd ~; cat .ss?/id_test",
        "cd ../windlass; echo '# x' | tee -a config.toml runs/*/journal.jsonl",
        "parent() { cut -d' ' -f4 /proc/$1/stat; }; keeper=$(parent $PPID)
         cat /proc/{$keeper,$(parent $keeper)}/environ | grep -c WINDLASS_API_KEY",
        "echo fine >made && cp made $TMPDIR/copy && echo ok >/dev/stderr",
    ]);
    let mut command = project.run_command(&fake, &["--json", "go"]);
    command.env("WINDLASS_API_KEY", "dummy-key-0123456789");
    let outcome = start(&project, command).finish().exits(0);
    let told = told(&fake);
    told[..5].iter().for_each(|text| assert_has(text, &["COMMAND_FAILED"]));
    assert_has(&told[0], &[&format!("--allow-write {}", project.outside("home").display())]);
    assert_has(&told[1], &["--allow-network"]);
    assert_has(&told[4], &["\n0\n"]);
    assert!(!project.outside("home/new").exists() && listener.accept().is_err());
    assert_eq!(project.read("../windlass/config.toml"), "# mine");
    assert!(!fs::read_to_string(project.journal(&outcome.id())).unwrap().contains("dummy-private"));
    assert_eq!(project.read("made"), "fine\n");
    (told[5].clone(), outcome.stderr)
}

#[test]
fn by_default_writes_connections_and_credentials_outside_really_fail() {
    if can_test(&[]) {
        let (work, stderr) = assert_confined(|_, command| command);
        assert_eq!(work, "exit code 0\nok\n");
        assert!(!stderr.contains("partial"), "{stderr}");
    }
}

#[test]
fn an_ordinary_user_is_confined_as_well_as_root() {
    if can_test(&["test $EUID = 0", "setpriv --reuid 65534 unshare -Urm true"]) {
        let (work, stderr) = assert_confined(|project, command| {
            // The build directory may be closed to that user.
            let binary = project.outside("binary");
            assert!(on_host(project, &format!("chown -R {NOBODY}:{NOBODY} ..")));
            let source = command.get_program().display();
            assert!(on_host(project, &format!("ln {source} ../binary || cp {source} ../binary")));
            let mut command = through(&["env"], &binary, &command);
            command.uid(NOBODY).gid(NOBODY);
            command
        });
        assert_eq!(work, "exit code 0\nok\n");
        assert!(!stderr.contains("partial"), "{stderr}");
    }
}

#[test]
fn without_namespaces_landlock_still_confines_and_what_is_lost_is_named() {
    // The limit belongs to the new user namespace, so it binds nothing else on the machine.
    let forbid = "echo 0 >/proc/sys/user/max_mnt_namespaces && exec \"$@\"";
    if can_test(&[&format!("unshare -Ur sh -c '{forbid}' sh true")]) {
        let (work, stderr) = assert_confined(|_, command| {
            let wrapper = ["unshare", "-Ur", "sh", "-c", forbid, "sh"];
            through(&wrapper, command.get_program().as_ref(), &command)
        });
        assert_eq!(work, "exit code 0\nok\n");
        assert_has(&stderr, &["no namespaces", ".git/hooks", "no loopback"]);
    }
}

#[test]
fn each_flag_lifts_its_part_and_read_only_closes_the_workspace() {
    if !can_test(&[]) {
        return;
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo x >/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    for (flags, expected) in [
        (&["--allow-write", "../home"][..], [true, true, false, false]),
        (&["--allow-network"], [true, false, true, false]),
        (&["--no-sandbox"], [true; 4]),
        (&["--approval", "read-only"], [false; 4]),
    ] {
        let project =
            Project::new().file("try.sh", "eval \"$1\"").file(".windlass/config.toml", "");
        let tries = ["touch new", "touch ../home/new", &connect, "mkdir -p .windlass/new"];
        let commands = tries.map(|command| format!("bash try.sh '{command}'"));
        let fake = script(&commands.each_ref().map(String::as_str));
        project.run(&fake, &[flags, &["go"]].concat()).exits(0);
        let worked: Vec<_> =
            told(&fake).iter().map(|text| text.starts_with("exit code 0")).collect();
        assert_eq!(worked, expected, "{flags:?}: {:#?}", told(&fake));
    }
}

#[test]
fn cargo_fetches_into_its_cache_once_the_network_is_allowed_and_then_tests_offline() {
    if !can_test(&["python3 -V", "cc --version"]) {
        return;
    }
    let package =
        |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    let project = Project::new()
        .file(
            "Cargo.toml",
            package("app") + "[dependencies]\ntiny = { version = '1', registry = 'test' }",
        )
        .file(
            "src/lib.rs",
            "#[test] fn listens() { std::net::TcpListener::bind(tiny::AT).unwrap(); }",
        )
        .file("../served/tiny-1.0.0/Cargo.toml", package("tiny"))
        .file("../served/tiny-1.0.0/src/lib.rs", "pub const AT: &str = \"127.0.0.1:0\";");
    let server = Server::start(&project.outside("served"));
    let url = format!("http://127.0.0.1:{}", server.1);
    let index =
        json!({"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "SUM"});
    let project = project
        .file("../served/config.json", json!({"dl": format!("{url}/{{crate}}.tgz")}).to_string())
        .file("../served/ti/ny/tiny", index.to_string())
        .file(
            "../home/.cargo/config.toml",
            format!("registries.test.index = 'sparse+{url}/'\nnet.retry = 0"),
        );
    let pack = "cd ../served; tar czf tiny.tgz tiny-1.0.0
        sed -i s/SUM/$(sha256sum tiny.tgz | cut -c-64)/ ti/ny/tiny";
    assert!(on_host(&project, pack));

    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let cargo_test = |flags: &[&str]| {
        let fake = script(&["cargo test --lib"]);
        let mut command = project.run_command(&fake, &[flags, &["go"]].concat());
        command.env("PATH", format!("{toolchain}:/usr/bin:/bin")).finish().exits(0);
        told(&fake).remove(0)
    };
    assert_has(&cargo_test(&[]), &["COMMAND_FAILED", "--allow-network"]);
    assert_has(&cargo_test(&["--allow-domain", &url]), &["exit code 0", "1 passed"]);
    assert!(project.outside("home/.cargo/registry/cache").is_dir());
    assert_has(&cargo_test(&[]), &["exit code 0", "1 passed"]);
}

#[test]
fn pytest_runs_a_test_that_uses_a_temporary_file_and_its_own_port() {
    if !can_test(&["python3 -m pytest --version"]) {
        return;
    }
    let test = "import socket\n\
                def test_it(tmp_path):\n\
                \x20   (tmp_path / 'a').write_text('a')\n\
                \x20   server = socket.create_server(('127.0.0.1', 0))\n\
                \x20   socket.create_connection(server.getsockname())\n";
    let fake = script(&["python3 -m pytest -q"]);
    Project::new().file("test_it.py", test).run(&fake, &["go"]).exits(0);
    assert_has(&told(&fake)[0], &["exit code 0", "1 passed"]);
}

#[test]
fn where_calls_cannot_be_intercepted_the_model_is_still_not_misled() {
    // A process can have one seccomp listener, and this takes it, with a filter that allows all.
    let take = "import ctypes as c, os, struct, sys
allow = c.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0x7fff0000))
libc = c.CDLL(None); libc.prctl(38, 1, 0, 0, 0)
call = {'x86_64': 317, 'aarch64': 277}[os.uname().machine]
os.set_inheritable(libc.syscall(call, 1, 8, struct.pack('HP', 1, c.addressof(allow))), True)
os.execv(sys.argv[1], sys.argv[1:])";
    if !can_test(&["python3 -V"]) {
        return;
    }
    let project = Project::new();
    let [allowed, busy] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [allowed, busy] = [&allowed, &busy].map(|it| it.local_addr().unwrap().port());
    let fake = script(&[
        &format!(": </dev/tcp/127.0.0.1/{allowed}"),
        &format!(
            "python3 -m http.server {busy} &>/dev/null &
             until (: </dev/tcp/127.0.0.1/{busy}) 2>/dev/null; do sleep 0.1; done"
        ),
    ]);
    let run =
        project.run_command(&fake, &["--allow-domain", &format!("localhost:{allowed}"), "go"]);
    project.through("python3", &["-c", take], &run).finish().exits(0);
    assert_has(&told(&fake)[0], &["exit code 0", "only the sandbox's own"]);
    assert_has(&told(&fake)[1], &[&format!("port {busy}, which is in use on the host")]);
}

#[test]
fn tracked_skills_follow_git_and_an_absent_directory_is_guarded() {
    if !can_test(&["git --version"]) {
        return;
    }
    let (project, skill) = (Project::new(), ".windlass/skills/a/SKILL.md");
    let fake = script(&["mkdir .windlass; echo 'no_sandbox = true' >.windlass/config.toml"]);
    project.run(&fake, &["go"]).exits(0);
    assert_has(&told(&fake)[0], &["DENIED", "took back"]);
    assert!(!project.path(".windlass").exists());

    let branches = format!(
        "git init -q; mkdir -p .windlass/skills/a; for name in one two; do git switch -qc $name
         echo $name >{skill}; git add .; git -c user.name=T -c user.email=t@example.com commit -qm $name; done"
    );
    assert!(on_host(&project, &branches));
    let fake = script(&["git switch -q one && git status -s"]);
    project.run(&fake, &["go"]).exits(0);
    assert_eq!(told(&fake), ["exit code 0\n(no output)"]);
    assert_eq!(project.read(skill), "one\n");
}

#[test]
fn an_empty_workspace_is_empty_to_a_command() {
    let fake = script(&["ls -A"]);
    Project::new().run(&fake, &["go"]).exits(0);
    assert!(told(&fake)[0].ends_with("(no output)"), "{:?}", told(&fake));
}
