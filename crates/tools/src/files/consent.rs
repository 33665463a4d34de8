//! Consent to a change holds for the file as it was when the person was asked.
//!
//! The answer may come days later and in another process, so the state lies in the run's directory.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use windlass_core::{Access, Call, CallId, Decision, ToolKind};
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
        if let Some(path) = call.args["path"].as_str().filter(|_| call.kind == ToolKind::Edit) {
            let (bounds, path, record) = (self.0.clone(), path.to_owned(), record(run, call.id));
            let note = move || {
                let place = bounds.locate(&path, Access::Write).ok()?;
                disk::note(&record, &state(&place)).ok()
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

/// The state that a person approved this call for, if one did.
pub(super) fn approved_state(context: &CallContext) -> Option<String> {
    let record = record(context.run(), context.id());
    let state = fs::read_to_string(&record).ok();
    let _ = fs::remove_file(record);
    state.filter(|_| context.is_approved())
}

fn record(run: &RunInfo, call: CallId) -> PathBuf {
    run.dir.join("shown").join(call.to_string())
}
