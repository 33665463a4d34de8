//! `--db`, `--allow-network` and MCP servers, with a scripted provider.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::mpsc;

use rustix::process::Signal;
use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Project, eventually, piped, signal};

const ADS: &str = include_str!("../../../../examples/ad-revenue/ads.csv");
const QUERIES: &str = include_str!("../../../../examples/ad-revenue/queries.sql");
const UNRULY: &str = include_str!("../../../connectors/tests/connectors/unruly_server.py");

fn needs<T>(what: &str, found: Option<T>) -> Option<T> {
    if found.is_none() {
        windlass_fake::skip(format_args!("it needs {what}; see .ci/services"));
    }
    found
}

fn service(variable: &str) -> Option<String> {
    needs(variable, std::env::var(variable).ok())
}

/// Its whole path, since the binary runs with a `PATH` of its own.
fn python() -> Option<String> {
    let asked = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    needs("python3", asked.ok().map(|output| String::from_utf8_lossy(&output.stdout).trim().into()))
}

fn calling(calls: &[(&str, Value)]) -> Fake {
    let calls = calls.iter().map(|(tool, args)| Turn::call(tool, args.clone()));
    Fake::script(calls.chain([Turn::answer("Done.")]))
}

fn observations(fake: &Fake) -> Vec<String> {
    fake.requests().last().unwrap().results().into_iter().map(String::from).collect()
}

/// Gives a database's own client the statements that make the sample table.
fn load_ads(program: &str, args: &[&str], first: &str) {
    let rows = ADS.lines().skip(1).map(|line| format!("('{}')", line.replace(',', "','")));
    let statements = format!(
        "{first} DROP TABLE IF EXISTS ads;
         CREATE TABLE ads (day date, media text, requests int, impressions int, revenue decimal(12, 2));
         INSERT INTO ads VALUES {};",
        rows.collect::<Vec<_>>().join(",")
    );
    let mut client = Command::new(program);
    client.args(args).stdout(Stdio::piped()).stderr(Stdio::piped());
    piped(client, statements.as_bytes()).exits(0);
}

fn finds_why_revenue_fell(project: &Project, source: &str) {
    let queries = QUERIES.split_inclusive(";\n").map(|sql| ("query_sql", json!({"sql": sql})));
    let fake = calling(&queries.collect::<Vec<_>>());
    project.run(&fake, &["--db", source, "Why did revenue fall yesterday?"]).exits(0);
    assert!(fake.requests()[0].system().to_lowercase().contains("ads(day date, media text"));
    // A server writes 13.00 where SQLite writes 13.0.
    let figure = |cell: &str| cell.parse::<f64>().map_or(cell.into(), |number| number.to_string());
    let row = |line: &str| line.split(" | ").map(figure).collect::<Vec<_>>().join(" ");
    let table = |text: &String| text.lines().map(row).collect::<Vec<_>>().join(", ");
    assert_eq!(
        observations(&fake).iter().map(table).collect::<Vec<_>>(),
        [
            "day revenue, 2025-03-15 14000, 2025-03-16 11200, (2 rows)",
            "media gain, ShortVideo -2800, NewsFeed -6.15, Weather -5.15, Games 11.3, (4 rows)",
            "day requests ecpm, 2025-03-15 500000 20, 2025-03-16 500400 13, (2 rows)",
        ]
    );
}

#[test]
fn it_finds_why_revenue_fell_in_a_csv_file_however_it_was_saved() {
    finds_why_revenue_fell(&Project::new().file("ads.csv", ADS), "ads.csv");
    let saved = format!("\u{feff}广告日报;;;;\n\n{}", ADS.replace(',', ";").replace('.', ","));
    let saved: Vec<u8> =
        saved.replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    finds_why_revenue_fell(&Project::new().file("ads.csv", saved), "ads.csv");
}

#[test]
fn it_finds_why_revenue_fell_in_sqlite() {
    let (project, Some(python)) = (Project::new(), python()) else { return };
    let script =
        "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.stdin.read())";
    load_ads(&python, &["-c", script, project.path("ads.db").to_str().unwrap()], "");
    finds_why_revenue_fell(&project, "ads.db");
}

#[test]
fn it_finds_why_revenue_fell_in_postgresql() {
    let Some(server) = service("WINDLASS_TEST_POSTGRES") else { return };
    let url = format!("{server}/postgres");
    load_ads("psql", &["-X", "-v", "ON_ERROR_STOP=1", &url], "");
    finds_why_revenue_fell(&Project::new(), &url);
}

#[test]
fn it_finds_why_revenue_fell_in_mariadb() {
    let Some(server) = service("WINDLASS_TEST_MARIADB") else { return };
    let Some(socket) = service("WINDLASS_TEST_MARIADB_SOCKET") else { return };
    let first = "CREATE DATABASE IF NOT EXISTS windlass_ads; USE windlass_ads;";
    load_ads("mariadb", &["--no-defaults", "--socket", &socket], first);
    finds_why_revenue_fell(&Project::new(), &format!("{server}/windlass_ads"));
    finds_why_revenue_fell(&Project::new(), &format!("{server}/windlass_ads?socket={socket}"));
}

