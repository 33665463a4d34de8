//! Asking a model whether a run meets a criterion.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use windlass_core::text::{ends, one_line};
use windlass_core::{Reason, Totals};
use windlass_runtime::{Agent, Model};

use crate::check::Evidence;

const TIMEOUT: Duration = Duration::from_secs(600);

/// The verdict, with the judge's reason for a failure, and its cost. An error means no verdict.
pub(crate) async fn ask(
    model: Arc<dyn Model>,
    criterion: &str,
    task: &str,
    evidence: &Evidence<'_>,
) -> Result<(Result<(), String>, Totals), String> {
    // As bytes, this is about a third of the window for each of the answer and the calls.
    let room = model.info().context_window.min(100_000) as usize;
    let each = room / evidence.finished_calls.len().max(1) / 2;
    let calls = evidence.finished_calls.iter().map(|call| {
        let (args, seen) = (ends(&call.args.to_string(), each), ends(&call.observation.text, each));
        json!({"tool": call.tool, "args": args, "observation": seen})
    });
    let calls: Vec<_> = calls.collect();
    let work = json!({"task": task, "calls": calls, "answer": ends(evidence.answer(), room)});
    let prompt = include_str!("prompts/judge.txt").replace("{criterion}", criterion);
    let prompt = prompt.replacen("{work}", &work.to_string(), 1);

    let judging = async {
        let judge = Agent::builder(model).system_prompt("").max_steps(3).timeout(TIMEOUT);
        judge.build()?.run(prompt).await
    };
    let stop = judging.await.map_err(|error| error.to_string())?;
    let reply = stop.answer.filter(|_| stop.reason == Reason::Answered);
    let reply =
        reply.ok_or_else(|| format!("the judge failed: {}", stop.detail.unwrap_or_default()))?;
    let last = reply.trim().lines().last().unwrap_or_default().to_uppercase();
    let verdict = last.rsplit("VERDICT").next().unwrap_or_default();
    match verdict.trim_matches(|letter: char| !letter.is_alphabetic()) {
        "PASS" => Ok((Ok(()), stop.usage)),
        "FAIL" => Ok((Err(one_line(&reply, 600)), stop.usage)),
        _ => Err(format!("the judge gave no verdict: {}", one_line(&reply, 200))),
    }
}
