//! Seeing a run through from the command line: its display, answer and exit code.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use windlass::host::{self, SessionBuilder, Work};
use windlass::trace::LiveDebugger;
use windlass::{
    AgentBuilder, Delta, Event, Fault, Observer, Question, Reason, Record, RunId, RunInfo, Session,
    Stop, Totals,
};
use windlass_core::text::{printable, revealed};
use windlass_runtime::lock;

use crate::args::Working;
use crate::display::{Screen, warn};
use crate::exit::{self, misuse};
use crate::json_lines::JsonLines;
use crate::output::{STDERR, STDOUT};
use crate::prompt::Terminal;
use crate::signals::Signals;

/// The user's end of a run: its display or its JSON, and the last words.
#[derive(Clone)]
pub struct Follower {
    /// The command that resumes the run.
    program: &'static str,
    screen: Screen,
    json: Option<JsonLines>,
    began: Instant,
    /// Why the run's latest request failed, if it did.
    fault: Arc<Mutex<Option<Fault>>>,
}

impl Observer for Follower {
    fn record(&self, run: &RunInfo, record: &Record) {
        match &record.event {
            Event::Requested { .. } if run.depth == 0 => *lock(&self.fault) = None,
            Event::ModelFailed { error, .. } if run.depth == 0 => {
                *lock(&self.fault) = Some(error.fault);
            }
            _ => {}
        }
        self.json.iter().for_each(|json| json.record(run, record));
        self.screen.record(run, record);
    }

    fn delta(&self, run: &RunInfo, delta: &Delta) {
        self.screen.delta(run, delta);
    }
}

impl Follower {
    /// A follower for `program`, which prints events on stdout if `json` is set.
    pub fn new(program: &'static str, json: bool) -> Self {
        STDOUT.write_behind();
        STDERR.write_behind();
        let (screen, json) = (Screen::new(json), json.then_some(JsonLines));
        Self { program, screen, json, began: Instant::now(), fault: Arc::default() }
    }

