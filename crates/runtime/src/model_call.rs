//! One call of a model: journal it, watch its stream, and account for it however it ends.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use windlass_core::json::{MAX_DEPTH, depth};
use windlass_core::{
    Ask, Block, Context, Event, Fault, Finish, ModelError, Purpose, Reply, Usage,
    repeats_without_end, text, tokens,
};

use crate::driver::Driver;
use crate::{Delta, Error, Progress, Request, Stepping, lock, outputs};

/// More than any output cap allows, so only a server that ignores the cap gets here.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// A reply with more calls than this has run away too.
const MAX_CALLS: usize = 1000;
/// How much text is kept to look for endless repetition, and how often it is looked at.
const WATCHED_BYTES: usize = 17 << 10;
const WATCH_EVERY_BYTES: usize = 2 << 10;

/// What has come of a reply so far.
#[derive(Default)]
struct Streamed {
    accepted: bool,
    bytes: usize,
    tokens: u64,
    recent: String,
}

impl Streamed {
    /// Takes in a piece, and returns whether the reply has run away.
    fn runs_away(&mut self, delta: &Delta) -> bool {
        self.accepted |= !matches!(delta, Delta::Status(_) | Delta::Meter { .. });
        let (Delta::Text(piece)
        | Delta::Reasoning(piece)
        | Delta::Raw(piece)
        | Delta::Arguments(piece)) = delta
        else {
            return false;
        };
        self.bytes += piece.len();
        self.tokens += tokens::estimate(piece);
        // A file that is being written may repeat itself for good reason.
        if !matches!(delta, Delta::Arguments(_)) {
            self.recent += piece;
        }
        if self.recent.len() < WATCHED_BYTES + WATCH_EVERY_BYTES {
            return self.bytes > MAX_REPLY_BYTES;
        }
        self.recent = text::tail(&self.recent, WATCHED_BYTES).to_owned();
        self.bytes > MAX_REPLY_BYTES || repeats_without_end(&self.recent)
    }
}

impl Driver {
    /// The event that announces a request, and its context if that is not the run's.
    pub(crate) fn request(&self, ask: Ask) -> (Event, Option<Context>) {
        let prompt = self.journal.context().prompt_for(&ask, &self.output_to_condense(&ask));
        let aside = prompt.as_ref().map(Context::from_prompt);
        let digest = aside.as_ref().unwrap_or(self.journal.context()).digest();
        (Event::Requested { ask, digest, prompt }, aside)
    }

    pub(crate) async fn call_model(&mut self, ask: Ask) -> Result<Event, Error> {
        let (requested, aside) = self.request(ask);
        let sent = self.note(requested).await? != Stepping::Stop;

        let state = self.journal.state();
        let request = Request {
            context: aside.as_ref().unwrap_or(self.journal.context()),
            input_tokens: ask.input_tokens,
            max_output_tokens: ask.max_output_tokens,
            is_step: aside.is_none(),
            must_call: ask.must_call,
            must_answer: ask.must_answer,
            wants_json: aside.is_none() && state.setup().policy.json_answer,
            attempt: state.attempt().saturating_add(state.setup().policy.attempt_offset),
            form: None,
            redraws: 0,
        };
        let (streamed, runaway) = (Arc::new(Mutex::default()), CancellationToken::new());
        let progress = self.progress(request.is_step, streamed.clone(), runaway.clone());
        let replying = AssertUnwindSafe(self.parts.model_for(ask.role).reply(request, &progress));
        let outcome = self.unless_cut(runaway.run_until_cancelled(replying.catch_unwind())).await;

        let Streamed { accepted, tokens: output, .. } = *lock(&streamed);
        let mut guess = Usage::new(ask.input_tokens, output.min(ask.max_output_tokens));
        guess.estimated = true;
        let failed = |error, paid| Event::ModelFailed {
            error,
            usage: if paid { guess } else { Usage::default() },
        };
        let mut reply = match outcome {
            None => {
                return Ok(failed(
                    ModelError::new(Fault::Cancelled, "the request was cut short"),
                    sent,
                ));
            }
            Some(Some(Err(_))) => {
                return Ok(failed(ModelError::new(Fault::Fatal, "the model panicked"), accepted));
            }
            Some(Some(Ok(Err(error)))) => return Ok(failed(error, accepted)),
            Some(Some(Ok(Ok(reply)))) if reply.calls().count() <= MAX_CALLS => reply,
            Some(_) => {
                let mut cut = Reply::default();
                cut.finish = Finish::Looping;
                cut
            }
        };
        reply.model.clone_from(&self.journal.state().setup().model_for(ask.role).name);
        reply.blocks.iter_mut().for_each(refuse_deep_arguments);
        fill_usage(&mut reply, &guess);
        Ok(Event::Replied { purpose: ask.purpose, step: ask.step, reply })
    }

    fn output_to_condense(&self, ask: &Ask) -> String {
        let Purpose::Condense(call) = ask.purpose else { return String::new() };
        let excerpt = outputs::excerpt(&self.run.dir, call, ask.input_tokens as usize * 2);
        excerpt.map(|(text, _)| text).unwrap_or_default()
    }

    fn progress(
        &self,
        is_step: bool,
        streamed: Arc<Mutex<Streamed>>,
        runaway: CancellationToken,
    ) -> Progress {
        let (run, observers) = (self.run.clone(), self.observers.clone());
        Progress::new(move |delta| {
            if lock(&streamed).runs_away(&delta) {
                runaway.cancel();
            }
            if is_step || matches!(delta, Delta::Status(_) | Delta::Meter { .. }) {
                observers.iter().for_each(|observer| observer.delta(&run, &delta));
            }
        })
    }
}

/// Estimates whichever count the provider left out.
fn fill_usage(reply: &mut Reply, guess: &Usage) {
    let said = match reply.blocks.is_empty() {
        true => guess.output_tokens,
        false => tokens::of_reply(reply),
    };
    reply.usage = reply.usage.or_estimate(guess.input_tokens, said);
}

fn refuse_deep_arguments(block: &mut Block) {
    if let Block::Call(call) = block
        && depth(&call.args) > MAX_DEPTH
    {
        call.args = json!({});
        call.defect =
            Some(format!("the arguments are nested over {MAX_DEPTH} deep; send flatter ones"));
    }
}
