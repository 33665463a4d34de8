//! `remember`, `recall`, `update_plan`, and what all the tools cost in a request.

use std::fs;
use std::sync::Arc;

use serde_json::{Value, json};
use windlass_core::ErrorCode::{Denied, InvalidArguments};
use windlass_core::{Event, tokens};
use windlass_runtime::{FnTool, Secrets, Tool};
use windlass_tools::{Error, Memory, Scope, plan_tool};

use crate::bench::{Bench, assert_fails, assert_says, observe};

fn texts(memory: &Memory) -> Vec<String> {
    memory.list().unwrap().into_iter().map(|fact| fact.text).collect()
}

#[test]
fn a_fact_is_stored_once_with_its_run_and_holds_in_its_scope() {
    let bench = Bench::new(&[(".git/HEAD", ""), ("sub/f", "")]);
    bench.run(vec![
        ("remember", json!({"fact": "Tests need\n# make db"})),
        ("remember", json!({"fact": "Tests need # make db"})),
        ("remember", json!({"fact": "用户喜欢简短的回答", "scope": "user"})),
    ]);
    assert_eq!(bench.memory().list().unwrap()[0].run, bench.store().find("last").ok());
    let at = |workspace| texts(&Memory::new(bench.root.with_file_name("memory"), workspace));
    assert_eq!(at(bench.root.join("sub")), ["Tests need # make db", "用户喜欢简短的回答"]);
    assert_eq!(at(Bench::new(&[]).root.clone()), ["用户喜欢简短的回答"]);
}

#[test]
fn an_outdated_fact_is_replaced_only_if_it_is_clear_which() {
    let bench = Bench::new(&[]);
    let seen = bench.run(vec![
        ("remember", json!({"fact": "The web port is 80"})),
        ("remember", json!({"fact": "The db port is 5432"})),
        ("remember", json!({"fact": "The web port is 8080", "replaces": "web port is 80"})),
        ("remember", json!({"fact": "No proxy", "replaces": "port"})),
    ]);
    assert_says(&seen[3], "Nothing was replaced");
    assert_eq!(texts(&bench.memory()), ["The db port is 5432", "The web port is 8080", "No proxy"]);
}

#[test]
fn secrets_and_essays_are_not_stored() {
    let bench = Bench::new(&[]);
    let key = format!("key=sk-{}", "dummy0".repeat(5));
    let facts =
        ["it is dummy-known-value", &key, "postgres://app:dummy@db/x", " ", &"long ".repeat(200)];
    let harmless =
        ["postgres://app:$PASSWORD@db/x", "Use sk-learn-style-estimators at http://db:80/a@b"];
    let calls = facts.iter().chain(&harmless).map(|fact| ("remember", json!({"fact": fact})));
    let seen = observe(bench.agent(calls.collect()).secrets(Secrets::new(["dummy-known-value"])));
    seen[..3].iter().for_each(|refusal| assert_fails(refusal, Denied, "secret"));
    seen[3..5].iter().for_each(|refusal| assert_fails(refusal, InvalidArguments, "not stored"));
    assert_eq!(texts(&bench.memory()), harmless);
}

#[test]
fn a_hand_edited_file_is_understood_and_its_other_lines_are_kept() {
    let bench = Bench::new(&[]);
    let memory = bench.memory();
    bench.put(
        "../memory/user.md",
        encoding_rs::GBK.encode("# 我的笔记\r\n\r\n* 用中文回答\r\nplain line").0,
    );
    memory.add(Scope::User, "added").unwrap();
    assert_eq!(texts(&memory), ["用中文回答", "plain line", "added"]);
    let id = memory.list().unwrap().remove(1).id;
    assert_eq!(memory.remove(&id[..6]).unwrap().text, "plain line");
    assert!(matches!(memory.remove(&id), Err(Error::NoSuchFact(_))));
    assert!(matches!(memory.remove(""), Err(Error::NoSuchFact(_))));
    let file = fs::read_to_string(memory.path(Scope::User)).unwrap();
    assert_eq!(file, "# 我的笔记\n\n* 用中文回答\n- added\n");
}

#[test]
fn writers_side_by_side_lose_nothing() {
    let bench = Bench::new(&[]);
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let memory = bench.memory();
            scope.spawn(move || {
                for n in 0..10 {
                    let passing = memory.add(Scope::Project, &format!("passing {writer}")).unwrap();
                    memory.add(Scope::Project, &format!("fact {writer} {n}")).unwrap();
                    memory.remove(&passing.id).unwrap();
                }
            });
        }
    });
    assert_eq!(texts(&bench.memory()).len(), 40);
}

