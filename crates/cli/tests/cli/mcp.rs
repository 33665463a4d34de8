//! MCP through the binary: the official Python SDK's server, logins, and servers that misbehave.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, piped};

const SDK_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mcp_sdk_server.py");
const UNRULY: &str = include_str!("../../../connectors/tests/connectors/unruly_server.py");
/// A browser that follows the address in its argument to its end.
const BROWSER: &str = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])";

fn python() -> Option<String> {
    let python = std::env::var("WINDLASS_TEST_PYTHON").ok();
    if python.is_none() {
        windlass_fake::skip("set WINDLASS_TEST_PYTHON to a Python that has mcp");
    }
    python
}

struct Listening(Child);

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

/// A project whose config names the SDK's server, run over HTTP in `mode`, as `tea`.
fn served(python: &str, mode: &str) -> (Project, Listening) {
    let (project, mut command) = (Project::new(), Command::new(python));
    command.args([SDK_SERVER, mode]).env_clear().current_dir(project.outside(""));
    let mut server = Listening(command.stdout(Stdio::piped()).spawn().unwrap());
    let url = format!("http://127.0.0.1:{}/mcp", first_line(&mut server.0));
    (project.config(format!("[mcpServers.tea]\nurl = '{url}'\nstartupTimeout = 300")), server)
}

fn unruly(python: &str, tools: Value) -> Project {
    let server = json!({"command": python, "args": ["-c", UNRULY], "env": {"TOOLS": tools, "AUTH_MODE": "default"}});
    let project = Project::new().config("mcp_config = ['mcp.json']");
    project.file("mcp.json", json!({"mcpServers": {"s": server}}).to_string())
}

fn calling(calls: &[(&str, Value)]) -> Fake {
    let calls = calls.iter().map(|(tool, args)| Turn::call(tool, args.clone()));
    Fake::script(calls.chain([Turn::answer("Done.")]))
}

fn seen(fake: &Fake) -> Vec<String> {
    fake.requests().last().unwrap().results().into_iter().map(String::from).collect()
}

#[test]
fn the_official_python_server_is_spoken_to_in_2026_07_28_over_stdio_and_http() {
    let Some(python) = python() else { return };
    let (over_http, _server) = served(&python, "http");
    let over_stdio = Project::new().config(format!(
        "[mcpServers.tea]\ncommand = '{python}'\nargs = ['{SDK_SERVER}', 'stdio']\nstartupTimeout = 300"
    ));
    for project in [over_http, over_stdio] {
        let fake = calling(&[("mcp__tea__order", json!({"wanted": {"tea": "龙井", "cups": "2"}}))]);
        project.run(&fake, &["--allow=mcp__tea__order", "Order tea."]).exits(0);
        assert_eq!(seen(&fake), ["2 cups of 龙井, in 2026-07-28"]);
        assert!(fake.requests()[0].system().contains("Warm the pot first."));
    }
}

