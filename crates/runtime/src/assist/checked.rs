//! One step with all the help: its call is begun again, with less on offer, until it passes the checks.

use std::sync::{Mutex, PoisonError};

use windlass_core::{Block, Message, ModelError, Reply, ToolCall, ToolKind, ToolSpec};

use super::done::{self, Done, Work, is_miss};
use super::prose::{self, Said};
use super::talk::Talk;
use super::view::FINISH;
use super::wording::replaces_text;
use super::{checks, indent, menu, rewrite, view};

/// How often a call is begun again for an objection. The last try stands.
const SECOND_TRIES: usize = 2;
/// From this many calls on, the model may find that a change is not needed, or not possible.
const LOOKS_BEFORE_ENDING: usize = 3;
const ONLY_ASKS: &str = include_str!("prompts/only_asks.txt");

/// The last task of which the model said whether it asks for a change, and what it said.
#[derive(Debug, Default)]
pub(super) struct Verdict(Mutex<Option<(String, bool)>>);

impl Verdict {
    /// A small model that is only asked a question is apt to mend things on the way.
    async fn wants_change(&self, talk: &mut Talk<'_>) -> Result<bool, ModelError> {
        let slot = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let task = talk.request.context.request();
        if let Some((_, wants)) = slot().as_ref().filter(|(known, _)| known == task) {
            return Ok(*wants);
        }
        let context = view::alone(view::about(include_str!("prompts/wants_change.txt"), task));
        let wants = talk.choose(&context, &["It asks for a change", "It asks for information"]);
        let wants = wants.await?;
        *slot() = Some((task.into(), wants));
        Ok(wants)
    }
}

pub(super) async fn reply(talk: &mut Talk<'_>, verdict: &Verdict) -> Result<Reply, ModelError> {
    let whole = talk.request.context;
    let done = done::done(whole);
    let mut tools = menu::narrowed(&talk.request, &done);
    if !talk.is_plain {
        return call(talk, verdict, &done, tools, false).await;
    }
    let can_edit = whole.tools().iter().any(|tool| tool.kind == ToolKind::Edit);
    let wants_change = can_edit && talk.affords(0) && verdict.wants_change(talk).await?;
    let work = wants_change.then(|| Work::of(&talk.request, &done));
    if work == Some(Work::Untested) && tools.iter().any(|tool| tool.kind == ToolKind::Command) {
        let has_tried = done.last().is_some_and(|(.., seen)| seen.facts.exit_code.is_some());
        tools.retain(|it| {
            it.kind == ToolKind::Command || (has_tried && it.kind == ToolKind::GiveUp)
        });
        let failed = done::failed_command(&done, whole.request());
        let again = |call| include_str!("prompts/run_again.txt").trim_end().replace("{call}", call);
        talk.messages.extend(failed.map(|command| Message::Notice { text: again(command) }));
        return call(talk, verdict, &done, tools, false).await;
    }
    let has_looked = done.len() >= LOOKS_BEFORE_ENDING;
    let may_end = match work {
        Some(Work::Failing) => false,
        // Some changes, such as a restart, are not to files.
        Some(Work::Unchanged) => has_looked && done.last().is_some_and(done::has_acted),
        Some(Work::Changed | Work::Denied | Work::Untested) | None => true,
    };
    let is_forced = talk.request.must_answer || !tools.iter().any(|it| it.kind == ToolKind::GiveUp);
    let has_finish = tools.iter().any(|tool| tool.name == FINISH);
    tools.retain(|tool| match tool.kind {
        ToolKind::Edit => wants_change,
        ToolKind::GiveUp if work == Some(Work::Denied) => true,
        ToolKind::GiveUp => has_looked && work != Some(Work::Changed) && !(has_finish && may_end),
        _ => tool.name != FINISH || may_end || (is_forced && has_looked),
    });
    let may_end = tools.iter().any(|tool| tool.name == FINISH);
    if let Some(edit) = tools.iter().find(|tool| replaces_text(tool))
        && matches!(work, Some(Work::Unchanged | Work::Failing))
        && done::has_failure(whole, &done)
        && let Some(reply) = rewrite::edit(talk, edit, &done).await?
    {
        return Ok(reply);
    }
    // What it says of a look that missed only talks it into the same one.
    let is_edit = |last: &Done| last.1.is_some_and(|tool| tool.kind == ToolKind::Edit);
    let has_news = done.last().is_some_and(|last| !is_miss(last) || is_edit(last));
    let has_choice = tools.iter().any(|tool| tool.name != FINISH);
    let plan = match has_choice && (may_end || has_news) {
        true => match prose::try_task(talk, work, may_end).await? {
            Some(Said::Answer(reply)) => return Ok(reply),
            Some(Said::Plan(text)) => Some(text),
            None => None,
        },
        false => None,
    };
    // With the edit spelt out, it would still go on reading.
    if plan.as_ref().is_some_and(|plan| done::spells_out_edit(plan, whole.request(), &done))
        && tools.iter().any(replaces_text)
    {
        tools.retain(|it| {
            replaces_text(it) || matches!(it.kind, ToolKind::Command | ToolKind::GiveUp)
        });
    }
    let mut reply = call(talk, verdict, &done, tools, plan.is_some()).await?;
    if reply.calls().next().is_some() {
        reply.blocks.splice(..0, plan.map(Block::text));
    }
    Ok(reply)
}

