//! Consent to a change holds for the file as it was when the person was asked.
//!
//! The answer may come days later and in another process, so the state lies in the run's directory.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use windlass_core::{Access, Call, CallId, Decision};
use windlass_runtime::{CallContext, Middleware, RunInfo, async_trait};

use super::bounds::{Bounds, Place};
use super::seen;
use crate::{blocking, disk};

/// Notes the state of the file of each change that is proposed.
pub(super) struct ShownStates(pub(super) Arc<Bounds>);

#[async_trait]
impl Middleware for ShownStates {
    fn name(&self) -> &str {
        "files"
    }

    async fn before(&self, call: &Call, run: &RunInfo) -> Decision {
        let paths = Vec::from_iter(call.edited_paths().into_iter().map(String::from));
        if !paths.is_empty() {
            let (bounds, record) = (self.0.clone(), record(run, call.id));
            let note = move || {
                let places =
                    paths.iter().filter_map(|path| bounds.locate(path, Access::Write).ok());
                let states = Vec::from_iter(places.map(|place| state(&place)));
                (!states.is_empty()).then(|| disk::note(&record, &states.join("\n")))
            };
            blocking(note).await;
        }
        Decision::Allow
    }
}

/// Where a path leads, and what is there.
pub(super) fn state(place: &Place) -> String {
    format!("{:?} {:?}", place.real, seen::stamp(&place.real))
}

/// The states that a person approved this call for, one to a line, if one did.
pub(super) fn approved_state(context: &CallContext) -> Option<String> {
    let record = record(context.run(), context.id());
    let state = fs::read_to_string(&record).ok();
    let _ = fs::remove_file(record);
    state.filter(|_| context.is_approved())
}

fn record(run: &RunInfo, call: CallId) -> PathBuf {
    run.dir.join("shown").join(call.to_string())
}
