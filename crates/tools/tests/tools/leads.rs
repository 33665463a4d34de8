//! Leads: where else a result's words are, and long files shown by the lines that matter.

use std::collections::HashMap;

use serde_json::{Value, json};
use windlass_core::{Observation, ToolKind};
use windlass_runtime::{FnTool, Secrets, ToolError};
use windlass_tools::Files;

use crate::bench::{Bench, assert_says, observe};

fn bench() -> (Bench, Files) {
    let bench = Bench::new(&[
        ("hosts/elm.yaml", "address: 10.4.0.13\n"),
        ("hosts/oak.yaml", "address: 10.4.0.130\n"),
    ]);
    let line = |n| match n {
        2000 => "CRITICAL 10.4.0.13 key=sk-hunter2hunter2\n".to_owned(),
        _ if n % 100 == 0 => format!("WARN slow request number {n}\n"),
        _ => format!("INFO ordinary request number {n}\n"),
    };
    bench.put("monitor.log", (1..=4000).map(line).collect::<String>());
    bench.put("private/notes", "10.4.0.13 CRITICAL");
    bench.put(
        "轮值.md",
        encoding_rs::GBK.encode("本周四的值班人员是网络组的同事，请提前联系确认。").0,
    );
    let files = Files::new(&bench.root).unwrap().hide("private");
    (bench, files)
}

#[test]
fn a_long_file_is_shown_by_the_lines_with_the_words_of_the_task_and_leads_on() {
    let (bench, files) = bench();
    let secrets = Secrets::new(["sk-hunter2hunter2"]);
    let leads = files.leads("Count the warnings, and find what was critical", secrets);
    let read =
        |args| observe(bench.agent(vec![("read_file", args)]).middleware(leads.clone())).remove(0);

    let seen = read(json!({"path": "monitor.log"}));
    assert_says(&seen, "number 5\n[Lines 1-5 of 4000. Continue at offset 6.]");
    assert_says(&seen, "from line 2000 on:]\nCRITICAL 10.4.0.13 key=[REDACTED");
    assert_says(&seen, "[The whole file has 39 lines with \"warn\".]");
    let lead = "\n\nThe file hosts/elm.yaml may be related:\n```\naddress: 10.4.0.13\n```";
    assert!(seen.text.ends_with(lead), "{}", seen.text);
    assert!(seen.facts.cut && !seen.text.contains("private"));
    assert_says(&read(json!({"path": "monitor.log", "offset": 6})), "number 6\nINFO");
}

#[test]
fn the_task_leads_to_files_in_any_script_and_encoding_but_not_by_its_small_words() {
    let (_bench, files) = bench();
    let leads = |task| files.leads(task, Secrets::default()).of_task();
    assert_eq!(leads("周四是谁值班？"), "These files have words of the task: 轮值.md");
    assert_eq!(leads("主机10.4.0.130是哪台"), "These files have words of the task: hosts/oak.yaml");
    assert_eq!(leads("What is there in the files?"), "");
}

#[test]
fn an_overview_names_every_file_that_fits_and_counts_the_others() {
    let (bench, files) = bench();
    let whole =
        "hosts/elm.yaml\nhosts/oak.yaml\nmonitor.log\n轮值.md\n[Left out as private: 1 path.]";
    assert_eq!(files.overview(1000), whole);
    (0..300).for_each(|n| bench.put(&format!("hosts/{n}.yaml"), ""));
    assert!(files.overview(1000).starts_with("hosts/ (302 files)\nmonitor.log\n"));
}

#[test]
fn no_lead_follows_a_link() {
    let (bench, files) = bench();
    bench.put("../outside", "zebra-77");
    bench.put("private/plans", "zebra-77");
    bench.link("out", "../outside");
    bench.link("in", "private/plans");
    assert_eq!(files.leads("Who has zebra-77?", Secrets::default()).of_task(), "");
}

#[test]
fn a_count_claims_no_more_than_the_file_has() {
    let (bench, files) = bench();
    let leads = |task| files.leads(task, Secrets::default());
    let rest = "INFO ordinary request\n".repeat(4000);
    bench.put("app.log", "ERROR a\n".repeat(5) + &"ValueError\n".repeat(10) + &rest);
    let agent = bench.agent(vec![("read_file", json!({"path": "app.log"}))]);
    let seen = observe(agent.middleware(leads("errors"))).remove(0);
    assert_says(&seen, "5 lines with \"error\".]\n[Not counted: 10 lines with");
}

