//! What a session did to the files, and taking it back.

use std::collections::BTreeSet;

use windlass_checkpoint::{History, Rewind};
use windlass_core::{Event, Purpose, Record};

use crate::settings::on;
use crate::{Error, Session};

/// A plan to take back what one request did.
#[non_exhaustive]
pub struct Undo {
    /// The user's message.
    pub request: String,
    /// What would change. [`Rewind::apply`] does it, and the model is told.
    pub rewind: Rewind,
}

impl Session {
    /// The run's checkpoints.
    pub fn history(&self) -> Result<History, Error> {
        if on(self.settings().options.no_checkpoints) {
            return Err(Error::NoCheckpoints);
        }
        Ok(History::read(self.store(), self.started()?)?)
    }

    /// A unified diff of the run's changes that still stand.
    pub fn diff(&self) -> Result<String, Error> {
        let (history, (requests, undone)) = (self.history()?, requests(self.records()?));
        if undone.is_empty() {
            return Ok(history.diff()?);
        }
        let steps = requests.into_iter().flat_map(|(_, steps)| steps);
        let standing = steps.filter(|step| !undone.contains(step));
        Ok(standing.map(|step| history.diff_of(step)).collect::<Result<_, _>>()?)
    }

    /// Plans to revert the latest request whose changes still stand. With `force`, files that
    /// someone else has changed since are reverted too.
    pub fn plan_undo(&self, force: bool) -> Result<Undo, Error> {
        let (history, (requests, undone)) = (self.history()?, requests(self.records()?));
        let stands = |step: &u32| {
            !undone.contains(step) && !history.diff_of(*step).is_ok_and(|diff| diff.is_empty())
        };
        let latest = requests.into_iter().rfind(|(_, steps)| steps.iter().any(stands));
        let (request, steps) = latest.ok_or(Error::NothingToUndo)?;
        self.release_journal();
        Ok(Undo { request, rewind: Rewind::to(self.store(), self.id(), steps[0] - 1, force)? })
    }

    /// Reverts the latest request whose changes still stand, and gives its message.
    pub fn undo(&self) -> Result<String, Error> {
        let Undo { request, rewind } = self.plan_undo(false)?;
        rewind.apply()?;
        self.announce();
        Ok(request)
    }
}

/// Each message with the steps that it led to, and the steps that have been taken back.
fn requests(records: Vec<Record>) -> (Vec<(String, Vec<u32>)>, BTreeSet<u32>) {
    let (mut requests, mut undone) = (Vec::<(String, Vec<u32>)>::new(), BTreeSet::new());
    for record in records {
        match (record.event, requests.last_mut()) {
            (Event::Started { task: text, .. } | Event::User { text, .. }, _) => {
                requests.push((text, vec![]))
            }
            (Event::Replied { purpose: Purpose::Step, step, .. }, Some((_, steps))) => {
                steps.push(step)
            }
            (Event::Rewound { steps, redo: false, .. }, _) => undone.extend(steps),
            (Event::Rewound { steps, .. }, _) => undone.retain(|step| !steps.contains(step)),
            _ => {}
        }
    }
    (requests, undone)
}
