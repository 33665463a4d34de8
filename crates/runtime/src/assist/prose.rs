//! The model's own words before it acts.
//!
//! A small model reads well when it is simply asked, and badly when it is shown tools or a format.
//! So it first tries the task in prose, and then says whether that was the answer.

use windlass_core::{Block, Finish, Message, ModelError, Reply};

use super::done::{Work, done, was_refused};
use super::talk::Talk;
use super::{checks, view};

const TOKENS: u64 = 120;
/// From this many calls on, it may be an answer that the workspace does not say, or a figure that
/// no result shows.
const LOOKS_BEFORE_UNKNOWN: usize = 4;

/// What came of it.
pub(super) enum Said {
    Answer(Reply),
    /// What it means to do next, which `talk` now ends with.
    Plan(String),
}

/// `work` is `None` if the user only asks a question.
pub(super) async fn try_task(
    talk: &mut Talk<'_>,
    work: Option<Work>,
    may_end: bool,
) -> Result<Option<Said>, ModelError> {
    if !talk.affords(3 * TOKENS) {
        return Ok(None);
    }
    let whole = talk.request.context;
    let prompt = match work {
        None => include_str!("prompts/try_answer.txt"),
        Some(Work::Changed) => include_str!("prompts/what_is_left.txt"),
        Some(_) => include_str!("prompts/what_to_change.txt"),
    };
    let question = view::about(prompt, whole.request());
    let mut reply = match may_end && work.is_none() {
        true => founded(talk, &question, TOKENS).await?,
        false => talk.ask(question.clone(), None, TOKENS).await?,
    };
    let (text, before) = (reply.text(), talk.messages.len());
    if text.trim().is_empty() {
        return Ok(None);
    }
    let said = Reply::new(vec![Block::text(&text)]);
    talk.messages.extend([question, Message::Step { step: 0, reply: said, observations: vec![] }]);
    let is_early = done(whole).len() < LOOKS_BEFORE_UNKNOWN;
    let may_end = may_end && !(is_early && work.is_none() && checks::guess(&text, whole).is_some());
    let (prompt, two) = match work {
        None if is_early => (
            include_str!("prompts/is_known.txt"),
            &["The answer is known", "The answer is still unknown"],
        ),
        None => (
            include_str!("prompts/is_answer.txt"),
            &["It answers the question", "It only says where to look"],
        ),
        Some(_) => {
            (include_str!("prompts/is_done.txt"), &["The task is done", "Something is left"])
        }
    };
    if !may_end || !talk.agrees(view::about(prompt, ""), two).await? {
        return Ok(Some(Said::Plan(text)));
    }
    // An answer that was turned down may have had the wrong form, and this question sets none.
    if reply.finish != Finish::Complete || talk.request.wants_json || was_refused(whole) {
        talk.messages.truncate(before);
        reply = answer(talk).await?;
    }
    Ok(Some(Said::Answer(reply)))
}

/// The final answer, whatever the results have shown.
pub(super) async fn answer(talk: &mut Talk<'_>) -> Result<Reply, ModelError> {
    let question = view::about(include_str!("prompts/last.txt"), talk.request.context.request());
    founded(talk, &question, u64::MAX).await
}

/// The reply to `question`, which is begun again once if it has a figure that no result shows.
async fn founded(talk: &mut Talk<'_>, question: &Message, cap: u64) -> Result<Reply, ModelError> {
    let reply = talk.ask(question.clone(), None, cap).await?;
    let doubt = checks::guess(&reply.text(), talk.request.context);
    let Some(text) = doubt.filter(|_| talk.affords(2 * reply.usage.output_tokens)) else {
        return Ok(reply);
    };
    talk.messages.push(Message::Notice { text });
    talk.ask(question.clone(), None, cap).await
}
