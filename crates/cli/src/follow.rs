//! Seeing a run through from the command line: its display, answer and exit code.

use std::fmt::Display;
use std::io::IsTerminal;

use anyhow::Result;
use serde_json::json;
use windlass::{
    AgentBuilder, Delta, Event, Observer, Question, Reason, Record, Run, RunId, RunInfo, State,
    Stop, Store, Totals,
};
use windlass_core::text::{printable, revealed};

use crate::args::Working;
use crate::display::{Screen, warn};
use crate::exit::{self, misuse};
use crate::json_lines::JsonLines;
use crate::prompt::Terminal;
use crate::signals::Signals;

/// The user's end of a run: its display or its JSON, and the last words.
#[derive(Clone)]
pub struct Follower {
    /// The command that resumes the run.
    program: &'static str,
    screen: Screen,
    json: Option<JsonLines>,
}

impl Observer for Follower {
    fn record(&self, run: &RunInfo, record: &Record) {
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
        Self { program, screen: Screen::new(json), json: json.then(JsonLines::default) }
    }

    /// Puts the user at the other end of the agent.
    pub(crate) fn attach(
        mut agent: AgentBuilder,
        working: &Working,
    ) -> Result<(AgentBuilder, Self)> {
        let mut follower = Self::new("windlass", working.json);
        if working.is_stepping() {
            let debugger = windlass::trace::LiveDebugger::new(&working.breakpoints);
            agent = agent.stepper(debugger.map_err(misuse)?);
            follower.screen = Screen::new(true);
        }
        if let Some(terminal) = Terminal::find() {
            agent = agent.person(terminal);
        }
        Ok((agent.observer(follower.clone()), follower))
    }

    pub(crate) async fn follow(self, run: Run, mut signals: Signals, store: &Store) -> Result<u8> {
        let (id, remote) = (run.id().clone(), run.remote());
        let mut finishing = std::pin::pin!(run.finish());
        let mut signalled = None;
        let outcome = loop {
            tokio::select! {
                outcome = &mut finishing => break outcome,
                code = signals.next() => signalled = signalled.or(Some(code)),
                () = self.deserted() => {}
            }
            remote.interrupt();
        };
        let state = || store.open(&id).map(|journal| journal.state().clone()).unwrap_or_default();
        let stop = outcome.inspect_err(|error| self.fail(&id, state().total(), error))?;
        let waiting = (stop.reason == Reason::AwaitingApproval).then(state);
        Ok(self.conclude(&stop, waiting.as_ref().and_then(State::question), signalled))
    }

    /// Ends when nobody reads the JSON any more.
    pub async fn deserted(&self) {
        self.json.clone().unwrap_or_default().closed.notified().await;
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
            // A reader that has left changes nothing about how the run ended.
            let _ = exit::print(if on_terminal { printable(answer) } else { answer.into() });
        }
        self.report(stop, question);
        signalled.filter(|_| stop.reason == Reason::Interrupted).unwrap_or(exit::code(stop.reason))
    }

    /// Says why the run stopped, what it spent, and what to do next.
    pub fn report(&self, stop: &Stop, question: Option<&Question>) {
        let Stop { run, reason, usage, detail, .. } = stop;
        if *reason == Reason::Answered {
            return warn(format_args!("answered after {usage} (run {run})"));
        }
        warn(format_args!("stopped ({reason}): {}", detail.as_deref().unwrap_or_default()));
        warn(format_args!("spent {usage}"));
        let how = match reason {
            Reason::AwaitingApproval => {
                if let Some(question) = question {
                    warn(format_args!("waiting on:\n{}", revealed(question.detail.trim_end())));
                }
                " --approve, or --deny".into()
            }
            Reason::Timeout => " --timeout LONGER".into(),
            _ if exit::code(*reason) == 3 => {
                format!(" --{} HIGHER", reason.to_string().replace('_', "-"))
            }
            Reason::Stalled | Reason::Unverified | Reason::Denied => " \"ADVICE\"".into(),
            _ => String::new(),
        };
        warn(format_args!("to go on: {} resume {run}{how}", self.program));
    }
}
