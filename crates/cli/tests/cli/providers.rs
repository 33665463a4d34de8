//! Providers through the binary: protocols, keys, faults, fallback and switching.

use std::process::Command;

use serde_json::json;
use windlass_fake::{Fake, Protocol, Turn};

use crate::harness::{Finish, Project};

const KEY: &str = "dummy-key-123";
const MODELS: [(&str, Protocol); 3] = [
    ("deepseek/scripted", Protocol::Chat),
    ("openai/scripted", Protocol::Responses),
    ("anthropic/scripted", Protocol::Messages),
];

fn project() -> Project {
    Project::new().file("a.txt", "第一").file("b.txt", "second")
}

/// The binary on `model` at `fake`, with a key for each provider.
fn on(project: &Project, model: &str, fake: &Fake, args: &[&str]) -> Command {
    let mut command = project.command(&[args, &["-m", model, "--base-url", &fake.url()]].concat());
    command
        .envs(["DEEPSEEK_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, KEY)));
    command
}

fn read_both() -> Turn {
    let first = Turn::call("read_file", json!({"path": "a.txt"}));
    first.and_call("read_file", json!({"path": "b.txt"})).saying("Looking.").thinking("想一想")
}

fn busy() -> Turn {
    Turn::error(429, "slow down").header("retry-after-ms", "1")
}

#[test]
fn each_protocol_runs_parallel_calls_with_reasoning_on_one_connection() {
    for (model, protocol) in MODELS {
        let list = Turn::call("list_files", json!({})).thinking("More.");
        let fake =
            Fake::script([read_both(), list, Turn::answer("完成")].map(|it| it.usage(100, 10)));
        let args = ["run", "--json", "--reasoning", "high", "读两个文件"];
        let stop = on(&project(), model, &fake, &args).finish().exits(0).stop();
        assert_eq!(
            (&stop["answer"], &stop["usage"]["input_tokens"]),
            (&json!("完成"), &json!(300))
        );

        let requests = fake.requests();
        assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])), "{model}");
        let (last, body) = (&requests[2], requests[2].body.to_string());
        assert!(last.results()[0].contains("第一") && last.results()[1].contains("second"));
        assert!(body.contains("想一想") && body.contains("effort\":\"high\""), "{body}");
        assert_eq!((last.protocol, fake.connections(), fake.rejections()), (protocol, 1, vec![]));
    }
}

#[test]
fn a_run_is_resumed_on_each_provider_in_turn_and_forked_on_another() {
    let (project, fake) = (
        project(),
        Fake::with(|request| match request.index % 2 {
            0 => read_both(),
            _ => Turn::answer("Done.").thinking("Enough."),
        }),
    );
    let run = on(&project, MODELS[2].0, &fake, &["run", "--json", "Read."]).finish().exits(0).id();
    for (model, _) in MODELS {
        on(&project, model, &fake, &["resume", &run, "Again."]).finish().exits(0);
    }
    assert_eq!(fake.requests()[7].results().len(), 8);
    on(&project, MODELS[1].0, &fake, &["fork", &run, "--at", "1", "Anew."]).finish().exits(0);
    assert_eq!((fake.requests()[9].protocol, fake.rejections()), (Protocol::Responses, vec![]));
}

#[test]
fn a_missing_key_or_unknown_provider_is_named_before_anything_starts() {
    let (project, fake) = (project(), Fake::script([]));
    let run = |model| project.windlass(&["run", "-m", model, "--base-url", &fake.url(), "Hi."]);
    run("kimi-cn/kimi-k2.6").exits(2).says("MOONSHOT_API_KEY");
    run("deepsek/x").exits(2).says("deepseek");
    project.run(&fake, &["--fallback-model", "glm/x", "Hi."]).exits(2).says("ZAI_API_KEY");
    assert_eq!(fake.connections(), 0);
}

#[test]
fn a_bad_key_or_empty_balance_stops_at_once_with_the_providers_words() {
    for (status, advice) in [(401, "DEEPSEEK_API_KEY"), (402, "Top up")] {
        let (project, fake) =
            (project(), Fake::with(move |_| Turn::error(status, &format!("无效 {KEY}"))));
        let outcome = on(&project, MODELS[0].0, &fake, &["run", "Hi."]).finish();
        assert!(!outcome.exits(1).says("无效").says(advice).stderr.contains(KEY));
        assert_eq!(fake.count(), 1);
    }
}

