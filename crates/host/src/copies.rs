//! The copies that isolated runs work in: which one is a run's, merging it, and removing it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use windlass_checkpoint::{Merge, WorkingCopy};
use windlass_core::{Lane, RunId};
use windlass_runtime::Journal;
use windlass_shell::credential_stores;

use crate::error::blocking;
use crate::settings::{COPY, host_data};
use crate::{Error, Home, Host, Settings, Warnings};

/// A copy with no run is still being made, or waits for its first message, until it is this old.
const ORPHAN_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// A planned merge of a run's copy. While it lives, the run can't be resumed.
#[non_exhaustive]
pub struct Application {
    /// What it would change, and the way to carry it out.
    pub merge: Merge,
    /// The run, as far as it has come.
    pub journal: Journal,
}

impl Host {
    /// The copy that `run` works in, if it is isolated.
    pub fn copy_of(&self, run: &RunId) -> Result<Option<WorkingCopy>, Error> {
        of_run(&Home::find(&self.environment)?, run)
    }

    /// Plans to bring an isolated run's changes into its workspace or, with `undo`, to take the
    /// latest such merge back.
    pub fn plan_apply(&self, run: &RunId, undo: bool) -> Result<Application, Error> {
        let journal = self.store()?.open(run)?;
        let copy = self.copy_of(run)?.ok_or_else(|| Error::NoCopy(run.clone()))?;
        let merge = if undo { Merge::undo(&copy) } else { Merge::of(&copy) }?;
        Ok(Application { merge, journal })
    }

    /// Deletes a run that is not running, with its sub-agents' runs and all their copies.
    pub fn remove(&self, run: &RunId) -> Result<(), Error> {
        let home = Home::find(&self.environment)?;
        home.store().remove(run)?;
        remove(&home, run)
    }

    /// Deletes the copies that a killed process left before their runs began.
    pub fn remove_orphans(&self) -> Result<(), Error> {
        let home = Home::find(&self.environment)?;
        for (owner, dir) in all(&home) {
            let age = dir.metadata().and_then(|it| it.modified()).map(|time| time.elapsed());
            if !home.store().has(&owner) && matches!(age, Ok(Ok(age)) if age > ORPHAN_AGE) {
                WorkingCopy::remove(&dir)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn open(home: &Home, name: &str) -> Result<Option<WorkingCopy>, Error> {
    Ok(WorkingCopy::open(&home.copies().join(name))?)
}

pub(crate) fn of_run(home: &Home, run: &RunId) -> Result<Option<WorkingCopy>, Error> {
    let recorded = host_data(&home.store().read(run)?);
    // A sub-agent records no settings, and its copy has its name.
    open(home, recorded[COPY].as_str().unwrap_or(run.as_str()))
}

/// Removes the copy of a run that never began.
pub(crate) fn discard_unused(settings: &Settings, run: &RunId) {
    if settings.copy.is_some() && !settings.home.store().has(run) {
        let _ = remove(&settings.home, run);
    }
}

/// Removes the copies of `run`, of its lanes and of its sub-agents.
fn remove(home: &Home, run: &RunId) -> Result<(), Error> {
    let mut own = all(home).filter(|(owner, _)| owner == run);
    Ok(own.try_for_each(|(_, dir)| WorkingCopy::remove(&dir))?)
}

/// Each copy's directory, and the run that the user started.
fn all(home: &Home) -> impl Iterator<Item = (RunId, PathBuf)> {
    let entries = fs::read_dir(home.copies()).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((owner(entry.file_name().to_str()?), entry.path())))
}

fn owner(name: &str) -> RunId {
    RunId::new(name.split('-').next().unwrap_or(name))
}

/// A new copy in `dir` of the files that a run with these `settings` works on.
pub(crate) fn create(settings: &Settings, dir: &Path) -> Result<WorkingCopy, Error> {
    let own = settings.home.owned().into_iter().chain(credential_stores());
    let excluded: Vec<_> = own.filter_map(|path| path.canonicalize().ok()).collect();
    Ok(match &settings.copy {
        Some(copy) => copy.nested(dir),
        None => WorkingCopy::create(dir, &settings.workspace, &excluded),
    }?)
}

/// `settings`, with the copy that `run` works in if it is isolated. A run that has begun has
/// `recorded` its host data, and stays where it is.
pub(crate) async fn place(
    mut settings: Settings,
    run: &RunId,
    recorded: Option<Value>,
    warnings: &Warnings,
) -> Result<Settings, Error> {
    let (run, warnings) = (run.clone(), warnings.clone());
    blocking(move || {
        let name = recorded.as_ref().and_then(|host| host[COPY].as_str());
        if recorded.is_some() && name.is_some() != settings.options.is_isolated() {
            return Err(Error::IsolationIsFixed);
        } else if !settings.options.is_isolated() {
            return Ok(settings);
        } else if let Some(host) = &recorded {
            // Once an attempt has been kept, the run goes on with that one alone.
            settings.options.parallel =
                serde_json::from_value(host["options"]["parallel"].clone()).ok();
        }
        settings.options.isolate = Some(true);
        let own = if settings.options.lanes() > 1 { Lane::name(&run, 1) } else { run.clone() };
        let dir = settings.home.copies().join(own.as_str());
        let copy = match name {
            None => create(&settings, &dir)?,
            Some(name) => match open(&settings.home, name)? {
                Some(copy) if owner(name) == run.root() => copy,
                // A fork goes on from the files of its original, and leaves those alone.
                Some(copy) => copy.clean(&dir, |_| false)?,
                None => return Err(Error::NoCopy(run)),
            },
        };
        if !settings.workspace.starts_with(copy.stands_for()) {
            return Err(Error::IsolationIsFixed);
        }
        if let Some(first) = copy.unreadable().next() {
            let (count, first) = (copy.unreadable().count(), first.display());
            warnings.add(format_args!(
                "the copy lacks {count} paths that can't be read, such as {first}"
            ));
        }
        settings.copy = Some(copy);
        Ok(settings)
    })
    .await
}