/// What the last of `calls` shows, in a run on `task` in a workspace of `files`.
fn led(files: &[(&str, &str)], task: &str, calls: Vec<(&'static str, Value)>) -> Observation {
    let bench = Bench::new(files);
    let leads = Files::new(&bench.root).unwrap().hide("private").leads(task, Secrets::default());
    observe(bench.agent(calls).middleware(leads)).pop().unwrap()
}

#[test]
fn one_lead_leads_to_the_next_and_none_is_given_twice() {
    let files = [
        ("site.yaml", "settings: green.ini\n"),
        ("conf/green.ini", "rack = R4471\n"),
        ("conf/blue.ini", "rack = R9902\n"),
        ("rooms.txt", "R4471 cellar\n"),
    ];
    let read = || ("read_file", json!({"path": "site.yaml"}));
    let seen = led(&files, "Which room?", vec![read()]);
    assert_says(
        &seen,
        "conf/green.ini may be related:\n```\nrack = R4471\n```\n\nThe file rooms.txt",
    );
    assert!(!seen.text.contains("blue"), "{}", seen.text);
    assert_eq!(led(&files, "Which room?", vec![read(), read()]).text, files[0].1);
}

#[test]
fn a_search_for_a_file_shows_it_and_one_for_nothing_stays_a_miss() {
    let files = [("conf/queue.ini", "depth = 9\n")];
    let search =
        |pattern| led(&files, "Queue depth?", vec![("search_files", json!({"pattern": pattern}))]);
    let (named, absent) = (search("conf/queue.ini"), search("zebra"));
    assert_says(&named, "depth = 9");
    assert!(!named.facts.silent && absent.facts.silent && !absent.text.contains("depth"));
}

#[test]
fn no_lead_quotes_a_private_or_ignored_file() {
    for rules in ["built\n", "*\n"] {
        let id = "K4471 kept\n";
        let files = [
            ("a", "K4471\n"),
            (".gitignore", rules),
            ("built", id),
            ("private/b", id),
            (".env", id),
        ];
        let seen = led(&files, "What is K4471?", vec![("read_file", json!({"path": "a"}))]);
        assert_eq!(seen.text, "K4471\n");
    }
}

#[test]
fn a_directory_that_is_read_is_listed_and_counted() {
    let files = [("db/1.sql", ""), ("db/old/2.sql", ""), ("other", "")];
    let seen = led(&files, "How many?", vec![("read_file", json!({"path": "db"}))]);
    assert_eq!(
        (&*seen.text, seen.error),
        ("db is a directory with 2 files:\ndb/1.sql\ndb/old/2.sql", None)
    );
}

#[test]
fn lines_are_counted_in_a_file_that_fits_and_for_two_words_together() {
    let row = |n: usize| format!("{},{}\n", ["north", "south"][n % 2], ["slow", "ok", "ok"][n % 3]);
    let rows: String = (0..60).map(row).collect();
    let read = vec![("read_file", json!({"path": "a.csv"}))];
    let seen = led(&[("a.csv", &rows)], "How many were slow in the north?", read);
    assert!(seen.text.starts_with(&rows));
    assert_says(&seen, "20 lines with \"slow\".]\n[a.csv has 30 lines with \"north\".]");
    assert_says(&seen, "has 10 lines with both \"slow\" and \"north\".]");
}

#[test]
fn a_long_file_shows_its_odd_lines_unless_all_are_odd() {
    let read = || vec![("read_file", json!({"path": "a.log"}))];
    let usual = "served a page quickly\n".repeat(4000);
    let log = format!("{usual}segment violation, core dumped\n{usual}");
    let seen = led(&[("a.log", &log)], "Why did it stop?", read());
    assert_says(&seen, "other lines, from line 4001 on:]\nsegment violation, core dumped\n");

    let word =
        |n: u32| n.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    let names: String = (1000..9999).map(|n| format!("{0}a {0}b\n", word(n))).collect();
    assert!(!led(&[("a.log", &names)], "Why did it stop?", read()).text.contains("Unlike"));
}

#[test]
fn one_of_several_like_files_leads_to_the_one_that_is_chosen_unless_it_was_asked_for() {
    let files = [
        ("app.ini", "look = night\n"),
        ("looks/day.ini", "ink = black\n"),
        ("looks/night.ini", "ink = amber\n"),
        ("looks/dusk.ini", "ink = grey\n"),
    ];
    let read = || vec![("read_file", json!({"path": "looks/day.ini"}))];
    let seen = led(&files, "What colour is the ink?", read());
    ["app.ini names \"night\", and not \"day\"", "amber"]
        .iter()
        .for_each(|text| assert_says(&seen, text));
    assert!(!seen.text.contains("grey"), "{}", seen.text);
    assert_eq!(led(&files, "What colour is the ink by day?", read()).text, files[1].1);
}

#[test]
fn a_hit_in_a_small_file_brings_the_file_and_binary_data_is_a_miss() {
    let files = [("a.yaml", "- id: 7\n  name: Oak\n"), ("b.db", "\0\0\u{1}\u{2}\0\0\0\u{7}")];
    let search = vec![("search_files", json!({"pattern": "Oak"}))];
    assert_says(&led(&files, "Go.", search), "- id: 7");
    assert!(led(&files, "Go.", vec![("read_file", json!({"path": "b.db"}))]).facts.silent);
}

#[test]
fn a_file_that_a_command_printed_is_shown_like_one_that_was_read_but_only_in_the_workspace() {
    let (bench, files) = bench();
    bench.put("../host.log", bench.get("monitor.log"));
    let shell = || {
        let tool = FnTool::new("shell", "Runs.", |_: HashMap<String, String>| async {
            let mut seen = Observation::new("printed");
            (seen.facts.exit_code, seen.facts.cut) = (Some(0), true);
            Ok::<_, ToolError>(seen)
        });
        tool.kind(ToolKind::Command)
    };
    let cat = |path: &str| {
        let agent = bench.agent(vec![("shell", json!({"command": format!("cat {path}")}))]);
        observe(agent.tool(shell()).middleware(files.leads("Critical?", Secrets::default())))
            .remove(0)
    };
    assert_says(&cat("monitor.log"), "CRITICAL 10.4.0.13");
    assert!(!cat("../host.log").text.contains("CRITICAL"));
}