#[test]
fn a_throttle_and_a_cut_stream_are_retried_and_no_cut_call_runs() {
    for (model, _) in MODELS {
        let write = Turn::call("write_file", json!({"path": "new.txt", "content": "x"}));
        let half = Turn::call_raw("write_file", r#"{"path":"new.txt","content":"x"#).truncated();
        let (project, fake) =
            (project(), Fake::script([busy(), write.cut(), half, Turn::answer("ok")]));
        let outcome = on(&project, model, &fake, &["run", "--approval", "auto", "Write."]).finish();
        assert_eq!(outcome.exits(0).says("slow down").stdout, "ok\n");
        assert!(!project.path("new.txt").exists());
        assert!(matches!(fake.requests()[3].results()[..], [only] if only.contains("cut off")));
    }
}

#[test]
fn a_silent_stream_is_given_up_and_retried() {
    let project = project().config("[providers.compatible]\nidle_timeout_s = 1");
    let fake = Fake::script([Turn::answer("half").then_silence(), Turn::answer("whole")]);
    assert_eq!(project.run(&fake, &["Hi."]).exits(0).says("nothing for 1 s").stdout, "whole\n");
}

#[test]
fn a_fallback_on_another_protocol_takes_over_when_retries_run_out() {
    let main = Fake::with(|request| if request.index == 0 { read_both() } else { busy() });
    let spare = Fake::script([Turn::answer("spare")]);
    let project = project().config(format!(
        "[providers.spare]\napi = 'messages'\nbase_url = '{}'\nheaders = {{ x-team = 'tools' }}\nbody = {{ top_k = 5 }}",
        spare.url()
    ));
    let outcome = project.run(&main, &["--fallback-model", "spare/scripted", "Read."]).exits(0);
    assert_eq!(outcome.says("spare/scripted").stdout, "spare\n");
    let request = &spare.requests()[0];
    assert_eq!((request.results().len(), request.header("x-team")), (2, Some("tools")));
    assert_eq!(request.body["top_k"], 5);
}

#[test]
fn an_overflow_is_compacted_into_a_history_that_each_protocol_takes() {
    for (model, _) in MODELS {
        let project = project().file("big.txt", "some words on a line\n".repeat(300));
        let calls = std::sync::atomic::AtomicUsize::new(1);
        let fake = Fake::builder().max_tokens(9000).with(move |request| {
            if request.tool_names().is_empty() {
                return Turn::answer("A summary.");
            }
            match calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
                8.. => Turn::answer("Done."),
                at => Turn::call("read_file", json!({"path": "big.txt", "offset": at}))
                    .thinking("Next."),
            }
        });
        let args = ["run", "--context-window", "200000", "Read."];
        assert_eq!(on(&project, model, &fake, &args).finish().exits(0).stdout, "Done.\n");
        let rejections = fake.rejections();
        let is_overflow = |why: &String| why.contains("context") || why.contains("too long");
        assert!(!rejections.is_empty() && rejections.iter().all(is_overflow), "{rejections:?}");
    }
}

#[test]
fn the_catalogue_prices_a_run_and_the_config_overrides_it() {
    let own = "[models.'openai/gpt-4o']\nprice = { input = 1, output = 10, cache_read = 0 }";
    for (config, cost) in [("", 0.003), (own, 0.0016)] {
        let fake = Fake::script([Turn::answer("ok").usage(1000, 100).cached(400)]);
        let project = project().config(config);
        let stop = on(&project, "openai/gpt-4o", &fake, &["run", "--json", "Hi."]).finish().stop();
        assert_eq!(stop["usage"]["cost_usd"], cost);
    }
}

#[test]
fn an_attached_image_and_one_from_read_file_reach_each_protocol() {
    let gif =
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    for (model, _) in MODELS {
        let fake = Fake::script([
            Turn::call("read_file", json!({"path": "a.gif"})),
            Turn::answer("A dot."),
        ]);
        let project = project().file("a.gif", gif);
        on(&project, model, &fake, &["run", "--image", "a.gif", "Look."]).finish().exits(0);
        assert_eq!(fake.requests()[1].body.to_string().matches("R0lGODlh").count(), 2, "{model}");
    }
}
