//! What a session did to the files, and taking it back.

use windlass_checkpoint::{DiffOptions, History, Rewind};
use windlass_core::RunId;
use windlass_runtime::Store;

use crate::settings::on;
use crate::{DiffMask, Error, Session, Settings};

/// What `run` has changed, with no secret. It needs no session.
pub(crate) fn masked_diff(
    store: &Store,
    run: &RunId,
    options: &DiffOptions,
    settings: &Settings,
) -> Result<String, Error> {
    let mut diff = History::read(store, run)?.diff_with(options)?;
    DiffMask::of_run(store, run, &settings.environment)?.apply(&mut diff);
    Ok(diff)
}

impl Session {
    /// The run's checkpoints.
    pub fn history(&self) -> Result<History, Error> {
        Ok(History::read(self.store(), self.checkpointed()?)?)
    }

    /// A unified diff of the run's changes that still stand.
    pub fn diff(&self) -> Result<String, Error> {
        self.diff_with(&DiffOptions::default().standing())
    }

    /// The diff that `options` ask for. Unlike the [history's](Self::history), it has no secret.
    pub fn diff_with(&self, options: &DiffOptions) -> Result<String, Error> {
        masked_diff(self.store(), self.checkpointed()?, options, &self.settings())
    }

    /// Plans to take back the latest message whose changes still stand. With `force`, files that
    /// someone else has changed since are reverted too. [`rewind`](Self::rewind) carries it out.
    pub fn plan_undo(&self, force: bool) -> Result<Rewind, Error> {
        self.plan_rewind(|store, run| Rewind::last_message(store, run, force))
    }

    /// Plans to take back the latest undo that still stands.
    pub fn plan_redo(&self, force: bool) -> Result<Rewind, Error> {
        self.plan_rewind(|store, run| Rewind::redo(store, run, force))
    }

    /// Carries out a plan. The model and the session's readers are told.
    pub fn rewind(&self, plan: Rewind) -> Result<(), Error> {
        plan.apply()?;
        self.announce();
        Ok(())
    }

    /// Takes back the latest message whose changes still stand, and gives its text.
    pub fn undo(&self) -> Result<String, Error> {
        let plan = self.plan_undo(false)?;
        let message = plan.message().unwrap_or_default().to_owned();
        self.rewind(plan).map(|()| message)
    }

    /// Takes back the latest undo that still stands.
    pub fn redo(&self) -> Result<(), Error> {
        self.rewind(self.plan_redo(false)?)
    }

    fn checkpointed(&self) -> Result<&RunId, Error> {
        if on(self.settings().options.no_checkpoints) {
            return Err(Error::NoCheckpoints);
        }
        self.started()
    }

    fn plan_rewind(
        &self,
        plan: impl FnOnce(&Store, &RunId) -> Result<Rewind, windlass_checkpoint::Error>,
    ) -> Result<Rewind, Error> {
        let run = self.checkpointed()?;
        self.release_journal();
        Ok(plan(self.store(), run)?)
    }
}
