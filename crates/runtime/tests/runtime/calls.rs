//! Running tool calls, and checking answers.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use windlass_core::*;
use windlass_runtime::*;

use crate::kit::*;

#[tokio::test(start_paused = true)]
async fn reads_run_side_by_side_writes_in_order_and_results_keep_their_places() {
    let log = Log::default();
    let model = calling([
        work_call("look", "a", 2),
        work_call("look", "b", 1),
        work_call("act", "c", 2),
        work_call("act", "d", 1),
        work_call("look", "e", 0),
    ]);
    log.agent(model.clone()).build().unwrap().run("Work.").await.unwrap();
    assert_eq!(log.lines().concat(), "+a+b-b-a+c-c+d-d+e-e");
    assert_eq!(seen(&model), ["a", "b", "c", "d", "e"]);
}

#[tokio::test]
async fn every_way_for_a_call_to_go_wrong_is_an_observation() {
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    let model = calling([
        work_call("act", "panic", 0),
        Block::call("nope", json!({})),
        Block::call("look", json!({"name": "a", "seconds": "soon"})),
        Block::call("look", json!({"name": deep})),
        work_call("look", "", 0),
        Block::call("look", json!({"name": "20", "seconds": "0"})),
        Block::call("look", json!({"name": "b", "seconds": null})),
    ]);
    let stop = Log::default().agent(model.clone()).build().unwrap().run("Work.").await.unwrap();
    assert_eq!(stop.reason, Reason::Answered);
    let starts = [
        "TOOL_PANICKED: the tool panicked: as asked",
        "UNKNOWN_TOOL: no tool is named `nope`. Use one of: look, act",
        "INVALID_ARGUMENTS: `seconds`",
        "INVALID_ARGUMENTS: the arguments are nested",
        "(the result is empty)",
        "20",
        "b",
    ];
    assert_eq!(seen(&model).len(), starts.len());
    for (text, start) in seen(&model).iter().zip(starts) {
        assert!(text.starts_with(start), "{text}");
    }
}

#[tokio::test]
async fn a_giant_result_is_cut_and_the_whole_is_stored_once() {
    let giant: String = (0..50_000).map(|line| format!("line {line}\n")).collect();
    let copy = giant.clone();
    let tool = FnTool::new("dump", "Dumps.", move |_: serde_json::Value| {
        std::future::ready(Ok(copy.clone()))
    });
    let model = calling([Block::call("dump", json!({}))]);
    let agent = Agent::builder(model.clone()).tool(tool).build().unwrap();
    let dir = agent.store().dir(&agent.run("Dump.").await.unwrap().run);
    assert!(seen(&model)[0].len() < 13_000 && seen(&model)[0].contains("output:1.1"));
    assert_eq!(std::fs::read_to_string(dir.join("outputs/1.1")).unwrap(), giant);
    assert!(dir.join("journal.jsonl").metadata().unwrap().len() < 30_000);
}

#[test]
fn two_tools_of_one_name_and_an_unusable_name_are_refused() {
    let named = |name| FnTool::new(name, "", |_: serde_json::Value| async { Ok("") });
    let build =
        |name| Log::default().agent(Scripted::new()).tool(named(name)).build().err().unwrap();
    assert!(matches!(build("act"), Error::DuplicateTool(_)));
    assert!(matches!(build("a.b"), Error::ToolName(_)));
}

#[tokio::test]
async fn the_stream_gives_each_event_in_order_and_ends_with_the_stop() {
    let agent = Log::default().agent(calling([work_call("look", "a", 0)])).build().unwrap();
    let mut run = agent.start("Work.").unwrap();
    let (mut types, mut text) = (vec![], String::new());
    while let Some(update) = run.next().await {
        match update {
            Update::Event(event) => types.push(json!(event)["type"].as_str().unwrap().to_owned()),
            Update::Delta(Delta::Text(piece)) => text += &piece,
            _ => {}
        }
    }
    assert_eq!(
        types.join(" "),
        "started requested replied call_started observed requested replied stopped"
    );
    assert_eq!(run.finish().await.unwrap().answer, Some(text));
}

#[tokio::test]
async fn a_typed_answer_is_sent_back_until_it_fits() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Rating {
        #[schemars(range(max = 5))]
        stars: u8,
        note: Option<String>,
    }
    let model = Scripted::new()
        .answer("Four.")
        .answer(r#"{"stars":9}"#)
        .answer("```json\n{\"stars\":4,\"note\":null}\n```");
    let stop = Agent::builder(model)
        .typed_answer::<Rating>()
        .build()
        .unwrap()
        .run("Rate it.")
        .await
        .unwrap();
    assert_eq!(
        (parse_answer(&stop).ok(), stop.usage.steps),
        (Some(Rating { stars: 4, note: None }), 3)
    );
}

#[tokio::test]
async fn a_verifier_that_is_never_content_ends_the_run_as_unverified() {
    struct Never;
    #[async_trait]
    impl Verifier for Never {
        fn name(&self) -> &str {
            "never"
        }

        async fn check(&self, _: &str, _: &RunInfo) -> Result<(), String> {
            Err("not yet".into())
        }
    }
    let agent =
        Agent::builder(Reacting(|_| vec![Block::text("Done.")])).verifier(Never).build().unwrap();
    let stop = agent.run("Work.").await.unwrap();
    assert_eq!((stop.reason, stop.usage.steps), (Reason::Unverified, 5));
}