#[test]
fn the_prompt_gets_the_facts_that_bear_on_the_task_within_its_share() {
    let bench = Bench::new(&[]);
    let memory = bench.memory();
    assert_eq!(memory.relevant("anything", 500), "");
    let filler: String = (0..300).map(|n| format!("- the module {n} 是一个模块\n")).collect();
    bench.put(
        "../memory/user.md",
        format!("- 数据库迁移要先备份\n- Deploys go through staging\n{filler}"),
    );
    for (task, fact) in
        [("帮我迁移这个模块的数据库", "先备份"), ("deploying the module", "staging")]
    {
        let text = memory.relevant(task, 150);
        assert!(text.contains(fact) && text.contains("grant no permission"), "{text}");
        assert!(text.contains("more notes: use recall") && tokens::estimate(&text) <= 150);
    }
}

#[test]
fn recall_finds_an_early_fact_that_was_cut_and_then_compacted_away() {
    let bench = Bench::new(&[]);
    let log = FnTool::new("log", "Prints a log.", |args: Value| async move {
        let step = args["step"].as_u64().unwrap();
        let line = |n| match (step, n) {
            (3, 250) => "the vault code is 7319, 仓库密码已经更换\n".to_owned(),
            _ => format!("step {step} row {n}: the exit code is fine, 仓库正常\n"),
        };
        Ok((1..500).map(line).collect::<String>())
    });
    let mut calls: Vec<_> = (1..=25).map(|step| ("log", json!({"step": step}))).collect();
    calls.extend(
        ["what is the vault code?", "仓库的密码", "zebra"]
            .map(|query| ("recall", json!({"query": query}))),
    );
    calls.push(("read_file", json!({"path": "output:3.1", "offset": 250, "limit": 1})));
    let seen = observe(bench.agent(calls).tool(log));
    let records = bench.store().read(&bench.store().find("last").unwrap()).unwrap();
    assert!(records.iter().any(|record| matches!(record.event, Event::Compacted { .. })));
    assert!(seen[2].facts.cut);
    for found in &seen[25..27] {
        let first = found.text.lines().next().unwrap();
        assert!(
            first.starts_with("[output:3.1 of log, line 250]") && first.contains("7319"),
            "{first}"
        );
    }
    assert_says(&seen[27], "Nothing found");
    assert_says(&seen[28], "7319");
}

#[test]
fn recall_searches_notes_and_earlier_runs_of_this_project_alone() {
    let bench = Bench::new(&[("a", "dbPort = 6543\nreport"), ("b", "DB_PORT = 1111")]);
    bench.run(vec![
        ("read_file", json!({"path": "a"})),
        ("remember", json!({"fact": "port removed"})),
    ]);
    let earlier = bench.store().find("last").unwrap();
    let elsewhere = bench.agent(vec![("read_file", json!({"path": "b"}))]);
    observe(elsewhere.host_data(json!({"workspace": bench.root.with_file_name("other")})));
    let memory = bench.memory();
    memory.remove(&memory.list().unwrap()[0].id).unwrap();
    memory.add(Scope::User, "Never use port 80").unwrap();
    memory.add(Scope::User, "Write a short report").unwrap();
    let expected = format!(
        "[user note] Never use port 80\n[run {earlier}, read_file result at step 1] dbPort = 6543 ⏎ report"
    );
    assert_eq!(bench.call("recall", json!({"query": "ports"})).text, expected);
    assert_fails(&bench.call("recall", json!({"query": " ?"})), InvalidArguments, "keywords");
}

#[test]
fn a_plan_is_replaced_whole_and_stays_small() {
    let bench = Bench::new(&[]);
    let item = |step, status| json!({"step": step, "status": status});
    let seen = bench.run(vec![
        ("update_plan", json!({"plan": [item("read\nit", "done"), item("修复", "pending")]})),
        ("update_plan", json!({"plan": vec![item("x", "pending"); 41]})),
        ("update_plan", json!({"plan": [item(" ", "pending")]})),
        ("update_plan", json!({"plan": []})),
    ]);
    let plan: Vec<String> = seen[0].plan.iter().flatten().map(ToString::to_string).collect();
    assert_eq!(plan, ["[x] read it", "[ ] 修复"]);
    assert_eq!(seen[0].text, "1 of 2 done. Now: 修复");
    assert_fails(&seen[1], InvalidArguments, "at most 40");
    assert_fails(&seen[2], InvalidArguments, "step 1 is empty");
    assert_eq!(seen[3].plan, Some(vec![]));
}

#[test]
fn the_tools_take_little_of_each_request() {
    let bytes = |tools: &[Arc<dyn Tool>]| -> usize {
        let on_the_wire = |tool: &Arc<dyn Tool>| {
            let spec = tool.spec();
            let function = json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters});
            json!({"type": "function", "function": function}).to_string().len()
        };
        tools.iter().map(on_the_wire).sum()
    };
    let bench = Bench::new(&[]);
    let sizes =
        (bytes(&bench.files.tools()), bytes(&bench.memory().tools()) + bytes(&[plan_tool()]));
    assert!(sizes.0 <= 1900 && sizes.1 <= 1100, "{sizes:?}");
}
