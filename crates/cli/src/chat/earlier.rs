//! `/resume`: taking up an earlier run of this workspace.

use anyhow::{Context, Result, ensure};
use windlass::{Event, Listing, Reason, RunId};
use windlass_core::text::{ends, one_line};

use super::console::Console;
use super::conversation::Conversation;
use crate::display::{ACTION, DIM, Line, PLAIN, age, ago};

const MOST_LISTED: usize = 15;
const RECAP_BYTES: usize = 1500;

pub(super) async fn resume(
    console: &mut impl Console,
    conversation: &mut Conversation,
    name: &str,
) -> Result<()> {
    let run = match name {
        "" => pick(console, conversation).await?,
        "last" => runs(conversation)?.first().map(|run| run.id.clone()).context(NONE).map(Some)?,
        name => Some(conversation.session.store().find(name)?),
    };
    let Some(run) = run else { return Ok(()) };
    let mut settings = conversation.session.settings();
    let is_from_here = conversation
        .host
        .runs_in(&settings.workspace)?
        .iter()
        .any(|own| own.id == run && own.workspace.as_ref() == Some(&settings.workspace));
    ensure!(is_from_here, "run {run} belongs to another workspace");
    let state = conversation.session.store().open(&run)?.state().clone();
    // A run that was planning must not be let loose by being taken up.
    settings.options.plan = Some(state.setup().policy.plan_first);
    conversation.replace(console, settings, Some(run.clone())).await?;

    console.note(&format!("resumed run {run}, after {}", state.total()));
    let last =
        conversation.session.records()?.into_iter().rev().find_map(|record| match record.event {
            Event::Started { task: text, .. } | Event::User { text, .. } => Some(text),
            _ => None,
        });
    console.note(&format!("> {}", one_line(&last.unwrap_or_default(), 200)));
    if let Some(answer) = state.stop().and_then(|stop| stop.answer.as_ref()) {
        console.say(Line::each(PLAIN, &ends(answer, RECAP_BYTES)));
    }
    if state.stop().is_none_or(|stop| stop.reason != Reason::Answered) {
        console.note("That request is unfinished; /continue carries it on.");
    }
    Ok(())
}

const NONE: &str = "this workspace has no earlier run";

/// The workspace's other runs, the latest first.
fn runs(Conversation { host, session }: &Conversation) -> Result<Vec<Listing>> {
    let here = session.settings().workspace;
    let mut runs = host.runs_in(&here)?;
    runs.retain(|run| {
        !run.running && run.id != *session.id() && run.workspace == Some(here.clone())
    });
    Ok(runs)
}

async fn pick(console: &mut impl Console, conversation: &Conversation) -> Result<Option<RunId>> {
    let mut runs = runs(conversation)?;
    runs.truncate(MOST_LISTED);
    ensure!(!runs.is_empty(), NONE);
    let rows = runs.iter().zip(1..).map(|(run, number)| {
        Line::new(ACTION, &format!("{number:>3}"))
            .with(DIM, &format!(" {:>8}  ", ago(age(run))))
            .with(PLAIN, &one_line(&run.task, 64))
    });
    console.say(rows.collect());
    let Some(typed) = console.ask("Which run?").await.filter(|typed| !typed.is_empty()) else {
        return Ok(None);
    };
    let run = typed.parse::<usize>().ok().and_then(|number| runs.get(number.checked_sub(1)?));
    Ok(Some(run.with_context(|| format!("choose from 1 to {}", runs.len()))?.id.clone()))
}
