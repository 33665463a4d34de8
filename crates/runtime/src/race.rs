//! Attempts side by side. Each lane is a run of its own in the one loop, so each survives a kill.
//! When they have all stopped, the user's run takes over the history of the winner.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use futures_util::future::join_all;
use windlass_core::{Event, Lane, NoticeKind, Origin, Reason, Record, RunId, Stop};

use crate::driver::Driver;
use crate::journal::FILE_NAME;
use crate::{Error, Isolation, Run, UserMessage, clock};

impl Run {
    /// Has `count` agents of `isolation` work on the task, each with a share of the budgets, until
    /// one's answer passes its checks. This comes last, after all that shapes the run's opening.
    #[doc(hidden)]
    pub fn race(self, isolation: Arc<dyn Isolation>, count: u32) -> Self {
        self.driven_by(move |mut root| async move {
            let names: Vec<RunId> = (1..=count).map(|at| Lane::name(&root.run.id, at)).collect();
            let stops = root.run_lanes(&*isolation, &names).await;
            join_all(names.iter().map(|name| isolation.leave(name))).await;
            root.close().await;
            root.settle(&stops?).await
        })
    }
}

impl Driver {
    /// Takes each lane to a stop.
    async fn run_lanes(
        &mut self,
        isolation: &dyn Isolation,
        names: &[RunId],
    ) -> Result<Vec<Stop>, Error> {
        // What the model must hear goes to the lanes. Each has surroundings of its own.
        let is_own = |event: &Event| matches!(event, Event::Resumed | Event::Configured { .. });
        let mut news: Vec<Event> = self.opening.extract_if(.., |it| !is_own(it)).collect();
        news.retain(|it| !matches!(it, Event::Notice { kind: NoticeKind::Surroundings, .. }));
        self.open().await?;

        // All copies are made before any lane changes its own.
        let mut lanes = vec![];
        for (place, name) in (0..).zip(names) {
            lanes.push(self.lane(isolation, name, place, names.len() as u32, &news).await?);
        }
        let ended = self.remote.interrupt.child_token();
        if lanes.iter().any(|lane| lane.as_ref().is_err_and(|it| it.reason == Reason::Answered)) {
            ended.cancel();
        }
        let finish = |lane: Result<Box<Self>, Stop>| async {
            let stop = match lane {
                Ok(mut lane) => {
                    lane.remote.interrupt = ended.child_token();
                    lane.drive().await
                }
                Err(stop) => Ok(stop),
            };
            if stop.as_ref().is_ok_and(|stop| stop.reason == Reason::Answered) || stop.is_err() {
                ended.cancel();
            }
            stop
        };
        join_all(lanes.into_iter().map(finish)).await.into_iter().collect()
    }

    /// The driver of a lane or, if it has nothing more to do, its stop.
    async fn lane(
        &self,
        isolation: &dyn Isolation,
        name: &RunId,
        place: u32,
        count: u32,
        news: &[Event],
    ) -> Result<Result<Box<Self>, Stop>, Error> {
        let (store, limits) = (&self.parts.store, Lane::share(self.parts.setup.limits, count));
        let journal = store.has(name).then(|| store.open(name)).transpose()?;
        if let Some(state) = journal.as_ref().map(|journal| journal.state())
            && let Some(stop) = state.stop().filter(|stop| stop.reason != Reason::Interrupted)
            && (stop.reason == Reason::Answered || state.setup().limits == limits)
            && !news.iter().any(|event| matches!(event, Event::User { .. }))
        {
            return Ok(Err(stop.clone()));
        }
        let first = store.read(&self.run.id)?.into_iter().next().map(|record| record.event);
        let Some(Event::Started { task: text, images, earlier, .. }) = first else {
            return Err(Error::NoSuchRun(self.run.id.to_string()));
        };
        let apart = isolation.enter(name, &text).await.map_err(Error::Isolation)?;
        let mut parts = Arc::unwrap_or_clone(apart.0);
        parts.setup.limits = limits;
        // A greedy model would otherwise do the same in each.
        parts.setup.policy.attempt_offset = place * parts.setup.policy.attempts;
        let parts = Arc::new(parts);
        let mut lane = Box::new(match journal {
            Some(journal) => {
                let opening = parts.reopening(journal.state().setup());
                Self::new(parts, journal, None, opening)
            }
            None => {
                let origin = name.parent().map(|(run, call)| Origin::Parent { run, call });
                let started = parts.started(name, UserMessage { text, images, earlier }, origin);
                let journal = store.create(name, std::slice::from_ref(&started))?;
                Self::new(parts, journal, Some(started), vec![])
            }
        });
        lane.opening.extend_from_slice(news);
        lane.spent_ms = self.spent_ms;
        Arc::make_mut(&mut lane.run).values.clone_from(&self.run.values);
        Ok(Ok(lane))
    }

