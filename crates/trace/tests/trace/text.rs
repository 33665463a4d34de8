//! The text of `show`, of one step and of one request.

use std::time::Duration;

use serde_json::json;
use windlass_core::Event;
use windlass_runtime::Scripted;
use windlass_trace::Trace;

use crate::{bug_fix, runs, store};

#[tokio::test]
async fn the_outline_marks_trouble_and_nests_sub_agents() {
    let (_dir, store) = store();
    let text = bug_fix(&store).await.1.text();
    for wanted in [
        "\n! result 1.2 bash",
        "\n@ notice",
        "\n~ compacted",
        "\n! failure transient",
        "│   call 1.1 search_files",
        "[x] Run the tests",
        "Stopped as answered",
        "No other code rounds money that way.",
    ] {
        assert!(text.contains(wanted), "no {wanted:?} in:\n{text}");
    }
}

#[tokio::test]
async fn a_step_is_shown_whole_and_a_missing_one_says_how_many_there_are() {
    let (_dir, store) = store();
    let (_, trace) = bug_fix(&store).await;
    let step = trace.step(9).unwrap();
    assert!(step.contains("+from decimal import ROUND_HALF_UP") && step.contains("[>] Fix it"));
    assert!(!step.contains("pytest"));
    for error in [trace.step(13).unwrap_err(), trace.request(0).unwrap_err()] {
        assert!(error.to_string().contains("it has 12"), "{error}");
    }
}

#[tokio::test]
async fn each_request_is_what_the_model_was_sent_also_after_compaction() {
    let (_dir, store) = store();
    let call =
        |script: Scripted, n| script.call("echo", json!({"text": format!("{n} 行 ").repeat(150)}));
    let script = (0..20).fold(Scripted::new(), call).answer("done");
    let agent = runs::agent(&store, script.clone(), Duration::ZERO).tool(runs::echo());
    let run = agent.build().unwrap().run("count").await.unwrap().run;
    let trace = Trace::load(&store, &run).unwrap();
    assert!(trace.text().contains("compacted"));
    assert_eq!(script.requests().len(), 21);
    for (step, sent) in (1..).zip(script.requests()) {
        let request = trace.request(step).unwrap();
        assert_eq!(request.json(), json!(sent));
        assert!(request.to_string().contains(&format!("digest {}\n", sent.digest())));
    }
}

#[tokio::test]
async fn no_text_view_passes_on_a_control_character() {
    let (_dir, store) = store();
    let trace = Trace::load(&store, &runs::markup(&store).await.unwrap()).unwrap();
    let request = trace.request(2).unwrap().to_string();
    assert!(request.contains("\\u{1b}[2J"), "a request hides nothing");
    for text in [trace.text(), trace.step(1).unwrap(), request] {
        assert!(text.contains("中文"));
        assert!(!text.chars().any(|c| c == '\u{202e}' || c.is_control() && c != '\n'), "{text:?}");
    }
}

#[tokio::test]
async fn every_view_of_a_call_names_its_arguments_and_spells_its_controls() {
    let (_dir, store) = store();
    let hiding = "hi \x1b] >/dev/null; touch X #\x07 \x1b[8m#\ntouch Y";
    let script = Scripted::new().call("echo", json!({"text": hiding})).answer("done");
    let agent = runs::agent(&store, script, Duration::ZERO).tool(runs::echo());
    let run = agent.build().unwrap().run("say it").await.unwrap().run;
    let trace = Trace::load(&store, &run).unwrap();
    let spelt = r"hi \u{1b}] >/dev/null; touch X #\u{7} \u{1b}[8m#";
    assert!(trace.text().contains(&format!("text: {spelt}\\ntouch Y")), "{}", trace.text());
    assert!(trace.step(1).unwrap().contains(&format!("text:\n    {spelt}\n    touch Y")));
    assert!(trace.html(&Default::default()).contains(&spelt.replace('\\', r"\\")));
}

#[tokio::test]
async fn a_rewind_and_what_ended_with_the_run_are_shown() {
    let (_dir, store) = store();
    let agent = runs::agent(&store, Scripted::new().answer("done"), Duration::ZERO);
    let mut stop = agent.build().unwrap().run("wait").await.unwrap();
    let run = stop.run.clone();
    stop.ended = vec!["job 1 (npm start)".into()];
    let (paths, text) = (vec!["a.py".into()], "The user took back step 1.".into());
    let mut journal = store.open(&run).unwrap();
    journal.note(Event::Stopped(stop)).unwrap();
    journal.note(Event::Rewound { steps: vec![1], paths, redo: false, text }).unwrap();
    let trace = Trace::load(&store, &run).unwrap();
    assert!(trace.text().contains("rewound 1 file: The user took back step 1."));
    assert!(trace.text().contains("Ended with the run: job 1 (npm start)"));
    assert!(trace.atif().to_string().contains("The user took back step 1."));
}
