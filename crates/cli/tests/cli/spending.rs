//! The catalogue and money through the binary: assumed prices, the daily cap, `usage` and `models`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};
use windlass_fake::{Fake, Request, Turn};

use crate::harness::{Finish, Project};

/// `windlass run` on `model` at `fake`.
fn on(project: &Project, model: &str, fake: &Fake, args: &[&str]) -> Command {
    let url = fake.url();
    let mut command = project.command(&[&["run", "-m", model, "--base-url", &url], args].concat());
    let keys = ["ANTHROPIC_API_KEY", "DEEPSEEK_API_KEY", "DASHSCOPE_API_KEY", "OPENROUTER_API_KEY"];
    command.envs(keys.map(|name| (name, "dummy-key-123")));
    command
}

/// A step that differs from each one before it, so that only money ends the run.
fn busy(request: &Request) -> Turn {
    let path = format!("{}.txt", request.index);
    Turn::call("write_file", json!({"path": path, "content": path}))
}

fn usage(project: &Project) -> Value {
    project.windlass(&["usage", "--json"]).exits(0).events().remove(0)
}

#[test]
fn an_unlisted_model_is_announced_and_the_default_cap_holds_for_it() {
    let fake =
        Fake::with(|request| busy(request).usage(request.tokens(), request.max_output().unwrap()));
    let outcome =
        on(&Project::new(), "anthropic/claude-opus-9", &fake, &["--json", "Go."]).finish();
    let stop = outcome.says("claude-opus-9 has no known window or price").stop();
    assert_eq!(stop["reason"], "max_cost");
    assert!((8.0..=10.0).contains(&stop["usage"]["cost_usd"].as_f64().unwrap()), "{stop}");
}

#[test]
fn the_daily_cap_holds_over_runs_in_several_processes() {
    // Each reply takes all the output that it is allowed: $0.08 unless its cap was lowered.
    let fake =
        Fake::with(|request| busy(request).usage(request.tokens(), request.max_output().unwrap()));
    let project = Project::new();
    let args = ["--json", "--no-checkpoints", "--price", "0,10", "--max-cost-per-day", "1", "Go."];
    let runs = [(); 4].map(|()| project.run_command(&fake, &args).spawn().unwrap());
    let stops = runs.map(|run| run.finish().stop());
    assert!(stops.iter().all(|stop| stop["reason"] == "max_cost"), "{stops:?}");
    let tokens: u64 = fake.requests().iter().filter_map(Request::max_output).sum();
    assert!((99_000..=100_000).contains(&tokens), "{tokens}");
    assert_eq!(usage(&project)["total"]["output_tokens"], tokens);

    let sent = fake.count();
    let later = project.run(&fake, &args).stop();
    assert!(
        later["detail"].as_str().unwrap().contains("--max-cost-per-day") && fake.count() == sent
    );
    let done = Fake::script([Turn::answer("Done.")]);
    project
        .windlass(&["resume", "last", "--base-url", &done.url(), "--max-cost-per-day", "2"])
        .exits(0);
}

#[test]
fn the_cap_counts_runs_that_have_none_and_not_earlier_days() {
    let old = json!({"model": "a/b", "project": "/p", "input_tokens": 1, "output_tokens": 1, "cost_usd": 50});
    let project = Project::new().file("../windlass/spending/2026-01-05.jsonl", format!("{old}\n"));
    let fake = Fake::with(|_| Turn::answer("ok").usage(10, 300_000));
    let capped = ["--json", "--price", "0,10", "--max-cost-per-day", "5", "Hi."];
    project.run(&fake, &capped).exits(0);
    project.run(&fake, &["--price", "0,10", "Hi."]).exits(0);
    assert_eq!(project.run(&fake, &capped).stop()["reason"], "max_cost");
    project.run(&fake, &["--price", "0,0", "--max-cost-per-day", "5", "Hi."]).exits(0);
    assert_eq!(usage(&project)["total"]["cost_usd"], 6.0);
    let all = project.windlass(&["usage", "--json", "--days", "60000"]).events().remove(0);
    assert_eq!(all["by_day"]["2026-01-05"]["cost_usd"], 50.0);
}

