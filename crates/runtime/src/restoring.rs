//! Taking back a failed attempt, and finding what it did that stays.

use std::collections::BTreeMap;

use windlass_core::text::arguments_line;
use windlass_core::{Access, Answer, Call, Event, RunId, State, Stop, ToolKind};

use crate::driver::Driver;
use crate::{Error, Snapshots};

const ARGUMENT_BYTES: usize = 200;

impl Driver {
    fn snapshots(&self) -> Option<&dyn Snapshots> {
        self.observers.iter().find_map(|observer| observer.snapshots())
    }

    /// Ends what the steps from `first_step` on left running, and puts their files back. No
    /// deadline cuts this, since half of it would leave the files of no attempt at all.
    pub(crate) async fn take_back(&self, first_step: u32) -> Result<Event, Error> {
        let ended = self.parts.tools.running(&self.run);
        self.parts.tools.close(&self.run).await;
        self.parts.tools.entries().for_each(|entry| entry.tool.forget(&self.run));
        let mut lasting = self.uncovered_calls(&self.run.id, first_step)?;
        let restored = match self.snapshots().filter(|_| self.run.depth == 0) {
            Some(snapshots) => snapshots.restore(&self.run, first_step).await,
            None => Ok(Default::default()),
        };
        Ok(match restored {
            Ok((paths, kept)) => {
                lasting.extend(kept);
                Event::restored(paths, &ended, lasting)
            }
            Err(why) => Event::Halted {
                detail: format!("the failed attempt's files could not be put back: {why}"),
            },
        })
    }

    /// A line for each call from `first_step` on, also of a sub-agent, that may have changed
    /// something which no snapshot holds.
    fn uncovered_calls(&self, run: &RunId, first_step: u32) -> Result<Vec<String>, Error> {
        let (mut state, mut calls) = (State::default(), BTreeMap::<_, (Call, bool)>::new());
        for record in self.parts.store.read(run)? {
            state.apply(&record);
            match record.event {
                Event::CallStarted { call, .. } if call.step >= first_step => {
                    calls.extend(state.started_call(call).map(|it| (call, (it.clone(), false))));
                }
                // A person gave it rights beyond the workspace.
                Event::Consulted { call, answer, .. } if !matches!(answer, Answer::No(_)) => {
                    calls.entry(call).and_modify(|(_, was_let_out)| *was_let_out = true);
                }
                _ => {}
            }
        }
        let snapshots = self.snapshots().filter(|_| self.run.depth == 0);
        let mut lines = vec![];
        for (id, (call, was_let_out)) in calls {
            let stays = match call.access {
                Access::Delegate if self.parts.store.has(&run.child(id)) => {
                    lines.extend(self.uncovered_calls(&run.child(id), 0)?);
                    false
                }
                Access::Write => was_let_out || !snapshots.is_some_and(|it| it.covers(&call)),
                Access::Notes => call.kind == ToolKind::Memory,
                _ => false,
            };
            let line = format!("{} {}", call.name, arguments_line(&call.args, ARGUMENT_BYTES));
            if stays && !lines.contains(&line) {
                lines.push(line);
            }
        }
        Ok(lines)
    }

    /// Completes the receipt of `stop`, or drops one that has nothing to say.
    pub(crate) async fn add_changed_files(&self, stop: &mut Stop) {
        let (Some(receipt), Some(snapshots)) = (&mut stop.receipt, self.snapshots()) else {
            return;
        };
        match snapshots.changed(&self.run).await {
            Ok((files, caveats)) => {
                receipt.set_files(files);
                receipt.caveats.extend(caveats);
            }
            Err(why) => return receipt.caveats.push(format!("the changes are not known: {why}")),
        }
        if receipt.after.is_some_and(|it| it.passed && !it.clean) {
            let running = self.parts.tools.running(&self.run).into_iter();
            let mut left: Vec<_> = running.map(|it| format!("the running {it}")).collect();
            left.extend(snapshots.unseen_changes(&self.run).await);
            if left.is_empty() && receipt.files.is_empty() && receipt.before != receipt.after {
                left.push(
                    "something other than the files, since none is known to have changed".into(),
                );
            }
            receipt.caveats.extend(left.iter().map(|it| format!("the pass may rest on {it}")));
        }
        stop.receipt.take_if(|receipt| receipt.is_empty());
    }
}