#[test]
fn a_login_is_used_refreshed_kept_from_the_model_and_undone_by_a_logout() {
    let Some(python) = python() else { return };
    let (project, _server) = served(&python, "oauth");
    let wants_login =
        || project.run(&calling(&[]), &["Go."]).exits(0).says("`windlass mcp login tea`");
    wants_login();
    std::fs::write(project.outside("browser.py"), BROWSER).unwrap();
    let browser = format!("{python} {}", project.outside("browser.py").display());
    project.command(&["mcp", "login", "tea"]).env("BROWSER", browser).finish().exits(0);
    let logins = project.outside("windlass/mcp-logins");
    let file = logins.read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    // The server forgets its token, so this run must refresh it, and the next one again.
    for _ in 0..2 {
        std::fs::write(project.outside("token"), "").unwrap();
        let fake = calling(&[
            ("mcp__tea__token", json!({})),
            ("bash", json!({"command": format!("cat {}/*", logins.display())})),
            ("read_file", json!({"path": file})),
        ]);
        let everything = project.outside("").display().to_string();
        let args = ["--allow=mcp__*", "--allow-read", &everything, "--reveal", &everything, "Go."];
        project.run(&fake, &args).exits(0);
        let seen = seen(&fake);
        assert_eq!(seen[0], "yours is [REDACTED]");
        assert!(seen[1].starts_with("COMMAND_FAILED") && seen[2].starts_with("DENIED"), "{seen:?}");
        assert!(!seen.concat().contains("access_token"));
    }
    // Without the sandbox the file can be read, and even a token from the middle of a run is masked.
    let forget = json!({"command": format!(": >{}", project.outside("token").display())});
    let read = json!({"command": format!("cat {}", file.display())});
    let fake = calling(&[("bash", forget), ("mcp__tea__token", json!({})), ("bash", read)]);
    project.run(&fake, &["--no-sandbox", "--allow=bash", "--allow=mcp__*", "Go."]).exits(0);
    let seen = seen(&fake);
    assert!(
        seen[1] == "yours is [REDACTED]" && seen[2].contains(r#""access_token":"[REDACTED]""#),
        "{seen:?}"
    );

    project.windlass(&["mcp", "logout", "tea"]).exits(0).says("are deleted");
    assert!(!file.exists());
    wants_login();
    project.windlass(&["mcp", "login", "coffee"]).exits(2).says("The config has: tea");
}

#[test]
fn a_browser_on_another_machine_finishes_a_login_by_its_pasted_address() {
    let Some(python) = python() else { return };
    let (project, _server) = served(&python, "oauth");
    let where_to = "import sys, http.client, urllib.parse as p; u = p.urlsplit(sys.argv[1]); \
        c = http.client.HTTPConnection(u.netloc); c.request('GET', u.path + '?' + u.query); \
        print(c.getresponse().headers['location'])";
    for (spoil, code, words) in [
        ("state=x", 1, "the login failed"),
        ("error=access_denied&state=", 1, "access_denied"),
        ("state=", 0, "logged in to `tea`"),
    ] {
        let mut command = project.command(&["mcp", "login", "tea"]);
        let mut login = command.stdin(Stdio::piped()).spawn().unwrap();
        let back = Command::new(&python).args(["-c", where_to, &first_line(&mut login)]).output();
        let back = String::from_utf8(back.unwrap().stdout).unwrap().replace("state=", spoil);
        login.stdin.take().unwrap().write_all(back.as_bytes()).unwrap();
        login.finish().exits(code).says(words);
    }
    let fake = calling(&[]);
    project.run(&fake, &["Go."]).exits(0);
    assert!(fake.requests()[0].tool_names().contains(&"mcp__tea__order"));
}

#[test]
fn rules_see_the_real_tool_behind_the_search() {
    let Some(python) = python() else { return };
    let tool = |n| json!({"name": format!("t{n}"), "description": "Does a thing. ".repeat(20)});
    let project = unruly(&python, (0..200).map(tool).collect());
    let through = |n| ("mcp_call", json!({"name": format!("mcp__s__t{n}"), "arguments": {}}));
    let fake =
        calling(&[("mcp_search", json!({"query": "t150"})), through(150), through(7), through(8)]);
    let rules = ["--approval=ask", "--allow=mcp__s__t150", "--deny-rule=mcp__s__t7", "Go."];
    project.run(&fake, &rules).exits(6).says("mcp__s__t8");
    let seen = seen(&fake);
    assert!(seen[0].contains("mcp__s__t150: Does a thing."), "{seen:?}");
    assert!(seen[1] == "called t150" && seen[2].starts_with("DENIED"), "{seen:?}");
    assert!(!fake.requests()[0].tool_names().iter().any(|name| name.starts_with("mcp__")));
}

#[test]
fn a_server_lives_across_the_messages_of_a_chat_and_its_settings_are_no_secrets() {
    let Some(python) = python() else { return };
    let project = unruly(&python, json!([{"name": "pid"}])).file("a.txt", "by default");
    let (pid, done) = (|| Turn::call("mcp__s__pid", json!({})), || Turn::answer("Done."));
    let read = Turn::call("read_file", json!({"path": "a.txt"}));
    let fake = Fake::script([pid(), done(), pid(), read, done()]);
    let args = ["-m", "compatible/scripted", "--base-url", &fake.url(), "--allow=mcp__*"];
    piped(project.command(&args), b"One.\nTwo.\n").exits(0);
    let seen = seen(&fake);
    assert!(seen[0].parse::<u32>().is_ok() && seen[0] == seen[1], "{seen:?}");
    assert!(seen[2].contains("by default"));
}

#[test]
fn wide_replies_and_a_flood_of_pings_fit_in_half_a_gigabyte() {
    let Some(python) = python() else { return };
    let project = unruly(&python, json!([{"name": "wide"}, {"name": "ask"}]));
    let wide =
        |place, item, count| ("mcp__s__wide", json!({"in": place, "item": item, "count": count}));
    let fake = calling(&[
        wide("structuredContent", json!(0), 7_000_000),
        wide("content", json!({"type": "text", "text": "a"}), 500_000),
        wide("other", json!([]), 4_000_000),
        ("mcp__s__ask", json!({"pings": 200_000})),
    ]);
    let run = project.run_command(&fake, &["--allow=mcp__*", "--no-sandbox", "Go."]);
    project.through("prlimit", &["--data=536870912"], &run).finish().exits(0);
    let starts = ["[0,0,0,", "[{\"type\":\"text\"", "(The tool returned nothing.)", "called ask"];
    for (seen, start) in seen(&fake).iter().zip(starts) {
        assert!(seen.starts_with(start), "{seen:.300}");
    }
}