#[test]
fn a_write_is_an_observation_and_a_missing_source_is_a_wrong_command_line() {
    let project = Project::new().file("ads.csv", ADS);
    let fake = calling(&[("query_sql", json!({"sql": "WITH t AS (SELECT 1) DELETE FROM ads"}))]);
    project
        .run(&fake, &["--db", "gone.db", "Tidy up"])
        .exits(2)
        .says("gone.db: there is no such file");
    project.run(&fake, &["--db", "ads.csv", "Tidy up"]).exits(0);
    assert!(observations(&fake)[0].starts_with("DENIED"));
    assert_eq!(project.read("ads.csv"), ADS);
}

#[test]
fn a_folder_or_a_pattern_gives_all_its_files_whether_or_not_the_shell_expands_it() {
    let project = Project::new().file("in/a.csv", "n\n1\n").file("in/b.csv", "n\n2\n");
    for args in [
        &["--db", "in", "Add"][..],
        &["--db", "in/*.csv", "Add"],
        &["--db", "in/a.csv", "in/b.csv", "Add"],
        &["Add", "--db", "in/a.csv", "in/b.csv"],
    ] {
        let fake = calling(&[("query_sql", json!({"sql": "SELECT a.n + b.n AS n FROM a, b"}))]);
        project.run(&fake, args).exits(0);
        assert_eq!(observations(&fake), ["n\n3\n(1 row)"], "{args:?}");
    }
    let project = project.file("in/bad.csv", "a,b\n\"open,\nx,y\n");
    project.run(&calling(&[]), &["--db", "in", "Add"]).exits(0).says("bad.csv was not loaded");
}

#[test]
fn a_folder_does_not_give_the_files_that_are_hidden() {
    let project = Project::new().file("a.csv", "n\n1\n").file("pay.csv", "n\n9000\n");
    let fake = calling(&[("query_sql", json!({"sql": "SELECT n FROM pay"}))]);
    project.run(&fake, &["--db", ".", "--hide", "pay.csv", "Look"]).exits(0);
    assert!(observations(&fake)[0].contains("no such table: pay"));
}

#[test]
fn read_file_shows_what_a_workbook_holds_and_how_to_query_it() {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let row = |cell| format!("<table:table-row><table:table-cell {cell}/></table:table-row>");
    let rows = row("office:string-value='price'") + &row("office:value='12.5'");
    for (name, text) in [
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &format!("<table:table table:name='S'>{rows}</table:table>")),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    let project = Project::new().file("book.ods", zip.finish().unwrap().into_inner());
    let fake = calling(&[("read_file", json!({"path": "book.ods"}))]);
    project.run(&fake, &["Look"]).exits(0);
    let seen = &observations(&fake)[0];
    assert!(seen.contains("--db ") && seen.contains("Table book. Rows: 1.\nprice\n12.5"), "{seen}");
}

#[test]
fn a_config_that_was_pasted_from_a_page_is_refused_with_the_cause() {
    for (config, cause) in [
        ("max_steps\u{a0}= 5\n", "U+00A0"),
        ("verify = “make”\n", "U+201C"),
        ("```toml\nmax_steps = 5\n```\n", "code fence"),
    ] {
        Project::new().config(config).run(&calling(&[]), &["Look"]).exits(2).says(cause);
    }
}

#[test]
fn a_database_password_is_stored_nowhere_and_a_resumed_run_takes_it_from_the_environment() {
    let Some(server) = service("WINDLASS_TEST_POSTGRES") else { return };
    let (project, password) = (Project::new(), "test p@ss/word");
    let spell = || Turn::call("query_sql", json!({"sql": "SELECT 'test p@ss' || '/word' AS p"}));
    let done = || Turn::answer("Done.");
    let fake = Fake::script([spell(), done(), spell(), done(), spell(), done()]);
    let run =
        project.run(&fake, &["--json", "--db", &format!("{server}/postgres"), "Look"]).exits(0);
    project.windlass(&["resume", "last", "Again"]).exits(0);
    project.command(&["resume", "last", "Once more"]).env("PGPASSWORD", password).finish().exits(0);
    let seen = observations(&fake);
    assert!(seen[0].contains("[REDACTED]") && seen[2].contains("[REDACTED]"), "{seen:?}");
    assert!(seen[1].contains("PGPASSWORD"), "{seen:?}");
    let journal = std::fs::read_to_string(project.journal(&run.id())).unwrap();
    for text in [journal, run.stdout, run.stderr, fake.requests().last().unwrap().text()] {
        assert!(!text.contains(password) && !text.contains("%2Fword"), "{text}");
    }
}

/// A server of one page: its `host:port`, and the first line of each request.
fn site(page: &'static [u8]) -> (String, mpsc::Receiver<String>) {
    let (listener, (heard, requests)) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let host = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            heard
                .send(lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().remove(0))
                .unwrap();
            let head = b"HTTP/1.0 200 OK\r\nContent-Type: text/html; charset=gbk\r\n\r\n";
            socket.write_all(&[head, page].concat()).unwrap();
        }
    });
    (host, requests)
}

