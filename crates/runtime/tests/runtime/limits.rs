//! The deadline, interrupts and runaway streams, on a virtual clock.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use windlass_core::*;
use windlass_runtime::*;

use crate::kit::*;

/// Streams this piece every so often, for ever.
struct Endless(&'static str, Duration);

#[async_trait]
impl Model for Endless {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("scripted")
    }

    async fn reply(&self, _: Request<'_>, progress: &Progress) -> Result<Reply, ModelError> {
        loop {
            progress.send(Delta::Text(self.0.into()));
            sleep(self.1).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_cuts_a_silent_stream_whose_tokens_still_count() {
    let agent = Agent::builder(Endless("Well,", Duration::from_secs(9999)))
        .timeout(Duration::from_secs(30));
    let began = Instant::now();
    let stop = agent.build().unwrap().run("Work.").await.unwrap();
    assert_eq!((stop.reason, began.elapsed().as_secs()), (Reason::Timeout, 30));
    assert!(stop.usage.estimated && stop.usage.input_tokens > 0 && stop.usage.output_tokens > 0);
}

#[tokio::test(start_paused = true)]
async fn the_builder_sets_the_budgets_of_calls_and_of_tokens() {
    let agent =
        || Log::default().agent(calling([work_call("act", "a", 0), work_call("act", "b", 0)]));
    let stop = agent().max_tool_calls(1).build().unwrap().run("Work.").await.unwrap();
    assert_eq!((stop.reason, stop.usage.tool_calls), (Reason::MaxToolCalls, 1));
    let stop = agent().max_tokens(10).build().unwrap().run("Work.").await.unwrap();
    assert_eq!((stop.reason, stop.usage.steps), (Reason::MaxTokens, 0));
}

#[tokio::test(start_paused = true)]
async fn text_without_end_is_cut_and_then_stops_the_run() {
    let agent = Agent::builder(Endless("Let me try that again. ", Duration::from_millis(1)))
        .build()
        .unwrap();
    let stop = agent.run("Work.").await.unwrap();
    assert_eq!((stop.reason, stop.usage.steps, stop.answer), (Reason::Stalled, 3, None));
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_answers_the_finished_the_running_and_the_waiting_call() {
    let log = Log::default();
    let model =
        calling([work_call("act", "a", 1), work_call("act", "b", 99), work_call("act", "c", 1)]);
    let agent = log.agent(model.clone()).build().unwrap();
    let run = agent.start("Work.").unwrap();
    let remote = run.remote();
    let (stop, ()) = tokio::join!(run.finish(), async {
        sleep(Duration::from_secs(5)).await;
        remote.interrupt();
    });
    let stop = stop.unwrap();
    assert_eq!(stop.reason, Reason::Interrupted);
    agent.resume(agent.store().open(&stop.run).unwrap()).finish().await.unwrap();
    let codes: Vec<String> =
        seen(&model).iter().map(|text| text.split(':').next().unwrap().into()).collect();
    assert_eq!(
        (codes.join(" "), log.lines().concat()),
        ("a INTERRUPTED NOT_RUN".into(), "+a-a+b".into())
    );
}

#[tokio::test(start_paused = true)]
async fn steering_reaches_the_next_step() {
    let model = calling([work_call("act", "a", 10)]);
    let run = Log::default().agent(model.clone()).build().unwrap().start("Work.").unwrap();
    let remote = run.remote();
    let (stop, ()) = tokio::join!(run.finish(), async {
        sleep(Duration::from_secs(5)).await;
        remote.steer("in French");
    });
    assert_eq!(stop.unwrap().usage.steps, 2);
    assert!(
        matches!(model.requests()[1].messages().last(), Some(Message::Notice { text }) if text.ends_with("in French"))
    );
}

#[tokio::test(start_paused = true)]
async fn the_time_inside_a_call_that_a_crash_cut_off_still_counts() {
    let model = calling([work_call("act", "long", 999)]);
    let agent = Log::default().agent(model).timeout(Duration::from_secs(60)).build().unwrap();
    let run = agent.start("Work.").unwrap();
    let id = run.id().clone();
    // Dropping a run is a crash.
    assert!(tokio::time::timeout(Duration::from_secs(50), run.finish()).await.is_err());
    sleep(Duration::from_secs(3600)).await;
    agent.resume(agent.store().open(&id).unwrap()).finish().await.unwrap();
    let records = agent.store().read(&id).unwrap();
    let resumed = records.iter().find(|record| record.event == Event::Resumed).unwrap();
    assert!((49_000..=50_000).contains(&resumed.work_ms), "{}", resumed.work_ms);
}

#[tokio::test(start_paused = true)]
async fn a_start_up_that_took_all_the_time_leaves_no_step() {
    let agent = Log::default().agent(calling([])).timeout(Duration::from_secs(2)).build().unwrap();
    let run = agent.start("Work.").unwrap().with_time_spent(Duration::from_secs(2));
    let stop = run.finish().await.unwrap();
    assert_eq!((stop.reason, stop.usage.steps), (Reason::Timeout, 0));
}
