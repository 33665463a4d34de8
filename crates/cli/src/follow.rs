//! Seeing a run through from the command line: its display, signals, answer and exit code.

use std::io::IsTerminal;

use anyhow::Result;
use serde_json::json;
use tokio::signal::unix::{Signal, SignalKind, signal};
use windlass::{AgentBuilder, Event, Reason, Run, Stop, Store};
use windlass_core::text::{printable, revealed};

use crate::args::Working;
use crate::display::{Screen, warn};
use crate::exit::{self, misuse};
use crate::json_lines::JsonLines;
use crate::prompt::Terminal;

/// The signals that ask a run to stop. From here on they no longer kill the process.
pub(crate) struct Signals([Signal; 3]);

impl Signals {
    pub(crate) fn listen() -> std::io::Result<Self> {
        let [interrupt, terminate, hangup] =
            [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
        Ok(Self([interrupt?, terminate?, hangup?]))
    }

    /// The exit code for the next one.
    pub(crate) async fn next(&mut self) -> u8 {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => exit::INTERRUPTED,
            _ = terminate.recv() => exit::TERMINATED,
            _ = hangup.recv() => exit::TERMINATED,
        }
    }
}

pub(crate) struct Follower {
    screen: Screen,
    json: Option<JsonLines>,
}

impl Follower {
    /// Puts the user at the other end of the agent.
    pub(crate) fn attach(
        mut agent: AgentBuilder,
        working: &Working,
    ) -> Result<(AgentBuilder, Self)> {
        let stepping = working.step || !working.breakpoints.is_empty();
        if stepping {
            agent = agent
                .stepper(windlass::trace::LiveDebugger::new(&working.breakpoints).map_err(misuse)?);
        }
        let follower = Self {
            screen: Screen::new(working.json || stepping),
            json: working.json.then(JsonLines::default),
        };
        if let Some(json) = &follower.json {
            agent = agent.observer(json.clone());
        }
        if let Some(terminal) = Terminal::find() {
            agent = agent.person(terminal);
        }
        Ok((agent.observer(follower.screen.clone()), follower))
    }

    pub(crate) async fn follow(self, run: Run, mut signals: Signals, store: &Store) -> Result<u8> {
        let (id, remote) = (run.id().clone(), run.remote());
        let closed = self.json.clone().unwrap_or_default().closed;
        let mut finishing = std::pin::pin!(run.finish());
        let mut signalled = None;
        let outcome = loop {
            tokio::select! {
                outcome = &mut finishing => break outcome,
                code = signals.next() => signalled = signalled.or(Some(code)),
                () = closed.notified() => {}
            }
            remote.interrupt();
        };
        if let Some(json) = &self.json {
            match &outcome {
                Ok(stop) => json.write(&Event::Stopped(stop.clone())),
                Err(error) => {
                    let usage =
                        store.open(&id).map(|journal| *journal.state().total()).unwrap_or_default();
                    let detail = error.to_string();
                    json.write(&json!({"type": "stopped", "run": id, "reason": "failed", "answer": null, "usage": usage, "detail": detail}));
                }
            }
        }
        let stop = outcome?;
        if let Some(answer) = stop
            .answer
            .as_deref()
            .filter(|answer| self.json.is_none() && !self.screen.has_shown(answer))
        {
            // A reader that has left changes nothing about how the run ended.
            let _ = exit::print(if std::io::stdout().is_terminal() {
                printable(answer)
            } else {
                answer.into()
            });
        }
        report(&stop, store);
        Ok(signalled
            .filter(|_| stop.reason == Reason::Interrupted)
            .unwrap_or(exit::code(stop.reason)))
    }
}

/// Says why the run stopped, what it spent, and what to do next.
fn report(stop: &Stop, store: &Store) {
    let Stop { run, reason, usage, detail, .. } = stop;
    if *reason == Reason::Answered {
        return warn(format_args!("answered after {usage} (run {run})"));
    }
    warn(format_args!("stopped ({reason}): {}", detail.as_deref().unwrap_or_default()));
    warn(format_args!("spent {usage}"));
    let how = match reason {
        Reason::AwaitingApproval => {
            if let Some(question) =
                store.open(run).ok().as_ref().and_then(|journal| journal.state().question())
            {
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
    warn(format_args!("to go on: windlass resume {run}{how}"));
}