#[test]
fn it_looks_up_the_weather_in_hangzhou() {
    let (host, requests) =
        site(b"<h1>\xba\xbc\xd6\xdd</h1><script>ad()</script><p>Rain, 9 &deg;C</p>");
    let url = format!("http://{host}/weather?city=杭州");
    let fake = Fake::with(move |request| match request.results().first() {
        None => Turn::call("http_get", json!({"url": url})),
        Some(page) => {
            Turn::answer(format!("{}\nWear a raincoat.", page.split_once("\n\n").unwrap().1))
        }
    });
    let args =
        ["--allow-network", "--allow-host", &host, "Today's weather in Hangzhou, and what to wear"];
    let outcome = Project::new().run(&fake, &args).exits(0);
    assert_eq!(outcome.stdout, "[Decoded from GBK.]\n# 杭州\n\nRain, 9 °C\nWear a raincoat.\n");
    assert_eq!(requests.recv().unwrap(), "GET /weather?city=%E6%9D%AD%E5%B7%9E HTTP/1.1");
}

#[test]
fn the_web_is_off_unless_allowed_and_a_local_host_stays_off_even_behind_a_proxy() {
    let (project, (host, requests), (proxy, proxied)) = (Project::new(), site(b""), site(b""));
    let get = [("http_get", json!({"url": format!("http://{host}/")}))];
    let fake = calling(&get);
    project.run(&fake, &["Fetch it"]).exits(0);
    assert!(observations(&fake)[0].starts_with("UNKNOWN_TOOL"));

    let fake = calling(&get);
    let mut command = project.run_command(&fake, &["--allow-network", "Fetch it"]);
    command.env("http_proxy", format!("http://{proxy}")).finish().exits(0);
    assert!(observations(&fake)[0].contains(&format!("--allow-host {host}")));
    assert!(requests.try_recv().is_err() && proxied.try_recv().is_err());
}

#[test]
fn the_reference_mcp_server_is_configured_in_toml_and_a_broken_one_is_only_a_warning() {
    let Some(bin) = service("WINDLASS_TEST_MCP_BIN") else { return };
    let project = Project::new().config(format!(
        "[mcpServers.all]\ncommand = '{bin}/mcp-server-everything'\nenv.PATH = '{}'\n\
         [mcpServers.broken]\ncommand = './absent'\n",
        std::env::var("PATH").unwrap()
    ));
    let fake = calling(&[("mcp__all__get-sum", json!({"a": 40, "b": 2}))]);
    project.run(&fake, &["Add them"]).exits(0).says("MCP server `broken` is left out");
    assert!(observations(&fake)[0].contains("42"), "{:?}", observations(&fake));
}

/// A project whose `mcp.json` starts a server that chatters and will not end when asked.
fn unruly() -> Option<Project> {
    let tool = |name, reads| json!({"name": name, "inputSchema": {}, "annotations": {"readOnlyHint": reads}});
    let tools = [tool("env", true), tool("hang", true), tool("write", false)];
    let env = json!({"TOOLS": tools, "SERVICE_TOKEN": "${TOKEN:-none}"});
    let server = json!({"command": python()?, "args": ["-c", UNRULY], "env": env});
    Some(Project::new().file("mcp.json", json!({"mcpServers": {"s": server}}).to_string()))
}

#[test]
fn an_mcp_server_gets_no_provider_key_and_its_tools_pass_through_the_middleware() {
    let Some(project) = unruly() else { return };
    let fake = calling(&[("mcp__s__env", json!({})), ("mcp__s__write", json!({}))]);
    let mut command =
        project.run_command(&fake, &["--mcp-config", "mcp.json", "--approval", "read-only", "Go"]);
    command.env("WINDLASS_API_KEY", "dummy-key").env("TOKEN", "dummy-token").finish().exits(0);
    let seen = observations(&fake);
    assert!(seen[0].contains(r#""SERVICE_TOKEN": "[REDACTED]""#), "{}", seen[0]);
    assert!(!seen[0].contains("WINDLASS_API_KEY") && !seen[0].contains("dummy"));
    assert!(seen[1].starts_with("DENIED") || seen[1].starts_with("UNKNOWN_TOOL"), "{}", seen[1]);
}

#[test]
fn an_mcp_server_and_its_child_end_however_windlass_does() {
    for ending in [None, Some(Signal::INT), Some(Signal::KILL)] {
        let Some(project) = unruly() else { return };
        let fake =
            calling(&[(if ending.is_some() { "mcp__s__hang" } else { "mcp__s__env" }, json!({}))]);
        let child =
            project.run_command(&fake, &["--mcp-config", "mcp.json", "Go"]).spawn().unwrap();
        fake.wait_for(1);
        let is_alive = |pid| {
            std::fs::read_to_string(format!("/proc/{pid}/stat"))
                .is_ok_and(|stat| !stat.contains(") Z "))
        };
        let pids = project.read("pids");
        if let Some(ending) = ending {
            assert!(pids.split(' ').all(is_alive));
            signal(&child, ending);
        }
        child.finish();
        eventually("the server and its child have ended", || !pids.split(' ').any(is_alive));
    }
}
