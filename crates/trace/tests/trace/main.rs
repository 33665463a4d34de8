//! The views of scripted runs, through the crate's public API.
#![allow(clippy::unwrap_used, reason = "a test may panic")]

mod atif;
mod html;
mod replay;
mod runs;
mod text;

use std::time::Duration;

use tempfile::TempDir;
use windlass_core::RunId;
use windlass_runtime::Store;
use windlass_trace::Trace;

fn store() -> (TempDir, Store) {
    let dir = TempDir::new().unwrap();
    let store = Store::at(dir.path());
    (dir, store)
}

async fn bug_fix(store: &Store) -> (RunId, Trace) {
    let run = runs::bug_fix(store, Duration::ZERO).await.unwrap();
    let trace = Trace::load(store, &run).unwrap();
    (run, trace)
}

/// The run of the sub-agent in [`bug_fix`].
fn child(run: &RunId) -> RunId {
    run.child("8.1".parse().unwrap())
}
