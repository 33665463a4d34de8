//! Jobs through the binary: what stays up after the run, and what a failed check shows.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::{Project, eventually};
use crate::shell::{assert_has, bash, told};

pub(crate) fn call(args: Value) -> Turn {
    Turn::call(if args["id"].is_null() { "bash" } else { "job" }, args)
}

/// A project whose service can't start, since the test's own old server has its port.
pub(crate) struct BusyPort {
    pub(crate) project: Project,
    old: Child,
    port: u16,
}

impl BusyPort {
    pub(crate) fn new() -> Self {
        let project = Project::new().file("version", "new").file("../home/version", "old");
        let mut old = Command::new("python3")
            .args(["-um", "http.server", "-b", "127.0.0.1", "0"])
            .current_dir(project.outside("home"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(old.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let port = line.split(' ').nth(5).unwrap().parse().unwrap();
        let start = format!("exec python3 -m http.server -b 127.0.0.1 {port}");
        Self { project: project.file("start.sh", start), old, port }
    }

    fn check(&self) -> String {
        format!(
            "curl -sS --retry 30 --retry-delay 1 --retry-all-errors localhost:{}/version",
            self.port
        )
    }

    /// A scripted model. It stops the one process that the test started, and can stop no other.
    pub(crate) fn model(&self) -> Fake {
        let pid = self.old.id();
        let stop =
            format!("kill {pid}; until grep -q zombie /proc/{pid}/status; do sleep 0.05; done");
        Fake::script([
            bash("bash start.sh"),
            call(json!({"command": stop, "outside_sandbox": true})),
            call(json!({"command": "bash start.sh", "keep": true})),
            bash(&self.check()),
            Turn::answer("The new one answers."),
        ])
    }

    /// What the user gets from the port.
    fn version(&self) -> Option<String> {
        let (mut stream, mut reply) =
            (TcpStream::connect(("127.0.0.1", self.port)).ok()?, String::new());
        stream.write_all(b"GET /version HTTP/1.0\r\n\r\n").ok()?;
        stream.read_to_string(&mut reply).ok()?;
        Some(reply.lines().last()?.into())
    }

    /// Windlass has exited.
    pub(crate) fn assert_the_new_one_stays_up_until_it_is_stopped(&self, fake: &Fake) {
        let told = told(fake);
        assert_has(&told[0], &["COMMAND_FAILED", "Address already in use"]);
        assert!(told[3].starts_with("exit code 0\n") && told[3].ends_with("new"), "{}", told[3]);
        assert_eq!(self.version().unwrap(), "new");

        let listed = self.project.windlass(&["jobs"]).exits(0).stdout;
        assert_has(&listed, &[&format!("is running on port {}  bash start.sh", self.port)]);
        let id = listed.split(' ').next().unwrap();
        self.project.windlass(&["runs", "--prune", "0s"]).exits(0).says("deleted 0 runs");
        self.project.windlass(&["jobs", "stop", id]).exits(0).says("was stopped");
        assert_eq!(self.version(), None);
        assert_has(&self.project.windlass(&["jobs", "log", id]).exits(0).stdout, &["GET /version"]);
        assert_eq!(self.project.windlass(&["jobs"]).exits(0).says("--all").stdout, "");
    }
}

impl Drop for BusyPort {
    fn drop(&mut self) {
        let _ = (self.old.kill(), self.old.wait());
        self.project.windlass(&["jobs", "stop", "1"]);
    }
}

#[test]
fn a_busy_port_is_freed_and_the_service_restarted_through_run_and_resume() {
    let busy = BusyPort::new();
    // The check also runs before the work, when no wait would help.
    let check = busy.check().replace("--retry 30", "--retry 0");
    let (fake, check) = (busy.model(), format!("{check} | grep -x new"));
    let run = busy.project.run(&fake, &["--json", "--verify", &check, "Restart it"]).exits(6);
    let run = run.says(&format!("stops the host's process {}", busy.old.id())).id();
    assert_eq!(busy.version().unwrap(), "old");
    busy.project.windlass(&["resume", &run, "--approve"]).exits(6).says("outlive the run");
    assert_eq!(busy.version(), None);
    busy.project.windlass(&["resume", &run, "--approve"]).exits(0);
    busy.assert_the_new_one_stays_up_until_it_is_stopped(&fake);
}

#[test]
fn a_kept_job_stays_confined_leaks_no_secret_and_the_model_hears_that_it_crashed() {
    let project = Project::new().file(".env", "API_TOKEN=dummy-Zx81kq-77\n");
    let service = "touch ~/escaped; until [ -e go ]; do sleep 0.05; done; cat .env; exit 3";
    let turns = [
        call(json!({"command": service, "keep": true})),
        Turn::answer("Up."),
        Turn::answer("Down."),
    ];
    let fake = Fake::script(turns);
    let run = project.run(&fake, &["--json", "--allow", "bash", "go"]).exits(6).id();
    project.windlass(&["resume", "last", "--approve"]).exits(0);
    let project = project.file("go", "");
    eventually("it ended", || project.windlass(&["jobs", "--all"]).stdout.contains("exit code 3"));
    assert!(!project.outside("home/escaped").exists());
    project.windlass(&["resume", "last", "Is it up?"]).exits(0).says("has ended with exit code 3");
    let journal = std::fs::read_to_string(project.journal(&run)).unwrap();
    for shown in [journal, project.windlass(&["jobs", "log", "1"]).exits(0).stdout] {
        assert!(shown.contains("API_TOKEN=[REDACTED") && !shown.contains("Zx81kq"), "{shown}");
    }
    project.windlass(&["jobs", "stop", "1"]).exits(0).says("nothing to stop");
    project.windlass(&["jobs", "log", "7"]).exits(2).says("no kept job is named `7`");
}

#[test]
fn the_one_failure_in_a_long_check_is_shown_and_the_whole_log_can_be_read() {
    let tests = r#"for n in $(seq 6000); do
        if [ $n = 3100 ]; then echo "test case_$n ... FAILED"; echo "  expected 4, got 5"
        else echo "test case_$n handles an error in a long and wordy way, as so many do ... ok"; fi
    done; [ -e fixed ]"#;
    let project = Project::new().file("tests.sh", tests);
    let fake = Fake::script([
        Turn::answer("Done."),
        Turn::call("read_file", json!({"path": "output:1.0", "offset": 2001, "limit": 1})),
        bash("bash tests.sh; touch fixed"),
        Turn::answer("Done now."),
    ]);
    let events =
        project.run(&fake, &["--json", "--verify", "bash tests.sh", "go"]).exits(0).events();
    let rejection = events.iter().find_map(|event| event["rejection"].as_str()).unwrap();
    let failure = "... ok\ntest case_3100 ... FAILED\n  expected 4, got 5\ntest case_3101";
    assert_has(rejection, &[failure, "output:1.0"]);
    assert_has(&told(&fake)[0], &["test case_2000 "]);
    assert_has(&told(&fake)[1], &[failure, "output:3.1"]);
}
