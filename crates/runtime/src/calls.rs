//! Tool calls: through the middleware, into the journal, off to run, and back as observations.

use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use windlass_core::{
    Access, Call, CallId, Decision, ErrorCode, Event, Grant, Observation, Question, State,
};

use crate::driver::Driver;
use crate::parts::Parts;
use crate::registry::{Entry, arguments};
use crate::{CallContext, Error, Middleware, Progress, Stepping, Tool, ToolError, outputs};

/// How long a cancelled tool has to say what it had done. A sub-agent waits for its own tools first.
const GRACE: Duration = Duration::from_secs(1);
/// How much of its output the model is shown of a call that a crash cut off.
const RECOVERED_BYTES: usize = 4000;

/// What the middleware made of a call.
enum Admission {
    Run,
    Ask(Question),
    Refuse(ToolError),
    /// The deadline or an interrupt came first.
    Cut,
}

pub(crate) fn observed(call: &Call, observation: Observation) -> Event {
    Event::Observed { call: call.id, name: call.name.clone(), observation }
}

/// The intent to run a call.
pub(crate) fn started(call: &Call, grant: &Grant) -> Event {
    let (name, args) = (call.name.clone(), call.args.clone());
    Event::CallStarted { call: call.id, name, args, allowance: grant.allowance }
}

pub(crate) fn may_change(call: &Call) -> bool {
    matches!(call.access, Access::Write | Access::Delegate)
}

impl Driver {
    /// The tool, if the call may start. Otherwise, what came of the call.
    pub(crate) async fn admit(
        &mut self,
        call: &mut Call,
        grant: &Grant,
    ) -> Result<ControlFlow<Option<Event>, Arc<dyn Tool>>, Error> {
        let Some(entry) = self.parts.tools.get(&call.name).cloned() else {
            let gone = format!("`{}` is no longer offered", call.name);
            let gone = Observation::error(ErrorCode::UnknownTool, gone);
            return Ok(Break(Some(observed(call, gone))));
        };
        // The call may date from before its tool had a kind, and middleware goes by that.
        call.kind = entry.spec.kind;
        let admission =
            if grant.admitted { Admission::Run } else { self.ask_middleware(call, &entry).await? };
        Ok(match admission {
            Admission::Run => Continue(entry.tool.clone()),
            Admission::Cut => Break(None),
            Admission::Refuse(error) => Break(Some(observed(call, error.into()))),
            Admission::Ask(question) => {
                let (call, args) = (Some(call.id), Some(std::mem::take(&mut call.args)));
                Break(Some(Event::Asked { call, args, question }))
            }
        })
    }

    /// Puts the intent on disk, and only then starts the call.
    pub(crate) async fn launch(
        &mut self,
        tool: Arc<dyn Tool>,
        call: Call,
        grant: Grant,
    ) -> Result<Option<Event>, Error> {
        if may_change(&call) {
            match self.unless_cut(self.prepare_change(Some(&call))).await {
                Some(Ok(())) => {}
                unready => return Ok(unready.and_then(Result::err)),
            }
            // Hooks and a checkpoint take time, in which the user may have called this off.
            if !grant.admitted && self.remote.has_steering() {
                return Ok(None);
            }
        }
        if self.note(started(&call, &grant)).await? != Stepping::Continue {
            let skipped = Observation::error(ErrorCode::Denied, "the user skipped this call");
            return Ok(Some(observed(&call, skipped)));
        }
        if may_change(&call) {
            self.journal.sync()?;
        }
        let (context, parts) = (self.context_for(call.id, grant), self.parts.clone());
        self.running.tasks.spawn(async move {
            let work = async { tool.call(call.args.clone(), context.clone()).await };
            execute(work, &call, &context, &parts).await
        });
        Ok(None)
    }

    pub(crate) fn context_for(&self, id: CallId, grant: Grant) -> CallContext {
        let (observers, run) = (self.observers.clone(), self.run.clone());
        let tell = move |delta| observers.iter().for_each(|observer| observer.delta(&run, &delta));
        CallContext {
            id,
            progress: Progress::new(tell),
            grant,
            run: self.run.clone(),
            secrets: self.parts.secrets.clone(),
            caller: self.parts.clone(),
            clock: self.clock.clone(),
            cancel: self.running.cancel.clone(),
            consult: self.running.consult.clone(),
            passed_up: Arc::default(),
        }
    }

