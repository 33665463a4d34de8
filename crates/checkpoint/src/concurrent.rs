//! Whose change it is when two runs work in one workspace at once.
//!
//! A snapshot holds all that changed while a call ran, whoever wrote it. If another run's log holds
//! the same change, it goes to the run whose call named the file. If neither or both did, it is in
//! doubt, and a rewind keeps it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use windlass_core::RunId;

use crate::change::{Rival, Timeline};
use crate::log;

/// Marks the changes in `ours`, the timeline of the run in `run_dir`, that may be another run's.
pub(crate) fn mark_rivals(ours: &mut Timeline, run_dir: &Path) {
    let mut spans = ours.batches.iter().filter_map(|batch| batch.span);
    let Some((first, end)) = spans.next() else { return };
    let (start, end) = (first.since, spans.next_back().map_or(end, |(_, at)| at));
    let runs = run_dir.parent().and_then(|runs| fs::read_dir(runs).ok());
    for other in runs.into_iter().flatten().flatten().filter(|other| other.path() != run_dir) {
        let dir = log::dir_in(&other.path());
        let was_alive = dir.join(log::FILE_NAME).metadata().is_ok_and(|log| {
            // A file's time lags the clock by up to a tick, and signs of life are not continuous.
            log.modified().is_ok_and(|modified| modified + log::DYING >= start)
                && log.created().ok().is_none_or(|created| created <= end)
        });
        if let Some(Ok(theirs)) = was_alive.then(|| Timeline::read(&dir)) {
            compare(ours, &theirs, &RunId::new(other.file_name().to_string_lossy()));
        }
    }
}

fn compare(ours: &mut Timeline, theirs: &Timeline, run: &RunId) {
    let mut claims: HashMap<PathBuf, Vec<(SystemTime, SystemTime, bool)>> = HashMap::new();
    for batch in &theirs.batches {
        let Some((window, at)) = batch.span else { continue };
        for change in &batch.changes {
            let path = theirs.workspace.join(change.name.path());
            claims.entry(path).or_default().push((window.since, at, change.is_named()));
        }
    }
    // What a call that is still running has changed is not yet known.
    let unknown = theirs.open.map(|(window, until)| (window.since, until, false));
    for batch in &mut ours.batches {
        let Some((window, at)) = batch.span else { continue };
        for change in &mut batch.changes {
            let path = ours.workspace.join(change.name.path());
            let unknown = unknown.iter().filter(|_| path.starts_with(&theirs.workspace));
            let claims = claims.get(&path).into_iter().flatten().chain(unknown);
            let overlapping =
                claims.filter(|(since, until, _)| *since <= at && window.since <= *until);
            let Some(they_named) = overlapping.map(|(.., named)| *named).max() else { continue };
            if they_named || !change.is_named() {
                let is_author = they_named && !change.is_named();
                change.rival = Some(Rival { run: run.clone(), is_author });
            }
        }
    }
}
