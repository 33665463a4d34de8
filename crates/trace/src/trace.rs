//! A recorded run, with the runs of its sub-agents.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use windlass_core::{CallId, Context, Event, Origin, Record, RunId, State};
use windlass_runtime::{Error as StoreError, Store};

use crate::Error;
use crate::timeline::Timeline;

/// Forks of forks and sub-agents of sub-agents are followed this far, so a cycle can't hang us.
const MOST_LINKS: u32 = 32;

/// A run as far as its journal goes, finished or not.
#[derive(Clone, Debug)]
pub struct Trace {
    pub(crate) records: Vec<Record>,
    /// The sub-agents by the call that started each, or why one can't be read.
    pub(crate) children: BTreeMap<CallId, Result<Trace, String>>,
}

impl Trace {
    /// A run made of `records`, without its sub-agents' runs.
    pub fn new(records: Vec<Record>) -> Self {
        Self { records, children: BTreeMap::new() }
    }

    /// Reads `run` and its sub-agents. This changes nothing, and works while the run does.
    pub fn load(store: &Store, run: &RunId) -> Result<Self, Error> {
        Ok(Self::read(store, run, MOST_LINKS)?)
    }

    fn read(store: &Store, run: &RunId, links: u32) -> Result<Self, StoreError> {
        let mut trace = Self::new(store.read(run)?);
        for call in trace.delegations().into_iter().filter(|_| links > 0) {
            let child = trace.owner(store, run, call, links).child(call);
            match Self::read(store, &child, links / 2) {
                Err(StoreError::Read { cause, .. })
                    if cause.kind() == ErrorKind::NotFound && !trace.has_result_of(call) => {}
                read => {
                    trace.children.insert(call, read.map_err(|error| error.to_string()));
                }
            }
        }
        Ok(trace)
    }

    fn delegations(&self) -> std::collections::BTreeSet<CallId> {
        let calls = self.events().filter_map(|event| match event {
            Event::CallStarted { call, allowance: Some(_), .. } => Some(*call),
            _ => None,
        });
        calls.collect()
    }

    /// Whether a sub-agent is known to have worked on `call`. A skipped call has none.
    fn has_result_of(&self, wanted: CallId) -> bool {
        self.events().any(|event| {
            matches!(event, Event::Observed { call, observation, .. }
                if *call == wanted && observation.spent.is_some())
        })
    }

    /// The run that made `call`. A fork copies its parent's history, but not its sub-agents' runs.
    fn owner(&self, store: &Store, run: &RunId, call: CallId, links: u32) -> RunId {
        match self.origin() {
            Some(Origin::Fork { run: source, step })
                if call.step <= *step && links > 0 && !store.dir(&run.child(call)).exists() =>
            {
                let records = store.read(source).unwrap_or_default();
                Self::new(records).owner(store, source, call, links - 1)
            }
            _ => run.clone(),
        }
    }

    /// The run's own records.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    pub(crate) fn events(&self) -> impl Iterator<Item = &Event> {
        self.records.iter().map(|record| &record.event)
    }

    pub(crate) fn origin(&self) -> Option<&Origin> {
        match self.events().next()? {
            Event::Started { origin, .. } => origin.as_ref(),
            _ => None,
        }
    }

    /// Shows `visit` each record with the state and the context that include it.
    pub(crate) fn fold(&self, mut visit: impl FnMut(&Record, &State, &Context)) -> State {
        let (mut state, mut context) = (State::default(), Context::default());
        for record in &self.records {
            state.apply(record);
            context.apply(&record.event);
            visit(record, &state, &context);
        }
        state
    }

    /// The run's moments, and its state after the last.
    pub(crate) fn timeline(&self) -> (Timeline, State) {
        let mut timeline = Timeline::default();
        let state = self.fold(|record, state, context| timeline.see(record, state, context));
        (timeline, state)
    }

    pub(crate) fn no_such_step(&self, step: u32) -> Error {
        let state = self.fold(|_, _, _| {});
        Error::NoSuchStep { run: state.run().clone(), step, steps: state.step() }
    }
}