#[test]
fn a_killed_run_frees_what_it_had_reserved_and_its_request_is_charged() {
    let (fake, project) = (Fake::script([Turn::silence(), Turn::answer("ok")]), Project::new());
    let args = ["--price", "0.1,100", "--max-cost-per-day", "0.5", "Hi."];
    let mut killed = project.run_command(&fake, &args).spawn().unwrap();
    fake.wait_for(1);
    killed.kill().unwrap();
    killed.wait().unwrap();
    project.run(&fake, &args).exits(0);
    let total = &usage(&project)["total"];
    assert_eq!((&total["requests"], &total["estimated"]), (&json!(2), &json!(true)));
}

#[test]
fn without_its_record_a_daily_cap_stops_the_run_and_no_cap_only_warns() {
    let project = Project::new().file("../windlass/spending", "not a directory");
    let fake = Fake::script([Turn::answer("ok")]);
    project
        .run(&fake, &["--price", "1,1", "--max-cost-per-day", "5", "Hi."])
        .exits(1)
        .says("can't be kept");
    project.run(&fake, &["--price", "1,1", "Hi."]).exits(0).says("record of spending");
}

#[test]
fn usage_adds_up_by_day_model_and_project_with_the_cache_hit_rate() {
    let project = Project::new().file("../other/a.txt", "");
    assert_eq!(project.windlass(&["usage"]).exits(0).says("no model was called").stdout, "");
    let fake = Fake::with(|_| Turn::answer("ok").usage(1000, 100).cached(750));
    let haiku = "anthropic/claude-haiku-4-5";
    on(&project, haiku, &fake, &["Hi."]).finish().exits(0);
    // A fork copies the history, which was paid for once.
    project
        .command(&["fork", "last", "--at", "1", "Again."])
        .env("ANTHROPIC_API_KEY", "dummy-key")
        .finish()
        .exits(0);
    project.run(&fake, &["-C", "../other", "Hi."]).exits(0);
    let all = usage(&project);
    let figures = |sum: &Value| json!([sum["requests"], sum["cache_hit_rate"], sum["cost_usd"]]);
    assert_eq!(figures(&all["total"]), json!([3, 0.75, 0.00165]));
    assert_eq!(figures(&all["by_model"][haiku]), json!([2, 0.75, 0.00165]));
    let other = project.outside("other").canonicalize().unwrap();
    assert_eq!(figures(&all["by_project"][other.to_str().unwrap()]), json!([1, 0.75, null]));
    let shown = project.windlass(&["usage"]).exits(0).stdout;
    let line = shown.lines().find(|line| line.starts_with(haiku)).unwrap();
    assert!(line.split_whitespace().eq([haiku, "2", "2000", "75%", "200", "$0.0016"]), "{line}");
}