    /// Checks the arguments, and lets each middleware have its say.
    async fn ask_middleware(&mut self, call: &mut Call, entry: &Entry) -> Result<Admission, Error> {
        let mut questions: Vec<Question> = vec![];
        let mut chain = self.parts.middleware.clone().into_iter();
        let mut unchecked = Some(std::mem::take(&mut call.args));
        loop {
            match unchecked.take().map(|args| entry.check(args)) {
                Some(Ok(args)) => call.args = args,
                Some(Err(invalid)) => return Ok(Admission::Refuse(invalid)),
                None => {}
            }
            let Some(middleware) = chain.next() else { break };
            let deciding = AssertUnwindSafe(middleware.before(call, &self.run)).catch_unwind();
            let decision = match self.unless_cut(deciding).await {
                None => return Ok(Admission::Cut),
                Some(Ok(Decision::Allow)) => continue,
                Some(Ok(decision)) => decision,
                Some(Err(_)) => {
                    Decision::Deny(format!("the middleware `{}` panicked", middleware.name()))
                }
            };
            let by = middleware.name().to_owned();
            self.note(Event::Decided { call: call.id, by, decision: decision.clone() }).await?;
            match decision {
                Decision::Change(args) => unchecked = Some(args),
                Decision::Ask(question) if !self.journal.state().is_allowed(&question) => {
                    questions.push(question)
                }
                Decision::Deny(why) | Decision::Stop(why) => {
                    return Ok(Admission::Refuse(ToolError::new(ErrorCode::Denied, why)));
                }
                _ => {}
            }
        }
        // One "always" can't stand for several rules, so a joint question has none.
        let joint = questions
            .into_iter()
            .reduce(|a, b| Question::new(format!("{}; {}", a.reason, b.reason), b.detail));
        Ok(joint.map_or(Admission::Run, Admission::Ask))
    }

    /// The next event of a running call, or of a question that one asks.
    pub(crate) async fn await_call(&mut self) -> Option<Event> {
        if let Some(event) = self.running.finished.next() {
            return Some(event);
        }
        let cut = self.cut();
        let (call, question, reply) = tokio::select! {
            biased;
            done = self.running.tasks.join_next() => return self.running.first_of(done?),
            () = cut => return None,
            consultation = self.running.consultations.recv() => consultation?,
        };
        let answer = self.unless_cut(self.consent(&question)).await??;
        // The answer is journaled next, before the task that waits for it gets a turn.
        let _ = reply.send(answer.clone());
        Some(Event::Consulted { call, question, answer })
    }

    /// The observation of a call that a crash cut off.
    pub(crate) fn lost(&self, call: &Call) -> Event {
        let message = "Windlass was stopped during this call, so it may have partly run. It was not run \
                       again. Check its effects before you repeat it.";
        let mut observation = interrupted(&self.run.dir, call.id, message);
        if call.access == Access::Delegate
            && let Ok(child) = self.parts.store.state(&self.run.id.child(call.id))
        {
            account(&child, &mut observation);
        }
        observed(call, observation)
    }
}

/// Passes up what a sub-agent spent and changed.
pub(crate) fn account(child: &State, observation: &mut Observation) {
    observation.spent = Some(*child.total());
    observation.facts.ends_in_change = child.ends_in_change();
    observation.changed = child.changed().rev().map(String::from).collect();
}

/// The observation of a call that gave none, with whatever it had printed.
fn interrupted(run_dir: &std::path::Path, call: CallId, message: &str) -> Observation {
    let mut observation = Observation::error(ErrorCode::Interrupted, message);
    if let Ok((printed, size @ 1..)) = outputs::excerpt(run_dir, call, RECOVERED_BYTES) {
        observation.text += &format!("\nIt had printed:\n{printed}");
        observation.full_bytes = Some(size).filter(|size| *size > RECOVERED_BYTES as u64);
    }
    observation
}

/// Sees the `work` of a call through to its events, however it ends.
pub(crate) async fn execute(
    work: impl Future<Output = Result<Observation, ToolError>>,
    call: &Call,
    context: &CallContext,
    parts: &Parts,
) -> Vec<Event> {
    let grace = if call.access == Access::Delegate { GRACE * 3 } else { GRACE };
    let mut events = vec![];
    let working = async {
        let mut observation = work.await.unwrap_or_else(Into::into);
        let entry = parts.tools.get(&call.name);
        observation.text.extend(entry.and_then(|it| arguments::ignored(&call.args, &it.spec)));
        for observer in parts.observers.iter().filter(|_| may_change(call)) {
            observer.after_change(&context.run, call, &mut observation).await;
        }
        let redaction: &dyn Middleware = &parts.secrets;
        for middleware in [redaction].into_iter().chain(parts.middleware.iter().map(Arc::as_ref)) {
            let before = observation.clone();
            middleware.after(call, &mut observation, &context.run).await;
            if observation != before {
                events.push(Event::Rewritten { call: call.id, by: middleware.name().to_owned() });
            }
        }
        observation
    };
    let overdue = async {
        context.cancelled().await;
        tokio::time::sleep(grace).await;
    };
    let mut observation = tokio::select! {
        done = AssertUnwindSafe(working).catch_unwind() => done.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let message = format!("the tool panicked: {}. Try another way.", message.unwrap_or("no message"));
            Observation::error(ErrorCode::ToolPanicked, message)
        }),
        () = overdue => interrupted(&context.run.dir, call.id, "this call was cut short, and may have partly run."),
    };
    match context.passed_up.get().cloned() {
        Some(Decision::Ask(question)) => {
            return vec![Event::Asked { call: Some(call.id), args: None, question }];
        }
        Some(decision) => {
            events.push(Event::Decided { call: call.id, by: call.name.clone(), decision })
        }
        None => {}
    }
    outputs::bound(&context.run.dir, call.id, &mut observation, context.max_bytes());
    events.push(observed(call, observation));
    events
}