    /// Stops this run as the lane that it keeps has stopped, and with what all have spent.
    async fn settle(&mut self, stops: &[Stop]) -> Result<Stop, Error> {
        let mut histories = vec![];
        for stop in stops {
            histories.push((stop, self.parts.store.read(&stop.run)?));
        }
        // The journals alone decide, so the choice is the same after a kill.
        let rank = |(stop, records): &(&Stop, Vec<Record>)| match stop.reason {
            Reason::Answered => (0, records.last().map(|last| last.time_ms)),
            Reason::Interrupted => (1, None),
            Reason::AwaitingApproval => (2, None),
            Reason::Failed => (4, None),
            _ => (3, None),
        };
        let none = || Error::NoSuchRun(self.run.id.to_string());
        let (kept, mut records) = histories.into_iter().min_by_key(rank).ok_or_else(none)?;
        let lanes: Vec<Lane> = stops.iter().map(Lane::from).collect();
        let mut stop = kept.clone();
        (stop.run, stop.usage) = (self.run.id.clone(), Lane::total(&lanes));
        let work_ms = records.pop().map_or(0, |last| last.work_ms);
        let first = if kept.reason == Reason::Interrupted {
            // Nothing is decided, and a resume takes up all lanes again.
            (records, stop.receipt, stop.answer) = (vec![], None, None);
            Event::Interrupted
        } else {
            let dir = self.parts.store.dir(&kept.run);
            take_over(&dir, &self.run.dir).map_err(Error::writing(&self.run.dir))?;
            if let Some(Event::Started { setup, .. }) = records.first().map(|it| it.event.clone()) {
                records[0].event = Event::Configured { setup };
            }
            Event::Raced { lanes, kept: kept.run.clone() }
        };
        let own = [first, Event::Stopped(stop.clone())];
        let own = own.map(|event| Record::new(event, clock::wall_ms(), work_ms));
        records.extend_from_slice(&own);
        self.journal.append_all(&records)?;
        self.journal.sync()?;
        for record in &own {
            self.announce(record).await;
        }
        Ok(stop)
    }
}

/// Moves a lane's checkpoints, outputs and sub-agents to the run that keeps it. After a kill, it
/// moves the rest.
fn take_over(lane: &Path, run: &Path) -> io::Result<()> {
    let entries = fs::read_dir(lane)?.flatten().filter(|entry| entry.file_name() != FILE_NAME);
    let mut moves: Vec<_> = entries.map(|it| (it.path(), run.join(it.file_name()))).collect();
    let prefix = |dir: &Path| format!("{}-", dir.file_name().unwrap_or_default().display());
    let (old, new) = (prefix(lane), prefix(run));
    for other in fs::read_dir(lane.with_file_name(""))?.flatten() {
        if let Some(call) = other.file_name().to_str().and_then(|name| name.strip_prefix(&old)) {
            moves.push((other.path(), run.with_file_name(format!("{new}{call}"))));
        }
    }
    moves.into_iter().try_for_each(|(from, to)| {
        let _ = fs::remove_dir_all(&to);
        fs::rename(from, to)
    })
}
