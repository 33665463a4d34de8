//! `--json`: the journal's events on stdout, as they are written.

use std::io::Write;
use std::sync::Arc;

use serde::Serialize;
use tokio::sync::Notify;
use windlass::{Event, Observer, Record, RunId, RunInfo};

#[derive(Clone, Default)]
pub(crate) struct JsonLines {
    /// Told when nobody reads any more.
    pub(crate) closed: Arc<Notify>,
}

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
        if std::io::stdout().write_all((line + "\n").as_bytes()).is_err() {
            self.closed.notify_one();
        }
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
