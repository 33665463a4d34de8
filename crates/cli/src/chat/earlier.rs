//! Taking up an earlier run: choosing it, and showing the conversation so far.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use windlass::{CallId, Event, Host, Listing, NoticeKind, Purpose, Reason, RunId, Session};
use windlass_core::text::{ends, one_line};

use super::console::Console;
use super::conversation::Conversation;
use crate::display::{ACTION, DIM, Line, NOTE, PLAIN, age, ago, call_line, warn};
use crate::exit::misuse;

const MOST_LISTED: usize = 15;
/// How many of the latest messages and replies are shown again, and how much of each.
const MOST_RECALLED: usize = 200;
const RECALLED_BYTES: usize = 8000;
const NONE: &str = "this workspace has no earlier run";

/// `/resume`, which keeps the chat's settings.
pub(super) async fn resume(
    console: &mut impl Console,
    conversation: &mut Conversation,
    name: &str,
) -> Result<()> {
    let Conversation { host, session, .. } = &*conversation;
    let mut settings = session.settings();
    let mut others = runs(host, &settings.workspace)?;
    others.retain(|run| run.id != *session.id());
    let run = match name {
        "" => pick(console, &others).await?,
        "last" => others.first().map(|run| run.id.clone()).context(NONE).map(Some)?,
        name => Some(session.store().find(name)?),
    };
    let Some(run) = run else { return Ok(()) };
    let is_from_here = host
        .runs_in(&settings.workspace)?
        .iter()
        .any(|own| own.id == run && own.workspace.as_ref() == Some(&settings.workspace));
    ensure!(is_from_here, "run {run} belongs to another workspace");
    // A run that was planning must not be let loose by being taken up.
    settings.options.plan = Some(session.store().open(&run)?.state().setup().policy.plan_first);
    conversation.replace(console, settings, Some(run)).await?;
    recall(console, &conversation.session)
}

/// The runs of this very workspace that nobody is working on, the latest first.
pub(super) fn runs(host: &Host, workspace: &Path) -> Result<Vec<Listing>> {
    let mut runs = host.runs_in(workspace)?;
    runs.retain(|run| !run.running && run.workspace.as_deref() == Some(workspace));
    Ok(runs)
}

/// The run that the user chooses by its number. Other words narrow the list.
pub(super) async fn pick(console: &mut impl Console, runs: &[Listing]) -> Result<Option<RunId>> {
    if runs.is_empty() {
        return Err(misuse(NONE));
    }
    let mut listed: Vec<&Listing> = runs.iter().collect();
    loop {
        let rows = listed.iter().take(MOST_LISTED).zip(1..).map(|(run, number)| {
            let is_done = run.stop.as_ref().is_some_and(|stop| stop.reason == Reason::Answered);
            Line::new(ACTION, &format!("{number:>3}"))
                .with(DIM, &format!(" {:>8}  ", ago(age(run))))
                .with(PLAIN, &one_line(&run.task, 120))
                .with(NOTE, if is_done { "" } else { "  (unfinished)" })
        });
        console.say(rows.collect());
        if listed.len() > MOST_LISTED {
            console.note(&format!("    and {} earlier ones", listed.len() - MOST_LISTED));
        }
        let typed = console.ask("Which run? Its number, or words to search for:").await;
        let Some(typed) = typed.filter(|typed| !typed.is_empty()) else { return Ok(None) };
        let number =
            typed.parse::<usize>().ok().filter(|number| (1..=MOST_LISTED).contains(number));
        if let Some(run) = number.and_then(|number| listed.get(number - 1)) {
            return Ok(Some(run.id.clone()));
        }
        let wanted = typed.to_lowercase();
        let fits = |run: &&Listing| {
            run.id.as_str().starts_with(&wanted) || run.task.to_lowercase().contains(&wanted)
        };
        match runs.iter().filter(fits).collect::<Vec<_>>() {
            _ if number.is_some() => warn(format_args!("there is no number {typed}")),
            found if found.is_empty() && console.is_attended() => {
                warn(format_args!("no run's task has \"{typed}\""))
            }
            found => listed = found,
        }
        ensure!(console.is_attended(), "choose a run by its number, or name it");
    }
}

/// Shows the conversation so far: what was said, and a line for each call.
pub(super) fn recall(console: &mut impl Console, session: &Session) -> Result<()> {
    let (state, mut records) = (session.state()?, session.records()?);
    let failures = BTreeMap::from_iter(records.iter().filter_map(|record| match &record.event {
        Event::Observed { call, observation, .. } => Some((*call, observation.error?)),
        _ => None,
    }));
    records.retain(|record| {
        matches!(
            record.event,
            Event::Started { .. }
                | Event::User { .. }
                | Event::Replied { purpose: Purpose::Step, .. }
                | Event::Rewound { .. }
                | Event::Notice { kind: NoticeKind::Steer | NoticeKind::UserCommand, .. }
        )
    });
    let (run, skipped) = (session.id(), records.len().saturating_sub(MOST_RECALLED));
    if skipped > 0 {
        console.note(&format!("… `windlass show {run}` has what came before"));
    }
    for record in &records[skipped..] {
        match &record.event {
            Event::Started { task: text, .. } | Event::User { text, .. } => console.echo(text),
            Event::Notice { text, .. } | Event::Rewound { text, .. } => {
                console.note(&one_line(text, 400))
            }
            Event::Replied { step, reply, .. } => {
                console.recall(&ends(reply.text().trim(), RECALLED_BYTES));
                let calls = (1..).zip(reply.calls()).map(|(index, call)| {
                    let id = CallId { step: *step, index };
                    let failure = failures.get(&id).map(|code| format!(" ({code})"));
                    Line::new(DIM, &format!("{id} {}", call_line(&call.name, &call.args)))
                        .with(NOTE, &failure.unwrap_or_default())
                });
                console.say(calls.collect());
            }
            _ => {}
        }
    }
    console.note(&format!("\nresumed run {run}, after {}", state.total()));
    if state.stop().is_none_or(|stop| stop.reason != Reason::Answered) {
        console.note("The last request is unfinished; /continue carries it on.");
    }
    Ok(())
}
