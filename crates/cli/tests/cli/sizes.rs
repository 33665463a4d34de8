//! The limits in `docs/sizes.md`, from both sides, with the memory and CPU time of each run capped.

use std::process::Command;

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::{Finish, Outcome, Project, piped};

const MIB: usize = 1 << 20;
/// 1 GiB of data and 60 s of CPU. A run that passes either is killed, and has no exit code.
const CAPS: &str = r#"ulimit -d 1048576 && ulimit -t 60 && exec "$@""#;
const ROOMY: &str = "--context-window=10000000";

fn capped(project: &Project, command: &Command) -> Command {
    project.through("sh", &["-c", CAPS, "sh"], command)
}

fn run(project: &Project, fake: &Fake, args: &[&str]) -> Outcome {
    capped(project, &project.run_command(fake, args)).finish()
}

fn agreeable() -> Fake {
    Fake::with(|_| Turn::answer("Done."))
}

/// The observations of a run that plays `turns` and then answers. Its journal must be readable.
fn observe(
    project: &Project,
    flags: &[&str],
    turns: impl IntoIterator<Item = Turn>,
) -> Vec<String> {
    let turns = turns.into_iter().map(|turn| turn.usage(1000, 10));
    let fake = Fake::builder().forget_requests().script(turns.chain([Turn::answer("Done.")]));
    run(project, &fake, &[flags, &[ROOMY, "--stall-repeats=0", "Go."]].concat()).exits(0);
    capped(project, &project.command(&["show", "last"])).finish().exits(0);
    fake.requests()[0].results().into_iter().map(String::from).collect()
}

/// Makes each call, and finds its words in the observation.
#[track_caller]
fn expect(project: &Project, flags: &[&str], cases: &[(&str, Value, &str)]) {
    let turns = cases.iter().map(|(tool, args, _)| Turn::call(tool, args.clone()));
    let seen = observe(project, flags, turns);
    assert_eq!(seen.len(), cases.len());
    for (at, (seen, (.., words))) in seen.iter().zip(cases).enumerate() {
        assert!(seen.contains(words), "no `{words}` in case {at}: {seen:.300}");
    }
}

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

/// A file in the workspace that starts with `start`, and is filled up without taking room on disk.
fn sparse(project: Project, name: &str, start: &[u8], bytes: usize) -> Project {
    let project = project.file(name, start);
    let file = std::fs::File::options().write(true).open(project.path(name)).unwrap();
    file.set_len(bytes as u64).unwrap();
    project
}

#[test]
fn the_caps_are_in_force() {
    let limits = json!({"command": "echo $(ulimit -d) $(ulimit -t)"});
    expect(&Project::new(), &["--no-sandbox"], &[("bash", limits, "1048576 60")]);
}

#[test]
fn piped_input_is_taken_up_to_16_mib_and_an_endless_one_is_refused() {
    let (project, fake) = (Project::new(), agreeable());
    let task = || capped(&project, &project.run_command(&fake, &["--no-memory", "-"]));
    piped(task(), &[&b"Go."[..], &vec![b' '; 16 * MIB - 3]].concat()).exits(0);
    piped(task(), &vec![b'a'; 16 * MIB + 1]).exits(2).says("over 16 MiB; save it as a file");
    task().stdin(std::fs::File::open("/dev/zero").unwrap()).finish().exits(2).says("over 16 MiB");
    piped(task(), &vec![b'a'; MIB]).exits(1).says("does not fit the context window");
    assert_eq!(fake.count(), 1);
}

#[test]
fn pictures_are_bounded_one_by_one_and_together() {
    let gif = |side: u16| [b"GIF89a", &side.to_le_bytes()[..], b"\x01\0\0\0\0"].concat();
    let project = sparse(Project::new(), "fits.gif", &gif(8000), 3_750_000);
    let project = sparse(project, "heavy.gif", &gif(1), 3_750_001);
    let (project, fake) = (sparse(project, "wide.gif", &gif(8001), 100), agreeable());
    run(&project, &fake, &["--image=fits.gif", "Go."]).exits(0);
    run(&project, &fake, &["--image=heavy.gif", "Go."]).exits(2).says("can't be scaled");
    run(&project, &fake, &["--image=wide.gif", "Go."]).exits(2).says("can't be scaled");
    let many = [&["--image=fits.gif"; 21][..], &["Go."]].concat();
    run(&project, &fake, &many).exits(2).says("over 75 MiB; send fewer");
}