    /// Opens `session` with the user at its other end, and sees the work that `begin` asks for
    /// through to its stop.
    pub(crate) async fn follow(
        mut session: SessionBuilder,
        working: &Working,
        begin: impl FnOnce(&Session) -> Work,
    ) -> Result<u8> {
        let mut follower = Self::new("windlass", working.json);
        if working.is_stepping() {
            let debugger =
                Mutex::new(Some(LiveDebugger::new(&working.breakpoints).map_err(misuse)?));
            session = session.equip(move |agent| {
                lock(&debugger).take().into_iter().fold(agent, AgentBuilder::stepper)
            });
            follower.screen = Screen::new(true);
        }
        let observer = follower.clone();
        let session =
            session.equip(move |agent| Terminal::attend(agent).observer(observer.clone()));
        let session = session.on_warning(|text| warn(text)).once().await?;
        let mut signals = Signals::listen()?;
        let (mut work, mut signalled) = (begin(&session), None);
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break outcome,
                code = signals.next() => signalled = signalled.or(Some(code)),
                () = follower.deserted() => {}
            }
            session.interrupt();
        };
        if let Err(error @ host::Error::Run(windlass::Error::Write { .. })) = &outcome
            && let Ok(state) = session.state()
        {
            follower.fail(session.id(), state.total(), error);
        }
        let code = outcome.map(|stop| {
            follower.conclude(&stop, stop.waiting.as_ref().map(|it| &it.question), signalled)
        });
        point_to_copy(&session);
        session.close().await;
        let timeout_ms = session.settings().options.limits().time_ms;
        Ok(follower.deliver(code?, timeout_ms, &mut signals).await)
    }

    /// Waits for the readers to take what was printed, though not past the run's timeout, and
    /// gives the exit code. That is `code`, unless output was lost.
    pub async fn deliver(&self, mut code: u8, timeout_ms: u64, signals: &mut Signals) -> u8 {
        for (output, is_result) in [(&*STDOUT, true), (*STDERR, false)] {
            let flushed = loop {
                let flushed = tokio::select! {
                    flushed = tokio::task::spawn_blocking(|| output.flush()) => flushed,
                    signalled = signals.next() => return signalled,
                };
                let is_patient = self.began.elapsed() < Duration::from_millis(timeout_ms)
                    && !matches!(code, exit::INTERRUPTED | exit::TERMINATED);
                match flushed.unwrap_or_else(|panic| Err(panic.into())) {
                    Err(error) if error.kind() == ErrorKind::TimedOut && is_patient => {}
                    flushed => break flushed,
                }
            };
            output.abandon();
            // A reader that has left changes nothing about how the run ended.
            if let Some(error) = flushed.err().filter(|it| it.kind() != ErrorKind::BrokenPipe)
                && is_result
            {
                warn(format_args!(
                    "error: stdout is incomplete: {error}. The run's journal has it all"
                ));
                code = match (error.kind(), code) {
                    (ErrorKind::TimedOut, 0) => exit::code(Reason::Timeout),
                    (ErrorKind::TimedOut, code) => code,
                    _ => 1,
                };
            }
        }
        code
    }

    /// Ends when the JSON can't be written any more.
    pub async fn deserted(&self) {
        STDOUT.failed().await;
    }

    /// Ends the JSON of a run that could not be recorded to its end.
    pub fn fail(&self, run: &RunId, usage: &Totals, why: impl Display) {
        let detail = why.to_string();
        let stopped = json!({"type": "stopped", "run": run, "reason": "failed", "answer": null, "usage": usage, "detail": detail});
        self.json.iter().for_each(|json| json.write(&stopped));
    }

    /// Puts a stop in the JSON. The run's own events leave it out, so that it can come last.
    pub fn mark(&self, stop: &Stop) {
        self.json.iter().for_each(|json| json.write(&Event::Stopped(stop.clone())));
    }

    /// Prints the answer and the report, and gives the exit code. `signalled` is that of a signal.
    pub fn conclude(&self, stop: &Stop, question: Option<&Question>, signalled: Option<u8>) -> u8 {
        self.mark(stop);
        let is_due = |answer: &&str| self.json.is_none() && !self.screen.has_shown(answer);
        if let Some(answer) = stop.answer.as_deref().filter(is_due) {
            let on_terminal = std::io::stdout().is_terminal();
            STDOUT.write(exit::terminated(if on_terminal {
                printable(answer)
            } else {
                answer.into()
            }));
        }
        self.report(stop, question);
        signalled.filter(|_| stop.reason == Reason::Interrupted).unwrap_or(exit::code(stop.reason))
    }

    /// Says why the run stopped, what it spent, and what to do next.
    pub fn report(&self, stop: &Stop, question: Option<&Question>) {
        let Stop { run, reason, usage, detail, ended, receipt, .. } = stop;
        ended.iter().for_each(|what| warn(format_args!("ended with the run: {what}")));
        receipt.iter().flat_map(|receipt| receipt.lines()).for_each(warn);
        if *reason == Reason::Answered {
            return warn(format_args!("answered after {usage} (run {run})"));
        }
        warn(format_args!("stopped ({reason}): {}", detail.as_deref().unwrap_or_default()));
        warn(format_args!("spent {usage}"));
        if receipt.as_ref().is_some_and(|receipt| receipt.attempts.len() > 1) {
            warn(format_args!("to see an attempt: windlass show {run} --diff --attempt N"));
            warn(format_args!("to restore one: windlass rewind {run} --attempt N"));
        }
        let how = match reason {
            // The detail has said what to do, and a resume would only be refused again.
            Reason::Failed
                if matches!(*lock(&self.fault), Some(Fault::Filtered | Fault::Policy)) =>
            {
                return;
            }
            Reason::AwaitingApproval => {
                if let Some(question) = question {
                    warn(format_args!("waiting on:\n{}", revealed(question.detail.trim_end())));
                }
                " --approve, or --deny".into()
            }
            Reason::Timeout => " --timeout LONGER".into(),
            Reason::MaxCost => " --max-cost HIGHER, or --max-cost-per-day if that was it".into(),
            _ if exit::code(*reason) == 3 => {
                format!(" --{} HIGHER", reason.to_string().replace('_', "-"))
            }
            Reason::Stalled | Reason::Unverified | Reason::Denied => " \"ADVICE\"".into(),
            _ => String::new(),
        };
        warn(format_args!("to go on: {} resume {run}{how}", self.program));
    }
}

/// Says where an isolated run's work is, and how to get it.
pub(crate) fn point_to_copy(session: &Session) {
    if let Ok(Some(copy)) = session.copy() {
        warn(format_args!("its work is in {}", copy.workspace().display()));
        warn(format_args!("to merge it: windlass apply {}", session.id()));
    }
}
