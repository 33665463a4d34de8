//! Rebuilding a run offline, and checking it against the digests that were recorded.

use std::fmt;

use windlass_core::text::printable;
use windlass_core::{Context, Event, Reason, RunId};

use crate::moment::purpose_of;
use crate::wording::counted;
use crate::{Error, Trace};

/// What a replay checked and found sound.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replay {
    /// The run.
    pub run: RunId,
    /// Its own steps.
    pub steps: u32,
    /// The requests whose digests match, retries and sub-agents' included.
    pub requests: u64,
    /// The sub-agents' runs that were replayed.
    pub sub_agents: u64,
    /// Why each of the other sub-agents' runs could not be.
    pub unchecked: Vec<String>,
    /// How the run ended, if it has.
    pub reason: Option<Reason>,
}

impl Trace {
    /// Rebuilds every context that a model was sent, with no model and no tool.
    ///
    /// [`Error::Mismatch`] names the first step whose context has another digest than it had then.
    pub fn replay(&self) -> Result<Replay, Error> {
        let mut replay = Replay::default();
        let mut children = self.children.iter().peekable();
        let mut outcome = Ok(());
        let state = self.fold(|record, state, context| {
            let Event::Requested { ask, digest, prompt } = &record.event else { return };
            // Sub-agents are checked in their turn, so that the earliest difference is named.
            while let Some((_, child)) = children.next_if(|(call, _)| call.step < ask.step) {
                outcome = std::mem::replace(&mut outcome, Ok(())).and_then(|()| replay.add(child));
            }
            let aside = prompt.as_ref().map(Context::from_prompt);
            let rebuilt = aside.as_ref().unwrap_or(context).digest();
            replay.requests += 1;
            if outcome.is_ok() && rebuilt != *digest {
                outcome = Err(Error::Mismatch {
                    run: state.run().clone(),
                    step: ask.step,
                    request: purpose_of(ask.purpose)
                        .map_or("request".into(), |purpose| format!("request for the {purpose}")),
                    recorded: printable(digest),
                    rebuilt,
                });
            }
        });
        outcome?;
        children.try_for_each(|(_, child)| replay.add(child))?;
        let reason = state.stop().map(|stop| stop.reason);
        Ok(Replay { run: state.run().clone(), steps: state.step(), reason, ..replay })
    }
}

impl Replay {
    fn add(&mut self, child: &Result<Trace, String>) -> Result<(), Error> {
        match child {
            Ok(child) => {
                let child = child.replay()?;
                self.requests += child.requests;
                self.sub_agents += 1 + child.sub_agents;
                self.unchecked.extend(child.unchecked);
            }
            Err(why) => self.unchecked.push(why.clone()),
        }
        Ok(())
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = printable(self.run.as_str());
        write!(f, "Run {run} replays exactly: {}", counted(self.steps.into(), "step"))?;
        if self.sub_agents > 0 {
            write!(f, ", {}", counted(self.sub_agents, "sub-agent"))?;
        }
        write!(f, ", {} rebuilt to the recorded digest. ", counted(self.requests, "request"))?;
        match self.reason {
            Some(reason) => write!(f, "It stopped as {reason}.")?,
            None => write!(f, "It has not stopped.")?,
        }
        let mut unchecked = self.unchecked.iter();
        unchecked.try_for_each(|why| write!(f, "\nA sub-agent was not checked: {}", printable(why)))
    }
}