#[test]
fn config_is_bounded_in_size_and_nesting() {
    let with = |text: String| run(&Project::new().config(text), &agreeable(), &["Go."]);
    let body = |value: String| format!("[models.'a/b']\nbody.a = {value}");
    with("#".repeat(MIB)).exits(0);
    with("#".repeat(MIB + 1)).exits(2).says("config.toml must be a plain file of at most 1 MiB");
    with(body(nested(60))).exits(0);
    let dotted = ["a"; 70].join(".");
    let both = (0..70).fold("1".to_owned(), |inner, _| format!("{{ {dotted} = {inner} }}"));
    for deep in [
        body(nested(61)),
        body(nested(200_000)),
        body(both),
        format!("{}a = 1", "a.".repeat(200_000)),
    ] {
        with(deep).exits(2).says("nested over 64 deep");
    }
    assert!(with("k".repeat(MIB - 9) + " = 1").exits(2).stderr.len() < 1000);
    let project = Project::new().file("mcp.json", format!(r#"{{"a":{}}}"#, nested(200_000)));
    run(&project, &agreeable(), &["--mcp-config=mcp.json", "Go."]).exits(2).says("mcp.json");
}

#[test]
fn an_untrusted_project_can_bring_only_so_many_rules_and_so_long_a_one() {
    let with = |rules: Vec<String>| {
        let project = Project::new().file(".windlass/config.toml", format!("deny = {rules:?}"));
        run(&project, &agreeable(), &["Go."])
    };
    let many = |count| (0..count).map(|n| format!("bash(tool{n} *)")).collect();
    with(many(2000)).exits(0);
    with(many(2001)).exits(2).says("at most 2000 rules");
    with(vec![format!("read_file({})", "?".repeat(4085))]).exits(0);
    with(vec![format!("read_file({})", "?".repeat(500_000))]).exits(2).says("over 4096 bytes");
}

#[test]
fn a_stream_past_a_limit_is_discarded_and_none_of_it_runs() {
    let event = |delta: Value| json!({"choices": [{"delta": delta, "finish_reason": "stop"}]});
    let padded =
        |padding: Value| format!("data: {}\n\n", event(json!({"content": "Done.", "a": padding})));
    let call = json!({"function": {"name": "bash", "arguments": r#"{"command":"touch ran"}"#}});
    let calls = format!("data: {}\n\n", event(json!({"tool_calls": vec![call; 5000]})));
    let project = Project::new();
    let with =
        |body: String| run(&project, &Fake::script([Turn::sse(body)]), &["--retries=0", "Go."]);
    with(padded("a".repeat(8 * MIB - 100).into())).exits(0);
    with(padded("a".repeat(8 * MIB).into())).exits(1).says("an event of over 8 MiB");
    with(padded(vec![0; 249_000].into())).exits(0);
    with(padded(vec![0; 250_000].into())).exits(1).says("an event of over 250000 values");
    with(calls).exits(1).says("over 1024 parts, so the reply was discarded");
    with(format!("data: {}\n\n", nested(200_000))).exits(1).says("an unreadable event");
    with(format!(":{}\n", "a".repeat(MIB)).repeat(129)).exits(1).says("a stream of over 128 MiB");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_reply_may_make_1000_calls() {
    let reply = |calls| {
        (1..calls).fold(Turn::call("a", json!({})), |turn, _| turn.and_call("a", json!({})))
    };
    let (project, flags) = (Project::new(), ["--max-tool-calls=2000"]);
    assert_eq!(observe(&project, &flags, [reply(1000)]).len(), 1000);
    assert_eq!(observe(&project, &flags, [reply(1001)]).len(), 0);
}

#[test]
fn a_call_that_comes_in_many_pieces_takes_linear_time() {
    let piece = |text: &str| {
        let call = json!({"index": 0, "function": {"name": "write_file", "arguments": text}});
        format!("data: {}\n\n", json!({"choices": [{"delta": {"tool_calls": [call]}}]}))
    };
    let (project, braces) = (Project::new(), "{}".repeat(100));
    let middle = piece(&braces).repeat(10_000);
    let body = piece(r#"{"path":"a","content":""#) + &middle + &piece("\"}") + "data: [DONE]\n\n";
    observe(&project, &[], [Turn::sse(body)]);
    assert!(project.read("a") == braces.repeat(10_000));
}

#[test]
fn arguments_too_deep_or_too_wide_are_an_observation() {
    let with = |value: String| Turn::call_raw("list_files", &format!(r#"{{"a":{value}}}"#));
    let wide = |count| json!(vec![0; count]).to_string();
    let values = [nested(63), nested(64), nested(100_000), wide(249_999), wide(250_000)];
    let seen = observe(&Project::new(), &[], values.map(with));
    let read = "has no argument `a`";
    let words = [read, "nested over 64 deep", "nested over 64 deep", read, "over 250000 values"];
    assert_eq!(seen.len(), words.len());
    seen.iter().zip(words).for_each(|(seen, words)| assert!(seen.contains(words), "{seen}"));
}

#[test]
fn the_json_protocol_complains_of_what_is_too_deep_or_too_wide() {
    let deep = format!(r#"{{"action":{}}}"#, nested(4000));
    let wide = json!({"action": Vec::from_iter(0..250_000)}).to_string();
    let replies = [deep, wide].map(|text| Turn::answer(text).usage(1000, 10));
    let fake = Fake::script(replies.into_iter().chain([Turn::json_answer("Done.")]));
    run(&Project::new(), &fake, &["--protocol=json", ROOMY, "Go."]).exits(0);
    assert!(fake.requests()[1].last_text().contains("its JSON is invalid"));
    assert!(fake.requests()[2].last_text().contains("over 250000 values"));
}

#[test]
fn a_command_too_large_to_judge_does_not_run() {
    let bash = |command: String, words| ("bash", json!({"command": command}), words);
    let document = |bytes| format!("wc -c <<'END'\n{}\nEND", "a".repeat(bytes));
    let intricate = "has over 10000 parts or is too intricate";
    let cases = [
        bash(document(MIB - 18), "1048559"),
        bash(document(MIB - 17), "is over 1 MiB, so it can't be checked and did not run"),
        bash(":;".repeat(9999) + "echo last", "last"),
        bash(":;".repeat(10_000) + "touch ran", intricate),
        bash("a".repeat(400_000) + &"|a".repeat(20_000), intricate),
        bash("cd a;".repeat(50_000), intricate),
        bash(format!("find . {}", "-exec a ".repeat(20_000)), intricate),
        bash(format!("{}a{}", "eval $(".repeat(30), ")".repeat(30)), intricate),
        bash("$(".repeat(200_000), intricate),
    ];
    let project = Project::new();
    expect(&project, &[], &cases);
    assert!(!project.path("ran").exists());
}

#[test]
fn a_file_too_large_to_change_can_still_be_read_and_is_left_as_it_is() {
    let text = "line\n".repeat(10_000);
    let project = Project::new().file("small", &text);
    let project =
        sparse(sparse(project, "big", text.as_bytes(), 32 * MIB + 1), "fits", b"", 32 * MIB);
    let project = sparse(project, "vast", text.as_bytes(), 4096 * MIB);
    let edit = |path, new: &str| json!({"path": path, "old": "line", "new": new, "all": true});
    let too_large = "it is over 32 MiB, so it is unchanged. Use a command";
    let cases = [
        ("read_file", json!({"path": "vast", "offset": 9, "limit": 1}), "line\n"),
        ("edit_file", edit("fits", "a"), "is binary data"),
        ("edit_file", edit("big", "a"), too_large),
        ("write_file", json!({"path": "big", "content": ""}), too_large),
        ("edit_file", edit("small", &"a".repeat(200_000)), "this would make small over 32 MiB"),
    ];
    expect(&project, &[], &cases);
    assert!(project.read("small") == text);
    assert_eq!(project.path("big").metadata().unwrap().len(), 32 * MIB as u64 + 1);
}

#[test]
fn paths_patterns_and_globs_are_bounded() {
    let path = |bytes: usize| json!({"path": "./".repeat(bytes / 2 - 1) + "ab"});
    let pattern = |text: String| json!({"pattern": text});
    let glob = |text: String| json!({"glob": text});
    let cases = [
        ("read_file", path(4096), "found"),
        ("read_file", path(400_000), "`path` is over 4096 bytes"),
        ("search_files", pattern("z|".repeat(8191) + "fo"), "ab:1:found"),
        ("search_files", pattern("z".repeat(16_385)), "pattern is over 16 KiB"),
        ("search_files", pattern("(".repeat(8000) + &")".repeat(8000)), "Searched as plain text"),
        ("list_files", glob("?".repeat(16_384)), "No file"),
        ("list_files", glob("?".repeat(16_385)), "glob is over 16 KiB"),
        ("list_files", glob("{".repeat(8000) + &"}".repeat(8000)), "is not a glob"),
    ];
    expect(&Project::new().file("ab", "found"), &["--deny-rule=read_file(*.env)"], &cases);
}

#[test]
fn a_repositorys_own_files_can_not_swamp_a_run() {
    let skill = |project: Project, n| {
        project.file(&format!(".agents/skills/{n:03}/SKILL.md"), "---\ndescription: d\n---\n")
    };
    let project = (0..501).fold(Project::new(), skill).file("AGENTS.md", "a rule\n".repeat(MIB));
    let project = sparse(project, ".gitignore", b"", 4096 * MIB);
    let project = sparse(project, "../windlass/memory/user.md", b"", 4096 * MIB);
    let fake =
        Fake::script([Turn::call("list_files", json!({"glob": "A*"})), Turn::answer("Done.")]);
    let outcome = run(&project, &fake, &[ROOMY, "Go."]).exits(0);
    outcome.says("AGENTS.md is too long for the prompt").says("skills/500 on are left out");
    let request = &fake.requests()[1];
    assert!(request.system().contains("skills/499/") && request.system().len() < MIB / 2);
    assert!(request.results()[0].contains("AGENTS.md"));
    capped(&project, &project.command(&["memory"])).finish().exits(1).says("it is over 8 MiB");
}

#[test]
fn a_sheet_past_a_limit_is_named_and_the_others_are_loaded() {
    let row = |cells| vec!["a"; cells].join(",") + "\n";
    let sheet = |cells| row(cells) + &row(cells).replace('a', "1");
    let project = Project::new().file("fits.csv", sheet(2000)).file("wide.csv", sheet(200_000));
    let project = project.file("sparse.csv", row(2000).repeat(200) + &"b\n".repeat(250_000));
    let project =
        sparse(project.file("long.csv", ",".repeat(16 * MIB + 1)), "big.csv", b"a", 512 * MIB + 1);
    let query =
        |table, words| ("query_sql", json!({"sql": format!("SELECT a_2000 FROM {table}")}), words);
    let cases = [
        query("fits", "1\n(1 row)"),
        query("wide", "it has over 2000 columns"),
        query("sparse", "it has over 500000000 cells"),
        query("long", "line 1 is over 16 MiB"),
        query("big", "it is over 512 MiB"),
    ];
    let flags =
        ["--db=fits.csv", "--db=wide.csv", "--db=sparse.csv", "--db=long.csv", "--db=big.csv"];
    expect(&project, &flags, &cases);
}

#[test]
fn statements_and_their_results_are_bounded() {
    let query = |sql: String, words| ("query_sql", json!({"sql": sql}), words);
    let blobs = |count, bytes: usize| {
        format!("SELECT {}", vec![format!("zeroblob({bytes})"); count].join(","))
    };
    let chain: String = (1..2200).map(|n| format!(",t{n} AS(SELECT*FROM t{})", n - 1)).collect();
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n";
    let cases = [
        query(format!("SELECT length('{}') n", "a".repeat(65_536 - 19)), "65517"),
        query(format!("SELECT length('{}') n", "a".repeat(65_536 - 18)), "over 64 KiB"),
        query(format!("SELECT {}1{}", "(".repeat(30_000), ")".repeat(30_000)), "TOOL_FAILED"),
        query(format!("SELECT {}1", "1+".repeat(30_000)), "maximum depth 1000"),
        query(format!("WITH t0 AS(SELECT 7){chain} SELECT*FROM t2199"), "nested too deep"),
        query(blobs(1, 64 * MIB), "67108864 bytes of binary data"),
        query(blobs(1, 64 * MIB + 1), "a value may have 64 MiB"),
        query(blobs(100, 64 * MIB), "less in a row of over 16 columns"),
        query(endless.into(), "more rows than these first 200"),
    ];
    expect(&Project::new().file("t.csv", "a\n1\n"), &["--db=t.csv"], &cases);
}

#[test]
fn what_an_mcp_server_offers_and_returns_is_bounded() {
    if Command::new("/usr/bin/python3").arg("-V").output().is_err() {
        return windlass_fake::skip("it needs /usr/bin/python3");
    }
    let list = |inner| json!({"type": "array", "items": inner});
    let deep = |levels, last| (0..levels).fold(last, |inner, _| list(inner));
    let takes = |a: Value| json!({"properties": {"a": a}});
    let choice = |n| takes(json!({"const": n}));
    let twice = |inner, _| json!({"type": ["array", "array"], "items": inner});
    let big = json!({"$defs": {"big": {"description": "a".repeat(20_000)}},
        "properties": {"a": {"anyOf": vec![json!({"$ref": "#/$defs/big"}); 60]}}});
    let schemas = [
        ("flood", json!({})),
        ("fits", takes(deep(61, json!({})))),
        ("choices", json!({"oneOf": (0..200).map(choice).collect::<Vec<_>>()})),
        ("doubling", takes((0..40).fold(json!({}), twice))),
        ("deep", takes(deep(62, json!({})))),
        ("circular", takes(deep(40, json!({"$ref": "#"})))),
        ("big", big),
    ];
    let tools = schemas.map(|(name, schema)| json!({"name": name, "inputSchema": schema}));
    let script = include_str!("../../../connectors/tests/connectors/unruly_server.py");
    let server =
        json!({"command": "/usr/bin/python3", "args": ["-c", script], "env": {"TOOLS": tools}});
    let project = Project::new().file("mcp.json", json!({"mcpServers": {"s": server}}).to_string());
    let flood = |bytes| Turn::call("mcp__s__flood", json!({"bytes": bytes}));
    // Arguments that come as a string are parsed, which must not make them too deep.
    let wrapped = Turn::call("mcp__s__doubling", json!({"a": nested(126)}));
    let fake =
        Fake::script([flood(16 * MIB - 200), flood(16 * MIB), wrapped, Turn::answer("Done.")]);
    let outcome =
        run(&project, &fake, &["--mcp-config=mcp.json", "--allow=mcp__*", ROOMY, "Go."]).exits(0);
    outcome.says("is nested over 64 deep");
    let request = fake.requests().pop().unwrap();
    let offered = request.tool_names().into_iter().filter_map(|name| name.strip_prefix("mcp__s__"));
    assert_eq!(
        offered.collect::<Vec<_>>(),
        ["big", "choices", "circular", "doubling", "fits", "flood"]
    );
    let words = ["of 16777016 bytes cut", "its result is over 16 MiB", "INVALID_ARGUMENTS"];
    for (seen, words) in request.results().into_iter().zip(words) {
        assert!(seen.contains(words), "no `{words}` in {seen:.300}");
    }
    capped(&project, &project.command(&["show", "last"])).finish().exits(0);
}

#[test]
fn a_journal_with_a_vast_or_deep_line_is_refused_and_left_as_it_is() {
    let project = Project::new();
    let file = project.journal(&run(&project, &agreeable(), &["--json", "Go."]).exits(0).id());
    let sound = std::fs::read_to_string(&file).unwrap();
    let line = format!("line {}", sound.lines().count() + 1);
    let deep = format!("{sound}{{\"a\":{}}}\n", nested(200_000));
    for bytes in [deep.len(), 4096 * MIB] {
        std::fs::write(&file, if bytes == deep.len() { &deep } else { &sound }).unwrap();
        std::fs::File::options().write(true).open(&file).unwrap().set_len(bytes as u64).unwrap();
        for verb in ["resume", "show"] {
            capped(&project, &project.command(&[verb, "last"])).finish().exits(1).says(&line);
        }
        assert_eq!(file.metadata().unwrap().len(), bytes as u64);
    }
}

#[test]
fn an_evaluation_case_is_bounded_in_size_and_nesting() {
    let validate = |project: Project| {
        capped(&project, &project.command(&["eval", "suite", "--validate"])).finish()
    };
    let big = sparse(Project::new(), "suite/a.toml", b"", 16 * MIB + 1);
    validate(big).exits(2).says("a.toml").says("at most 16 MiB");
    let reference = |args| format!("task = 't'\nreference = [{{ tool = 'a', args = {args} }}]");
    let dotted = ["a"; 70].join(".");
    let both = (0..70).fold("1".to_owned(), |inner, _| format!("{{ {dotted} = {inner} }}"));
    for deep in [nested(200_000), both] {
        validate(Project::new().file("suite/a.toml", reference(deep))).exits(2).says("a.toml:2");
    }
}
