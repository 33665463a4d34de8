//! `--json`: the journal's events on stdout, as they are written.

use serde::Serialize;
use windlass::{Event, Observer, Record, RunId, RunInfo};

use crate::output::STDOUT;

#[derive(Clone)]
pub(crate) struct JsonLines;

/// A sub-agent's event is wrapped, so that its `stopped` is not taken for the run's.
#[derive(Serialize)]
#[serde(tag = "type", rename = "sub_agent")]
struct SubAgent<'a> {
    run: &'a RunId,
    event: &'a Record,
}

impl JsonLines {
    pub(crate) fn write(&self, event: &impl Serialize) {
        let Ok(line) = serde_json::to_string(event) else { return };
        STDOUT.write(line + "\n");
    }
}

impl Observer for JsonLines {
    fn record(&self, run: &RunInfo, record: &Record) {
        match (run.depth, &record.event) {
            // The last line waits until the run's processes are gone and its journal is free.
            (0, Event::Stopped(_)) => {}
            (0, _) => self.write(record),
            _ => self.write(&SubAgent { run: &run.id, event: record }),
        }
    }
}
