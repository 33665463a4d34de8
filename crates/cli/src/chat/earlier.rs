//! `/resume`: taking up an earlier run of this workspace.

use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::{Context, Result, ensure};
use windlass::{Event, Reason, Record, RunId};
use windlass_core::text::{ends, one_line};

use super::conversation::Conversation;
use super::front::Front;
use super::undone::without_note;
use crate::display::{ACTION, DIM, Line, PLAIN, age, ago};

const MOST_LISTED: usize = 15;
const RECAP_BYTES: usize = 1500;

pub(super) async fn resume(
    front: &mut impl Front,
    conversation: &mut Conversation,
    name: &str,
) -> Result<()> {
    let run = match name {
        "" => pick(front, conversation).await?,
        "last" => runs(conversation)?.next().map(|run| run.id).context(NONE).map(Some)?,
        name => Some(conversation.store().find(name)?),
    };
    let Some(run) = run else { return Ok(()) };
    ensure!(is_from_here(conversation, &run), "run {run} belongs to another workspace");
    let state = conversation.store().open(&run)?.state().clone();
    // A run that was planning must not be let loose by being taken up.
    conversation.set_planning(front, state.setup().policy.plan_first).await?;
    conversation.run = Some(run.clone());
    conversation.take_stand(front)?;

    front.note(&format!("resumed run {run}, after {}", state.total()));
    let last = conversation.records()?.into_iter().rev().find_map(|record| match record.event {
        Event::Started { task: text, .. } | Event::User { text, .. } => Some(text),
        _ => None,
    });
    front.note(&format!("> {}", one_line(without_note(&last.unwrap_or_default()), 200)));
    if let Some(answer) = state.stop().and_then(|stop| stop.answer.as_ref()) {
        front.say(Line::each(PLAIN, &ends(answer, RECAP_BYTES)));
    }
    if state.stop().is_none_or(|stop| stop.reason != Reason::Answered) {
        front.note("That request is unfinished; /continue carries it on.");
    }
    Ok(())
}

const NONE: &str = "this workspace has no earlier run";

/// The workspace's other runs, the latest first.
fn runs(conversation: &Conversation) -> Result<impl Iterator<Item = windlass::Listing>> {
    let runs = conversation.store().list()?.into_iter().filter(|run| !run.running);
    let others = runs.filter(|run| conversation.run.as_ref() != Some(&run.id));
    Ok(others.filter(|run| is_from_here(conversation, &run.id)))
}

async fn pick(front: &mut impl Front, conversation: &Conversation) -> Result<Option<RunId>> {
    let runs: Vec<_> = runs(conversation)?.take(MOST_LISTED).collect();
    ensure!(!runs.is_empty(), NONE);
    let rows = runs.iter().zip(1..).map(|(run, number)| {
        Line::new(ACTION, &format!("{number:>3}"))
            .with(DIM, &format!(" {:>8}  ", ago(age(run))))
            .with(PLAIN, &one_line(&run.task, 64))
    });
    front.say(rows.collect());
    let Some(typed) = front.ask("Which run?").await.filter(|typed| !typed.is_empty()) else {
        return Ok(None);
    };
    let run = typed.parse::<usize>().ok().and_then(|number| runs.get(number.checked_sub(1)?));
    Ok(Some(run.with_context(|| format!("choose from 1 to {}", runs.len()))?.id.clone()))
}

/// Only the first line is read, since there may be thousands of long runs.
fn is_from_here(conversation: &Conversation, run: &RunId) -> bool {
    let first = || {
        let file = File::open(conversation.store().dir(run).join("journal.jsonl")).ok()?;
        serde_json::from_str::<Record>(&BufReader::new(file).lines().next()?.ok()?).ok()
    };
    let here = conversation.settings.workspace.to_string_lossy();
    matches!(first().map(|record| record.event), Some(Event::Started { setup, .. }) if setup.host["workspace"] == *here)
}
