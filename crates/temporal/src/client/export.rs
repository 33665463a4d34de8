//! Copying a run, its sub-agents and their big outputs from the workers to this machine.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;
use windlass_cli::hosting::{print, store, warn};
use windlass_core::{Event, Record, RunId};
use windlass_runtime::Store;
use windlass_runtime::driving::stored_file;

use super::requests::{RunClient, unknown};
use crate::args::Named;

pub(crate) async fn export(named: Named) -> Result<u8> {
    let (remote, run, store) = (RunClient::about(&named).await?, named.run, store()?);
    let mut runs = vec![run.clone()];
    while let Some(next) = runs.pop() {
        match copy(&remote, &store, &next).await? {
            Some(children) => runs.extend(children),
            None if next == run => return Err(unknown(&run)),
            None => {}
        }
    }
    warn(format_args!("`windlass show {run}`, `debug` and `replay` now work here"));
    print(store.dir(&run).display())?;
    Ok(0)
}

/// Copies one run if the workers have it, and names its sub-agents' runs.
async fn copy(remote: &RunClient, store: &Store, run: &RunId) -> Result<Option<Vec<RunId>>> {
    let mut journal = vec![];
    if !remote.download(run, None, 0, &mut journal).await? {
        return Ok(None);
    }
    // A run that is working may be in the middle of a line.
    journal.truncate(journal.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    let path = stored_file(store, run, None);
    let here = fs::read(&path).unwrap_or_default();
    if !journal.starts_with(&here) && !here.starts_with(&journal) {
        bail!(
            "{} has gone another way here, and was left as it is; export to another WINDLASS_HOME",
            path.display()
        );
    }
    let mut children = vec![];
    for record in serde_json::Deserializer::from_slice(&journal).into_iter::<Record>() {
        match record.with_context(|| format!("could not read the journal of run {run}"))?.event {
            Event::CallStarted { call, allowance: Some(_), .. } => children.push(run.child(call)),
            Event::Observed { call, observation, .. } if observation.full_bytes.is_some() => {
                let path = stored_file(store, run, Some(call));
                if !path.exists() {
                    let mut draft = draft_for(&path)?;
                    if remote.download(run, Some(call), 0, &mut draft).await? {
                        draft.persist(path)?;
                    }
                }
            }
            _ => {}
        }
    }
    // On a machine that shares the workers' directory the file is theirs, and never shorter.
    if here.len() < journal.len() {
        let mut draft = draft_for(&path)?;
        draft.write_all(&journal)?;
        draft.persist(path)?;
    }
    children.sort();
    children.dedup();
    Ok(Some(children))
}

fn draft_for(path: &Path) -> Result<NamedTempFile> {
    let dir = path.parent().unwrap_or(path);
    let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    made.and_then(|()| NamedTempFile::new_in(dir))
        .with_context(|| format!("could not write {}", path.display()))
}
