//! One reply with all the help: it is begun again, with less on offer, until it passes the checks.

use windlass_core::{Message, ModelError, Price, Reply, ToolCall, ToolKind, Usage};

use super::{checks, done, menu, view};
use crate::{Form, Model, Progress, Request};

/// How often a reply is begun again for an objection. The last try stands.
const SECOND_TRIES: usize = 2;
const VERDICTS: &[&str] =
    &["The user asks me to modify files", "The user asks only for information"];
const VERDICT_TOKENS: u64 = 24;
const ONLY_ASKS: &str = include_str!("prompts/only_asks.txt");

pub(super) async fn reply(
    model: &impl Model,
    mut request: Request<'_>,
    progress: &Progress,
) -> Result<Reply, ModelError> {
    let (whole, done) = (request.context, done::done(request.context));
    let (mut notes, mut tools) = (view::notes(whole), menu::narrowed(&request, &done));
    let ending_in = |notes: &[Message], last| view::with_start(whole, [notes, &[last]].concat());
    let edits = |call: &ToolCall| {
        whole.tools().iter().any(|tool| tool.name == call.name && tool.kind == ToolKind::Edit)
    };
    let has_edited = done.iter().any(|(call, ..)| edits(call) && call.defect.is_none());
    let mut may_edit = has_edited.then_some(true);
    let (mut drafts, mut tries) = (Vec::new(), 0);
    loop {
        let context = ending_in(&notes, view::question(whole.request(), &tools, done.is_empty()));
        let form = view::form(view::openings(&done), &tools);
        let asked = Request { context: &context, form: Some(&form), ..request };
        let reply = model.reply(asked, progress).await?;
        let left = request.max_output_tokens.saturating_sub(reply.usage.output_tokens);

        // A small model that is only asked a question is apt to mend things on the way.
        let is_edit =
            reply.calls().any(edits) && tools.iter().any(|tool| tool.kind == ToolKind::Edit);
        if is_edit && may_edit.is_none() && left > VERDICT_TOKENS {
            let question = view::about(include_str!("prompts/wants_change.txt"), whole.request());
            let (context, form) = (ending_in(&notes, question), Form::OneOf(VERDICTS));
            let asked = Request { form: Some(&form), ..Request::new(&context, VERDICT_TOKENS) };
            let verdict = model.reply(asked, &Progress::default()).await?;
            may_edit = Some(!verdict.text().contains("only for information"));
            drafts.push(verdict.usage);
        }
        let may_retry = tries < SECOND_TRIES && left > reply.usage.output_tokens && tools.len() > 1;
        let call = reply.calls().next().filter(|_| may_retry);
        let text = if is_edit && may_edit == Some(false) {
            tools.retain(|tool| tool.kind != ToolKind::Edit);
            if tools.is_empty() {
                tools.push(view::finish());
            }
            ONLY_ASKS.trim_end().into()
        } else if let Some((call, objection)) =
            call.zip(call.and_then(|call| checks::objection(call, whole, &done)))
        {
            if objection.is_spent {
                tools.retain(|tool| tool.name != call.name);
                if tries > 0 {
                    menu::wind_up(&mut tools);
                }
            } else {
                // The likeliest reply has failed, so another is drawn.
                request.attempt = request.attempt.saturating_add(1000);
            }
            tries += 1;
            objection.text
        } else {
            // A model behind a server can call what is not on offer.
            let is_unwanted = |call: &ToolCall| may_edit == Some(false) && edits(call);
            let reply = checks::refuse(reply, is_unwanted, ONLY_ASKS.trim_end());
            return Ok(with_drafts(reply, &drafts, model.info().price));
        };
        notes.push(Message::Notice { text });
        request.max_output_tokens = left.saturating_sub(VERDICT_TOKENS).max(1);
        drafts.push(reply.usage);
    }
}

/// `reply`, which also bears the cost of its `drafts`.
fn with_drafts(mut reply: Reply, drafts: &[Usage], price: Option<Price>) -> Reply {
    let usage = &mut reply.usage;
    for draft in drafts {
        usage.cost_usd = [usage.cost(price), draft.cost(price)].into_iter().sum();
        usage.output_tokens += draft.output_tokens;
        usage.discarded_tokens += draft.input_tokens;
    }
    reply
}