#[test]
fn models_lists_the_catalogue_and_an_update_prices_later_runs() {
    let entry = json!({"litellm_provider": "anthropic", "mode": "chat", "supports_function_calling": true,
        "max_input_tokens": 500_000, "input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6});
    let project = Project::new()
        .file("table.json", json!({"claude-new": entry}).to_string())
        .file("page.html", "<html>");
    let listed = project.windlass(&["models", "DeepSeek/"]).exits(0).stdout;
    assert!(listed.contains("retired 2026-07-24; use deepseek/deepseek-flash"), "{listed}");
    project.windlass(&["models", "--update", "--from", "table.json"]).exits(0);
    let failed = project.windlass(&["models", "--update", "--from", "page.html"]).says("page.html");
    assert_ne!(failed.code, Some(0));
    let new = project.windlass(&["models", "--json", "claude-new"]).exits(0).events();
    assert_eq!((new.len(), &new[0]["context_window"]), (1, &json!(500_000)));

    let fake = Fake::with(|_| Turn::answer("ok").usage(1000, 500));
    let run = |project: &Project| {
        on(project, "anthropic/claude-new", &fake, &["--json", "Hi."]).finish().exits(0)
    };
    let outcome = run(&project);
    assert!(outcome.stop()["usage"]["cost_usd"] == 0.002 && !outcome.stderr.contains("no known"));
    run(&project.file("../windlass/catalogue.tsv", "damaged"))
        .says("models --update")
        .says("no known");
}

#[test]
fn a_retired_model_is_told_its_successor() {
    let fake = Fake::script([]);
    let outcome =
        on(&Project::new(), "deepseek/deepseek-chat", &fake, &["--json", "Hi."]).finish().exits(1);
    assert!(outcome.stop()["detail"].as_str().unwrap().contains("use deepseek/deepseek-flash"));
}

#[test]
fn a_run_takes_the_window_that_its_server_gives() {
    let running = json!({"models": [{"name": "m:latest", "context_length": 20_000}]});
    let fake = Fake::builder().page("/api/ps", [running]).script([Turn::answer("ok")]);
    let events =
        on(&Project::new(), "ollama/m", &fake, &["--json", "Hi."]).finish().exits(0).events();
    assert_eq!(events[0]["setup"]["model"]["context_window"], 20_000);
}

#[test]
fn the_fork_that_a_filter_advises_gets_past_it() {
    let refusal = json!({"error": {"code": "data_inspection_failed", "message": "Input data may contain inappropriate content."}});
    let fake = Fake::with(move |request| match request.results().len() {
        _ if request.text().contains("forbidden") => Turn::http(400, refusal.to_string()),
        _ if request.last_text().contains("Skip") => Turn::answer("Skipped."),
        step => Turn::call("read_file", json!({"path": format!("{step}.txt")})),
    });
    let project = Project::new().file("0.txt", "fine").file("1.txt", "forbidden");
    let refused = project.run(&fake, &["--json", "Read."]).exits(1);
    assert!(!refused.stderr.contains("windlass resume"), "{}", refused.stderr);
    let first = refused.stop();
    // A message does not take the blame from the output before it.
    let again = ["resume", first["run"].as_str().unwrap(), "--json", "Try again."];
    let stop = project.windlass(&again).exits(1).stop();
    assert_eq!(stop["detail"], first["detail"]);
    let advised =
        stop["detail"].as_str().unwrap().split('`').nth(1).unwrap().replace("MESSAGE", "Skip");
    let words: Vec<_> = advised.split(' ').skip(1).collect();
    assert_eq!(project.windlass(&words).exits(0).stdout, "Skipped.\n");
    assert_eq!(fake.requests().pop().unwrap().results().len(), 1);
}

#[test]
fn only_the_answer_reaches_stdout_after_a_broken_reply_a_leaked_call_and_bare_reasoning() {
    let leaked = "<｜DSML｜tool_calls><｜DSML｜invoke name=\"read_file\">\
        <｜DSML｜parameter name=\"path\" string=\"true\">a.txt</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜tool_calls>";
    let fake = Fake::script([
        Turn::answer("It say").finish_reason("malformed_response"),
        Turn::answer(leaked),
        Turn::answer("I have read it.\n</think>\n\nIt says 42."),
    ]);
    assert_eq!(
        Project::new().file("a.txt", "42").run(&fake, &["Read."]).exits(0).stdout,
        "It says 42.\n"
    );
    assert!(fake.requests()[2].results()[0].contains("42"));
}

#[test]
fn a_socks5h_proxy_is_given_the_hosts_name() {
    let (fake, proxy) =
        (Fake::script([Turn::answer("ok")]), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, target) = (proxy.local_addr().unwrap(), fake.url().replace("http://", ""));
    let proxying = std::thread::spawn(move || {
        let (mut client, _) = proxy.accept().unwrap();
        let take = |mut from: &TcpStream, count: u8| {
            let mut bytes = vec![0; count.into()];
            from.read_exact(&mut bytes).unwrap();
            bytes
        };
        take(&client, take(&client, 2)[1]);
        client.write_all(&[5, 0]).unwrap();
        let host = take(&client, take(&client, 5)[4]);
        take(&client, 2);
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        let mut server = TcpStream::connect(target).unwrap();
        let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        let _ = std::io::copy(&mut client, &mut server);
        host
    });
    let project = Project::new();
    let mut command = project.command(&[
        "run",
        "-m",
        "compatible/m",
        "--base-url",
        "http://provider.invalid/v1",
        "Hi.",
    ]);
    assert_eq!(
        command.env("ALL_PROXY", format!("socks5h://{address}")).finish().exits(0).stdout,
        "ok\n"
    );
    assert_eq!(proxying.join().unwrap(), b"provider.invalid");
}

#[test]
fn a_cap_in_the_config_holds_for_a_run_that_began_under_a_higher_one() {
    let (project, fake) = (Project::new(), Fake::with(|_| Turn::answer("ok").usage(10, 300_000)));
    project.run(&fake, &["--price", "0,10", "--max-cost-per-day", "9", "Hi."]).exits(0);
    let project = project.config("max_cost_per_day = 2");
    assert_eq!(
        project.windlass(&["resume", "--json", "last", "More."]).exits(3).stop()["reason"],
        "max_cost"
    );
}