async fn call(
    talk: &mut Talk<'_>,
    verdict: &Verdict,
    done: &[Done<'_>],
    mut tools: Vec<ToolSpec>,
    has_plan: bool,
) -> Result<Reply, ModelError> {
    let whole = talk.request.context;
    let edits = |call: &ToolCall| {
        whole.tools().iter().any(|tool| tool.name == call.name && tool.kind == ToolKind::Edit)
    };
    let has_edited = done.iter().any(|(call, ..)| edits(call) && call.defect.is_none());
    let (mut may_edit, mut tries) = ((has_edited || talk.is_plain).then_some(true), 0);
    loop {
        if talk.is_plain && tools.iter().all(|tool| tool.name == FINISH) {
            talk.messages = view::notes(whole);
            return prose::answer(talk).await;
        }
        if tools.is_empty() {
            tools.push(view::finish());
        }
        let prompt = match (has_plan, done.is_empty()) {
            (true, _) => include_str!("prompts/do_that.txt"),
            (false, true) => view::FIRST,
            (false, false) => include_str!("prompts/next.txt"),
        };
        let (question, form) = view::offer(prompt, whole, &tools, talk.is_plain);
        let mut reply = talk.ask(question, Some(&form), u64::MAX).await?;
        if talk.is_plain {
            indent::restore(&mut reply, whole);
        }

        let is_edit =
            reply.calls().any(edits) && tools.iter().any(|tool| tool.kind == ToolKind::Edit);
        if is_edit && may_edit.is_none() && talk.affords(0) {
            may_edit = Some(verdict.wants_change(talk).await?);
        }
        let may_retry = tries < SECOND_TRIES && talk.affords(reply.usage.output_tokens);
        let call = reply.calls().next().filter(|_| may_retry);
        let text = if is_edit && may_edit == Some(false) {
            tools.retain(|tool| tool.kind != ToolKind::Edit);
            ONLY_ASKS.trim_end().into()
        } else if let Some((call, objection)) =
            call.zip(call.and_then(|call| checks::objection(call, whole, done)))
        {
            if objection.is_spent && tools.len() > 1 {
                tools.retain(|tool| tool.name != call.name);
                if tries > 0 || (objection.was_miss && done.len() > 1) {
                    menu::wind_up(&mut tools);
                }
            } else {
                talk.request.redraws += 1;
            }
            tries += 1;
            // Told of the call that missed, it only copies that. A server's model needs telling.
            if talk.is_plain && objection.was_miss && !objection.is_spent {
                continue;
            }
            objection.text
        } else {
            // A model behind a server can call what is not on offer.
            let is_unwanted = |call: &ToolCall| may_edit == Some(false) && edits(call);
            return Ok(checks::refuse(reply, is_unwanted, ONLY_ASKS.trim_end()));
        };
        talk.messages.push(Message::Notice { text });
    }
}
