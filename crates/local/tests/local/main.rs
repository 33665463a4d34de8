//! The real SmolLM2-135M-Instruct in the real loop. Its first run downloads 270 MB.

use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;
use windlass_core::{Access, Context, Fault, Message, Policy, Reason};
use windlass_local::Local;
use windlass_runtime::{Agent, Delta, FnTool, Model, Progress, Request};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Room {
    Kitchen,
    Cellar,
}

#[derive(Deserialize, JsonSchema)]
struct Measure {
    room: Room,
}

/// The model, or `None` where it is neither cached nor within reach.
async fn small_model() -> Option<Local> {
    let (model, context) =
        (Local::new("smollm2-135m"), Context::from_prompt("What is the capital of France?"));
    match model.reply(Request::new(&context, 12), &Progress::default()).await {
        Ok(reply) => assert!(reply.text().contains("Paris"), "{}", reply.text()),
        Err(error) => {
            let in_ci = std::env::var("CI").is_ok_and(|ci| ci == "true");
            assert!(error.message.contains("HF_") && !in_ci, "{error}");
            windlass_fake::skip(error);
            return None;
        }
    }
    Some(model)
}

#[tokio::test]
async fn the_real_model_calls_a_tool_and_answers_after_its_observation() {
    let Some(model) = small_model().await else { return };

    // A reply that is dropped as it begins must leave the engine free, and sound, for the run.
    let (context, begun) =
        (Context::from_prompt("Tell a very long story."), Arc::new(tokio::sync::Notify::new()));
    let signal = begun.clone();
    let progress = Progress::new(move |delta| {
        if matches!(delta, Delta::Text(text) if !text.is_empty()) {
            signal.notify_one();
        }
    });
    tokio::select! {
        biased;
        () = begun.notified() => {}
        reply = model.reply(Request::new(&context, 8000), &progress) => panic!("it was not cut: {reply:?}"),
    }

    let measured = Arc::new(Mutex::new(Vec::new()));
    let log = measured.clone();
    let thermometer =
        FnTool::new("measure", "Measures the temperature of a room.", move |args: Measure| {
            log.lock().unwrap().push(args.room);
            async { Ok("The temperature is 17 degrees.") }
        });
    let mut policy = Policy::default();
    policy.require_evidence = true;
    let agent = Agent::builder(model)
        .tool(thermometer.access(Access::Read))
        .policy(policy)
        .max_steps(8)
        .build()
        .unwrap();
    let stop = agent.run("What is the temperature of the cellar?").await.unwrap();

    let journal = agent.store().open(&stop.run).unwrap();
    let messages = journal.context().messages();
    let replies: Vec<_> = messages
        .iter()
        .filter_map(|message| match message {
            Message::Step { reply, .. } => Some(reply),
            _ => None,
        })
        .collect();
    assert!(!measured.lock().unwrap().is_empty(), "{messages:#?}");
    // What a model this small says differs between processors, so only the course of the run is checked.
    assert_eq!(stop.reason, Reason::Answered, "{messages:#?}");
    assert!(
        matches!(&messages[1], Message::Step { observations, .. } if observations[0].text.contains("17"))
    );
    assert!(
        replies[1].usage.cached_tokens > replies[0].usage.input_tokens / 2,
        "the KV cache was not reused"
    );
}

#[tokio::test]
async fn a_wrong_name_or_file_fails_at_the_first_reply_and_says_why() {
    let context = Context::from_prompt("Hello");
    for (name, why) in
        [("gpt", "smollm2-1.7b"), ("./absent.gguf", "No such file"), ("./Cargo.toml", "GGUF")]
    {
        let error = Local::new(name)
            .reply(Request::new(&context, 1), &Progress::default())
            .await
            .unwrap_err();
        assert!(
            error.fault == Fault::Fatal
                && error.message.contains(name)
                && error.message.contains(why),
            "{error}"
        );
    }
}
